"""The other releases of the components that a failed trial used: the matrix's own, and the machine's."""

from dataclasses import replace

from bisect_env.errors import InputError, MachineError
from bisect_env.matrix.spec import FactorSpec, Matrix, ValueSpec
from bisect_env.model.plan import DEVICE, GLIBC, IMAGE, KERNEL_DRIVER, SYSTEM, Factor, Plan
from bisect_env.model.source import GitSource, ImageSource
from bisect_env.model.trial import Trial
from bisect_env.plan import components, estimate, glibc
from bisect_env.plan.fixes.candidates import NEAR, POINTED, Candidate, Lead, output_of, with_factors
from bisect_env.sources import Sources
from bisect_env.sources.builders import Setting
from bisect_env.sources.provided_elsewhere import provided_elsewhere
from bisect_env.versions import version_key


def widened(
    plan: Plan, failed: Trial, matrix: Matrix, sources: Sources, notes: list[str]
) -> tuple[Plan, list[Candidate]]:
    specs = {str(it.name): it for it in matrix.factors if it.kind == "component" and _is_layer(plan, it.name)}
    wider: dict[str, FactorSpec] = {}
    for name, version in _used(plan, failed, specs).items():
        try:
            if spec := _with_releases(plan, specs.get(name, FactorSpec(name, "component")), version, sources):
                wider[name] = spec
        except (InputError, MachineError) as error:
            notes.append(f"The releases of {name} could not be listed: {error.message}.")
    if not wider:
        return plan, []
    hardware = [plan.factor(name) for name in (IMAGE, DEVICE, KERNEL_DRIVER)]
    factors = components.resolve(
        replace(matrix, factors=tuple((specs | wider).values())), hardware, plan.probes, sources, []
    )
    factors += glibc.needed(factors, hardware[0], sources, notes)
    # What was held for the user's stack stays as it was, but for a glibc that other releases need.
    changed = [it for it in factors if it.name in (*wider, GLIBC) or it.follows or not plan.has(it.name)]
    changed = [replace(it, shared=it.name in wider) for it in changed]
    present = {it.name: plan.baseline.get(it.name, SYSTEM) if it.name in wider else it.values[0].name for it in changed}
    plan = with_factors(plan, changed, present)
    return plan, list(filter(None, (_candidate(plan, plan.factor(name), failed, sources, notes) for name in wider)))


def _is_layer(plan: Plan, name: str) -> bool:
    return plan.has(name) and plan.factor(name).kind == "component"


def _used(plan: Plan, failed: Trial, specs: dict[str, FactorSpec]) -> dict[str, str]:
    """Each with its version. A component that is among the environment's packages moves as those."""
    held = plan.environment.held if plan.environment else ()
    packaged = {
        plan.known.component_of("pypi" if it.manager == "pip" else it.manager, it.name)
        for it in held
        if it.manager in ("pip", "conda")
    }
    of_system = {
        name: version
        for name, version in failed.witness.system.items()
        if name in plan.known.components and name not in packaged and "sha256:" not in version
        if not plan.has(name) or (name in specs and plan.baseline[name] == SYSTEM)
    }
    layers = failed.witness.layers
    return of_system | {
        name: str(plan.baseline[name])
        for name, spec in specs.items()
        if name in layers
        and not spec.follows
        and (layers[name].files or layers[name].build_files or not layers[name].complete)
    }


def _with_releases(plan: Plan, spec: FactorSpec, version: str, sources: Sources) -> FactorSpec | None:
    name = str(spec.name)
    (given,) = spec.chosen or spec.values or (ValueSpec(SYSTEM),)
    own = next((it for it in spec.values if it.name == given.name), given)
    if own.source or own.env or isinstance(spec.source, GitSource | ImageSource):
        return None
    known = None if spec.source else sources.known.components[name]
    if known:
        device = plan.value(plan.baseline, DEVICE).device
        sources.suit(name, [], Setting({device.kind} if device else ()))
    listed = sources.versions(name, spec.source, series=known.origin(version).series if known else None, fresh=False)
    if spec.source and version not in listed:  # a label
        return None
    ordered = sorted({*listed, version}, key=version_key)
    values = tuple(ValueSpec(SYSTEM if it == version and own.name == SYSTEM else it) for it in ordered)
    return replace(spec, values=values, chosen=()) if len(values) > 1 else None


def _candidate(plan: Plan, factor: Factor, failed: Trial, sources: Sources, notes: list[str]) -> Candidate | None:
    at = factor.position(plan.baseline[factor.name])
    newer, older = factor.values[at + 1 :], factor.values[:at][::-1]
    size = estimate.size_of(sources, factor.name, (newer or older)[0], provided_elsewhere(plan, factor.name))
    if size is None:
        notes.append(f"No other release of {factor.name} is tried, since its source does not say how large they are.")
        return None
    known = plan.known.components.get(factor.name)
    words = [factor.name, *(glob.partition("*")[0] for glob in (known.own if known else ()))]
    delay = POINTED if any(word in output_of(failed) for word in words if word) else NEAR
    return Candidate(delay, *([Lead(factor.name, it.name, size) for it in side] for side in (newer, older)))
