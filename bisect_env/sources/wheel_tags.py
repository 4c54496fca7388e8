"""Which of a release's wheels suits a version of Python."""

import platform
from collections.abc import Iterable
from functools import cache

from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from bisect_env.sources.index import Wheel


@cache
def _ranks(minor: int) -> dict[tags.Tag, int]:
    # Wheels are chosen for the trial's image, not for this machine; the layer's own glibc check does the rest.
    machine = platform.machine()
    platforms = [f"manylinux_2_{glibc}_{machine}" for glibc in (*range(28, 4, -1), *range(29, 60))]
    platforms += [f"{name}_{machine}" for name in ("manylinux2014", "manylinux2010", "manylinux1", "linux")]
    fitting = (
        *tags.cpython_tags((3, minor), [f"cp3{minor}"], platforms),
        *tags.compatible_tags((3, minor), f"cp3{minor}", platforms),
    )
    return {tag: rank for rank, tag in reversed(list(enumerate(fitting)))}


@cache
def allows(requires_python: str | None, minor: int) -> bool:
    try:
        return SpecifierSet(requires_python or "").contains(f"3.{minor}.99")
    except InvalidSpecifier:
        return True


def best(wheels: Iterable[Wheel], minor: int) -> dict[Version, Wheel]:
    """For each version, the wheel that suits Python 3.`minor` best."""
    ranks = _ranks(minor)
    fitting = [it for it in wheels if any(tag in ranks for tag in it.tags) and allows(it.requires_python, minor)]
    fitting.sort(key=lambda it: (not it.yanked, -min(ranks.get(tag, len(ranks)) for tag in it.tags), it.build))
    return {wheel.version: wheel for wheel in fitting}


def usable(files: Iterable[Wheel], minor: int) -> dict[Version, Wheel]:
    """As `best`, and for a version with no such wheel its source distribution."""
    files = list(files)
    sources = {it.version: it for it in files if it.is_source and allows(it.requires_python, minor)}
    return sources | best(files, minor)
