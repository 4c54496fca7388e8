"""Makes the Vulkan probes, and the Vulkan forms of others, fit their options and the stack."""

from dataclasses import replace
from pathlib import Path

from bisect_env.errors import InputError
from bisect_env.model.probe import Metric, Probe
from bisect_env.probes import host_built
from bisect_env.probes.named import Named

NEEDS = ("vulkan-loader", "mesa")
_WITH_GLSL = (*NEEDS, "shaderc")
_SPIRV = b"\x03\x02\x23\x07"
_STATISTIC = Metric(r"measured: ([0-9.e+]+)", tolerance=0.01)  # a compiler's counts repeat exactly
_MODES = {"sycl": ("all", "wait", "event-chain", "in-order", "graph"), "vulkan": ("all", "wait", "batch")}


def settle_query(probe: Probe, _: Named) -> Probe:
    return host_built.with_program(probe, "vulkan")


def settle_shader(probe: Probe, named: Named) -> Probe:
    file, measures = probe.files.get("PROBE_FILE"), "PROBE_STATISTIC" in probe.env
    runs = probe.env.get("PROBE_RUN", "false" if measures else "true") == "true"
    if runs and measures:
        raise InputError("a statistic is taken from the compiler, so the shader does not run", "Leave 'run' out.")
    _check_dispatch(probe, has_file=file is not None, runs=runs)
    # The sample exists in both languages, so that it needs no compiler unless the matrix is about one.
    is_glsl = not _is_spirv(file) if file else "shaderc" in named.factors or "PROBE_OPTIONS" in probe.env
    if "PROBE_OPTIONS" in probe.env and not is_glsl:
        raise InputError("'options' is for glslc, and the file is SPIR-V already")
    settled = replace(
        probe,
        env=probe.env | {"PROBE_RUN": str(runs).lower(), "PROBE_LANGUAGE": "glsl" if is_glsl else "spir-v"},
        needs=_WITH_GLSL if is_glsl else NEEDS,
        executes=runs,
        metric=_STATISTIC if measures else None,
    )
    return host_built.with_program(settled, "shader")


def _is_spirv(file: str) -> bool:
    try:
        with Path(file).open("rb") as opened:
            return opened.read(len(_SPIRV)) == _SPIRV
    except OSError as error:
        raise InputError(f"option 'file': cannot read {file}: {error.strerror}") from error


def _check_dispatch(probe: Probe, *, has_file: bool, runs: bool) -> None:
    given = [name for name in ("args", "groups") if f"PROBE_{name.upper()}" in probe.env]
    if given and not has_file:
        raise InputError(f"'{given[0]}' describes a shader of your own, so it needs the option 'file'")
    if given and not runs:
        raise InputError(f"'{given[0]}' describes a run, and this shader is only compiled")
    if len(probe.env.get("PROBE_GROUPS", "").split()) > 3:
        raise InputError("'groups' has more than three dimensions")
    if has_file and runs and all(line.endswith("->") for line in probe.env.get("PROBE_ARGS", "").splitlines()):
        raise InputError(
            "no argument has expected values",
            "Give them in 'args' after an arrow: 'float[4] -> 2 4 6 8'. With `run: false` it is only compiled.",
        )


def _api(probe: Probe, named: Named) -> str:
    is_vulkan = not named.factors.isdisjoint(NEEDS) and "libsycl" not in named.factors
    return probe.env.get("PROBE_API", "vulkan" if is_vulkan or probe.env.get("PROBE_MODE") == "batch" else "sycl")


def _vulkan_form(probe: Probe, source: str, needs: tuple[str, ...]) -> Probe:
    """The loader is opened at run time, so one build serves every stack."""
    return replace(probe, build=f'sh "$PROBE_DIR/vulkan/build.sh" {source}', builds_with=(), needs=needs)


def settle_sub_group(probe: Probe, named: Named) -> Probe:
    return _vulkan_form(probe, "sub_group.cpp", _WITH_GLSL) if _api(probe, named) == "vulkan" else probe


def settle_submit_latency(probe: Probe, named: Named) -> Probe:
    api, mode = _api(probe, named), probe.env["PROBE_MODE"]
    if mode not in _MODES[api]:
        raise InputError(f"{api} has no mode '{mode}'", f"Choose one of {', '.join(_MODES[api])}, or another 'api'.")
    return _vulkan_form(probe, "submit_latency.cpp", NEEDS) if api == "vulkan" else probe
