"""Before the first trial: fetches the packages of both ends, holds what cannot be had, and adds what they lack."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from bisect_env.errors import InputError, Unavailable, Untestable
from bisect_env.installed import prefix
from bisect_env.investigation.constraints import Requirements, constrained
from bisect_env.investigation.edits import with_factor, with_held, with_notes
from bisect_env.investigation.revising import with_parts
from bisect_env.model.package import Interpreter, Package
from bisect_env.model.plan import Factor, Plan, Value
from bisect_env.model.stack import Stack
from bisect_env.prepare.package_fetcher import python_of
from bisect_env.reports.text import series
from bisect_env.requirements import Need
from bisect_env.sources.package_sources import PackageSources

_MOST_NAMED = 3


def completed(plan: Plan, supplier: PackageSources) -> Plan:
    plan = _described(plan, supplier)
    if (more := _with_missing(plan, supplier)) is not plan:
        plan = _described(more, supplier)
    return with_notes(constrained(plan), *_broken(plan))


def _described(plan: Plan, supplier: PackageSources) -> Plan:
    assert plan.environment
    wanted: dict[Package, Interpreter | None] = {}
    for end in (plan.baseline, plan.candidate):
        listed = (*plan.environment.held, *(it for name in end for it in plan.value(end, name).packages))
        wanted |= {
            it: python_of(plan, end) for it in listed if it.requires is None or (not it.origin and it.manager != "deb")
        }

    def describe(package: Package) -> Package | Unavailable:
        try:
            return supplier.described(package, wanted[package])
        except Unavailable as error:
            return _installed_here(plan, package, exactly=True) or error

    found = dict(zip(wanted, supplier.each(describe, list(wanted)), strict=True))
    held, notes = [], []
    for package in plan.environment.held:
        if isinstance(result := found.get(package, package), Package):
            held.append(result)
        else:
            kept = _installed_here(plan, package, exactly=False)
            held += [kept] if kept else []
            notes.append(
                f"{result.message}. "
                + (f"It is held at {kept.version}, as this shell has it." if kept else "It is left out.")
            )
    plan = with_notes(with_held(plan, held), *notes)
    for factor in [it for it in plan.factors if any(each in found for value in it.values for each in value.packages)]:
        plan = _with_parts(_with_found(plan, factor, found), factor.name, supplier)
    return plan


def _with_parts(plan: Plan, name: str, supplier: PackageSources) -> Plan:
    """For a component whose releases the user listed."""
    factor = plan.factor(name)
    for end in () if factor.shared or name not in plan.known.components else (plan.baseline, plan.candidate):
        value = factor.value(end[name])
        if value.packages and not value.packages[0].origin:
            whole = with_parts(plan, factor, value, partial(supplier.described, python=python_of(plan, end)), supplier)
            factor = replace(factor, values=tuple(whole if it is value else it for it in factor.values))
    return with_factor(plan, factor)


def _with_found(plan: Plan, factor: Factor, found: dict[Package, Package | Unavailable]) -> Plan:
    """A difference of which one side cannot be had is held. A value that the user listed is left to be untestable."""
    values = []
    failed: dict[str | None, str] = {}
    for value in factor.values:
        results = [found.get(it, it) for it in value.packages]
        failed.update((value.name, it.message) for it in results if isinstance(it, Unavailable))
        kept = (
            new if isinstance(new, Package) else replace(old, requires=())
            for old, new in zip(value.packages, results, strict=True)
        )
        values.append(replace(value, packages=tuple(kept)))
    factor = replace(factor, values=tuple(values))
    if not (failed and factor.shared):
        return with_factor(plan, factor)
    ends = [factor.value(end[factor.name]) for end in (plan.candidate, plan.baseline)]
    held = next((it for it in ends if it.name not in failed and it.name is not None), None)
    if held is None:
        here = _installed_here(plan, next(it.packages[0] for it in ends if it.packages), exactly=False)
        held = Value(here.version, packages=(here,)) if here else Value(None)
    fate = "left out" if held.name is None else f"held at {held.name}"
    note = f"{'. '.join(failed.values())}. So {factor.name} is {fate}, and this difference is not tested."
    return with_notes(
        with_factor(plan, replace(factor, values=(held,), shared=False, coarse=False), held.name, held.name), note
    )


def _installed_here(plan: Plan, package: Package, *, exactly: bool) -> Package | None:
    """The shell's own copy of a Python package, as of a torch from an index that the file does not name."""
    program = shutil.which("python3")
    if program and package.manager == "pip" and plan.environment and not plan.environment.pythons:
        with suppress(InputError):
            same = (it for it in prefix.read(program).packages if it.factor == package.factor)
            return next((it for it in same if not exactly or it.version == package.version), None)
    return None


def _with_missing(plan: Plan, supplier: PackageSources) -> Plan:
    """What a fetched package requires and neither end has at all. It displaces nothing of the user's."""
    assert plan.environment
    known = Requirements(plan)
    present = {it.name for it in (*plan.environment.held, *_varied(plan)) if it.manager == "pip"}
    if any(it.manager == "conda" and not it.origin for it in plan.environment.held) or any(
        it.manager == "conda" for it in _varied(plan)
    ):
        return plan  # conda's packages meet pip's requirements under other names
    lacking = [
        it
        for it in known.unmet
        if it.package.manager == "pip" and not it.package.origin and it.needs[0].name not in {*present, "python"}
        if plan.environment.tool == "pip" or (it.factor and not plan.factor(it.factor).shared)
    ]
    ends = (plan.baseline, plan.candidate)
    wanted = [
        sorted({*plan.environment.wanted, *(_asked(it.needs[0]) for it in lacking if it.broken_in(end))})
        for end in ends
    ]
    if not any(wanted):
        return plan
    try:
        good, bad = _resolved(plan, supplier, wanted, present)
    except Untestable as error:
        return with_notes(plan, f"What the packages require could not be added: {error.message}")
    return _with_added(plan, good, bad)


def _asked(need: Need) -> str:
    extras = f"[{','.join(sorted(need.extras))}]" if need.extras else ""
    return need.name + extras + need.text.removeprefix(need.name)


def _varied(plan: Plan) -> Iterator[Package]:
    return (it for factor in plan.factors for value in factor.values for it in value.packages)


def _resolved(
    plan: Plan, supplier: PackageSources, wanted: Sequence[list[str]], present: set[str]
) -> list[list[Package]]:
    """For each end. They get the same releases if that can be."""

    def resolve(lines: list[str], end: Stack) -> list[Package]:
        python = python_of(plan, end)
        return supplier.resolve(lines, python, present.__contains__) if lines and python else []

    with suppress(Untestable):
        return [resolve([*wanted[0], *wanted[1]], plan.baseline)] * 2
    return [resolve(lines, end) for lines, end in zip(wanted, (plan.baseline, plan.candidate), strict=True)]


def _with_added(plan: Plan, good: list[Package], bad: list[Package]) -> Plan:
    assert plan.environment
    place = next((site.rpartition("/lib")[0] for _, site in plan.environment.pythons.values()), "")
    old, new = ({it.name: replace(it, prefix=place) for it in side} for side in (good, bad))
    held = [
        (old | new)[name] for name in sorted(old | new) if old.get(name, new.get(name)) == new.get(name, old.get(name))
    ]
    plan = with_held(plan, [*plan.environment.held, *held])
    for name in sorted((old | new).keys() - {it.name for it in held}):
        values = tuple(Value(it.version, packages=(it,)) for it in (old[name], new[name]))
        plan = with_factor(
            plan, Factor(f"pip.{name}", "package", values, shared=True, coarse=True), *(it.name for it in values)
        )
    added = series((f"{it.name} {it.version}" for it in held), most=12)
    return with_notes(plan, *([f"Added to every stack, as required and not there: {added}."] if held else []))


def _broken(plan: Plan) -> Iterator[str]:
    """Only among the factors, since what an environment has always got away with is no news."""
    unmet = [it for it in Requirements(plan).unmet if any(plan.factor(name).free for name in it.constraint.rule)]
    for name, end in zip(plan.end_names[1:], (plan.baseline, plan.candidate), strict=True):
        reasons = sorted({it.constraint.reason for it in unmet if it.broken_in(end) and it.package.manager == "pip"})
        if reasons:
            yield f"The {name} breaks a requirement, so other stacks may too: {series(reasons, most=_MOST_NAMED)}."
