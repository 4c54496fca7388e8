"""Adds a newer glibc to a plan whose Debian packages would not load without one. It is the same in every trial."""

from collections.abc import Iterator, Sequence

from bisect_env.model.plan import GLIBC, Factor, Value
from bisect_env.model.source import AptSource
from bisect_env.sources import Sources
from bisect_env.sources.builders import builder_of
from bisect_env.sources.snapshot_archive import is_archived
from bisect_env.versions import LATEST, version_key

_SUITES = ("bookworm", "trixie", "forky", "sid")
_PACKAGES = ("libc6", "libstdc++6", "libgcc-s1")


def needed(software: Sequence[Factor], image: Factor, sources: Sources, notes: list[str]) -> list[Factor]:
    """Only where the catalog chose a suite. Images that vary keep their own, which is among what they differ in."""
    present = image.values[0].image and image.values[0].image.glibc
    of_catalog = (
        builder_of(sources.known.components[factor.name], value.source)
        for factor in software
        for value in factor.values
        if factor.name in sources.known.components
    )
    if image.free or not present or any(it.name == GLIBC for it in software) or not any(of_catalog):
        return []
    too_new = list(_too_new(software, present, sources))
    if not too_new:
        return []
    suite, what = max(too_new, key=lambda entry: _SUITES.index(entry[0]))
    value = sources.resolve(GLIBC, AptSource(_PACKAGES, suite, allow_expired=True), LATEST)
    if version_key(str(value.name)) <= version_key(present):
        return []
    notes.append(f"{what} needs a newer glibc than {present}, so every trial gets Debian's {value.name}.")
    return [Factor(GLIBC, "component", (value,), declared=False)]


def _too_new(software: Sequence[Factor], present: str, sources: Sources) -> Iterator[tuple[str, str]]:
    """Each such value's suite, and its name."""

    def suite_of(entry: tuple[str, Value]) -> str | None:
        source = entry[1].source
        if is_archived(source):  # its lists are fetched only when a trial needs it
            return _SUITES[-1]
        if not isinstance(source, AptSource) or source.repository or not source.suite:
            return None
        named = source.suite.replace("unstable", "sid").replace("testing", "forky")
        suite = next((it for it in reversed(_SUITES) if it in named), None)
        wanted = suite and sources.glibc(*entry, with_dependencies=True)
        return suite if wanted and version_key(wanted) > version_key(present) else None

    entries = [(factor.name, value) for factor in software for value in factor.values]
    for (name, value), suite in zip(entries, sources.each(suite_of, entries), strict=True):
        if suite:
            yield suite, f"{name} {value.name}"
