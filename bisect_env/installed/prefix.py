"""A Python environment of this machine: its interpreter, its packages, and which files each of them owns."""

import base64
import csv
import json
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from bisect_env import files, metadata, process, requirements
from bisect_env.errors import InputError, MachineError
from bisect_env.model.package import Interpreter, Package

SITE = "lib/python3/site-packages"  # in a `Placed`, whichever Python it is for
REST = "bin/"  # names the package of all that lies outside the site and that no other owns
_ANY_SITE = re.compile(r"^lib/python3[\d.t]*/site-packages(?=/|$)")
_ASK = """
import json, os, platform, site, sys
user = [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)
known = set(site.getsitepackages() + site.getsitepackages([sys.base_prefix]) + user)
base = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
if base.startswith(sys.prefix + "/") and sys.prefix != sys.base_prefix:
    base = "%s/bin/python%d.%d" % ((sys.base_prefix,) + tuple(sys.version_info[:2]))
sites = [it for it in sys.path if it in known and os.path.isdir(it)]
print("\\n" + json.dumps([platform.python_version(), base, sys.executable, sys.prefix, sys.base_prefix, sites]))
"""
_OF_THE_MAKER = re.compile(r"_virtualenv\.(?:py|pth)|__pycache__|README\.txt|\.lock")
_OF_THE_PREFIX = re.compile(r"(?:python|pypy)[\d.t]*|[aA]ctivate.*|deactivate.*|pydoc.*|\U0001d70bthon")
_NOT_CONDAS = ("pkgs", "envs", "conda-meta", "conda-bld")


@dataclass(frozen=True)
class Placed:
    """A package's files: each by its path from an environment's prefix, to where it lies on this machine."""

    paths: dict[str, str]
    prefixed: dict[str, str] = field(default_factory=dict)  # those that name their prefix, to the text that does so
    portable: bool = True  # it serves under any version of Python


@dataclass(frozen=True)
class Prefix:
    path: str
    program: str  # its own interpreter, which is the `origin` of its packages
    python: Interpreter | None  # the one beneath it; a conda prefix need not have one
    sites: tuple[str, ...]
    isolated: bool  # a virtual environment or a conda prefix, as opposed to a Python of the system
    packages: dict[Package, Placed]  # conda's and pip's. One that conda installed for Python is there as both
    of_conda: frozenset[str]  # the names of those pip packages


def canonical(path: str) -> str:
    return _ANY_SITE.sub(SITE, path)


def interpreter_in(folder: Path) -> Path | None:
    return next((it for it in (folder / "bin/python3", folder / "bin/python") if os.path.lexists(it)), None)


def stamp(sites: Sequence[str]) -> tuple[int, ...]:
    """Differs once a package was installed or removed."""
    return tuple(Path(site).stat().st_mtime_ns if Path(site).is_dir() else 0 for site in sites)


def _ask(program: str) -> list[Any]:
    """Runs the interpreter, to learn where it looks for packages."""
    try:
        answer = process.run([program, "-c", _ASK], env={"PYTHONDONTWRITEBYTECODE": "1"}, cwd=Path("/"), timeout=60)
        return list(json.loads(answer.stdout.strip().rpartition("\n")[2]))
    except (MachineError, ValueError) as error:
        tip = "A virtual environment stops working when the Python that it was made from is removed."
        raise InputError(f"the Python {program} does not run: {error}", tip) from error


def interpreter(program: str) -> Interpreter:
    return Interpreter(*_ask(program)[:2])


def read(program: str) -> Prefix:
    """`program` is an interpreter, or a conda prefix that has none."""
    if Path(program).is_dir():
        return _read(program, program, None, (), True, stamp([f"{program}/conda-meta"]))
    version, base, own, prefix, base_prefix, sites = _ask(program)
    sites = tuple(dict.fromkeys(map(os.path.realpath, sites)))
    conda = f"{prefix}/conda-meta"
    isolated = prefix != base_prefix or Path(conda).is_dir()
    return _read(prefix, own, Interpreter(version, base), sites, isolated, stamp([*sites, conda]))


@lru_cache(maxsize=4)
def _read(
    path: str, program: str, python: Interpreter | None, sites: tuple[str, ...], isolated: bool, _: object
) -> Prefix:
    conda = dict(_conda_packages(path, program))
    condas = {os.path.realpath(path) + source[len(path) :] for it in conda.values() for source in it.paths.values()}
    found: dict[str, tuple[Package, Placed]] = {}
    for site in sites:
        for package, placed in _in_site(site, program, path, condas):
            found.setdefault(package.factor, (package, placed))
    of_conda = frozenset(
        package.name
        for package, placed in found.values()
        if any(source in condas for at, source in placed.paths.items() if at.endswith(("/METADATA", "/PKG-INFO")))
    )
    packages = conda | dict(found.values())
    if isolated:
        owned = {at for placed in packages.values() for at in placed.paths}
        rest = {at: f"{path}/{at}" for at in _rest(path, bool(conda)) if at not in owned}
        packages[Package("file", REST, "", origin=program, requires=())] = Placed(rest)
    return Prefix(path, program, python, sites, isolated, packages, of_conda)


def _rest(path: str, conda: bool) -> Iterator[str]:
    """What lies outside the folder of packages, such as a script that somebody put into bin."""
    skipped = {f"{path}/{name}" for name in _NOT_CONDAS}

    def skip(entry: str) -> bool:
        return entry in skipped or entry.endswith(("/site-packages", "/__pycache__"))

    top = "" if conda else "bin/"
    for at, status in files.walk(Path(path, top), skip):
        if not _is_folder(status) and (conda or not _OF_THE_PREFIX.fullmatch(at)):
            yield top + at


def _is_folder(status: os.stat_result) -> bool:
    return status.st_mode & 0o170000 == 0o040000


def _conda_packages(prefix: str, program: str) -> Iterator[tuple[Package, Placed]]:
    for file in sorted(Path(prefix, "conda-meta").glob("*.json")):
        try:
            record = json.loads(file.read_bytes())
            names = [it for it in record.get("files", ()) if "/__pycache__/" not in it]
            described = record.get("paths_data", {}).get("paths", ())
            prefixed = [it["_path"] for it in described if it.get("prefix_placeholder") or "point" in it["path_type"]]
            url = record.get("url") or ""
            package = Package(
                "conda",
                record["name"],
                record["version"],
                record.get("build", ""),
                program,
                index=url.rsplit("/", 2)[0] or None,
                url=url or None,
                hashes=tuple(filter(None, [record.get("sha256")])),
                requires=tuple(record.get("depends", ())),
            )
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{file} is not the record of a conda package") from error
        # Not every installer records which files it rewrote, and a script's first line is what matters most.
        rewritten = {*prefixed, *(it for it in names if it.startswith("bin/"))}
        paths = {canonical(it): f"{prefix}/{it}" for it in names}
        yield package, Placed(paths, dict.fromkeys(map(canonical, rewritten), prefix))


def _in_site(site: str, program: str, prefix: str, condas: set[str]) -> Iterator[tuple[Package, Placed]]:
    """Its distributions, and then what none of them owns, by the name at the top."""
    present = {
        at: status
        for at, status in files.walk(Path(site), lambda entry: entry.endswith("/__pycache__"))
        if not _is_folder(status)
    }
    infos = sorted(it for it in os.listdir(site) if it.endswith((".dist-info", ".egg-info")))  # noqa: PTH208
    owned = {info: _recorded(site, info, present) for info in infos}
    _share_out(present.keys() - {at for paths in owned.values() for at in paths}, owned)
    for owner, recorded in owned.items():
        package = _distribution(site, owner) if owner in infos else Package("file", f"{SITE}/{owner}", "", requires=())
        if package is None or _OF_THE_MAKER.fullmatch(owner):
            continue
        if package.manager == "file" and all(f"{site}/{at}" in condas for at in recorded):
            continue
        paths = {posixpath.normpath(f"{SITE}/{at}"): posixpath.normpath(f"{site}/{at}") for at in recorded}
        paths = {at: source for at, source in paths.items() if not at.startswith(("../", "/"))}
        placed = Placed(
            paths,
            {at: prefix for at in paths if at.startswith("bin/")},
            portable=not any(".cpython-3" in at for at in paths),
        )
        yield replace(package, origin=program, digest=_digest(site, owner, recorded, present)), placed


def _distribution(site: str, info: str) -> Package | None:
    folder = Path(site, info)
    text = _text(folder / "METADATA") or _text(folder / "PKG-INFO") or _text(folder)
    fields = metadata.fields(text.partition("\n\n")[0])
    if not (fields["Name"] and fields["Version"]):
        return None
    package = Package("pip", canonicalize_name(fields["Name"]), fields["Version"], requires=requirements.of_wheel(text))
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        direct = json.loads(_text(folder / "direct_url.json"))
        vcs, editable = direct.get("vcs_info"), bool(direct.get("dir_info", {}).get("editable"))
        url = f"{vcs['vcs']}+{direct['url']}@{vcs['commit_id']}" if vcs else direct["url"]
        url += f"#subdirectory={direct['subdirectory']}" if "subdirectory" in direct else ""
        # A wheel that was installed from a folder stands for the release, which an index has too.
        return replace(package, url=url if editable or not url.startswith("file:") else None, editable=editable)
    return package


def _text(path: Path) -> str:
    try:
        return path.read_bytes().decode(errors="replace").replace("\r\n", "\n")
    except OSError:
        return ""


def _recorded(site: str, info: str, present: dict[str, os.stat_result]) -> dict[str, str]:
    """The files of a distribution that are there, by their paths from the site, each to the hash on record."""
    rows = [row for row in csv.reader(_text(Path(site, info, "RECORD")).splitlines()) if len(row) > 1]
    found = {
        at: f"{rest[0]},{rest[-1]}"
        for at, *rest in rows
        if at in present or (at.startswith("../") and "__pycache__" not in at and os.path.lexists(f"{site}/{at}"))
    }
    tops = () if rows else _text(Path(site, info, "top_level.txt")).split()
    starts = (f"{info}/", *(f"{top}{end}" for top in tops for end in "/."))
    return found or {at: "" for at in present if at.startswith(starts) or at == info}


def _share_out(loose: set[str], owned: dict[str, dict[str, str]]) -> None:
    """A file in a folder of one distribution's is that one's. Any other goes by its name at the top."""
    owners: dict[str, str | None] = {}
    for owner, paths in owned.items():
        for top in {at.partition("/")[0] for at in paths}:
            owners[top] = None if top in owners else owner
    for at in sorted(loose):
        top = at.partition("/")[0]
        owned.setdefault(owners.get(top) or top, {})[at] = ""


def _digest(site: str, info: str, recorded: dict[str, str], present: dict[str, os.stat_result]) -> str:
    """Of its content. Only a file that may have been edited since it was installed is read."""
    record = present.get(f"{info}/RECORD")
    marks = {}
    for at, mark in recorded.items():
        if at in present and not at.startswith(f"{info}/"):
            hashed, _, size = mark.partition(",")
            status = present[at]
            trusted = hashed and record and size == str(status.st_size) and status.st_mtime_ns <= record.st_mtime_ns
            marks[at] = hashed if trusted else _hash(Path(site, at))
    return files.digest(marks)[:16]


def _hash(path: Path) -> str:
    """As a RECORD writes it."""
    return "sha256=" + base64.urlsafe_b64encode(bytes.fromhex(files.current_sha256(path) or "")).decode().rstrip("=")
