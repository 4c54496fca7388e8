"""Two lists of packages, as the factors in which they differ and the packages that they share."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from bisect_env import requirements
from bisect_env.model.description import Descriptions
from bisect_env.model.package import Package
from bisect_env.model.plan import PYTHON, UNLISTED, Factor, Value
from bisect_env.redact import redact

Pair = tuple[Package | None, Package | None]
_SIDES = ("good", "bad")


@dataclass
class Changes:
    factors: dict[str, Factor] = field(default_factory=dict)
    ends: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)  # each factor's two values
    held: list[Package] = field(default_factory=list)

    def add(self, factor: Factor, good: str | None, bad: str | None) -> None:
        self.factors[factor.name], self.ends[factor.name] = factor, (good, bad)


def same(one: Package, other: Package) -> bool:
    """A list says less than an installation does, and what it leaves open is no difference."""
    if one.url and other.url and one.manager == "pip" and not (one.origin and other.origin):
        return redact(one.url).partition("#")[0] == redact(other.url).partition("#")[0]
    versions = [it.version for it in (one, other)]
    loose = not (one.origin and other.origin) and versions[0].partition("+")[0] == versions[1].partition("+")[0]
    if requirements.order(one) != requirements.order(other) and not (loose and "+" not in min(versions, key=len)):
        return False
    return all(a == b or not (a and b) for a, b in ((one.build, other.build), (one.digest, other.digest)))


def separate(
    good: Mapping[str, Package],
    bad: Mapping[str, Package],
    groups: Callable[[Mapping[str, Pair]], dict[str, list[str]]],
    listable: Callable[[Package], bool],
) -> Changes:
    """Packages are keyed by their own factor's name. `groups` names those that move as one, the leading one first."""
    pairs = {key: (good.get(key), bad.get(key)) for key in sorted(good.keys() | bad.keys())}
    changed = {key for key, (old, new) in pairs.items() if not (old and new and same(old, new))}
    together = {name: keys for name, keys in groups(pairs).items() if changed.intersection(keys)}
    grouped = {key for keys in together.values() for key in keys}
    found = Changes(held=[_installed_first(pair) for key, pair in pairs.items() if key not in changed | grouped])
    for name, keys in sorted((together | {key: [key] for key in changed - grouped}).items()):
        old, new = (tuple(side[key] for key in keys if key in side) for side in (good, bad))
        found.add(*_factor(name, old, new, listable))
    return found


def _installed_first(pair: Pair) -> Package:
    return max(filter(None, reversed(pair)), key=lambda package: bool(package.origin))


def label(package: Package) -> str:
    commit = re.search(r"@([^@/#]+)(?:#|$)", package.url or "") if package.manager == "pip" else None
    return package.version or (commit[1][:12] if commit else "present")


def _names(sides: Sequence[tuple[Package, ...]]) -> list[str | None]:
    names = [label(side[0]) if side else None for side in sides]
    if names[0] == names[1] and sides[0][0].build != sides[1][0].build:
        return [f"{side[0].version}={side[0].build}" for side in sides]
    return names if names[0] != names[1] else [f"{name} ({side})" for name, side in zip(names, _SIDES, strict=True)]


def _factor(
    name: str, old: tuple[Package, ...], new: tuple[Package, ...], listable: Callable[[Package], bool]
) -> tuple[Factor, str | None, str | None]:
    good, bad = (Value(it, packages=side) for it, side in zip(_names((old, new)), (old, new), strict=True))
    values = sorted((good, bad), key=position)
    apart = bool(old and new) and old[0].version.partition("+")[0] != new[0].version.partition("+")[0]
    # Which builds of several conda packages belong together is for a solver to say.
    listed = apart and listable(old[0]) and listable(new[0]) and (new[0].manager == "pip" or len(old) == len(new) == 1)
    if listed and name != PYTHON:
        values.insert(1, Value(UNLISTED))
    factor = Factor(name, "package", tuple(values), shared=True, coarse=apart and len(values) == 2)
    return factor, good.name, bad.name


def position(value: Value) -> tuple[object, ...]:
    """Sorts a package's values: absent, and then from old to new."""
    return (1, requirements.order(value.packages[0])) if value.packages else (0,)


def of_components(known: Descriptions, pairs: Mapping[str, Pair]) -> dict[str, list[str]]:
    """The packages of a known component keep its name."""
    found: dict[str, list[str]] = {}
    named = {key: next(filter(None, pair)) for key, pair in pairs.items()}
    for name, component in known.components.items():
        taken = {key for keys in found.values() for key in keys}
        own = [key for key, it in named.items() if component.has_package(ecosystem(it), it.name)]
        managers, parts = {named[key].manager for key in own}, {*component.bundled, *component.companions}
        more = [key for key, it in named.items() if it.name in parts and it.manager in managers and key not in own]
        if own:
            found[name] = [key for key in (*own, *more) if key not in taken]
    return found


def ecosystem(package: Package) -> str:
    return "pypi" if package.manager == "pip" else package.manager


def of_one_source(pairs: Mapping[str, Pair], source: Callable[[Package], str | None]) -> dict[str, list[str]]:
    """Those that were built together and require each other's exact version, by their source package.

    Where `source` tells no name, those of one version count as built together, and take the shortest of their names.
    """
    linked: dict[str, set[str]] = {}
    for side in (0, 1):
        present = {key: package for key, pair in pairs.items() if (package := pair[side])}
        for one, other in _exactly_required(present):
            first, second = present[one], present[other]
            if (source(first) or first.version) == (source(second) or second.version):
                group = linked.get(one, {one}) | linked.get(other, {other})
                linked.update(dict.fromkeys(group, group))
    found: dict[str, list[str]] = {}
    for key in sorted(linked, key=lambda it: (len(it), it)):
        package = next(filter(None, reversed(pairs[key])))
        name = (
            f"{package.manager}.{source(package)}"
            if source(package)
            else min(linked[key], key=lambda it: (len(it), it))
        )
        found.setdefault(name, [name] if name in pairs and name not in linked else []).append(key)
    return found


def _exactly_required(present: Mapping[str, Package]) -> Iterable[tuple[str, str]]:
    for key, package in present.items():
        for clause in requirements.of(package) if package.manager != "pip" else ():
            other = f"{package.manager}.{clause[0].name}{key.removeprefix(package.factor)}"
            if len(clause) == 1 and clause[0].exact and other in present and other != key:
                yield key, other
