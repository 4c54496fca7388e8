"""What must be as it was for an unfinished run to go on."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from bisect_env import files, host, inputs
from bisect_env.inputs import changes
from bisect_env.model.plan import DEVICE, Plan, Value
from bisect_env.model.source import PathSource
from bisect_env.model.trial import Trial

_INPUT = "an input"
_LAYER = "a path layer"
_DATA = "the data "  # and its variable


def host_id() -> str:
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
        _INPUT: (plan.inputs, _data_stamps(plan)),
        **{_DATA + variable: inputs.stamp(Path(path)) for variable, path in plan.data.items()},
        _LAYER: [(it.name, it.digest) for it in values if isinstance(it.source, PathSource)],
    }
    if plan.environment:
        listed = (*plan.environment.held, *(it for value in _at_the_ends(plan) for it in value.packages))
        pythons = [value.python for value in values if value.python]
        parts["an environment"] = ([(it.factor, it.version, it.build, it.digest, it.origin) for it in listed], pythons)
    # A run that pauses expects the machine to change, and checks for itself that only the right thing did.
    if not host.pauses(plan):
        parts["the machine"] = (plan.host, gpus, os.uname().release)
    return {name: files.digest(part)[:16] for name, part in parts.items()}


def _at_the_ends(plan: Plan) -> list[Value]:
    return [plan.value(end, factor.name) for factor in plan.factors for end in (plan.baseline, plan.candidate)]


def change(earlier: Plan, plan: Plan, trials: Sequence[Trial]) -> str | None:
    """What keeps the run of `earlier` from going on as `plan`, such as "an input changed: probe.sh"."""
    parts = [name for name, digest in plan.fingerprint.items() if earlier.fingerprint.get(name, digest) != digest]
    parts = [name for name in parts if not name.startswith(_DATA)]
    paths = _changed_inputs(earlier, plan, trials) if _INPUT in parts else []
    if not paths:
        parts = [name for name in parts if name != _INPUT]
    if _LAYER in parts:
        paths += _changed_layers(earlier, plan)
    if not parts:
        return None
    return f"{' and '.join(parts)} changed" + (f": {changes.listed(paths, plan)}" if paths else "")


def _data_stamps(plan: Plan) -> list[str | None]:
    return [inputs.stamp(Path(path)) for path in plan.data.values()]


def _changed_inputs(earlier: Plan, plan: Plan, trials: Sequence[Trial]) -> list[str]:
    probes = (probe for probe in plan.probes if probe.name in earlier.inputs)
    paths = [path for probe in probes for path in changes.between_runs(earlier, plan, probe, trials)]
    for variable, path in plan.data.items():
        recorded = earlier.fingerprint.get(_DATA + variable)
        if recorded is None:  # release 1.0 kept one digest of the inputs and all the data
            same = files.digest((earlier.inputs, _data_stamps(plan)))[:16] == earlier.fingerprint[_INPUT]
        else:
            same = recorded == plan.fingerprint[_DATA + variable]
        if not same:
            paths.append(path)
    return list(dict.fromkeys(paths))


def _changed_layers(earlier: Plan, plan: Plan) -> list[str]:
    return sorted({path for path, _ in _layers(earlier) ^ _layers(plan)})


def _layers(plan: Plan) -> set[tuple[str, str | None]]:
    return {
        (value.source.path.replace("{version}", value.version or ""), value.digest)
        for factor in plan.factors
        for value in factor.values
        if isinstance(value.source, PathSource)
    }
