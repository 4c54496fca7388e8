"""Learns what the search needs in order to go on: the releases in a gap, what one requires, the files in a folder."""

from collections.abc import Callable
from dataclasses import replace

from bisect_env import requirements
from bisect_env.errors import Unavailable
from bisect_env.installed import Installation, differing
from bisect_env.investigation.constraints import Requirement, Requirements, constrained
from bisect_env.investigation.edits import with_factor, with_held, with_notes
from bisect_env.model.package import Package
from bisect_env.model.plan import IMAGE, PYTHON, UNLISTED, Factor, Plan, Value
from bisect_env.model.stack import Stack
from bisect_env.model.trial import Trial
from bisect_env.prepare.package_fetcher import python_of
from bisect_env.sources.package_sources import PackageSources
from bisect_env.store.cache import Unreachable
from bisect_env.versions import is_pre_release

_MOST_FILES = 3000  # that a folder is opened into


def is_pending(plan: Plan, stack: Stack) -> bool:
    return plan.environment is not None and any(plan.value(stack, name).pending for name in stack)


def revised(plan: Plan, stack: Stack, supplier: PackageSources, survey: Callable[[str], Installation]) -> Plan:
    """`plan`, with one more of the stack's values known. `survey` reads an image."""
    pending = [it for it in plan.factors if it.value(stack[it.name]).pending]
    if gap := next((it for it in pending if stack[it.name] == UNLISTED), None):
        return constrained(_opened(plan, gap, survey) if gap.name.startswith("file.") else _listed(plan, gap, supplier))
    values = supplier.each(lambda it: _described(plan, it, stack, supplier), pending)
    for factor, value in zip(pending, values, strict=True):
        plan = with_factor(
            plan, replace(factor, values=tuple(value if it.name == value.name else it for it in factor.values))
        )
    for requirement in Requirements(plan).binding:
        if requirement.package.manager == "pip" and any(requirement.package in it.packages for it in values):
            plan = _supported(plan, requirement, supplier)
    return constrained(plan)


def _releases(plan: Plan, like: Package, supplier: PackageSources) -> list[Package]:
    pythons = {python_of(plan, end) for end in (plan.baseline, plan.candidate)}
    python = pythons.pop() if len({it and it.minor for it in pythons}) == 1 else None
    return [it for it in supplier.releases(like, python) if not is_pre_release(it.version)]


def _listed(plan: Plan, factor: Factor, supplier: PackageSources) -> Plan:
    at = factor.position(UNLISTED)
    low, high = (factor.values[at + step].packages[0] for step in (-1, 1))
    try:
        # A component's package may change its name within a range, as CUDA's did with version 13.
        named = {it.name: it for it in (low, high)}.values()
        listed = sorted(
            {it.version: it for like in named for it in _releases(plan, like, supplier)}.values(),
            key=requirements.order,
        )
    except Unreachable as error:
        plan, listed = with_notes(plan, f"The releases of {factor.name} could not be listed: {error.message}."), []
    public = {it.version.partition("+")[0] for it in (low, high)}
    inside = [it for it in listed if requirements.order(low) < requirements.order(it) < requirements.order(high)]
    inner = [Value(it.version, packages=(it,)) for it in inside if it.version.partition("+")[0] not in public]
    # An index that has neither end is not where this package was released.
    whole = bool(inner) or any(it.version.partition("+")[0] in public for it in listed)
    return with_factor(
        plan, replace(factor, values=(*factor.values[:at], *inner, *factor.values[at + 1 :]), coarse=not whole)
    )


def _described(plan: Plan, factor: Factor, stack: Stack, supplier: PackageSources) -> Value:
    """One that cannot be had requires nothing, and its trial says why it is untestable."""

    def describe(package: Package) -> Package:
        try:
            return supplier.described(package, python_of(plan, stack))
        except Unavailable:
            return replace(package, requires=())

    value = factor.value(stack[factor.name])
    return with_parts(plan, factor, replace(value, packages=tuple(map(describe, value.packages))), describe, supplier)


def with_parts(
    plan: Plan, factor: Factor, value: Value, describe: Callable[[Package], Package], supplier: PackageSources
) -> Value:
    """A component's release with the packages that move with it, each as that release requires it."""
    leader, *_ = found = list(value.packages)
    model = max((it.packages for it in factor.values), key=len)
    for part in model[1:] if len(found) == 1 and leader.manager == "pip" else ():
        needs = [need for it in found for (need,) in requirements.of(it) if need.name == part.name]
        alongside = part.version == model[0].version
        if not alongside and all(need.allows(part) for need in needs):
            found.append(part)
            continue
        listed = [it for it in _releases(plan, part, supplier) if all(need.allows(it) for need in needs)]
        found += map(describe, ([it for it in listed if it.version == leader.version] or listed * bool(needs))[-1:])
    return replace(value, packages=tuple(found))


def _supported(plan: Plan, requirement: Requirement, supplier: PackageSources) -> Plan:
    """With a value that meets the requirement of a release between the ends. Only stacks that need it get it."""
    environment = plan.environment
    assert environment
    (need,), name = requirement.needs, requirement.needs[0].name
    owner = next(
        (
            it
            for it in plan.factors
            if any(each.factor == f"pip.{name}" for value in it.values for each in value.packages)
        ),
        None,
    )
    if name == PYTHON or (owner and owner.name == requirement.factor) or (owner and not owner.shared):
        return plan
    if owner and any(value.name == UNLISTED for value in owner.values):
        plan = _listed(plan, owner, supplier)
        owner = plan.factor(owner.name)
    held = [it for it in environment.held if it.factor == f"pip.{name}" and not environment.scope(it)]
    values = owner.values if owner else (Value(held[0].version, packages=(held[0],)) if held else Value(None),)
    present = [it for value in values for it in value.packages if it.name == name]
    if any(map(need.allows, present)) or any(value.packages and value.packages[0].name != name for value in values):
        return plan
    like = present[-1] if present else Package("pip", name, "", prefix=requirement.package.prefix)
    fitting = [it for it in _releases(plan, like, supplier) if need.allows(it)]
    if not fitting:
        return plan
    newer = bool(present) and requirements.order(fitting[0]) > requirements.order(present[-1])
    chosen = fitting[0] if newer else fitting[-1]
    values = tuple(sorted((*values, Value(chosen.version, packages=(chosen,))), key=_age))
    if owner:
        return with_factor(plan, replace(owner, values=values, coarse=True))
    plan = with_held(plan, (it for it in environment.held if it not in held))
    end = held[0].version if held else None
    return with_factor(plan, Factor(f"pip.{name}", "package", values, shared=True, coarse=bool(held)), end, end)


def _age(value: Value) -> tuple[object, ...]:
    return (1, requirements.order(value.packages[0])) if value.packages else (0,)


def _opened(plan: Plan, folder: Factor, survey: Callable[[str], Installation]) -> Plan:
    """With the files and folders inside in its place."""
    images = [plan.value(end, IMAGE) for end in (plan.baseline, plan.candidate)]
    sides = [(str(it.name), it.image.id, survey(it.image.id)) for it in images if it.image]
    path = folder.name.removeprefix("file.")
    names = differing.folded(differing.loose(sides[0][2], sides[1][2], path), path)
    if len(names) > _MOST_FILES:
        plan = with_notes(plan, f"{path} holds more than {_MOST_FILES:,} differences, which were not tried apart.")
        return with_factor(plan, replace(folder, values=(folder.values[0], folder.values[-1])))
    inner = [differing.factor(name, [(label, image, it.unowned) for label, image, it in sides]) for name in names]
    factors = tuple(it for old in plan.factors for it in (inner if old is folder else (old,)))

    def end(stack: Stack, side: int) -> Stack:
        return Stack((it.name, stack[it.name] if plan.has(it.name) else it.values[side].name) for it in factors)

    return replace(plan, factors=factors, baseline=end(plan.baseline, 0), candidate=end(plan.candidate, -1))


def restated(trial: Trial, old: Plan, new: Plan) -> Trial:
    """A trial of the plan `old` in the factors of `new`: a package was as the ends have it, a file as its folder."""
    gone = [factor.name for factor in old.factors if not new.has(factor.name)]

    def value(name: str) -> str | None:
        if old.has(name):
            return trial.stack[name]
        folder = next((it for it in gone if name.startswith(it)), None)
        return (new.candidate if folder and trial.stack[folder] == old.candidate[folder] else new.baseline)[name]

    def owner(path: str, before: str) -> str:
        inner = (it.name for it in new.factors if not old.has(it.name) and f"file.{path}".startswith(it.name))
        return max(inner, key=len, default=IMAGE) if before in gone else before

    libraries = tuple(replace(it, owner=owner(it.path, it.owner)) for it in trial.witness.libraries)
    stack = Stack((factor.name, value(factor.name)) for factor in new.factors)
    return replace(trial, stack=stack, witness=replace(trial.witness, libraries=libraries))
