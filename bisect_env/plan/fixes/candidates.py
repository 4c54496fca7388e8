"""What may fix a failure, and the order in which to try it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from bisect_env.model.plan import Factor, Plan
from bisect_env.model.stack import Stack
from bisect_env.model.trial import Trial

# How many doublings of the step a candidate waits for: the error points at it, or at what requires it, or neither.
POINTED, NEAR, USED = 0, 1, 3
_NEWEST_AFTER = 3  # doublings
_DOUBLINGS = 7


@dataclass(frozen=True)
class Lead:
    factor: str
    value: str | None
    size: int  # bytes to download


@dataclass(frozen=True)
class Candidate:
    """Each list starts at the value nearest to the user's."""

    delay: int
    newer: Sequence[Lead] = ()
    older: Sequence[Lead] = ()
    every: Sequence[Lead] = ()  # of a switch, whose values have no order


def leads(candidates: Iterable[Candidate]) -> list[Lead]:
    """One release away, then two, four and so on. The newest comes early, since most bugs are fixed in the end."""
    turns: list[tuple[int, Lead]] = []
    for it in candidates:
        turns += [(it.delay, lead) for lead in it.every]
        for doubling in range(_DOUBLINGS):
            steps = [side[min(2**doubling, len(side)) - 1] for side in (it.newer, it.older) if side]
            turns += [(it.delay + doubling, lead) for lead in steps]
        turns += [(it.delay + _NEWEST_AFTER, lead) for lead in it.newer[-1:]]
    return list(dict.fromkeys(lead for _, lead in sorted(turns, key=lambda turn: turn[0])))


def output_of(failed: Trial) -> str:
    return f"{failed.observation.stdout}\n{failed.observation.stderr}"


def with_factors(plan: Plan, factors: Sequence[Factor], present: dict[str, str | None]) -> Plan:
    """`factors` are new, or take the place of their namesakes. `present` are their values in the user's stack."""
    by_name = {factor.name: factor for factor in (*plan.factors, *factors)}
    plan = replace(plan, factors=tuple(by_name.values()))
    stack: Stack = plan.moved({name: it.values[0].name for name, it in by_name.items()} | dict(plan.baseline), present)
    return replace(plan, baseline=stack, candidate=stack)
