"""A search's cure, as the pins that make it and what its trials showed; and the pins to offer where it has none."""

from collections.abc import Sequence

from bisect_env.attribution import pins
from bisect_env.model.package import Environment
from bisect_env.model.plan import Plan
from bisect_env.model.report import Cause, Change, Pin, Remedy
from bisect_env.redact import MASK
from bisect_env.search.history import History
from bisect_env.search.remedy import Cure
from bisect_env.search.space import apart


def remedy(history: History, cure: Cure, causes: set[str]) -> Remedy:
    """The pins of `causes` come first, and then those that they require."""
    environment = history.plan.environment or Environment()
    found = []
    for axis in apart(cure.failing, cure.point):
        factor = history.space.factors[axis]
        kept, failing = factor.values[cure.point[axis]], factor.values[cure.failing[axis]]
        found.append(Pin(factor.name, kept.name, pins.lines(factor, kept, failing, environment)))
    tally = history.tally(cure.point)
    if history.probe.metric and history.bug is None and tally.passes:
        evidence = f"It was measured {len(tally.passes)} times, and {'is no' if cure.proved else 'is still'} worse"
    else:
        evidence = f"It passed {len(tally.passes)} of {len(tally.trials)} trials"
    evidence += f", but {cure.evasion}" if cure.evasion else ""
    return Remedy(tuple(sorted(found, key=lambda pin: pin.factor not in causes)), cure.proved, evidence)


def unproved_pins(plan: Plan, causes: Sequence[Cause]) -> tuple[Pin, ...]:
    """One change of each cause. Of several passing values of one factor, the last in its list."""
    found: dict[str, Pin] = {}
    for cause in causes:
        if pin := next(filter(None, (_pin(plan, change) for change in cause.changes)), None):
            position = plan.factor(pin.factor).position
            found[pin.factor] = max(pin, found.get(pin.factor, pin), key=lambda it: position(it.value))
    return tuple(found.values())


def _pin(plan: Plan, change: Change) -> Pin | None:
    """None unless its lines do something, and can be shown as they would have to be typed."""
    factor = plan.factor(change.factor)
    kept, failing = factor.value(change.passing), factor.value(change.failing)
    lines = pins.lines(factor, kept, failing, plan.environment or Environment())
    if all(line.startswith("#") for line in lines) or any(MASK in line or not line.isprintable() for line in lines):
        return None
    return Pin(factor.name, kept.name, lines)
