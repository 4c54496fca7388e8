"""What a factor's layer must leave out, because another factor of the plan decides it."""

from bisect_env.layers.store import provides
from bisect_env.model.plan import Plan


def beside(plan: Plan, component: str) -> frozenset[str]:
    others = (factor for factor in plan.factors if factor.kind == "component" and factor.name != component)
    return frozenset(name for factor in others for value in factor.values for name in provides(factor.name, value))
