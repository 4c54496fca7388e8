"""The programs in C. They are compiled on the host, for images that have neither a compiler nor headers."""

from dataclasses import replace

from bisect_env import files, native
from bisect_env.model.probe import Probe
from bisect_env.probes.folder import PROGRAMS

# $PROBE_FOLDERS lists more folders to search, for what only an RPATH or a start-up script would find.
RUN = (
    'LD_LIBRARY_PATH="${LD_LIBRARY_PATH:-}${PROBE_FOLDERS:+:$PROBE_FOLDERS}"; '
    'PATH="$PATH${PROBE_FOLDERS:+:$PROBE_FOLDERS}"; '
    'export PATH LD_LIBRARY_PATH="${LD_LIBRARY_PATH#:}"; exec "$PROBE_PROGRAM"'
)
_FLAGS = (
    *native.SHARED,
    "-Wl,--entry=start",
    "-fvisibility=hidden",  # or a function of the program would replace a driver's of the same name
    # Before glibc 2.34, dlopen had a library of its own, and a program with no libpthread could not load one that has.
    *("-Wl,--no-as-needed", "-l:libdl.so.2", "-l:libpthread.so.0"),
)
_SOURCES = {
    "prebuilt": ("c/prebuilt",),
    "compile": ("c/compile",),
    "vulkan": ("vulkan/query", "vulkan/device"),
    "shader": tuple(
        f"vulkan/{it}" for it in ("shader", "arguments", "statistics", "compute", "module", "step", "device")
    ),
}


def with_program(probe: Probe, name: str) -> Probe:
    sources = [PROGRAMS / f"{it}.c" for it in (*_SOURCES[name], "c/start", "c/outcome", "c/tools")]
    headers = [*sorted(PROGRAMS.glob("*/*.h")), native.FREESTANDING_HEADER]
    program = native.build(files.cache_folder(), name, [*sources, *headers], _FLAGS)
    return replace(probe, run=RUN, files={**probe.files, "PROBE_PROGRAM": str(program)})
