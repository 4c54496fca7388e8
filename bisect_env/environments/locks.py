"""Reads uv.lock, pylock.toml and poetry.lock: the packages that each would install on Linux, under one Python."""

import os
import re
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from packaging.markers import Marker
from packaging.utils import canonicalize_name

from bisect_env import requirements
from bisect_env.environments.documents import Document
from bisect_env.environments.inventory import Inventory
from bisect_env.environments.requirements_file import project
from bisect_env.errors import InputError
from bisect_env.model.package import Indexes, Package

Table = dict[str, Any]
Present = Callable[[], Mapping[str, str]]  # the versions that the project's own environment has installed


def is_lock(text: str) -> bool:
    return bool(re.search(r"^(?:\[\[packages?\]\]|version = \d|lock-version ?=|\[project\]|\[metadata\])", text, re.M))


def read(document: Document, text: str, python: str, present: Present) -> Inventory:
    """A lock does not say which extras were asked for. One counts if its packages are `present`."""
    try:
        lock = tomllib.loads(text)
        if "lock-version" in lock:
            return Inventory(document.name, _distinct(_of_pylock(lock, document.path.parent, python)))
        if "metadata" in lock:
            found = _of_poetry(lock, document.path.parent, python, present)
            return Inventory(document.name, _distinct(found), tool="poetry")
        if "version" in lock:
            return _of_uv(lock, document, python, present)
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"line (\d+)", str(error))
        raise InputError(f"{document.name}{f':{line[1]}' if line else ''}: this is not TOML: {error}") from error
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"{document.name}: the lock is damaged, or of an unknown form: {error!r}") from error
    raise InputError(f"{document.name} pins no packages", "Give its lock: uv.lock, pylock.toml or poetry.lock.")


def _distinct(packages: Iterator[Package]) -> tuple[Package, ...]:
    return tuple({package.name: package for package in packages}.values())


def _holds(marker: str | None, python: str, extras: Collection[str] = ()) -> bool:
    return not marker or requirements.applies(Marker(marker), python, extras)


def _package(entry: Table, hashes: Iterator[str | None]) -> Package:
    digests = tuple(it.removeprefix("sha256:") for it in hashes if it and re.fullmatch(r"(?:sha256:)?\w{64}", it))
    return Package("pip", canonicalize_name(entry["name"]), entry.get("version", ""), hashes=digests)


def _path(folder: Path, relative: str) -> Path:
    return Path(os.path.normpath(folder / relative))


def _git(url: str, commit: str, subdirectory: str | None) -> str:
    return f"git+{url}@{commit}" + (f"#subdirectory={subdirectory}" if subdirectory else "")


def _of_pylock(lock: Table, folder: Path, python: str) -> Iterator[Package]:
    groups = lock.get("default-groups", ())
    for entry in lock.get("packages", ()):
        # Only what is installed by default counts, so these two kinds of marker are settled first.
        marker = re.sub(
            r"""["']([^"']+)["'] (not )?in (extras|dependency_groups)""",
            lambda it: f"os_name {'==' if (it[3] != 'extras' and it[1] in groups) != bool(it[2]) else '!='} 'posix'",
            entry.get("marker", ""),
        )
        if _holds(marker, python):
            yield _pylock_package(entry, folder)


def _pylock_package(entry: Table, folder: Path) -> Package:
    found = [*entry.get("wheels", ()), *(entry[key] for key in ("sdist", "archive") if key in entry)]
    package = _package(entry, (it.get("hashes", {}).get("sha256") for it in found))
    if vcs := entry.get("vcs"):
        url = vcs.get("url") or _path(folder, vcs["path"]).as_uri()
        return replace(package, url=_git(url, vcs["commit-id"], vcs.get("subdirectory")))
    if place := entry.get("directory"):
        return replace(project(_path(folder, place["path"]), package.name), editable=bool(place.get("editable")))
    only = entry.get("archive") or (found[0] if len(found) == 1 and "index" not in entry else None)
    if only and ("archive" in entry or "path" in only or only["url"].startswith("file:")):
        return replace(package, url=only.get("url") or _path(folder, only["path"]).as_uri())
    return replace(package, index=entry.get("index"))


def _of_poetry(lock: Table, folder: Path, python: str, present: Present) -> Iterator[Package]:
    for entry in lock.get("package", ()):
        markers = entry.get("markers", "")
        choices = [markers.get(it) for it in entry.get("groups", markers)] if isinstance(markers, dict) else [markers]
        extras = re.findall(r"""extra == ["']([^"']+)""", str(markers).replace('\\"', '"'))
        wanted = not entry.get("optional") or canonicalize_name(entry["name"]) in present()
        if wanted and any(_holds(it, python, extras) for it in choices):
            yield _poetry_package(entry, folder)
    own = project(folder)
    if any(path.exists() for top in (folder, folder / "src") for path in top.glob(f"{own.name.replace('-', '_')}*")):
        yield own


def _poetry_package(entry: Table, folder: Path) -> Package:
    package, source = _package(entry, (it.get("hash") for it in entry.get("files", ()))), entry.get("source", {})
    match source.get("type"):
        case "git":
            return replace(package, url=_git(source["url"], source["resolved_reference"], source.get("subdirectory")))
        case "directory":
            return replace(project(_path(folder, source["url"]), package.name), editable=bool(entry.get("develop")))
        case "file":
            return replace(package, url=_path(folder, source["url"]).as_uri())
        case "url":
            return replace(package, url=source["url"])
    return replace(package, index=source.get("url"))


def _of_uv(lock: Table, document: Document, python: str, present: Present) -> Inventory:
    """What `uv sync` installs: the project with its group `dev`."""
    entries: dict[str, list[Table]] = {}
    for entry in lock.get("package", ()):
        entries.setdefault(entry["name"], []).append(entry)
    every = [entry for same in entries.values() for entry in same]
    roots = [it for it in every if "." in (it["source"].get("editable"), it["source"].get("virtual"))]
    members = lock.get("manifest", {}).get("members", ())
    if len(roots) != 1 or "virtual" in roots[0]["source"]:
        roots += [entry for name in members for entry in entries[name] if entry not in roots]
    edges, switched = _uv_start(roots, present)
    edges += lock.get("manifest", {}).get("requirements", ())
    chosen = _uv_closure(entries, edges, python, switched)
    folder = document.path.parent
    packages = (_uv_package(it, folder, extras) for it, extras in chosen if "virtual" not in it["source"])
    registries = {it["source"].get("registry", "://") for it, _ in chosen}
    links = tuple(sorted(str(_path(folder, it)) for it in registries if "://" not in it))
    return Inventory(document.name, _distinct(packages), indexes=Indexes(links=links), tool="uv")


def _uv_start(roots: list[Table], present: Present) -> tuple[list[Table], list[str]]:
    """The edges to begin with, and the extras and groups that are on, as uv names them in markers."""

    def installed(edge: Table) -> bool:
        return edge["name"] in present() and edge.get("version") in (None, present()[edge["name"]])

    edges: list[Table] = []
    switched = []
    for root in roots:
        edges.append({"name": root["name"]})
        for kind, key in (("extra", "optional-dependencies"), ("group", "dev-dependencies")):
            for name, wanted in root.get(key, {}).items():
                asked = {edge["name"] for edge in wanted}
                if (kind, name) == ("group", "dev") or {it["name"] for it in wanted if installed(it)} == asked:
                    edges += wanted
                    switched.append(f"{kind}-{len(root['name'])}-{root['name']}-{name}")
    return edges, switched


def _uv_closure(
    entries: Mapping[str, list[Table]], edges: list[Table], python: str, switched: list[str]
) -> list[tuple[Table, set[str]]]:
    def holds(marker: str) -> bool:
        """`extra` has several values at once here."""
        return _holds(
            re.sub(
                r"extra (==|!=) '([^']*)'",
                lambda it: f"os_name {'==' if (it[2] in switched) == (it[1] == '==') else '!='} 'posix'",
                marker,
            ),
            python,
        )

    chosen: dict[str, tuple[Table, set[str]]] = {}
    for edge in edges:  # which grows
        if not holds(edge.get("marker", "")):
            continue
        if edge["name"] not in chosen:
            same = entries[edge["name"]]
            entry = next(
                (it for it in same if all(edge.get(k, it.get(k)) == it.get(k) for k in ("version", "source"))), same[0]
            )
            chosen[edge["name"]] = entry, set()
            edges += entry.get("dependencies", ())
        entry, extras = chosen[edge["name"]]
        for extra in set(edge.get("extra", ())) - extras:
            extras.add(extra)
            edges += entry.get("optional-dependencies", {}).get(extra, ())
    return list(chosen.values())


def _uv_package(entry: Table, folder: Path, extras: set[str]) -> Package:
    found = [*entry.get("wheels", ()), entry.get("sdist", {})]
    package = replace(_package(entry, (it.get("hash") for it in found)), extras=tuple(sorted(extras)))
    source = entry["source"]
    if place := source.get("editable") or source.get("directory"):
        return replace(project(_path(folder, place), package.name), editable="editable" in source)
    if "git" in source:
        parts = urlsplit(source["git"])
        subdirectory = parse_qs(parts.query).get("subdirectory", [None])[0]
        return replace(
            package, url=_git(source["git"].partition("#")[0].partition("?")[0], parts.fragment, subdirectory)
        )
    if "registry" in source:
        return replace(package, index=source["registry"] if "://" in source["registry"] else None)
    return replace(package, url=source.get("url") or _path(folder, source["path"]).as_uri())
