"""The source `pypi`: a wheel with its dependencies, and with a Python of its own where they fit only one."""

import math
import re
import sys
from dataclasses import astuple, replace
from functools import cached_property
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from bisect_env import files
from bisect_env.errors import InputError, MachineError, Untestable
from bisect_env.model.description import Descriptions
from bisect_env.model.plan import Value
from bisect_env.model.source import PypiSource
from bisect_env.redact import redact
from bisect_env.sources import conda, uv, wheel_tags, wheels
from bisect_env.sources.index import Index, Wheel
from bisect_env.sources.supplier import Contents, Request, Supplier, merged
from bisect_env.store import packages
from bisect_env.store.cache import Cache
from bisect_env.store.fetch import local_path
from bisect_env.store.packages import PackageFile
from bisect_env.store.tree import Tree, under

# The tool's own Python first: the host is the likeliest to have that one too.
_PYTHONS = tuple(dict.fromkeys((sys.version_info.minor, 12, 13, 11, 14, 15, 10, 9, 8)))
_EXTENDS_PATH = b'__path__ = __import__("pkgutil").extend_path(__path__, __name__)\n'
_PYTHON_FOLDER = "python"  # apart, so that its libraries stay off the search path


def _needs_one_python(chosen: list[Wheel]) -> bool:
    return any(all(tag.abi.startswith("cp") for tag in wheel.tags) for wheel in chosen)


class Pypi(Supplier[PypiSource]):
    def __init__(self, known: Descriptions, cache: Cache, component: str, source: PypiSource) -> None:
        super().__init__(known, cache, component, source)
        self._index = Index(cache, source.index, source.package.partition("[")[0].strip())
        self._best: dict[str, dict[Version, tuple[int, Wheel]]] = {}

    def __str__(self) -> str:
        return f"the Linux wheels of {self.source.package}" + redact(
            f" at {self.source.index}" * bool(self.source.index)
        )

    @cached_property
    def _requirement(self) -> Requirement:
        try:
            requirement = Requirement(self.source.package)
            if not (requirement.specifier or requirement.url or requirement.marker):
                return requirement
        except InvalidRequirement:
            pass
        raise InputError(
            f"{self.component}: '{redact(self.source.package)}' is no package name",
            "Write the name alone, with any extras; versions go under `values`.",
        )

    def _wheels(self, name: str, fresh: bool = False) -> dict[Version, tuple[int, Wheel]]:
        """For each version, the first Python that it has a wheel for, and that wheel."""
        if fresh or name not in self._best:
            listed = self._index.wheels(name, fresh)
            found = ((minor, wheel_tags.best(listed, minor)) for minor in reversed(_PYTHONS))
            self._best[name] = {version: (minor, wheel) for minor, best in found for version, wheel in best.items()}
        return self._best[name]

    def published(self, fresh: bool) -> list[str]:
        return [str(version) for version in sorted(self._wheels(self._requirement.name, fresh))]

    def releases(self, fresh: bool = False) -> list[str]:
        found = sorted(self._wheels(self._requirement.name, fresh).items())
        if not found and self.described and self._index.is_off:
            message = f"pip is set to use no index, and its find-links have no {self.source.package}"
            raise MachineError(message, "Unset PIP_NO_INDEX, or pip's setting no-index.")
        return [str(version) for version, (_, wheel) in found if not version.is_prerelease and not wheel.yanked]

    def find(self, spec: str) -> Value | None:
        try:
            return super().find(spec) or super().find(str(Version(spec)))
        except InvalidVersion:
            return None

    def value(self, version: str) -> Value:
        if self.described and version in self.described.fits.values():
            return Value(version, self.source, version)
        # A wheel in a folder may be rebuilt under the same version.
        _, wheel = self._wheels(self._requirement.name).get(Version(version), (0, None))
        path = wheel and local_path(wheel.url)
        return Value(version, self.source, version, digest=files.sha256(path) if path and path.is_file() else None)

    def _roots(self, version: str) -> list[str]:
        from_catalog = self.described and any(origin.source == self.source for origin in self.described.origins)
        companions = self.described.companions if self.described and from_catalog else ()
        return [
            f"{self._requirement}=={version}",
            *(f"{name}=={version}" for name in companions if Version(version) in self._wheels(name)),
        ]

    def _chosen(self, request: Request, may_download: bool) -> tuple[int, list[Wheel]]:
        """The Python and the wheels, the component's own first. The choice stands for good, as a layer's bytes must."""
        name = canonicalize_name(self._requirement.name)
        if self.described and self.described.companions:
            request = replace(request, without=request.without - {*self.described.companions})
        if self.described and self.described.unneeded:
            request = replace(request, without=request.without | {*self.described.unneeded})

        def choose(_: bool) -> tuple[int, list[tuple[object, ...]]]:
            version = Version(request.version)
            found = self._wheels(name).get(version) or self._wheels(name, fresh=True).get(version)
            if found is None:
                raise self.unknown(request.version)
            failure = None
            for minor in (m for m in _PYTHONS if version in wheel_tags.best(self._index.wheels(name), m)):
                try:
                    chosen = uv.resolve(
                        self.cache, self._index, self._roots(request.version), minor,
                        lambda package: request.leaves_out("pypi", package), may_download,
                    )  # fmt: skip
                except Untestable as error:
                    failure = failure or error
                else:
                    chosen.sort(key=lambda wheel: wheel.name != name)
                    return minor, [astuple(self._index.sized(wheel)) for wheel in chosen]
            assert failure
            raise failure

        question = (
            "closure",
            self.component,
            self.source,
            request.version,
            request.value.digest,
            sorted(request.without),
        )
        minor, chosen = self.cache.remember(question, choose, fresh_for=math.inf)
        return minor, [Wheel(*fields) for fields in chosen]  # type: ignore[arg-type]

    def _python(self, minor: int, chosen: list[Wheel]) -> list[PackageFile]:
        needed = _needs_one_python(chosen) and conda.find_client()
        return conda.python(self.cache, f"3.{minor}") if needed else []

    def download_size(self, request: Request) -> int | None:
        minor, chosen = self._chosen(request, may_download=False)
        return packages.download_size(self.cache, [*map(self._index.package, chosen), *self._python(minor, chosen)])

    def _borrowed(self, version: str) -> Tree:
        """Files that one release's wheel was published without, from the release that the catalog names."""
        if not (self.described and self.source == self.described.source and version in self.described.borrows):
            return {}
        lender, folder = self.described.borrows[version]
        _, wheel = self._wheels(self._requirement.name).get(Version(lender), (0, None))
        return self._index.members(wheel, re.compile(rf"[^/]+\.data/data/{re.escape(folder)}/.+")) if wheel else {}

    def _shared_namespace(self, tree: Tree, site: str, scratch: Path) -> Tree:
        """A vendor's wheels may all fill one package. A layer's share must not hide those of the probe's own Python."""
        start = f"{site}/{self.described and self.described.namespace}/__init__.py"
        return {start: self.cache.objects.add_bytes(_EXTENDS_PATH, False, scratch)} if start in tree else {}

    def contents(self, request: Request) -> Contents:
        minor, chosen = self._chosen(request, may_download=True)
        unpacked = packages.obtain(self.cache, [*map(self._index.package, chosen), *self._python(minor, chosen)])
        bound = _needs_one_python(chosen)
        site = f"lib/python3.{minor}/site-packages" if bound else "lib/python3/site-packages"
        with self.cache.scratch() as scratch:
            sources = [*(package.tree for package in unpacked[: len(chosen)]), self._borrowed(request.version)]
            trees = [wheels.install(self.cache.objects, tree, site, scratch) for tree in sources]
            trees[0] |= self._shared_namespace(merged(trees), site, scratch)
            python = conda.install(self.cache.objects, unpacked[len(chosen) :], scratch)
        variable = re.sub(r"[^A-Z0-9]", "_", f"{self.component}_PYTHON".upper())
        env = {variable: f"python3.{minor}"} if bound else {}
        if python:
            trees.append(under(_PYTHON_FOLDER, python))
            names = ("python", "python3", f"python3.{minor}")
            trees.append({f"bin/{name}": f"../{_PYTHON_FOLDER}/bin/python3.{minor}" for name in names})
            env = {variable: "{root}/bin/python3"}
        parts = {"Python": f"3.{minor}"} if bound else {}
        return Contents(merged(trees), request.version, frozenset(trees[0]), unpacked, "pypi", parts, env)
