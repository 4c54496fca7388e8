"""One Python distribution with nothing else: its releases, and its files from a wheel, a build or a project."""

import re
import shutil
import tomllib
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import InvalidVersion, Version

from bisect_env import files
from bisect_env.errors import Unavailable
from bisect_env.installed.prefix import SITE, canonical
from bisect_env.model.events import Notice
from bisect_env.model.layer import Artifact
from bisect_env.model.package import Indexes, Package
from bisect_env.redact import redact
from bisect_env.sources import uv, wheel_tags, wheels
from bisect_env.sources.index import Index, Wheel
from bisect_env.sources.supplier import Contents, file_name
from bisect_env.store import packages
from bisect_env.store.cache import Cache, Unreachable
from bisect_env.store.fetch import Client, Refused, local_path
from bisect_env.store.packages import PackageFile
from bisect_env.store.tree import Tree
from bisect_env.store.unpack import Unpacker

_OF_THE_INSTALLER = re.compile(r"\.dist-info/(?:direct_url|uv_cache|uv_build)\.json$|^\.lock$|/__pycache__/")
_NOT_THE_PROJECT = shutil.ignore_patterns(".venv", "venv", "bisect-env-runs", "__pycache__", ".tox", "node_modules")


@dataclass(frozen=True)
class Recipe:
    key: object  # stands for the files that `make` gives
    make: Callable[[], Contents]
    builds: bool = False


class Distributions:
    def __init__(self, cache: Cache, options: Indexes) -> None:
        self._cache = cache
        self._options = options
        self._own = Index(cache, None, options=options)

    def index(self, package: Package | None = None) -> Index:
        return (
            Index(self._cache, package.index, package.name, self._options) if package and package.index else self._own
        )

    def _ask(self, package: Package, ask: Callable[[Index], list[Wheel]]) -> tuple[Index, list[Wheel]]:
        """A lock may name an index that only its mirror reaches. Its hashes make another safe to ask."""
        index = self.index(package)
        try:
            return index, ask(index)
        except Unreachable:
            if not (package.index and package.hashes):
                raise
            return self._own, ask(self._own)

    def releases(self, package: Package, minor: int | None, fresh: bool = False) -> list[Version]:
        """Oldest first, without yanked ones. With `minor`, those that Python 3.`minor` can have."""
        _, listed = self._ask(package, lambda index: index.files(package.name, fresh))
        found = listed if minor is None else wheel_tags.usable(listed, minor).values()
        return sorted({it.version for it in found if not it.yanked})

    def recipe(self, package: Package, minor: int, python: Callable[[], str]) -> Recipe:
        """`python` gives an interpreter to build with. Raises Unavailable."""
        path = local_path(package.url) if package.url else None
        if path and not path.exists():
            raise Unavailable(f"there is no {path}")
        if path and package.editable:
            return self._in_place(package, path)
        if path and path.is_dir():
            state = [(at, it.st_size, it.st_mtime_ns) for at, it in files.walk(path, _is_no_source) if "." in at]
            return self._built(package, (package.url, sorted(state)), minor, python, lambda to: _copied(path, to))
        if package.url and re.match(r"\w+\+", package.url):
            if not re.search(r"@[0-9a-f]{40}(?:#|$)", package.url):  # a branch moves, so it is built in each run
                return self._built(package, (package.url, self._cache.once(_this_run)), minor, python, None)
            return self._built(package, redact(package.url), minor, python, None)
        index, file = self._file(package, minor)
        if not file.artifact.file_name.endswith(".whl"):

            def fetched(scratch: Path) -> Path:
                return packages.checked(self._cache, file, scratch / file.artifact.file_name)[0]

            return self._built(
                replace(package, index=package.index if index is not self._own else None),
                file.key,
                minor,
                python,
                fetched,
            )
        return Recipe(file.key, lambda: self._of_wheel(file))

    def _file(self, package: Package, minor: int) -> tuple[Index, PackageFile]:
        if package.url:
            sha256 = package.hashes[0] if len(package.hashes) == 1 else None
            artifact = Artifact(package.name, package.version, file_name(package.url), sha256=sha256)
            return self._own, packages.at_url(Client(self._cache), package.url.partition("#")[0], artifact)
        try:
            version = Version(package.version)
        except InvalidVersion as error:
            raise Unavailable("no index takes such a version") from error
        index, listed = self._ask(package, lambda index: index.release(package.name, version))
        allowed = [it for it in listed if not (package.hashes and it.sha256) or it.sha256 in package.hashes]
        usable = wheel_tags.usable(allowed, minor)
        if not usable:
            raise Unavailable(_why_not(version, bool(listed), bool(wheel_tags.usable(listed, minor)), minor))
        file = index.package(usable.get(version) or usable[max(usable)])
        if package.hashes and not file.artifact.sha256:
            file = replace(file, artifact=self._hashed(file))
        if package.hashes and file.artifact.sha256 not in package.hashes:
            raise Unavailable(_why_not(version, True, True, minor))
        return index, file

    def _hashed(self, file: PackageFile) -> Artifact:
        with self._cache.scratch() as scratch:
            return packages.checked(self._cache, file, scratch / "download")[1]

    def _of_wheel(self, file: PackageFile) -> Contents:
        try:
            (unpacked,) = packages.obtain(self._cache, [file])
        except Refused as error:
            if error.status not in (404, 410):
                raise
            raise Unavailable(error.message) from error
        with self._cache.scratch() as scratch:
            tree = wheels.install(self._cache.objects, unpacked.tree, SITE, scratch, labelled=True)
        return Contents(tree, file.artifact.version, packages=[unpacked])

    def _built(
        self, package: Package, key: object, minor: int, python: Callable[[], str], local: Callable[[Path], Path] | None
    ) -> Recipe:
        def make() -> Contents:
            self._cache.on_event(Notice(f"Building {package.name} {package.version}".strip() + ", which has no wheel."))
            with self._cache.scratch() as scratch:
                wanted = f"{package.name} @ {local(scratch).as_uri() if local else package.url}"
                prefix = uv.install(self._cache, self.index(package), wanted, python(), minor, scratch)
                tree = Unpacker(self._cache.objects, scratch, package.name).folder(prefix, follow_outside=False)
            kept = {canonical(at): it for at, it in tree.items() if not _OF_THE_INSTALLER.search(at)}
            return Contents(kept, package.version)

        return Recipe((key, minor), make, builds=True)

    def _in_place(self, package: Package, folder: Path) -> Recipe:
        """As an editable install would leave it, but with none of the project's code run."""
        described = {}
        with suppress(OSError, ValueError):
            described = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8-sig")).get("project", {})
        groups = {"console_scripts": described.get("scripts", {}), **described.get("entry-points", {})}
        info = f"{package.name.replace('-', '_')}-{package.version}.dist-info"
        texts = {
            f"__editable__.{package.name}.pth": f"{folder / 'src' if (folder / 'src').is_dir() else folder}\n",
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {package.name}\nVersion: {package.version}\n",
            f"{info}/entry_points.txt": "".join(
                f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in entries.items())
                for group, entries in groups.items()
            ),
        }

        def make() -> Contents:
            objects = self._cache.objects
            with self._cache.scratch() as scratch:
                tree: Tree = {at: objects.add_bytes(text.encode(), False, scratch) for at, text in texts.items()}
                return Contents(wheels.install(objects, tree, SITE, scratch), package.version)

        return Recipe(texts, make)


def _this_run() -> str:
    return uuid.uuid4().hex


def _is_no_source(path: str) -> bool:
    return path.endswith("/.git") or bool(_NOT_THE_PROJECT("", [path.rpartition("/")[2]]))


def _copied(project: Path, scratch: Path) -> Path:
    """A build writes into the folder that it is given."""
    return shutil.copytree(project, scratch / "project", symlinks=True, ignore=_NOT_THE_PROJECT)


def _why_not(version: Version, listed: bool, fitting: bool, minor: int) -> str:
    if fitting:
        return "the index's file does not have the hash that is pinned"
    if listed:
        return f"it has no file for Python 3.{minor} on Linux"
    more = f"; name the index that has +{version.local} with --extra-index-url in the file" if version.local else ""
    return f"no index has it{more}"
