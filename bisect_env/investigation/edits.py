"""The changes that a run makes to its plan as it learns of packages."""

from collections.abc import Iterable
from dataclasses import replace

from bisect_env.model.package import Package
from bisect_env.model.plan import Factor, Plan
from bisect_env.model.stack import Stack


def with_factor(plan: Plan, factor: Factor, *ends: str | None) -> Plan:
    """In place of the one of that name, or new. `ends` are its values in the baseline and the candidate."""
    if plan.has(factor.name):
        factors = tuple(factor if it.name == factor.name else it for it in plan.factors)
    else:
        factors = (*plan.factors, factor)
    if not ends:
        return replace(plan, factors=factors)
    baseline, candidate = (
        Stack({**end, factor.name: it}) for end, it in zip((plan.baseline, plan.candidate), ends, strict=True)
    )
    return replace(plan, factors=factors, baseline=baseline, candidate=candidate)


def with_held(plan: Plan, held: Iterable[Package]) -> Plan:
    assert plan.environment
    return replace(plan, environment=replace(plan.environment, held=tuple(held)))


def with_notes(plan: Plan, *notes: str) -> Plan:
    return replace(plan, notes=tuple(dict.fromkeys((*plan.notes, *notes))))
