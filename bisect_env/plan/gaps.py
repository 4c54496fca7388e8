"""Which neighbours in a list of versions are not adjacent releases."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise

from bisect_env.errors import Error
from bisect_env.matrix.spec import FactorSpec
from bisect_env.model.plan import Value
from bisect_env.model.source import GitSource
from bisect_env.sources import Sources
from bisect_env.versions import is_pre_release, numbers, version_key

Releases = Callable[[], list[str]]

_VERSION = re.compile(r"(?:[vV]|[\w-]+@)?\d+(?:[.+~:-]\w+)*")


def after_gaps(entries: Sequence[Sequence[Value]], releases: Releases) -> tuple[str, ...]:
    """The first value of each entry that may skip releases since the entry before it. A range itself skips none."""

    @cache
    def published() -> list[str]:
        try:
            return [it for it in releases() if not is_pre_release(it)]
        except Error:  # the values themselves were found, so the run can do without the list
            return []

    pairs = ((one[-1].name or "", other[0].name or "") for one, other in pairwise(filter(None, entries)))
    versions = (pair for pair in pairs if all(map(_VERSION.fullmatch, pair)))
    return tuple(other for one, other in versions if not _adjacent(one, other, published()))


def _adjacent(one: str, other: str, published: list[str]) -> bool:
    low, high = sorted((one, other), key=version_key)
    if published:
        return not any(version_key(low) < version_key(it) < version_key(high) for it in published)
    # With no list to ask, only the next number is taken for the next release.
    old, new = numbers(low), numbers(high)
    return old[:-1] == new[:-1] and new[-1] - old[-1] <= 1


def releases_of(spec: FactorSpec, values: Sequence[Value], sources: Sources) -> Releases | None:
    """How to list a factor's releases. None where nobody publishes any, so that the matrix's list is all there is."""
    if spec.kind in ("host", "kernel-driver"):
        return list
    known = sources.known.components.get(spec.name)
    if spec.kind != "component" or spec.follows or any(isinstance(it.source, GitSource) for it in values):
        return None
    if any(entry.source for entry in spec.values):  # such as the copies in two images, which need no network
        return list if known else None
    if spec.source:
        return lambda: sources.versions(str(spec.name), spec.source, fresh=False)
    if known is None:
        return None
    series = {known.origin(str(it.name)).series for it in values if it.source}
    return (lambda: sources.versions(known.name, series=series.pop(), fresh=False)) if len(series) == 1 else list
