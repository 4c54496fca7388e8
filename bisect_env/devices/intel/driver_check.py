"""Tells a failure of the probe from a compute-runtime that cannot work with the rest of its stack.

With an IGC or gmmlib that does not fit, NEO aborts or fails a build without a word of either. It gives the reason only
under debug keys, which a trial must not have, since they change its output. So after a failure the drivers that the
trial loaded are started once more on their own, with those keys.
"""

import re
from pathlib import Path

from bisect_env.devices import libraries
from bisect_env.devices.backend import FailedTrial
from bisect_env.judge.output import INCOMPATIBLE_MIX, any_of
from bisect_env.model.launch import Observation
from bisect_env.model.trial import Obstacle
from bisect_env.versions import numbers, version_key

RUNTIME = "compute-runtime"
_DRIVER = re.compile(r"(?:libigdrcl|libze_intel_gpu)\w*\.so[.\d]*")
_GMMLIB = re.compile(r"/libigdgmm\.so\.12\.(\d+)")  # of release 22.N
_VERBOSE = {"NEOReadDebugKeys": "1", "PrintDebugMessages": "1"}
_SAID = "bisect-env check: "


def mismatch(failed: FailedTrial) -> Obstacle | None:
    """What an image has installed by itself is no mix: if that is broken, the image is rightly the cause."""
    if not (failed.is_virtual or failed.layers.keys() & {RUNTIME, "igc", "gmmlib"}):
        return None
    for driver in sorted(path for path in failed.loaded if _DRIVER.fullmatch(Path(path).name)):
        mount, library = libraries.driver_check(failed.base, failed.cache)
        seen = failed.run_check(mount, library, {**_VERBOSE, "BISECT_ENV_DRIVER": driver})
        if obstacle := _judge(seen, failed):
            return obstacle
    return None


def _judge(seen: Observation, failed: FailedTrial) -> Obstacle | None:
    layers, unfit = failed.layers, any_of(failed.known.messages[INCOMPATIBLE_MIX])

    def named(component: str) -> str:
        return f"{component} {layers[component].version}" if component in layers else f"the system's {component}"

    def between(*factors: str) -> tuple[str, ...]:
        return factors if layers.keys() >= set(factors) else ()

    output = f"{seen.stdout}\n{seen.stderr}"
    if layers.keys() & {RUNTIME, "igc"} and (found := re.search(rf"(?:{unfit}).*", output)):
        return Obstacle(f"{named(RUNTIME)} does not fit {named('igc')}: {found[0]}", between(RUNTIME, "igc"))
    if layers.keys() & {RUNTIME, "gmmlib"} and (found := re.search(rf"{_SAID}(cannot load: .*)", output)):
        return Obstacle(f"{named(RUNTIME)} {found[1]}")
    if f"{_SAID}started" in output or seen.exit_code == 0:
        return None
    if RUNTIME in layers and (wanted := _newer_gmmlib(failed)):
        return Obstacle(f"{named(RUNTIME)} needs gmmlib {wanted} or later, and crashes on {named('gmmlib')}")
    if failed.is_virtual:
        reason = f"{named(RUNTIME)} does not start on this virtual GPU, which may be the stand-in's fault"
        return Obstacle(f"{reason}: use a real device")
    return None


def _newer_gmmlib(failed: FailedTrial) -> str | None:
    """The gmmlib that a runtime was built against at the least, if an older one was loaded."""
    tags, version = failed.known.components[RUNTIME].tags, version_key(failed.layers[RUNTIME].version)
    pins = [pinned["gmmlib"] for tag, pinned in tags.items() if "gmmlib" in pinned and version_key(tag) <= version]
    minors = [int(match[1]) for match in map(_GMMLIB.search, failed.loaded) if match]
    return pins[-1] if pins and minors and (22, minors[0]) < numbers(pins[-1])[:2] else None
