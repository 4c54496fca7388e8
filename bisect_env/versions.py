"""The order of versions, and what a version as people type it stands for."""

import re
from bisect import bisect
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from operator import eq

_PRE_RELEASE = re.compile(r"(?<=\d)[-._~]?(?=(?:rc|alpha|beta|pre|dev)(?![a-z])|[ab]\d+$)", re.IGNORECASE)
LATEST, OLDEST = "latest", "oldest"  # stand for the newest and the oldest release
ABOUT = "~"  # before a version that need not be published
VersionKey = tuple[tuple[tuple[int, ...], int], ...]


def _weights(text: str) -> VersionKey:
    """dpkg's rule: digits compare as numbers, letters come before other signs, and `~` before even the end."""
    runs = [(signs, digits) for signs, digits in re.findall(r"([^0-9]*)([0-9]{0,100})", text) if signs or digits]
    return tuple(
        ((*(-1 if c == "~" else ord(c) + (0 if c.isalpha() else 256) for c in signs), 0), int(digits or 0))
        for signs, digits in [*(runs or [("", "0")]), ("", "0")]
    )


def debian_parts(version: str) -> tuple[int, str, str]:
    """The epoch, the upstream version and the packager's revision."""
    match = re.fullmatch(r"(?:([0-9]+):)?(.*?)(?:-([^-]*))?", version, re.DOTALL)
    assert match
    return int(match[1] or 0), match[2], match[3] or ""


def debian_order(version: str) -> tuple[int, VersionKey, VersionKey]:
    epoch, upstream, revision = debian_parts(version)
    return epoch, _weights(upstream), _weights(revision)


@lru_cache(maxsize=10_000)
def version_key(version: str) -> VersionKey:
    """A sort key for versions of any kind: 2.9 comes before 2.10, and 2.10rc1 before 2.10."""
    return _weights(_PRE_RELEASE.sub("~", bare(version)))


def numbers(version: str) -> tuple[int, ...]:
    """For arithmetic on a version's parts. To put versions in order, use `version_key`."""
    return tuple(int(part) for part in re.findall(r"\d+", version))


def is_pre_release(version: str) -> bool:
    # A commit's hash may end like a beta's number.
    return bool(_PRE_RELEASE.search(version)) and not re.fullmatch(r"[0-9a-f]{7,}", version)


def bare(version: str) -> str:
    """Without a leading v."""
    return re.sub(r"^[vV](?=\d)", "", version)


def exact(spec: str, versions: Sequence[str]) -> str | None:
    if spec in versions:
        return spec
    return next((version for version in versions if bare(version).lower() == bare(spec).lower()), None)


def has_prefix(version: str, prefix: str) -> bool:
    """A prefix ends where a part of the version does: 6.1 stands for 6.1.9, never for 6.12."""
    return re.match(re.escape(bare(prefix)) + r"[-.+~]", bare(version), re.IGNORECASE) is not None


def refines(version: str, other: str) -> bool:
    """Whether `version` is `other`, perhaps told more exactly."""
    return version == other or has_prefix(version, other)


def newest_with_prefix(prefix: str, versions: Sequence[str]) -> str | None:
    return next((version for version in reversed(versions) if has_prefix(version, prefix)), None)


def neighbours(spec: str, versions: Sequence[str]) -> list[str]:
    """The two versions on each side of where `spec` would stand."""
    ordered = sorted(versions, key=version_key)
    place = bisect(ordered, version_key(spec), key=version_key)
    return ordered[max(place - 2, 0) : place + 2]


def is_loose(spec: str) -> bool:
    """Whether it takes the list of releases to say which one is meant."""
    return spec in (LATEST, OLDEST) or (spec.startswith(ABOUT) and len(spec) > 1)


def meant_by(spec: str, releases: Sequence[str], side: int = 0) -> str:
    """The release that a loose `spec` stands for, among some that are in order.

    As the first (`side` -1) or last (1) end of a range, `~A` lies beyond A. Alone it is A, or else the nearest.
    """
    if spec in (LATEST, OLDEST):
        return releases[-1 if spec == LATEST else 0]
    version = spec.removeprefix(ABOUT)
    same = [it for it in releases if refines(bare(it), bare(version))]
    below = [it for it in releases if it not in same and version_key(it) < version_key(version)]
    above = [it for it in releases if it not in same and it not in below]
    if side:
        return (below or releases[:1])[-1] if side < 0 else (above or releases[-1:])[0]

    def shared(release: str) -> int:
        return sum(1 for _ in takewhile(bool, map(eq, numbers(release), numbers(version))))

    return exact(version, releases) or (same[-1] if same else max([*below[-1:], *above[:1]], key=shared))
