"""Is the device there, on which back ends, and with which aspects, sub-group sizes and driver version?"""

import os
from typing import Any

from .stack import WRONG, backend, devices, end, with_dpctl

# Those of dpctl 0.18. Later ones know more, which would read as a change in the device.
ASPECTS = (
    *("atomic64", "emulated", "fp16", "fp64", "image", "online_compiler", "online_linker", "queue_profiling"),
    *(f"usm_{kind}_allocations" for kind in ("device", "host", "shared", "system", "atomic_host", "atomic_shared")),
)
IDENTITY = ("name", "driver_version", "sub_group_sizes")
LIMITS = ("max_compute_units", "max_work_group_size", "local_mem_size")


def fact(key: str, value: object) -> None:
    shown = ", ".join(map(str, value)) if isinstance(value, list) else value
    print(f"bisect-env fact: {key} = {shown}")


def main(dpctl: Any) -> None:
    found = devices(dpctl)
    # A virtual GPU with no compute-runtime in the stack states what it is, and nothing of what it can do.
    has_driver = os.environ.get("BISECT_ENV_STAND_IN") != "opencl"
    backends = sorted({backend(device) for device in found})
    fact("back ends", backends)
    for name in backends:
        shown = [device for device in found if backend(device) == name]
        fact(f"{name} devices", len(shown))
        for query in IDENTITY + (LIMITS if has_driver else ()):
            fact(f"{name} {query.replace('_', ' ')}", getattr(shown[0], query))
        for aspect in ASPECTS if has_driver else ():
            if hasattr(shown[0], f"has_aspect_{aspect}"):
                fact(f"{name} {aspect}", "yes" if getattr(shown[0], f"has_aspect_{aspect}") else "no")
    if missing := [name for name in os.environ.get("PROBE_BACKEND", "").split() if name not in backends]:
        end(WRONG, f"the device is not on {', '.join(missing)}")


with_dpctl(main)
