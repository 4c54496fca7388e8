"""What a search will take, before it starts."""

import math
from dataclasses import dataclass

from bisect_env.model.plan import Plan
from bisect_env.model.probe import Probe
from bisect_env.search.history import History
from bisect_env.search.space import apart

_CONFIRMING = 5.5  # trials, as measured on steady faults
_CONCLUDING = 4  # the shared row, and the proof of a remedy
_PER_SWITCH = 3  # repeats made before leaving a kernel or host setting
_PER_MEASUREMENT = 3  # trials that a metric takes for each that a steady fault does, reference runs included
_PER_FLAKE = 1.4  # the same for a flaky fault, divided by its rate


@dataclass(frozen=True)
class Estimate:
    trials: int  # expected, for one cause
    values: dict[str, int]  # for each factor, the most values that one steady cause makes the search visit


def estimate(plan: Plan, probe: Probe) -> Estimate:
    history = History(plan, probe)
    space = history.space
    differing = apart(space.baseline, space.candidate)
    widths = [abs(space.baseline[axis] - space.candidate[axis]) for axis in range(len(space.factors))]

    visited = {}
    for axis, factor in enumerate(space.factors):
        values = {space.baseline[axis], space.candidate[axis]}
        if plan.mode == "full":
            values |= {row[axis] for end in (space.baseline, space.candidate) for _, row in space.rows(end, [axis])}
        inner = math.ceil(math.log2(widths[axis])) if widths[axis] else 0
        visited[factor.name] = len(factor.values) if plan.mode == "sweep" else len(values) + inner
    most = {
        factor.name: min(visited.get(space.leader(factor).name, 1), len(set(factor.pinned) or factor.values))
        for factor in plan.factors
    }

    rows = 0 if plan.mode == "quick" else max(len(space.factors) - len(space.shared) - bool(differing), 0)
    if plan.environment and differing:
        rows += _CONCLUDING
    if not differing:
        trials: float = history.runs + rows
    else:
        trials = 2 + math.log2(sum(widths)) + _CONFIRMING + rows
    trials += _PER_SWITCH * sum(visited[space.factors[axis].name] - 1 for axis in space.slow)
    if plan.mode == "sweep":
        trials += sum(len(factor.values) - 1 for factor in space.factors) - math.log2(max([1, *widths]))
    if differing and probe.metric:
        trials *= _PER_MEASUREMENT
    elif differing and probe.flaky:
        trials *= max(_PER_FLAKE / probe.flaky, 1)
    return Estimate(round(trials), most)
