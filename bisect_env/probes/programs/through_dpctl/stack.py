"""What the probes that use dpctl share. They run in the stack's Python, with the exit codes of outcome.hpp."""

import os
import sys
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

WRONG, NO_DEVICE, ERROR, UNTESTABLE = 1, 2, 3, 125


def end(code: int, message: str) -> NoReturn:
    print(message)
    sys.exit(code)


def untestable(reason: str) -> NoReturn:
    end(UNTESTABLE, f"bisect-env untestable: {reason}")


def with_dpctl(body: Callable[[Any], None]) -> None:
    """The whole of a probe: gives `body` the module dpctl, and keeps what it raises from reading as wrong values."""
    try:
        import dpctl
        import dpctl.memory
        import dpctl.program
    except ImportError as error:
        absent = isinstance(error, ModuleNotFoundError) and error.name == "dpctl"
        untestable("the stack has no dpctl: none fits its libsycl" if absent else f"dpctl does not load: {error}")
    try:
        body(dpctl)
    except Exception as error:
        traceback.print_exc()
        end(ERROR, f"error: {error}")


def backend(device: Any) -> str:
    return str(device.backend.name).replace("_", "-")


def devices(dpctl: Any) -> list[Any]:
    """The stack's device once for each back end that shows it, the default one first."""
    wanted = os.environ.get("BISECT_ENV_DEVICE") or "none"
    found = dpctl.get_devices(device_type={"none": "all", "cpu": "cpu"}.get(wanted, "gpu"))
    if not found:
        end(NO_DEVICE, "No device of requested type available.")
    return sorted(found, key=lambda device: -device.default_selector_score)
