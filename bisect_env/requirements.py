"""What a package requires of others, as pip, conda and Debian write it. rpm's and pacman's take Debian's form."""

import operator
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, partial
from typing import Any

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from bisect_env import metadata
from bisect_env.model.package import Package
from bisect_env.versions import debian_order, debian_parts, refines, version_key

PYTHON = "python"  # the name under which a wheel's Requires-Python stands among its requirements
_SIGNS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt, "<<": operator.lt, "<=": operator.le, "=": operator.eq, "==": operator.eq, "!=": operator.ne,
    ">=": operator.ge, ">": operator.gt, ">>": operator.gt,
}  # fmt: skip


@dataclass(frozen=True)
class Need:
    name: str
    text: str  # as a person would read it
    allows: Callable[[Package], bool]
    exact: bool = False
    extras: frozenset[str] = frozenset()


def of(package: Package, python: str | None = None, extras: Collection[str] = ()) -> list[list[Need]]:
    """Each entry is met by any one of its needs. `python` is the version under which markers are read."""
    lines = package.requires or ()
    if package.manager == "pip":
        return [[need] for line in lines if (need := _of_pip(line, python, frozenset({*extras, *package.extras})))]
    if package.manager == "conda":
        return [[_of_conda(line)] for line in lines if not line.startswith("__")]
    return [[_of_system(*relation) for relation in clause] for clause in metadata.relations(*lines)]


def of_wheel(text: str) -> tuple[str, ...]:
    """From the text of its METADATA."""
    fields = metadata.fields(text.partition("\n\n")[0])
    python = [f"{PYTHON}{fields['Requires-Python']}"] if fields["Requires-Python"] else []
    return tuple(" ".join(str(line).split()) for line in (*fields.get_all("Requires-Dist", ()), *python))


def applies(marker: Marker | None, python: str | None, extras: Collection[str] = ()) -> bool:
    """On Linux, under a version of Python such as 3.11.7 or 3.11."""
    if marker is None:
        return True
    versions = {}
    if python:
        full = python if python.count(".") > 1 else f"{python}.99"
        versions = {"python_version": ".".join(python.split(".")[:2]), "python_full_version": full}
    with suppress(UndefinedComparison, UndefinedEnvironmentName, InvalidVersion, KeyError):
        return any(marker.evaluate({**versions, "extra": extra}) for extra in extras or [""])
    return False


def order(package: Package) -> Any:
    """A sort key among the releases of one package."""
    if package.manager == "pip":
        with suppress(InvalidVersion):
            return 1, Version(package.version)
    return 0, version_key(package.version) if package.manager in ("pip", "conda") else debian_order(package.version)


@cache
def _of_pip(line: str, python: str | None, extras: frozenset[str]) -> Need | None:
    if "extra ==" in line and not extras:
        return None
    try:
        wanted = Requirement(line)
    except InvalidRequirement:
        return None  # pip has refused such packages only since 24.1
    if not applies(wanted.marker, python, extras):
        return None
    exact = any(it.operator in ("==", "===") and "*" not in it.version for it in wanted.specifier)
    name = canonicalize_name(wanted.name)
    allows = partial(_pip_allows, wanted.specifier)
    return Need(name, f"{name}{wanted.specifier}", allows, exact, frozenset(map(canonicalize_name, wanted.extras)))


def _pip_allows(specifier: SpecifierSet, package: Package) -> bool:
    try:
        return specifier.contains(Version(package.version), prereleases=True)
    except InvalidVersion:
        return True


@cache
def _of_conda(line: str) -> Need:
    match = re.fullmatch(r"(?:\S+::)?([^\s<>=!~\[]+)\s*([^\s\[]*)\s*([^\s\[]*).*", line.strip())
    name, versions, build = match.groups() if match else (line, "", "")
    if not build and (parts := re.fullmatch(r"(==?[^=,|]+)=([^=]+)", versions)):
        versions, build = parts.groups()

    def allows(package: Package) -> bool:
        choices = (choice.split(",") for choice in (versions or "*").split("|"))
        fits = any(all(_conda_allows(term, package.version) for term in terms) for terms in choices)
        return fits and (not (build and package.build) or fnmatchcase(package.build, build))

    return Need(name, line, allows, re.fullmatch(r"(?:==)?\d[\w.+]*", versions) is not None)


def _conda_allows(term: str, version: str) -> bool:
    sign = term[: len(term) - len(term.lstrip("<>=!~"))]
    bound = term.removeprefix(sign).rstrip("*").rstrip(".")
    if not bound:
        return True
    if sign == "=" or (term.endswith("*") and sign in ("", "==", "!=")):
        return (refines(version, bound) or _padded(version) == _padded(bound)) != (sign == "!=")
    if sign == "~=":
        return _padded(version) >= _padded(bound) and refines(version, bound.rpartition(".")[0])
    return _SIGNS.get(sign, _SIGNS["="])(_padded(version), _padded(bound))


def _padded(version: str) -> Any:
    """To conda 1.2 is 1.2.0, and 1.2.0a0 comes just before both."""
    return version_key(re.sub(r"^(\d+(?:\.\d+)*?)(?:\.0+)*(?![\d.])", r"\1", version))


def _of_system(name: str, sign: str | None, bound: str | None) -> Need:
    def allows(package: Package) -> bool:
        if not (sign and bound) or package.name != name:
            return True
        mine, theirs = debian_order(package.version), debian_order(bound)
        # To rpm and pacman a version with no revision stands for every revision.
        parts = 3 if package.manager == "deb" or debian_parts(bound)[2] else 2
        return _SIGNS.get(sign, _SIGNS[">="])(mine[:parts], theirs[:parts])

    return Need(name, f"{name} ({sign} {bound})" if sign else name, allows, sign == "=")
