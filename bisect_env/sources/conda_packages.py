"""One conda package with nothing else: its releases and its files."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import Any

from bisect_env.errors import Unavailable
from bisect_env.installed.prefix import canonical
from bisect_env.model.package import Package
from bisect_env.sources import conda, wheels
from bisect_env.sources.distributions import Recipe
from bisect_env.sources.supplier import Contents, file_name
from bisect_env.store import packages
from bisect_env.store.cache import FRESH_FOR, Cache
from bisect_env.store.packages import PackageFile
from bisect_env.store.tree import File, Tree
from bisect_env.versions import is_pre_release

RECORD = "conda-meta/package.json"  # in a package's layer: what it requires, and which files name their prefix
_FIELDS = ("name", "version", "build", "build_number", "url", "sha256", "depends")


class CondaPackages:
    def __init__(self, cache: Cache, channels: Sequence[str]) -> None:
        self._cache = cache
        self._channels = channels

    def _listed(self, package: Package, fresh_for: float) -> list[Package]:
        """Every build, from the first channel that has any."""
        channels: Sequence[str | None] = [package.index] if package.index or not self._channels else self._channels
        for channel in channels:

            def ask(patient: bool, channel: str | None = channel) -> list[dict[str, Any]]:
                records = sorted(conda.search(channel, package.name, patient), key=lambda it: it.get("build_number", 0))
                return [{key: record.get(key) for key in _FIELDS} for record in records]

            if records := self._cache.remember(("builds", channel, package.name), ask, fresh_for=fresh_for):
                return [_package(record, channel) for record in records]
        return []

    def releases(self, like: Package, fresh: bool = False) -> list[Package]:
        """Of each version, the build that is most like the given one, such as that for the same Python."""

        def likeness(package: Package) -> tuple[bool, float]:
            variant = SequenceMatcher(None, _variant(package), _variant(like)).ratio()
            return package.build == like.build, round(variant, 1)

        listed = [it for it in self._listed(like, 0 if fresh else FRESH_FOR) if not is_pre_release(it.version)]
        return list({package.version: package for package in sorted(listed, key=likeness)}.values())

    def located(self, package: Package) -> Package:
        """With its address. Raises Unavailable."""
        if package.url:
            return package
        for fresh_for in (math.inf, 0):
            found = [it for it in self._listed(package, fresh_for) if it.version == package.version]
            if fitting := [it for it in found if package.build in ("", it.build)]:
                return replace(fitting[-1], prefix=package.prefix)
        raise Unavailable("no channel has that build" if found else "no channel has it")

    def recipe(self, package: Package) -> Recipe:
        found = self.located(package)
        assert found.url
        record: dict[str, Any] = {
            "name": found.name,
            "version": found.version,
            "fn": file_name(found.url),
            "url": found.url,
        }
        (file,) = conda.files_of(
            self._cache, found.index, [record | {"sha256": next(iter(found.hashes), None), "size": None}]
        )
        return Recipe(file.key, lambda: self._contents(file))

    def _contents(self, file: PackageFile) -> Contents:
        objects = self._cache.objects
        (unpacked,) = packages.obtain(self._cache, [file])

        def described(name: str) -> Any:
            entry = unpacked.tree.get(f"info/{name}.json")
            return json.loads(objects.text(entry)) if isinstance(entry, File) else {}

        prefixed = {it["_path"]: it.get("prefix_placeholder") for it in described("paths").get("paths", ())}
        record = {
            "depends": described("index").get("depends", []),
            "prefixed": {canonical(at): text for at, text in prefixed.items() if text},
        }
        with self._cache.scratch() as scratch:
            tree: Tree = {canonical(at): it for at, it in conda.install(objects, [unpacked], scratch).items()}
            for at, entry in list(tree.items()):
                if (
                    described("index").get("noarch")
                    and at.endswith("-info/entry_points.txt")
                    and isinstance(entry, File)
                ):
                    tree = wheels.scripts_of(objects, entry, scratch) | tree
            tree[RECORD] = objects.add_bytes(json.dumps(record).encode(), False, scratch)
        return Contents(tree, file.artifact.version, packages=[unpacked])


def _package(record: dict[str, Any], channel: str | None) -> Package:
    return Package(
        "conda",
        record["name"],
        record["version"],
        record["build"],
        index=channel,
        url=record["url"],
        hashes=tuple(filter(None, [record["sha256"]])),
        requires=tuple(record["depends"] or ()),
    )


def _variant(package: Package) -> str:
    """A build's name without its hash and number, as in py311 or cuda126_mkl."""
    return re.sub(r"h[0-9a-f]{7}|_\d+$", "", package.build)
