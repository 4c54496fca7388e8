"""The built-in probe that stands in for a report's program. The report only chooses among fixed names."""

import re
from collections.abc import Collection
from dataclasses import replace

from bisect_env import probes
from bisect_env.bugreport import vendors
from bisect_env.bugreport.pasted import Reading
from bisect_env.bugreport.pasted.claim import OPENCL_CPU, RUNTIME
from bisect_env.matrix.spec import ProbeSpec

_COMPILERS = {"ptxas": "ptxas", "nvrtc": "nvrtc", "hip": "hiprtc"}
_GENERAL = "inferred: a general check, as no other fits the report"


def _for_sycl(reading: Reading, factors: Collection[str], virtual: bool) -> tuple[ProbeSpec, str]:
    def fits(name: str) -> bool:
        return not (virtual and probes.BUILTINS[name].probe.executes) and (name != "compile" or RUNTIME in factors)

    for name, line in reading.probes.items():
        if fits(name):
            return ProbeSpec(name, {"aspect": "fp64"} if name == "aspect" else {}), f"inferred from line {line}"
    return ProbeSpec("kernel" if fits("kernel") else "device"), _GENERAL


def _for_others(stack: str | None, factors: Collection[str]) -> ProbeSpec:
    compiler = next((_COMPILERS[name] for name in _COMPILERS if name in factors), None)
    if stack == vendors.VULKAN:
        return ProbeSpec("compile", {"compiler": "glslc"}) if set(factors) == {"shaderc"} else ProbeSpec("vulkan")
    if compiler:
        return ProbeSpec("compile", {"compiler": compiler})
    library = {vendors.NVIDIA: "cuda", vendors.AMD: "hip", vendors.INTEL: "level-zero"}.get(stack or "", "opencl")
    return ProbeSpec("prebuilt", {"ask": "opencl" if OPENCL_CPU in factors else library})


def needs_libsycl(probe: ProbeSpec, factors: Collection[str]) -> bool:
    """Each dpctl brings the libsycl that it loads, which is enough for the probes that ask through it."""
    through_dpctl = "dpctl" in factors and probe.use in ("device", "kernel")
    return not through_dpctl and probe.use not in ("compile", "vulkan", "prebuilt")


def choose(reading: Reading, stack: str | None, factors: Collection[str], *, virtual: bool) -> ProbeSpec:
    """An application brings its own libsycl, and an old driver for CPUs may not serve the newest."""
    without_sycl = any(name.startswith("pip.") or name == OPENCL_CPU for name in factors) and "libsycl" not in factors
    if stack in (vendors.INTEL, None) and not without_sycl:
        probe, why = _for_sycl(reading, factors, virtual)
    else:
        probe, why = _for_others(stack, factors), _GENERAL
    comments = [
        f"{probe.use}, {why}. It looks for: {probes.BUILTINS[str(probe.use)].description}",
        "It only stands in for the report's program. Run that with `bisect-env run FILE -- COMMAND`, or put it here:"
        " [{name: repro, run: ./repro.sh}]",
    ]
    if reading.error:
        pattern = re.sub(r"[][\\^$.|?*+(){}]", r"\\\g<0>", reading.error.value).replace("'", ".")
        comments += [
            f"To count only the error of line {reading.error.line}, give your probe this key, or use --fails-with:",
            f"fails_with: '{pattern}'",
        ]
    return replace(probe, comments=tuple(comments))
