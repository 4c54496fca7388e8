"""What the store asks of each kind of source. A new kind is a subclass, listed in sources.py."""

import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from bisect_env.errors import InputError
from bisect_env.model.description import Component, Descriptions
from bisect_env.model.launch import Observation
from bisect_env.model.layer import Artifact
from bisect_env.model.plan import Value
from bisect_env.model.source import Source
from bisect_env.store import packages
from bisect_env.store.cache import Cache
from bisect_env.store.packages import PackageFile, Unpacked
from bisect_env.store.tree import Tree
from bisect_env.versions import LATEST, exact, is_pre_release, neighbours, newest_with_prefix, version_key

PLACEHOLDER = "{version}"
_S = TypeVar("_S", bound=Source)


def plain_name(package: str) -> str:
    return re.sub(r"[-_.]+", "-", package.partition("[")[0]).lower()


class Builder(NamedTuple):
    """Runs a `git` source's build in the stack's image."""

    identity: str  # of that image: builds are cached by it
    run: Callable[[str, Path, Path], Observation]  # the command, the checkout and the folder that $PREFIX names


@dataclass(frozen=True)
class Request:
    """A layer that is asked for."""

    value: Value
    without: frozenset[str] = frozenset()  # what other layers of the stack provide: components and packages
    builder: Builder | None = None
    others: Sequence[Component] = ()  # the described components among `without`

    @property
    def version(self) -> str:
        return self.value.version or self.value.name or ""

    def leaves_out(self, ecosystem: str, package: str) -> bool:
        """Whether another layer stands in for a package."""
        return plain_name(package) in map(plain_name, self.without) or any(
            other.has_package(ecosystem, package) or package in other.bundled for other in self.others
        )


@dataclass(frozen=True)
class Contents:
    """What a source gives for a layer. The store works out the rest of `Layer` from it."""

    tree: Tree
    version: str
    held: frozenset[str] | None = None  # the paths that are the component's, not a dependency's; None is all
    packages: Sequence[Unpacked] = ()
    ecosystem: str | None = None  # of the packages, as the catalog names it; None for plain files
    parts: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)

    @property
    def artifacts(self) -> tuple[Artifact, ...]:
        return tuple(package.artifact for package in self.packages)


def merged(trees: Iterable[Tree]) -> Tree:
    """Where two have one path, the first wins."""
    return {path: entry for tree in reversed(list(trees)) for path, entry in tree.items()}


def file_name(url: str) -> str:
    return posixpath.basename(url.partition("#")[0].partition("?")[0]) or "download"


class Supplier(Generic[_S]):
    """Serves one component from one source. `fresh` forbids an answer from the cache while the source can be asked."""

    def __init__(self, known: Descriptions, cache: Cache, component: str, source: _S) -> None:
        self.known = known
        self.cache = cache
        self.component = component
        self.source = source
        self.described = known.components.get(component)

    def __str__(self) -> str:
        """The source as errors name it, redacted."""
        raise NotImplementedError

    @property
    def versioned(self) -> bool:
        """False for a source that holds one thing, for which any name is a label."""
        return True

    def published(self, fresh: bool) -> list[str]:
        """Every version, oldest first, pre-releases included."""
        raise NotImplementedError

    def is_release(self, version: str) -> bool:
        return not is_pre_release(version)

    def releases(self, fresh: bool = False) -> list[str]:
        return [version for version in self.published(fresh) if self.is_release(version)]

    def value(self, version: str) -> Value:
        return Value(version, self.source, version)

    def find(self, spec: str) -> Value | None:
        if not self.versioned:
            return self.value(spec)
        if spec == LATEST and not exact(spec, self.published(False)):
            return self.newest()
        for fresh in (False, True):
            found = exact(spec, self.published(fresh)) or newest_with_prefix(spec, self.releases(fresh))
            if found:
                return self.value(found)
        return None

    def newest(self) -> Value | None:
        """What a value that is only a label stands for."""
        releases = self.releases()
        return self.value(releases[-1]) if releases else None

    def unknown(self, spec: str) -> InputError:
        near = neighbours(spec, self.releases())
        tip = f"The nearest are {', '.join(near)}." if near else "It has no versions at all: check the source."
        return InputError(f"{self.component} has no version {spec} in {self}", tip)

    def resolve(self, spec: str) -> Value:
        if found := self.find(spec):
            return found
        raise self.unknown(spec)

    def between(self, first: str, last: str) -> list[Value]:
        if not self.versioned:
            raise InputError(f"{self.component}: {self} has no list of versions to take a range from", "List them.")
        ends = [str(self.resolve(spec).name) for spec in (first, last)]
        versions = self.published(False)
        versions = sorted({*versions, *ends}, key=version_key) if set(ends) - set(versions) else versions
        start, stop = map(versions.index, ends)
        if start > stop:
            raise self.backwards(first, last)
        return [self.value(found) for found in versions[start : stop + 1] if found in ends or self.is_release(found)]

    def backwards(self, first: str, last: str) -> InputError:
        return InputError(f"{self.component}: the range {first}..{last} runs backwards", f"Write {last}..{first}.")

    def pinned(self, follower: str, value: Value) -> Value | None:
        """The value of another component that this one's packages themselves bring."""
        return None

    def glibc(self, value: Value, with_dependencies: bool) -> str | None:
        return None

    def packages(self, request: Request) -> list[PackageFile]:
        return []

    def download_size(self, request: Request) -> int | None:
        return packages.download_size(self.cache, self.packages(request))

    def contents(self, request: Request) -> Contents:
        raise NotImplementedError
