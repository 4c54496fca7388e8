"""The known components, read from components.toml."""

import re
import tomllib
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from bisect_env.model.source import CondaSource, GithubSource, PypiSource, Source

_KINDS = {"pypi": PypiSource, "conda": CondaSource, "github": GithubSource}


@dataclass(frozen=True)
class Origin:
    """Where some of a component's versions are published."""

    source: Source
    versions: str | None = None  # a regular expression for them and their prefixes; None takes the rest
    series: str | None = None  # versions of two series do not compare, so no range spans both


@dataclass(frozen=True)
class Part:
    """Something that must move with a component."""

    package: str  # that holds it, and gives its version
    files: str  # a glob that shows a layer to have it


@dataclass(frozen=True)
class Component:
    """Globs on files match a file's name, without its folder."""

    name: str
    title: str
    origins: tuple[Origin, ...]
    own: tuple[str, ...]  # globs for its own libraries and programs, in any version
    aliases: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()  # those of `own` that may fail to load
    follows: str | None = None  # the component that it follows when the matrix leaves it out
    default_version: str | None = None  # for when a device or probe needs it and the matrix leaves it out
    build_only: bool = False  # its folders stay off a run's search paths
    library_only: bool = False  # its packages reach a probe only by being loaded or built against
    project: str | None = None  # on GitHub, as owner/name
    compare_tag: str | None = None  # the project's tag for a version, where its source does not tell
    # By ecosystem (deb, rpm, pacman, pypi, conda): globs for the packages whose version is the component's.
    packages: dict[str, tuple[str, ...]] = field(default_factory=dict)
    parts: dict[str, Part] = field(default_factory=dict)  # by the name that reports show
    support: tuple[str, ...] = ()  # further packages that other layers leave to this one
    companions: tuple[str, ...] = ()  # wheels of the same version that belong in its layer, where they exist
    unneeded: tuple[str, ...] = ()  # large conda dependencies that its layer works without
    # A version whose wheel was published without a folder, to the version that lends it and that folder.
    borrows: dict[str, tuple[str, str]] = field(default_factory=dict)
    loader_of: tuple[str, ...] = ()  # globs for the Debian packages of drivers that it loads
    fits: dict[str, str] = field(default_factory=dict)  # a prefix of its leader's version, to its own version
    include_dirs: dict[str, str] = field(default_factory=dict)  # unusual ones, each searched if it has this header
    # Globs, from its prefix, for its headers and data: they tell what is its own where no package does.
    beside: tuple[str, ...] = ()
    opencl_drivers: tuple[str, ...] = ()  # globs
    level_zero_drivers: tuple[str, ...] = ()  # globs
    programs: dict[str, str] = field(default_factory=dict)  # a plain name, to a glob for the name that packages use
    variables: dict[str, tuple[str, ...]] = field(default_factory=dict)  # each names the first of its programs there

    @property
    def source(self) -> Source:
        """Its main source. `origin` knows the one for a given version."""
        return self.origins[0].source

    @property
    def bundled(self) -> tuple[str, ...]:
        """The packages that come in its layer, and so in no other."""
        return (*(part.package for part in self.parts.values()), *self.support)

    def origin(self, version: str) -> Origin:
        claiming = (origin for origin in self.origins if origin.versions and re.fullmatch(origin.versions, version))
        return next(claiming, self.origins[0])

    def has_package(self, ecosystem: str, package: str) -> bool:
        return any(fnmatchcase(package, pattern) for pattern in self.packages.get(ecosystem, ()))

    def compare_link(self, old: str, new: str) -> str | None:
        """The project's page of changes between two versions, if both are tags of it."""
        first, last = self._tag(old), self._tag(new)
        return f"https://github.com/{self.project}/compare/{first}...{last}" if first and last else None

    def _tag(self, version: str) -> str | None:
        if not re.fullmatch(r"\d+(\.\d+)+|nightly-[\d-]+", version):
            return None
        source = self.origin(version).source
        released_there = isinstance(source, GithubSource) and source.repository == self.project
        template = source.tag if isinstance(source, GithubSource) and released_there else self.compare_tag
        return template and template.replace("{version}", version)


def _frozen(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _frozen(value) for key, value in data.items()}
    return tuple(map(_frozen, data)) if isinstance(data, list) else data


def _origin(entry: dict[str, Any]) -> Origin:
    (kind,) = entry.keys() & _KINDS
    return Origin(_KINDS[kind](**entry.pop(kind)), **entry)


def _component(name: str, entry: dict[str, Any]) -> Component:
    origins = tuple(map(_origin, entry.pop("sources")))
    parts = {title: Part(**part) for title, part in entry.pop("parts", {}).items()}
    return Component(name, origins=origins, parts=parts, **entry)


def _load() -> dict[str, Component]:
    entries = _frozen(tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")))
    return {name: _component(name, entry) for name, entry in entries.items()}


COMPONENTS = _load()
_BY_ALIAS = {alias: name for name, component in COMPONENTS.items() for alias in (name, *component.aliases)}


def canonical(name: str) -> str | None:
    """The catalog's name for a component as people write it: `NEO` and `compute_runtime` are `compute-runtime`."""
    return _BY_ALIAS.get(re.sub(r"[\s_]+", "-", name.strip().lower()))


def component_of(ecosystem: str, package: str) -> str | None:
    """The known component that a package is."""
    return next((name for name, known in COMPONENTS.items() if known.has_package(ecosystem, package)), None)
