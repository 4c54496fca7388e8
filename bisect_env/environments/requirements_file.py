"""Reads a requirements file as pip does, and also what `pip list` prints."""

import os
import re
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename

from bisect_env import requirements
from bisect_env.environments.documents import Document
from bisect_env.environments.inventory import Inventory, Unpinned
from bisect_env.errors import InputError
from bisect_env.model.package import Indexes, Package
from bisect_env.redact import redact
from bisect_env.store.fetch import local_path

_OPTION = re.compile(r"(--[a-z-]+|-[a-zA-Z])(?:=|\s*)(.*)")
_SHORT = {"-r": "--requirement", "-c": "--constraint", "-e": "--editable", "-i": "--index-url", "-f": "--find-links"}
_IGNORED = ("--pre", "--no-binary", "--only-binary", "--prefer-binary", "--require-hashes", "--use-feature")
_LOCATION = re.compile(r"[\w+]+://|file:|[./~]|[^\s@]*\.(?:whl|zip|tar\.gz)(?:$|[\s\[])|[^\s@;]*/")
_LISTED = re.compile(r"([A-Za-z\d][\w.-]*)\s+(\d[\w.+!-]*)(?:\s+(/.+)|\s+\d+)?")
_OF_PIP_ITSELF = re.compile(r"Package\s+Version.*|-{3,}[- ]*|\[notice\].*|WARNING: .*|Using Python .*")


def read(document: Document, python: str, folder: Path, lines: list[tuple[int, str]] | None = None) -> Inventory:
    """Paths to projects start at `folder`, as they do at pip's working folder. `lines` stand in for the text."""
    reader = _Reader(python, folder)
    reader.read(document, lines)
    pins = {name: package for name, (package, _) in reader.pins.items()}
    pins |= {name: reader.constraints[name] for name in reader.open.keys() - pins.keys() if name in reader.constraints}
    unpinned = tuple(it for name, it in reader.open.items() if name not in pins)
    return Inventory(document.name, tuple(pins.values()), indexes=reader.indexes, unpinned=unpinned)


def project(folder: Path, name: str | None = None) -> Package:
    """A project that is used where it lies. Its own files say what it is called."""
    described = {}
    with suppress(OSError, ValueError):
        settings = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8-sig"))
        described = settings.get("tool", {}).get("poetry", {}) | settings.get("project", {})
    name = canonicalize_name(name or described.get("name") or folder.name)
    return Package("pip", name, str(described.get("version", "0")), url=folder.as_uri(), editable=True)


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    start, joined = 0, ""
    for number, line in enumerate([*text.split("\n"), ""], 1):
        start = start if joined else number
        line = re.sub(r"(?:^|\s)#.*", "", line).rstrip()
        joined += line.removesuffix("\\")
        if not line.endswith("\\"):
            if joined.strip():
                yield start, " ".join(joined.split())
            joined = ""


class _Reader:
    def __init__(self, python: str, folder: Path) -> None:
        self.pins: dict[str, tuple[Package, str]] = {}  # each with its place
        self.constraints: dict[str, Package] = {}
        self.open: dict[str, Unpinned] = {}
        self.indexes = Indexes()
        self._python = python
        self._folder = folder
        self._reading: list[Path] = []
        self._constraining = False

    def read(self, document: Document, lines: list[tuple[int, str]] | None = None) -> None:
        self._reading.append(document.path)
        for number, typed in _logical_lines(document.text()) if lines is None else lines:
            where = f"{document.name}:{number}"
            line = re.sub(r"\$\{([A-Z\d_]+)\}", lambda match: os.environ.get(match[1], match[0]), typed)
            if _OF_PIP_ITSELF.fullmatch(line):
                continue
            try:
                if option := _OPTION.fullmatch(line):
                    self._option(_SHORT.get(option[1], option[1]), option[2], document, where)
                else:
                    self._requirement(line, where)
            except ValueError as error:
                problem = str(error).partition("\n")[0]
                tip = "Each line is a package as `pip freeze` prints it, such as numpy==2.2.3."
                raise InputError(f"{where}: cannot read '{redact(typed)[:200]}': {redact(problem)}", tip) from error
        self._reading.pop()

    def _option(self, name: str, rest: str, document: Document, where: str) -> None:
        if name == "--editable":
            self._location(rest, where, editable=True)
            return
        value, *more = shlex.split(rest) or [""]
        if name == "--no-index" or name in _IGNORED:
            self.indexes = replace(self.indexes, off=self.indexes.off or name == "--no-index")
            more = [value, *more] if value.startswith("-") else more
        elif not value:
            raise ValueError(f"{name} needs a value")
        elif name in ("--requirement", "--constraint"):
            self._include(document.beside(value), where, constraining=name == "--constraint")
        else:
            self._index_option(name, value, document)
        if more and (option := _OPTION.fullmatch(shlex.join(more))):
            self._option(_SHORT.get(option[1], option[1]), option[2], document, where)

    def _index_option(self, name: str, value: str, document: Document) -> None:
        given = self.indexes
        if name == "--index-url":
            self.indexes = replace(given, main=value)
        elif name == "--extra-index-url":
            self.indexes = replace(given, extra=(*given.extra, value))
        elif name == "--trusted-host":
            self.indexes = replace(given, trusted=(*given.trusted, value))
        elif name == "--find-links":
            beside = document.beside(value).path
            place = value if "://" in value else str(beside if beside.exists() else self._folder / value)
            self.indexes = replace(given, links=(*given.links, place))
        else:
            raise ValueError(f"pip has no option {name} for such a file")

    def _include(self, other: Document, where: str, *, constraining: bool) -> None:
        if other.path in self._reading:
            raise ValueError("the files include each other")
        if other.revision is None and not other.path.is_file():
            raise InputError(f"{where}: there is no file {other.name}")
        before, self._constraining = self._constraining, self._constraining or constraining
        self.read(other)
        self._constraining = before

    def _requirement(self, line: str, where: str) -> None:
        hashes = tuple(re.findall(r"--hash[= ]sha256:([0-9a-fA-F]{64})", line))
        line = re.split(r"\s--(?:hash|config-settings|global-option|install-option)\b", line)[0].strip()
        if listed := _LISTED.fullmatch(line):
            line = f"{listed[1]}=={listed[2]}"
            if listed[3]:
                self._add(project(Path(listed[3]), listed[1]), where)
                return
        if _LOCATION.match(line):
            self._location(line, where, editable=False)
            return
        try:
            wanted = Requirement(line)
        except InvalidRequirement as error:
            raise ValueError(str(error)) from error
        if requirements.applies(wanted.marker, self._python):
            self._named(wanted, hashes, where)

    def _named(self, wanted: Requirement, hashes: tuple[str, ...], where: str) -> None:
        name, extras = canonicalize_name(wanted.name), tuple(sorted(map(canonicalize_name, wanted.extras)))
        exact = [it.version for it in wanted.specifier if it.operator in ("==", "===") and "*" not in it.version]
        if wanted.url:
            self._add(replace(self._at(wanted.url, name, editable=False), extras=extras), where)
        elif exact:
            self._add(Package("pip", name, exact[0], hashes=tuple(map(str.lower, hashes)), extras=extras), where)
        elif not self._constraining:
            wanted.marker = None
            self.open[name] = Unpinned(name, str(wanted), where)

    def _location(self, line: str, where: str, *, editable: bool) -> None:
        place, _, marker = line.partition("; ")
        if marker and not requirements.applies(Requirement(f"x; {marker}").marker, self._python):
            return
        place = re.sub(r"\[[\w, -]*\]$", "", place.strip().strip("\"'"))
        named = re.fullmatch(r"([\w.-]+) ?@ ?(\S+://.*|file:.*)", place)
        egg = parse_qs(urlsplit(place).fragment).get("egg", [""])[0]
        name = named[1] if named else egg.partition("[")[0].partition("==")[0]
        self._add(self._at(named[2] if named else place, name, editable=editable), where)

    def _at(self, url: str, name: str, *, editable: bool) -> Package:
        path = local_path(url)
        if path:
            path = Path(os.path.normpath(self._folder / path))
            if path.is_dir() or editable:
                return replace(project(path, name or None), editable=editable)
            url = path.as_uri()
        file, version = unquote(urlsplit(url).path.rpartition("/")[2]), ""
        with suppress(ValueError):
            found = parse_wheel_filename(file) if file.endswith(".whl") else parse_sdist_filename(file)
            name, version = name or found[0], str(found[1])
        if not name and "+" in urlsplit(url).scheme:
            name = file.partition("@")[0].removesuffix(".git")
        if not name:
            raise ValueError("it does not say what the package is called; write NAME @ URL")
        hashes = tuple(parse_qs(urlsplit(url).fragment).get("sha256", ()))
        return Package("pip", canonicalize_name(name), version, url=url, hashes=hashes)

    def _add(self, package: Package, where: str) -> None:
        if self._constraining:
            self.constraints[package.name] = package
            return
        first, place = self.pins.setdefault(package.name, (package, where))
        if (requirements.order(first), first.url) != (requirements.order(package), package.url):
            raise InputError(f"{where}: {package.name} is pinned otherwise at {place}", "Keep one of the two.")
