"""Which compiler the probe `compile` asks."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_env import catalog
from bisect_env.catalog.gpus import gpu
from bisect_env.errors import InputError
from bisect_env.model.probe import Probe
from bisect_env.probes import host_built
from bisect_env.probes.named import Named


@dataclass(frozen=True)
class Compiler:
    name: str
    components: tuple[str, ...]  # that bring it or work inside it
    suffixes: tuple[str, ...]
    targets: str  # a pattern


_NVIDIA, _AMD, _VULKAN = r"(sm|compute)_\w+", r"gfx\d.*", r"vulkan1\.\d"
_GLSL = ".comp .glsl .vert .frag .geom .tesc .tese .mesh .task .rgen .rint .rahit .rchit .rmiss .rcall"
# Where nothing tells several apart, the first is taken.
_COMPILERS = (
    Compiler("ocloc", ("compute-runtime", "igc"), (".cl", ".spv"), rf"(?!{_NVIDIA}|{_AMD}|{_VULKAN}).*"),
    Compiler("nvrtc", ("nvrtc",), (".cu",), _NVIDIA),
    Compiler("ptxas", ("ptxas",), (".ptx",), _NVIDIA),
    Compiler("hiprtc", ("hip",), (".hip", ".cu"), _AMD),
    Compiler("glslc", ("shaderc",), tuple(_GLSL.split()), _VULKAN),
)
NAMES = tuple(compiler.name for compiler in _COMPILERS)


def settle(probe: Probe, named: Named) -> Probe:
    compiler = _preferred(_possible(probe), named)
    if compiler.name == "ocloc":
        return probe
    env = probe.env | {"PROBE_COMPILER": compiler.name}
    if compiler.name == "hiprtc" and "PROBE_TARGET" not in env:
        radeons = (model for model in catalog.load().gpus if model.facts.get("gfx_target"))
        env["PROBE_KNOWN_TARGETS"] = " ".join(
            f"{it}={one.facts['gfx_target']}" for one in radeons for it in one.pci_ids
        )
    return host_built.with_program(replace(probe, env=env, needs=compiler.components), "compile")


def _possible(probe: Probe) -> list[Compiler]:
    """Those that the options allow."""
    suffix, target = Path(probe.files.get("PROBE_FILE", "")).suffix.lower(), probe.env.get("PROBE_TARGET")
    possible = (
        [it for it in _COMPILERS if it.name == probe.env.get("PROBE_COMPILER")]
        or [it for it in _COMPILERS if suffix in it.suffixes]
        or list(_COMPILERS)
    )
    fitting = [it for it in possible if target is None or re.fullmatch(it.targets, target)]
    if not fitting:
        raise InputError(
            f"{possible[0].name} has no target such as '{target}'",
            "ocloc takes b70 or dg2-g10, ptxas and nvrtc sm_61, hiprtc rx9070 or gfx1201, and glslc vulkan1.3.",
        )
    return fitting


def _preferred(possible: list[Compiler], named: Named) -> Compiler:
    """One that the matrix varies, else one that it names, else that of its device."""
    varied = [it for it in possible if named.varied.intersection(it.components)]
    if len(varied) > 1:
        raise InputError(
            f"the stack varies the compilers {' and '.join(it.name for it in varied)}",
            f"Choose one, as in {{use: compile, with: {{compiler: {varied[0].name}}}}}.",
        )
    held = [it for it in possible if named.factors.intersection(it.components)]
    models = filter(None, (gpu(device.lower().removeprefix("virtual:")) for device in named.devices))
    targets = [model.facts["gfx_target"] for model in models if model.facts.get("gfx_target")]
    of_device = [it for it in possible if any(re.fullmatch(it.targets, target) for target in targets)]
    return (varied or held or of_device or possible)[0]
