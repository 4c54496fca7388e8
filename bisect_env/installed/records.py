"""One small reader for each package manager's records. Each yields a package and the paths that it claims."""

import csv
import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache

from packaging.utils import canonicalize_name

from bisect_env import metadata, requirements
from bisect_env.installed import rpm
from bisect_env.installed.installation import Package
from bisect_env.installed.tree import Filesystem, real, text

Claim = tuple[Package, list[str]]
_NAME = re.compile(r"[\w.+-]+")
_SITE = re.compile(r"(.*?)/lib(?:64)?/(?:python|pypy)[\d.t]*/(?:site|dist)-packages")
_NATIVE = ("amd64", "all", "x86_64", "noarch", "")


def _names(requirements: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(match[0] for item in requirements if (match := _NAME.match(item.strip()))))


def _dpkg(tree: Filesystem) -> Iterator[Claim]:
    # Distroless images keep one file for each package in place of the status file.
    apart = [path for path in tree.paths if path.startswith("/var/lib/dpkg/status.d/") and "md5sums" not in path]
    for fields in metadata.stanzas("\n\n".join(text(tree, path) for path in ("/var/lib/dpkg/status", *apart))):
        gone = fields.get("Status", "").endswith(("config-files", "not-installed"))
        if gone or "Package" not in fields or "Version" not in fields:
            continue
        name, arch = fields["Package"], fields.get("Architecture", "")
        listed = text(tree, f"/var/lib/dpkg/info/{name}:{arch}.list") or text(tree, f"/var/lib/dpkg/info/{name}.list")
        needs = metadata.relations(fields["Pre-Depends"], fields["Depends"])
        requires = _names([name for alternatives in needs for name, _, _ in alternatives])
        name = name if arch in _NATIVE else f"{name}:{arch}"
        package = Package(
            "dpkg",
            name,
            fields["Version"],
            requires=requires,
            needs=tuple(filter(None, (fields["Pre-Depends"], fields["Depends"]))),
            provides=tuple(it[0][0] for it in metadata.relations(fields["Provides"])),
            source=(fields["Source"] or fields["Package"]).split()[0],
        )
        yield package, listed.splitlines()


def _rpm(tree: Filesystem) -> Iterator[Claim]:
    places = ((folder, name) for folder in ("/usr/lib/sysimage/rpm", "/var/lib/rpm") for name in rpm.DATABASES)
    databases = (rpm.headers(name, tree.content(real(tree, f"{folder}/{name}"))) for folder, name in places)
    for header in next(filter(None, databases), []):
        name, arch = header[rpm.NAME][0], "".join(header.get(rpm.ARCH, ()))
        epoch = "".join(f"{number}:" for number in header.get(rpm.EPOCH, ()) if number != "0")
        folders = {str(index): folder for index, folder in enumerate(header.get(rpm.FOLDERS, ()))}
        placed = zip(header.get(rpm.FOLDER_INDEXES, ()), header.get(rpm.FILE_NAMES, ()), strict=False)
        package = Package(
            "rpm",
            name if arch in _NATIVE else f"{name}.{arch}",
            f"{epoch}{header[rpm.VERSION][0]}-{header[rpm.RELEASE][0]}",
            requires=_names([item for item in header.get(rpm.REQUIRES, ()) if "(" not in item]),
            needs=rpm.needs(header),
            provides=tuple(map(rpm.plain, header.get(rpm.PROVIDES, ()))),
            source="".join(header.get(rpm.SOURCE, ())).rsplit("-", 2)[0],
        )
        yield package, [folders.get(index, "") + file for index, file in placed]


def _pacman(tree: Filesystem) -> Iterator[Claim]:
    for path in tree.paths:
        if path.startswith("/var/lib/pacman/local/") and path.endswith("/desc"):
            record = f"{text(tree, path)}\n\n{text(tree, path.removesuffix('desc') + 'files')}"
            parts = {lines[0]: lines[1:] for part in record.split("\n\n") if (lines := part.strip().splitlines())}
            if parts.get("%NAME%") and parts.get("%VERSION%"):
                depends = parts.get("%DEPENDS%", [])
                package = Package(
                    "pacman",
                    parts["%NAME%"][0],
                    parts["%VERSION%"][0],
                    requires=_names(depends),
                    needs=tuple(re.sub(r"([<=>]+)(.+)", r" (\1 \2)", it) for it in depends),
                    provides=_names(parts.get("%PROVIDES%", [])),
                    source="".join(parts.get("%BASE%", ())),
                )
                yield package, [f"/{file}" for file in parts.get("%FILES%", ())]


def _conda(tree: Filesystem) -> Iterator[Claim]:
    for path in tree.paths:
        prefix, found, name = path.rpartition("/conda-meta/")
        if found and name.endswith(".json"):
            with suppress(ValueError, KeyError, TypeError, AttributeError):
                record = json.loads(tree.content(path))
                requires = _names(record.get("depends", []))
                package = Package("conda", str(record["name"]), str(record["version"]), prefix or "/", requires)
                package = replace(package, build=str(record.get("build", "")), needs=tuple(record.get("depends", ())))
                yield package, [f"{prefix}/{file}" for file in record.get("files", ())]


def _pip(tree: Filesystem) -> Iterator[Claim]:
    for path in tree.paths:
        if not path.endswith(".dist-info/METADATA"):
            continue
        site = posixpath.dirname(posixpath.dirname(path))
        named = metadata.fields(text(tree, path))
        if "Name" in named and "Version" in named:
            needs = _names([value for value in named.get_all("Requires-Dist", ()) if "extra ==" not in value])
            prefix = (match[1] if (match := _SITE.fullmatch(site)) else site) or "/"
            package = Package(
                "pip", canonicalize_name(named["Name"]), named["Version"], prefix, tuple(map(canonicalize_name, needs))
            )
            package = replace(package, needs=requirements.of_wheel(text(tree, path)))
            with suppress(csv.Error):
                rows = csv.reader(text(tree, path.removesuffix("METADATA") + "RECORD").splitlines())
                yield package, [path, *(posixpath.join(site, row[0]) for row in rows if row)]


def read(tree: Filesystem) -> tuple[dict[str, Package], dict[str, str]]:
    """The packages by key, still without files, and the key of each claimed path's owner."""
    folder = cache(lambda path: real(tree, path).rstrip("/"))
    packages: dict[str, Package] = {}
    owners: dict[str, str] = {}
    for reader in (_dpkg, _rpm, _pacman, _conda, _pip):
        for package, claimed in reader(tree):
            paths = [f"{folder(parent)}/{name}" for parent, _, name in (path.rpartition("/") for path in claimed)]
            if package.manager == "pip" and paths[0] in owners:
                continue  # another manager installed this wheel, and has its own record of it
            if twin := packages.get(package.key):
                package = replace(package, version=" and ".join(sorted({twin.version, package.version})))
            packages[package.key] = package
            owners.update(dict.fromkeys(paths, package.key))
    return dict(sorted(packages.items())), owners
