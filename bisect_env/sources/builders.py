"""A component whose releases several builders publish. Two builds of one release can behave differently, so a factor
stays with one builder wherever that one has all that the factor names.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from fnmatch import filter as matching
from typing import Any

from bisect_env.errors import Error, InputError, MachineError
from bisect_env.model.description import Component, Origin
from bisect_env.model.events import Notice
from bisect_env.model.plan import Value
from bisect_env.model.source import Source
from bisect_env.sources.snapshot_archive import SnapshotArchive, is_archived
from bisect_env.sources.supplier import Supplier
from bisect_env.store.cache import Cache
from bisect_env.versions import LATEST, exact, neighbours, newest_with_prefix, version_key


@dataclass(frozen=True)
class Setting:
    """What a build has to suit."""

    devices: Collection[str] = ()  # the kinds that trials run on
    packages: Collection[str] = ()  # the wheels that the probe has besides


@dataclass(frozen=True)
class _Place:
    """Where a builder publishes some of its releases."""

    origin: Origin
    supplier: Supplier[Any]


def builder_of(component: Component, source: Source | None) -> str | None:
    """None for a source that the matrix gives."""
    same = (it for it in component.origins if it.source == source or (it.archived and is_archived(source)))
    return next((origin.builder for origin in same), None)


class Builders:
    def __init__(
        self, component: Component, cache: Cache, supplier: Callable[[Source], Supplier[Any]], setting: Setting
    ) -> None:
        self._name = component.name
        self._cache = cache
        self._failures: dict[str, Error] = {}
        built = [it for it in component.origins if it.builder]
        usable = [it for it in built if not it.devices or set(setting.devices) <= set(it.devices)]
        self._leaves_some_out = len(usable) < len(built)
        usable.sort(key=lambda origin: not any(matching(setting.packages, glob) for glob in origin.goes_with))
        self._places: dict[str, list[_Place]] = {}
        for origin in usable:
            self._places.setdefault(str(origin.builder), []).append(_Place(origin, supplier(origin.source)))
        for origin in [it for it in usable if it.archived][-1:]:
            live = supplier(origin.source)
            archive = SnapshotArchive(live.known, cache, self._name, live.source)
            self._places[str(origin.builder)].append(_Place(replace(origin, versions=None), archive))

    def keep_to_one(self, specs: Sequence[str]) -> None:
        """From now on the first builder that has all of `specs` comes first."""
        if builder := self._having(specs):
            self._places = {builder: self._places[builder], **self._places}

    def versions(self, fresh: bool) -> list[str]:
        found = sorted(self._releases(list(self._places), fresh), key=version_key)
        if self._failures and not found:
            raise next(iter(self._failures.values()))
        return found

    def resolve(self, spec: str) -> Value:
        if found := next(filter(None, (self._find(builder, spec) for builder in self._places)), None):
            return found
        if failure := next((it for it in self._failures.values() if isinstance(it, MachineError)), None):
            raise failure
        near = neighbours(spec, list(self._releases(list(self._places))))
        which = " that has a driver for this device" if self._leaves_some_out else ""
        raise InputError(
            f"{self._name} has no version {spec}{which} from {' or '.join(self._places)}",
            f"The nearest are {', '.join(near)}." if near else "Give the value a `source`.",
        )

    def between(self, first: str, last: str) -> list[Value]:
        one = self._having((first, last))
        ends = [(one and self._find(one, spec)) or self.resolve(spec) for spec in (first, last)]
        low, high = (version_key(str(end.name)) for end in ends)
        if low > high:
            raise InputError(f"{self._name}: the range {first}..{last} runs backwards", f"Write {last}..{first}.")
        releases = self._releases([one] if one else list(self._places))
        inner = sorted((it for it in releases if low < version_key(it) < high), key=version_key)
        values = self._cache.each(lambda version: releases[version].supplier.find(version), inner)
        return [ends[0], *filter(None, values), ends[1]] if low < high else ends[:1]

    def _having(self, specs: Sequence[str]) -> str | None:
        return next((it for it in self._places if all(self._find(it, spec) for spec in specs)), None)

    def _find(self, builder: str, spec: str) -> Value | None:
        for place in self._places[builder] if spec != LATEST else ():
            if version := exact(spec, self._listed(place)):
                return place.supplier.find(version)
        releases = self._releases([builder])
        ordered = sorted(releases, key=version_key)
        version = next(reversed(ordered), None) if spec == LATEST else newest_with_prefix(spec, ordered)
        return releases[version].supplier.find(version) if version else None

    def _releases(self, builders: Sequence[str], fresh: bool = False) -> dict[str, _Place]:
        """Each with the first place that has it."""
        places = [place for builder in builders for place in self._places[builder]]
        found: dict[str, _Place] = {}
        for place, listed in zip(places, self._cache.each(lambda it: self._listed(it, fresh), places), strict=True):
            for version in filter(place.supplier.is_release, listed):
                found.setdefault(version, place)
        return found

    def _listed(self, place: _Place, fresh: bool = False) -> list[str]:
        """One that cannot be asked, as on a machine with no conda or no apt, leaves the others to serve."""
        name = str(place.supplier) if isinstance(place.supplier, SnapshotArchive) else repr(place.origin.source)
        if name in self._failures:
            return []
        try:
            published = place.supplier.published(fresh)
        except (InputError, MachineError) as error:
            self._failures[name] = error
            self._cache.on_event(Notice(f"{self._name}: some builds of {place.origin.builder} are left out: {error}."))
            return []
        return [it for it in published if re.fullmatch(place.origin.versions or ".*", it)]
