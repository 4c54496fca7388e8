"""A search's cure, as the pins that make it and what its trials showed."""

from bisect_env.attribution import pins
from bisect_env.model.package import Environment
from bisect_env.model.report import Pin, Remedy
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
