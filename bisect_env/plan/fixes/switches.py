"""The documented switches of the components that a failed trial loaded."""

from bisect_env.model.plan import DEVICE, IMAGE, SYSTEM, Factor, Plan, Value
from bisect_env.model.trial import Trial
from bisect_env.plan.fixes.candidates import POINTED, USED, Candidate, Lead, output_of, with_factors
from bisect_env.witness.owners import named

_DELAY = USED - 1  # they cost no download, but a release is the better fix


def widened(plan: Plan, failed: Trial) -> tuple[Plan, list[Candidate]]:
    known, stack = plan.known, plan.baseline
    loaded = {library.path.rpartition("/")[2] for library in failed.witness.libraries}
    described = [(it.own, it.switches) for it in known.components.values()]
    described += [(it.files, it.switches) for it in known.notable.values()]
    image, device = plan.value(stack, IMAGE).image, plan.value(stack, DEVICE).device
    assert image and device
    defaults = known.env | known.device_env.get(device.kind, {})
    users = {**image.env, **plan.inherited}
    of_matrix = {variable for name in stack for variable in plan.value(stack, name).env}
    factors, candidates = [], []
    for variable, settings in (
        it for globs, each in described if any(named(name, globs) for name in loaded) for it in each.items()
    ):
        # A switch that names a GPU would only take the device away from a stack that has none.
        fitting = [it for it in settings if device.kind in ("real", "virtual") or not it.endswith(":gpu")]
        others: list[str | None] = [it for it in fitting if it != (defaults | users).get(variable)]
        others += [None] if variable in users else []
        if variable in of_matrix or not others:
            continue
        name = f"env.{variable}"
        values = (Value(SYSTEM), *(Value(it, env={variable: it}) for it in others))
        factors.append(Factor(name, "env", values, shared=True))
        delay = POINTED if variable in users or variable in output_of(failed) else _DELAY
        candidates.append(Candidate(delay, every=[Lead(name, it, 0) for it in others]))
    return with_factors(plan, factors, {}), candidates
