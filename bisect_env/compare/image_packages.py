"""The packages and files in which two images differ, less those of the components, which are lifted as layers."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from bisect_env import files
from bisect_env.compare import packages, variables
from bisect_env.compare.packages import Changes
from bisect_env.compare.pair import ImagePair, Side
from bisect_env.installed import Package as Installed
from bisect_env.installed import differing, lookup
from bisect_env.installed.tree import real
from bisect_env.model.package import Environment, Manager, Package

_MANAGERS: dict[str, Manager] = {"dpkg": "deb", "rpm": "rpm", "pacman": "pacman", "pip": "pip", "conda": "conda"}
_OF_AN_INTERPRETER = re.compile(r"/python3(?:\.\d+)?/|/bin/python[\d.]*$|/libpython3|/pyvenv\.cfg$")
_EDITED = 8  # with no more files than these changed in one version, the files are the factors


def python_of(side: Side) -> tuple[str, str] | None:
    """The version of the first Python on its PATH, and the folder into which that installs packages."""
    prefix = lookup.python_prefix(side.parts, side.installed.env)
    if prefix is None:
        return None
    program = real(
        side.parts, f"{prefix}/bin/python3" if side.parts.file(f"{prefix}/bin/python3") else f"{prefix}/bin/python"
    )
    home = "/usr/local" if prefix in ("/usr", "/") else prefix
    sites = (
        re.match(rf"{re.escape(home)}/lib(?:64)?/python(3\.\d+)/(?:site|dist)-packages", it) for it in side.parts.paths
    )
    site, named = next(filter(None, sites), None), re.search(r"python(3\.\d+)$", program)
    if site and (named is None or named[1] == site[1]):
        return site[1], site[0]
    of_debian = prefix in ("/usr", "/") and any(it.manager == "dpkg" for it in side.installed.packages.values())
    return named and (named[1], f"{home}/lib/python{named[1]}/{'dist' if of_debian else 'site'}-packages")


def environment_of(sides: Iterable[Side]) -> Environment:
    return Environment(pythons={side.id: python for side in sides if (python := python_of(side))})


def listed(side: Side, environment: Environment, leave_out: Collection[str] = ()) -> dict[str, Package]:
    """By their factors' names. A package of another environment than the first on PATH has that in its name."""
    found = {}
    for key, it in side.installed.packages.items():
        if key not in leave_out:
            package = as_package(it, side.id)
            scope = environment.scope(package)
            found[package.factor + (f"@{scope}" if scope else "")] = package
    return found


def as_package(it: Installed, image: str) -> Package:
    return Package(
        _MANAGERS[it.manager],
        it.name,
        it.version,
        it.build,
        image,
        "" if it.prefix == "/" else it.prefix,
        digest=files.digest(it.files)[:16],
        requires=it.needs,
        provides=it.provides,
    )


def separate(pair: ImagePair, environment: Environment) -> Changes:
    """Where the two keep their Python packages in different folders, the interpreters stay with the rest."""
    moved = len({site for _, site in environment.pythons.values()}) > 1
    kept = {key for side in pair.sides for name in pair.held for key in side.packages(name)}
    if moved:
        every = (package for side in pair.sides for package in side.installed.packages.values())
        kept |= {it.key for it in every if it.manager != "pip" and any(map(_OF_AN_INTERPRETER.search, it.files))}
    good, bad = (listed(side, environment, kept) for side in pair.sides)
    edited = _edited(pair, kept)
    for key in good.keys() & bad.keys():
        if (moved and good[key].manager == "pip") or _key(good[key]) in edited:
            good[key] = replace(good[key], digest="")
    sources = {(side.id, it.name): it.source for side in pair.sides for it in side.installed.packages.values()}

    def source(package: Package) -> str | None:
        return sources[package.origin, package.name] or None if package.manager != "conda" else None

    found = packages.separate(
        good,
        bad,
        lambda pairs: packages.of_one_source(pairs, source),
        lambda package: package.manager == "pip" and not environment.scope(package),
    )
    _add_files(found, pair, [path for paths in edited.values() for path in paths], moved=moved)
    return found


def _key(package: Package) -> str:
    manager = "dpkg" if package.manager == "deb" else package.manager
    return f"{manager}:{package.name}" + (f"@{package.prefix}" if package.prefix else "")


def _edited(pair: ImagePair, kept: Collection[str]) -> dict[str, list[str]]:
    """By package, the few files that differ although its version does not, such as a setting under /etc."""
    old, new = (side.installed.packages for side in pair.sides)
    found = {}
    for key in (old.keys() & new.keys()) - set(kept):
        if (old[key].version, old[key].build) == (new[key].version, new[key].build) and old[key].files != new[
            key
        ].files:
            one, other = old[key].files, new[key].files
            found[key] = sorted(path for path in one.keys() | other.keys() if one.get(path) != other.get(path))
    return {key: paths for key, paths in found.items() if len(paths) <= _EDITED}


def _add_files(found: Changes, pair: ImagePair, edited: list[str], *, moved: bool) -> None:
    lifted = {path for side in pair.sides for name in pair.held for path in side.parts.paths_of(name)}
    loose = differing.loose(pair.current.installed, pair.next.installed)
    # A file that a package owns in one image goes with that package.
    owned = {
        it for it in loose if any(it in side.parts.paths and it not in side.installed.unowned for side in pair.sides)
    }
    apart = {path for path in loose if path in lifted or path in owned or (moved and _OF_AN_INTERPRETER.search(path))}
    # Without the file that it names, a variable fails for no fault of either.
    apart |= {path for path in loose if any(f"{path}/".startswith(f"{it}/") for it in pair.followed)}
    labels = variables.told_apart(pair.current.name, pair.next.name)
    sides = [(str(label), side.id, side.parts.paths) for label, side in zip(labels, pair.sides, strict=True)]
    for name in (*differing.folded([it for it in loose if it not in apart], apart=apart), *edited):
        factor = differing.factor(name, sides)
        found.add(factor, factor.values[0].name, factor.values[-1].name)
