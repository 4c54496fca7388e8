"""The other releases of the packages that a failed trial used."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from bisect_env import requirements
from bisect_env.compare import packages as compared
from bisect_env.errors import MachineError
from bisect_env.model.package import Interpreter, Package
from bisect_env.model.plan import IMAGE, PYTHON, Factor, Plan, Value
from bisect_env.model.trial import Trial
from bisect_env.plan.fixes.candidates import NEAR, POINTED, USED, Candidate, Lead, output_of, with_factors
from bisect_env.requirements import Need
from bisect_env.sources import Sources
from bisect_env.sources.package_sources import PackageSources
from bisect_env.versions import is_pre_release

_MODULE = re.compile(r"-packages/(\w+)")
_MOST = 40  # packages; a large program uses hundreds
Group = tuple[Package, ...]  # those that move as one, the one that names them first


def widened(
    plan: Plan, failed: Trial, owners: Iterable[tuple[str, str]], sources: Sources, notes: list[str]
) -> tuple[Plan, list[Candidate]]:
    if plan.environment is None:
        return plan, []
    environment, python = plan.environment, _python(plan)
    held = {it.factor: it for it in environment.held if not environment.scope(it)}
    delays = _delays(failed, owners, held, python)
    groups = _groups(sources, held, delays)
    supplier = PackageSources(sources, environment)
    needs = [
        need
        for it in held.values()
        for clause in requirements.of(it, python.version if python else None)
        for need in clause
    ]

    def listed(name: str) -> tuple[Factor, Candidate] | None:
        try:
            return _listed(name, groups[name], delays[groups[name][0].factor], needs, supplier, python)
        except MachineError as error:
            notes.append(f"The releases of {name} could not be listed: {error.message}.")
            return None

    found = list(filter(None, supplier.each(listed, list(groups))))
    taken = {it for factor, _ in found for it in groups[factor.name]}
    plan = replace(plan, environment=replace(environment, held=tuple(it for it in environment.held if it not in taken)))
    present: dict[str, str | None] = {factor.name: groups[factor.name][0].version for factor, _ in found}
    return with_factors(plan, [factor for factor, _ in found], present), [candidate for _, candidate in found]


def _python(plan: Plan) -> Interpreter | None:
    if plan.has(PYTHON):
        return plan.value(plan.baseline, PYTHON).python
    image = plan.value(plan.baseline, IMAGE).image
    found = plan.environment.pythons.get(image.id) if plan.environment and image else None
    return Interpreter(found[0]) if found else None


def _delays(
    failed: Trial, owners: Iterable[tuple[str, str]], held: Mapping[str, Package], python: Interpreter | None
) -> dict[str, int]:
    """Those that the error names come first, then those of its traceback from the inside out."""
    by_module = {
        match[1]: factor for path, factor in owners if (match := _MODULE.search(path)) and ".dist-" not in path
    }
    words = re.findall(r"\w[\w-]*", failed.output.error or "")
    named = (by_module.get(word) or f"pip.{word.lower()}" for word in words)
    used = held.keys() & (held if failed.witness.used is None else failed.witness.used)
    in_frames = (by_module.get(module) for module in reversed(_MODULE.findall(output_of(failed))))
    delays = {name: POINTED for name in (*named, *in_frames) if name and name in used}
    for name in list(delays):
        for clause in requirements.of(held[name], python.version if python else None):
            delays |= {
                key: NEAR for need in clause if (key := f"{held[name].manager}.{need.name}") in used - delays.keys()
            }
    return delays | dict.fromkeys(sorted(used - delays.keys()), USED if delays else POINTED)


def _groups(sources: Sources, held: Mapping[str, Package], delays: Mapping[str, int]) -> dict[str, Group]:
    """By factor. What no index has, such as the user's own project, has no other release."""
    together = compared.of_components(sources.known, {key: (it, it) for key, it in held.items()})
    component = {key: name for name, keys in together.items() for key in keys}
    groups: dict[str, Group] = {}
    for key in delays:
        group = tuple(held[it] for it in together.get(component.get(key, ""), [key]))
        leader = group[0]
        listable = leader.manager == "pip" or (leader.manager == "conda" and len(group) == 1 and not leader.in_image)
        if listable and not leader.url and leader.factor in delays and leader.name != PYTHON and len(groups) < _MOST:
            groups[component.get(key, key)] = group
    return groups


def _listed(
    name: str, group: Group, delay: int, needs: list[Need], supplier: PackageSources, python: Interpreter | None
) -> tuple[Factor, Candidate] | None:
    own = group[0]
    public = own.version.partition("+")[0]
    others = [it for it in supplier.releases(own, python) if not is_pre_release(it.version)]
    others = [it for it in others if it.version.partition("+")[0] != public]
    sizes = supplier.wheel_sizes(own, python) if python and own.manager == "pip" else {}
    # A requirement that the user's stack already breaks binds nothing. Old sources seldom build, and take long not to.
    binding = [need for need in needs if need.name == own.name and need.allows(own)]
    allowed = [it for it in others if all(need.allows(it) for need in binding) and (it.version in sizes or not sizes)]
    if not others:
        return None

    def side(newer: bool) -> list[Lead]:
        beyond = (it for it in allowed if (requirements.order(it) > requirements.order(own)) == newer)
        return [Lead(name, it.version, sizes.get(it.version) or 0) for it in beyond][:: 1 if newer else -1]

    values = [Value(own.version, packages=group), *(Value(it.version, packages=(it,)) for it in others)]
    factor = Factor(name, "package", tuple(sorted(values, key=compared.position)), shared=True)
    return factor, Candidate(delay, side(True), side(False))
