"""An environment as it would have been resolved on an earlier day."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from pathlib import Path

from packaging.version import InvalidVersion, Version

from bisect_env import requirements
from bisect_env.environments import reader
from bisect_env.environments.inventory import Inventory
from bisect_env.errors import InputError, Untestable
from bisect_env.matrix.text import mistake
from bisect_env.model.events import Notice
from bisect_env.model.package import Package
from bisect_env.sources import uv, wheel_tags
from bisect_env.sources.index import Index, Wheel
from bisect_env.sources.package_sources import minor_of
from bisect_env.store.cache import Cache

_MOST_NAMED = 6


def day_of(name: str, folder: Path) -> date | None:
    """None if `name` is meant as an environment."""
    match = re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", name)
    if (folder / name).exists():
        return None
    if re.fullmatch(r"\d\d?[-/.]\d\d?[-/.]\d{4}", name):
        raise mistake(name, f"{name} could be either of two days", "Write the year first, as in 2026-06-01.")
    try:
        return match and date(*map(int, match.groups()))
    except ValueError as error:
        raise mistake(name, f"{name} is no day: {error}") from error


def as_of(bad: Inventory, day: date, cache: Cache, notes: list[str]) -> Inventory:
    """What nothing else requires is taken to be what the user asked for. Nothing gets newer than it is now."""
    index, python = Index(cache, None, options=bad.indexes), bad.python or reader.default_python()
    minor, last = minor_of(python), day.isoformat()
    listed = {it.name: it for it in bad.packages if _is_from_an_index(it) and it.name not in bad.of_conda}
    cache.on_event(Notice(f"Resolving {bad.name} as of {day}."))

    def allows(wheel: Wheel) -> bool:
        present = listed.get(wheel.name)
        return (wheel.uploaded or "~") <= last and (not present or wheel.version <= Version(present.version))

    wheels = dict(zip(listed, cache.each(lambda name: _dated_wheels(index, name), list(listed)), strict=True))
    if not any(wheel.uploaded for each in wheels.values() for wheel in each):
        raise InputError(
            f"no package of {bad.name} is on an index that tells when it was uploaded",
            "Use an index that serves JSON with upload times, or give --good an environment.",
        )
    usable = {name: wheel_tags.best(each, minor) for name, each in wheels.items()}
    needs = cache.each(lambda it: _needs(it, usable[it.name], index, python.version), list(listed.values()))
    asked = _asked_for(dict(zip(listed, needs, strict=True)))
    too_new = {name for name in listed if not any(map(allows, usable[name].values()))}
    # What cannot go back stays, and so must all that it needs.
    kept = too_new & (asked | {name for name in listed if Version(listed[name].version) not in usable[name]})
    asked |= {need for name, each in zip(listed, needs, strict=True) if name in kept for need in each & listed.keys()}
    kept |= asked & too_new
    try:
        chosen = uv.resolve(cache, index, sorted(asked - kept), minor, kept.__contains__, True, allows)
    except Untestable as error:
        raise InputError(f"{bad.name} cannot be resolved as of {day}: {error.message}", "Try a later day.") from error
    if kept:
        names = ", ".join(sorted(kept)[:_MOST_NAMED]) + " and more" * (len(kept) > _MOST_NAMED)
        notes.append(f"No index had a wheel of {names} by {day}, so the good environment has today's.")
    resolved = [_package(wheel, listed.get(wheel.name)) for wheel in chosen]
    names_resolved = {it.name for it in resolved} & listed.keys()
    if len(names_resolved | kept) == len(listed) and all(it is listed.get(it.name) for it in resolved):
        raise InputError(f"every package of {bad.name} was already out on {day}", "Give an earlier day.")
    staying = [it for it in bad.packages if it.manager != "pip" or it.name in kept or it.name not in listed]
    taken = {it.factor for it in staying}
    packages = (*staying, *(it for it in resolved if it.factor not in taken))
    return replace(bad, name=last, packages=packages, prefix=None, snapshot=None)


def _is_from_an_index(package: Package) -> bool:
    try:
        return package.manager == "pip" and not package.url and not Version(package.version).local
    except InvalidVersion:
        return False


def _dated_wheels(index: Index, name: str) -> list[Wheel]:
    """A list that was cached without upload times is asked for again."""
    wheels = index.wheels(name)
    return wheels if any(it.uploaded for it in wheels) else index.wheels(name, fresh=True)


def _needs(package: Package, wheels: Mapping[Version, Wheel], index: Index, python: str) -> set[str]:
    wheel = wheels.get(Version(package.version))
    if package.requires is None and wheel:
        package = replace(package, requires=requirements.of_wheel(index.metadata(wheel, True)))
    return {need.name for clause in requirements.of(package, python) for need in clause}


def _asked_for(needs: Mapping[str, set[str]]) -> set[str]:
    """Those that nothing requires, and one of each circle that only its own members require."""
    required = set().union(*needs.values())
    asked: set[str] = set()
    reached: list[str] = []
    for name in sorted(needs, key=lambda it: (it in required, it)):
        if name not in reached:
            asked.add(name)
            reached.append(name)
            for known in reached:
                reached += sorted(needs.get(known, set()).difference(reached))
    return asked


def _package(wheel: Wheel, present: Package | None) -> Package:
    if present and Version(present.version) == wheel.version:
        return present
    return Package("pip", wheel.name, str(wheel.version))
