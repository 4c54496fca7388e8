"""Turns what a matrix says into values, and values into layers."""

import re
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from bisect_env import files, sealed
from bisect_env.errors import InputError, MachineError, Untestable, did_you_mean
from bisect_env.model.description import Component, Descriptions
from bisect_env.model.events import Notice, OnEvent, ignore
from bisect_env.model.layer import Layer
from bisect_env.model.plan import Value
from bisect_env.model.source import AptSource, CondaSource, GithubSource, GitSource, ImageSource, PypiSource, Source
from bisect_env.sources import layout
from bisect_env.sources.apt import Apt
from bisect_env.sources.builders import Builders, Setting, builder_of
from bisect_env.sources.conda import Conda, find_client
from bisect_env.sources.git import BuildFailed, Git
from bisect_env.sources.github import Github
from bisect_env.sources.image import ImageSupplier
from bisect_env.sources.path import LocalPath
from bisect_env.sources.pypi import Pypi
from bisect_env.sources.supplier import Builder, Contents, Request, Supplier, plain_name
from bisect_env.sources.url import Url
from bisect_env.store import manifest
from bisect_env.store.cache import Cache, disk_errors
from bisect_env.store.manifest import Manifest
from bisect_env.store.objects import is_laid_out
from bisect_env.store.tree import Tree
from bisect_env.versions import bare, version_key

_FORMAT = 1  # of manifests, and of the rules that make them
_SUPPLIERS: dict[str, Callable[[Descriptions, Cache, str, Any], Supplier[Any]]] = {
    "path": LocalPath,
    "pypi": Pypi,
    "conda": Conda,
    "apt": Apt,
    "github": Github,
    "url": Url,
    "git": Git,
    "image": ImageSupplier,
}


def provides(component: str, value: Value) -> frozenset[str]:
    """What the other layers of a stack leave out for this value's sake: its component, and the packages it names."""
    match value.source:
        case PypiSource(package) | CondaSource(package):
            return frozenset({component, plain_name(package)})
        case AptSource(packages):
            return frozenset({component, *packages})
    return frozenset({component})


class Sources:
    """Safe to use from several threads and processes. While one is open, nothing is pruned from its cache.

    A source of None is the one in the component's description.
    """

    def __init__(self, known: Descriptions, cache: Path, on_event: OnEvent = ignore) -> None:
        self.known = known
        self.cache = Cache(cache, on_event)
        self.each = self.cache.each
        self._suppliers: dict[tuple[str, Source], Supplier[Any]] = {}
        self._builders: dict[str, Builders] = {}
        self._checked: dict[Path, Manifest] = {}
        self._given: dict[Path, Manifest] = {}  # by the layer's folder
        self._guard = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Also ends the work that other threads have in hand."""
        self.cache.close()

    def _disk(self) -> AbstractContextManager[None]:
        return disk_errors(self.cache.root)

    def _described(self, component: str) -> Component:
        if component not in self.known.components:
            raise InputError(
                f"'{component}' is no known component, so it needs a source",
                did_you_mean(component, self.known.components),
            )
        return self.known.components[component]

    def _supplier(self, component: str, source: Source | None, version: str = "") -> Supplier[Any]:
        source = source or self._described(component).origin(bare(version).lower()).source
        with self._guard:
            if (component, source) not in self._suppliers:
                self._suppliers[component, source] = _SUPPLIERS[source.kind](self.known, self.cache, component, source)
            return self._suppliers[component, source]

    def suit(self, component: str, specs: Sequence[str], setting: Setting) -> None:
        """Choose among a component's builders for a factor that names the versions `specs`."""
        self._builders.pop(component, None)
        if builders := self._built(component, None, *specs, setting=setting):
            builders.keep_to_one(specs)

    def _built(
        self, component: str, source: Source | None, *specs: str, setting: Setting | None = None
    ) -> Builders | None:
        """The builders, where it is for them to serve these versions."""
        known = None if source else self._described(component)
        if known is None or not known.has_builders or any(known.origin(spec).series for spec in specs):
            return None
        if component not in self._builders:
            supplier = partial(self._supplier, component)
            self._builders[component] = Builders(known, self.cache, supplier, setting or Setting())
        return self._builders[component]

    def _series(self, component: str, series: str | None, fresh: bool = False) -> list[Value]:
        """The catalog's releases that compare with each other, from however many sources they come."""
        known = self._described(component)
        found: list[Value] = []
        for origin in (origin for origin in known.origins if origin.series == series):
            supplier = self._supplier(component, origin.source)
            found += [
                supplier.value(version) for version in supplier.releases(fresh) if known.origin(version) == origin
            ]
        return sorted(found, key=lambda value: version_key(value.name or ""))

    def versions(
        self, component: str, source: Source | None = None, *, series: str | None = None, fresh: bool = True
    ) -> list[str]:
        """What is published now, or was when last seen: oldest first, without pre-releases."""
        with self._disk():
            if source:
                return self._supplier(component, source).releases(fresh)
            if series is None and (builders := self._built(component, None)):
                return builders.versions(fresh)
            return [str(value.name) for value in self._series(component, series, fresh)]

    def resolve(self, component: str, source: Source | None, spec: str) -> Value:
        """The value for an exact version, or for the newest release with that prefix."""
        with self._disk():
            return (self._built(component, source, spec) or self._supplier(component, source, spec)).resolve(spec)

    def resolve_named(self, component: str, source: Source, name: str) -> Value:
        """A value that brings its own source. A name that is only a label takes the newest that is there."""
        with self._disk():
            supplier = self._supplier(component, source)
            found = supplier.find(name)
            if not found and not re.fullmatch(r"[vV]?\d+(\.\d+)+", name):
                inner = re.search(r"\d+(\.\d+)+", name)
                found = (inner and supplier.find(inner[0])) or supplier.newest()
            if not found:
                raise supplier.unknown(name)
            return replace(found, name=name)

    def absent(self, component: str, source: ImageSource) -> Value:
        """An empty layer, for a component that an image lacks. With no layer a virtual GPU would stand in for it."""
        with self._disk():
            return ImageSupplier(self.known, self.cache, component, source).absent()

    def between(self, component: str, source: Source | None, first: str, last: str) -> list[Value]:
        """The values of an inclusive range."""
        with self._disk():
            if builders := self._built(component, source, first, last):
                return builders.between(first, last)
            start, stop = (self._supplier(component, source, spec) for spec in (first, last))
            if start is stop:
                return start.between(first, last)
            ends = start.resolve(first), stop.resolve(last)
            series = {self._described(component).origin(str(end.name)).series for end in ends}
            if len(series) > 1:
                raise InputError(
                    f"{component}: {first} and {last} come from series that have no common order",
                    "List them, or give one range for each series.",
                )
            low, high = (version_key(str(end.name)) for end in ends)
            if low > high:
                raise start.backwards(first, last)
            inner = [v for v in self._series(component, series.pop()) if low < version_key(str(v.name)) < high]
            return [ends[0], *inner, ends[1]]

    def pinned(self, follower: str, leader: str, value: Value) -> Value | None:
        """The follower's value that goes with the leader's, if there is one."""
        if value.source is None or follower not in self.known.components:
            return None
        with self._disk():
            supplier = self._supplier(leader, value.source)
            if brought := supplier.pinned(follower, value):
                return brought
            version = bare(value.version or "")
            tags = self.known.components[leader].tags if leader in self.known.components else {}
            if isinstance(value.source, GithubSource) and (pin := tags.get(version, {}).get(follower)):
                return self._packaged(follower, pin)
            return self._fitting(self.known.components[follower], leader, value, version)

    def _packaged(self, follower: str, pin: str) -> Value:
        """A loader serves older drivers too, so the next release stands in for a tag that has no packages."""
        supplier = self._supplier(follower, None, pin)
        if self.known.components[follower].loader_of:
            with suppress(InputError, MachineError):
                if pin not in supplier.published(False):
                    later = (version for version in supplier.releases() if version_key(version) > version_key(pin))
                    return supplier.value(next(later, pin))
        return supplier.value(pin)

    def _fitting(self, follower: Component, leader: str, value: Value, version: str) -> Value | None:
        if follower.follows != leader:
            return None
        if any(origin.source == value.source for origin in follower.origins):
            return self._supplier(follower.name, value.source).value(version)
        numbers = re.match(r"(\d+)\.(\d+)", version)
        for prefix, fit in follower.fits.items():
            if numbers and f"{version}.".startswith(f"{prefix}."):
                return self._supplier(follower.name, None, fit).value(fit)
        if not (follower.build_only and numbers and find_client()):
            return None
        # What a compiler makes loads on its own and later minor versions of one SONAME, never on earlier ones.
        fitting = [
            candidate
            for candidate in self._series(follower.name, None)
            if (own := re.match(r"(\d+)\.(\d+)", str(candidate.name)))
            and own[1] == numbers[1]
            and int(own[2]) <= int(numbers[2])
        ]
        return fitting[-1] if fitting else None

    def glibc(self, component: str, value: Value, *, with_dependencies: bool = False) -> str | None:
        """The glibc that a value needs, where its source tells without a download."""
        with self._disk(), suppress(Untestable):
            return self._supplier(component, value.source).glibc(value, with_dependencies) if value.source else None
        return None

    def _request(self, component: str, value: Value, without: frozenset[str], builder: Builder | None) -> Request:
        known = self.known.components.get(component)
        # A compiler needs the runtime that it was released with, and no trial loads from its layer.
        kept = frozenset() if known and known.build_only else without - provides(component, value)
        if isinstance(value.source, GitSource):
            # A build has no packages to leave out, and another factor in the matrix must not cost a rebuild.
            kept = kept.intersection(self.known.components if known else ())
        return Request(value, kept, builder, self.known.among(kept))

    def _record(self, component: str, request: Request) -> Path:
        """The manifests of one value share the first part of their names."""
        value, rules = request.value, (_FORMAT, self.known.components.get(component))
        key = files.digest(rules, component, value.source, request.version, value.digest)[:32]
        built_in = request.builder.identity if request.builder and isinstance(value.source, GitSource) else None
        return self.cache.record(manifest.KIND, f"{key}-{files.digest(sorted(request.without), built_in)[:16]}")

    def has(self, component: str, value: Value, without: frozenset[str] = frozenset()) -> bool:
        """Whether `layer` needs no download or build."""
        record = self._record(component, self._request(component, value, without, None))
        alike = record.parent.glob(f"{record.stem.partition('-')[0]}-*")
        return record.exists() or (any(alike) and self.download_size(component, value, without) == 0)

    def download_size(self, component: str, value: Value, without: frozenset[str] = frozenset()) -> int | None:
        """The bytes that `layer` would fetch now. None when the source does not tell, or does not answer."""
        request = self._request(component, value, without, None)
        if self._record(component, request).exists():
            return 0
        with self._disk(), suppress(MachineError, Untestable):
            return self._supplier(component, value.source, request.version).download_size(request)
        return None

    def layer(
        self, component: str, value: Value, without: frozenset[str] = frozenset(), builder: Builder | None = None
    ) -> Layer:
        """A value's layer, fetched or built if need be. `without` is what the stack's other layers `provide`."""
        request = self._request(component, value, without, builder)
        supplier = self._supplier(component, value.source, request.version)
        record = self._record(component, request)

        def make() -> tuple[Contents, Layer, Tree]:
            contents = supplier.contents(request)
            described = self.known.components.get(component)
            if builder_name := described and builder_of(described, value.source):
                contents = replace(contents, parts={**contents.parts, "builder": builder_name})
            return contents, *layout.describe(self.known, self.cache.objects, component, contents, request.without)

        return self._kept(record, f"{component} {value.name}", make)

    def has_plain(self, key: object) -> bool:
        return self.cache.record(manifest.KIND, files.digest(_FORMAT, key)[:32]).exists()

    def plain(self, name: str, key: object, contents: Callable[[], Contents]) -> Layer:
        """A layer with no wiring, for a package that is linked into an environment. `key` stands for its files."""

        def make() -> tuple[Contents, Layer, Tree]:
            made = contents()
            return made, *layout.plain(name, made)

        return self._kept(self.cache.record(manifest.KIND, files.digest(_FORMAT, key)[:32]), name, make)

    def _kept(self, record: Path, what: str, make: Callable[[], tuple[Contents, Layer, Tree]]) -> Layer:
        if (found := self._checked.get(record)) and found.layer.folder.is_dir():
            return found.layer
        with self._disk(), self.cache.lock(record.stem):
            found = manifest.read(self.cache.folder, record)
            if found and not self._lay_out(found):
                self.cache.on_event(Notice(f"The cached {what} is damaged, so it is fetched again."))
                found = None
            found = found or self._make(what, make, record)
            with suppress(OSError):
                record.touch()
            self._checked[record] = self._given[found.layer.folder] = found
            return found.layer

    def _make(self, what: str, make: Callable[[], tuple[Contents, Layer, Tree]], record: Path) -> Manifest:
        if failure := (sealed.read(record) or {}).get("failure"):
            raise Untestable(*failure)
        try:
            contents, layer, tree = make()
        except BuildFailed as error:
            self.cache.write(record, {"failure": [error.message, error.tip]})
            raise
        self.cache.write(record, manifest.to_json(layer, tree, [package.key for package in contents.packages]))
        made = manifest.read(self.cache.folder, record)
        if made is None or not self._lay_out(made):
            raise MachineError(f"the cache {self.cache.root} changed while {what} was unpacked into it")
        return made

    def _lay_out(self, found: Manifest) -> bool:
        """See to it that the layer's folder is whole. False if the files for that are gone or damaged."""
        folder = found.layer.folder
        with self.cache.lock(folder.name):
            if is_laid_out(folder, found.tree):
                return True
            with self.cache.scratch() as scratch:
                with suppress(FileNotFoundError):
                    folder.replace(scratch / "damaged")
                if not self.cache.objects.has(found.tree):
                    return False
                self.cache.objects.lay_out(found.tree, scratch / "new")
                (scratch / "new").replace(folder)
            return True

    def forget(self, layer: Layer) -> None:
        """Drop a layer whose bytes were seen to be wrong, so that it is made anew when it is next asked for."""
        with self._disk(), self.cache.lock(layer.folder.name), self.cache.scratch() as scratch:
            if layer.folder in self._given:
                self.cache.objects.drop_damaged(self._given[layer.folder].tree)
            # Other layers may share the damaged file.
            self._checked.clear()
            with suppress(FileNotFoundError):
                layer.folder.replace(scratch / "damaged")
