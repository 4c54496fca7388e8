"""What must be as it was for an unfinished run to go on."""

import os
from contextlib import suppress
from pathlib import Path

from bisect_env import files, inputs, kernels
from bisect_env.model.plan import DEVICE, Plan
from bisect_env.model.source import PathSource


def host() -> str:
    """Tells machines apart without naming them. Clones of one disk share an id, so the name goes in too."""
    machine = b""
    with suppress(OSError):
        machine = Path("/etc/machine-id").read_bytes()
    return files.digest("bisect-env", machine, os.uname().nodename)[:16]


def of(plan: Plan) -> dict[str, str]:
    """Each key completes the sentence "... has changed"."""
    values = [value for factor in plan.factors for value in factor.values]
    gpus = [(gpu.address, gpu.pci_id) for it in plan.factor(DEVICE).values if it.device for gpu in it.device.gpus]
    parts: dict[str, object] = {
        "the matrix": (plan.text, plan.settings, plan.folder),
        "the mode": plan.mode,
        "an input": (plan.inputs, [inputs.stamp(Path(path)) for path in plan.data.values()]),
        "a path layer": [(it.name, it.digest) for it in values if isinstance(it.source, PathSource)],
    }
    # A run that pauses expects the machine to change, and checks for itself that only the right thing did.
    if not kernels.pauses(plan):
        parts["the machine"] = (plan.host, gpus, os.uname().release)
    return {name: files.digest(part)[:16] for name, part in parts.items()}
