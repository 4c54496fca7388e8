"""Compiles the C helpers that a first trial needs while the run still waits for the network."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bisect_env.devices.attachment import attach
from bisect_env.errors import Error
from bisect_env.model.plan import DEVICE, Plan
from bisect_env.runners import warden
from bisect_env.runners.isolation import namespace
from bisect_env.witness.trace import audit_library


@contextmanager
def early_builds(plan: Plan, cache: Path) -> Iterator[None]:
    """They are finished when the block ends, so no compiler runs beside a trial."""
    thread = threading.Thread(target=_build, args=(plan, cache), daemon=True)
    thread.start()
    try:
        yield
    finally:
        thread.join()


def _build(plan: Plan, cache: Path) -> None:
    # The trial asks for them again, and tells what is wrong.
    with suppress(Error, OSError):
        device = plan.value(plan.baseline, DEVICE).device
        if device and device.kind == "virtual" and not any(map(plan.known.is_gpu_driver, plan.baseline)):
            attach(plan.known, device, base="", cache=cache, layers={}, module=None, contained=False)
        namespace.build(cache)
        audit_library(cache)
        warden.build(cache)
