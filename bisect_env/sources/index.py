"""Python package indexes, reached with the user's pip settings: mirrors, credentials, certificates and find-links."""

import ast
import io
import math
import os
import re
import sys
import warnings
import zipfile
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import unquote

from packaging.tags import Tag
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version
from requests.utils import get_netrc_auth

from bisect_env import process
from bisect_env.errors import InputError, MachineError
from bisect_env.model.layer import Artifact
from bisect_env.model.package import Indexes
from bisect_env.redact import MASK, redact
from bisect_env.sources.supplier import file_name
from bisect_env.store import packages
from bisect_env.store.cache import FRESH_FOR, Cache, Unreachable
from bisect_env.store.fetch import Client, Refused, RemoteFile, host, local_path, login
from bisect_env.store.packages import PackageFile
from bisect_env.store.tree import File, Tree
from bisect_env.store.unpack import Unpacker

if TYPE_CHECKING:
    from pypi_simple import ProjectPage

_ACCEPT = {"Accept": "application/vnd.pypi.simple.v1+json, text/html;q=0.1"}
_ENDINGS = (".whl", ".tar.gz", ".zip")
_OTHER_SYSTEMS = re.compile(r"-(?:win|macosx|musllinux|ios|android|pyodide)[^-]*\.whl$")
_METADATA = re.compile(r"[^/]+\.dist-info/METADATA")


class _Forbidden(Unreachable):
    """An index answered 403: a refusal, or from an open storage bucket such as PyTorch's, "no such package"."""


class NeedsDownload(MachineError):
    """The index tells what a wheel needs only by sending all of it."""


@dataclass(frozen=True)
class Wheel:
    """Or a source distribution, which has no tags."""

    file_name: str
    url: str
    sha256: str | None = None
    size: int | None = None
    requires_python: str | None = None
    yanked: bool = False
    has_metadata: bool = False  # the index serves it beside the wheel
    uploaded: str | None = None  # the day, in UTC

    @cached_property
    def _parsed(self) -> tuple[str, Version, Any, frozenset[Tag]]:
        if self.is_source:
            return *parse_sdist_filename(self.file_name), (), frozenset()
        return parse_wheel_filename(self.file_name)

    @property
    def is_source(self) -> bool:
        return not self.file_name.endswith(".whl")

    @property
    def name(self) -> str:
        return self._parsed[0]

    @property
    def version(self) -> Version:
        return self._parsed[1]

    @property
    def build(self) -> tuple[Any, ...]:
        return tuple(self._parsed[2])

    @property
    def tags(self) -> frozenset[Tag]:
        return self._parsed[3]


def _wheels(page: "ProjectPage") -> list[Wheel]:
    """A link's text need not be its file's name."""
    return [
        Wheel(
            it.filename if it.filename.endswith(_ENDINGS) else unquote(file_name(it.url)),
            it.url,
            it.digests.get("sha256"),
            it.size,
            it.requires_python,
            it.is_yanked,
            bool(it.has_metadata),
            it.upload_time.date().isoformat() if it.upload_time else None,
        )
        for it in page.packages
    ]


def _unspaced(place: str) -> str:
    return Path(place).as_uri() if place.startswith("/") else place


def _row(wheel: Wheel) -> list[Any]:
    return [getattr(wheel, name) for name in Wheel.__dataclass_fields__]


def _is_release(wheel: Wheel, version: Version) -> bool:
    """As to pip, 2.7.0 also stands for 2.7.0+cu128."""
    return wheel.version == version or (not version.local and Version(wheel.version.public) == version)


def _pip_variables() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if key.startswith("PIP_")}


def _pip_settings() -> dict[str, str]:
    printed = process.run([sys.executable, "-m", "pip", "config", "list"], timeout=120).stdout
    listed = dict(line.split("=", 1) for line in printed.splitlines() if "=" in line)
    return {
        key.removeprefix(section): str(ast.literal_eval(value))
        for section in ("global.", "install.", "download.", ":env:.")
        for key, value in listed.items()
        if key.startswith(section)
    }


def _default_index() -> str:
    from pypi_simple import PYPI_SIMPLE_ENDPOINT  # slow to import, and seldom needed

    return PYPI_SIMPLE_ENDPOINT


def _belongs(wheel: Wheel, project: str) -> bool:
    try:
        return not _OTHER_SYSTEMS.search(wheel.file_name) and wheel.name == project
    except ValueError:
        return False


class Index:
    """`url` is the index that the matrix names for the package `project`, if it names one.

    `options` are those of a requirements file.
    """

    def __init__(self, cache: Cache, url: str | None, project: str = "", options: Indexes | None = None) -> None:
        self._options = options or Indexes()
        self._project = canonicalize_name(project)
        self._cache = cache
        self._url = url
        self._listed: dict[str, list[Wheel]] = {}

    @cached_property
    def _settings(self) -> dict[str, str]:
        settings, given = dict(self._cache.once(_pip_settings)), self._options
        for key, more in (
            ("extra-index-url", given.extra),
            ("find-links", given.links),
            ("trusted-host", given.trusted),
        ):
            settings[key] = " ".join([*(_unspaced(it) for it in more), settings.get(key, "")])
        return settings | ({"index-url": given.main} if given.main else {}) | ({"no-index": "1"} if given.off else {})

    @cached_property
    def _indexes(self) -> list[str]:
        """An index that the matrix names comes first; the user's own serve what that one lacks."""
        named = [self._url] if self._url else []
        if self._settings.get("no-index", "0").lower() not in ("0", "no", "n", "false", "f", "off", ""):
            return named
        main = self._settings.get("index-url") or self._settings.get("pypi-url") or _default_index()
        return [*named, main, *self._settings.get("extra-index-url", "").split()]

    @cached_property
    def _client(self) -> Client:
        settings = self._settings
        places = [*self._indexes, *settings.get("find-links", "").split()]
        proxy = settings.get("proxy")
        options = {
            "verify": settings.get("cert"),
            "cert": settings.get("client-cert"),
            "proxies": proxy and {"http": proxy, "https": proxy},
        }
        return Client(
            self._cache,
            auth={host(url): login(url) for url in places if login(url)},
            options={name: value for name, value in options.items() if value},
            unverified=frozenset(settings.get("trusted-host", "").split()),
        )

    def _page(self, url: str, patient: bool) -> list[Wheel]:
        from pypi_simple import ProjectPage, UnsupportedRepoVersionError  # slow to import, and seldom needed

        if path := local_path(url):
            path = (path / "index.html" if (path / "index.html").exists() else path).absolute()
            if path.suffix in (".html", ".htm") and path.is_file():
                return _wheels(ProjectPage.from_html("", path.read_bytes(), path.as_uri()))
            return [Wheel(file.name, file.as_uri()) for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
        url = re.sub(r"(?<=://)[^/]*@", "", url, count=1)
        response = self._client.get(url, _ACCEPT, patient)
        if response.status_code == 404:
            return []
        if not response.ok:
            raise (_Forbidden if response.status_code == 403 else Unreachable)(*Refused(url, response.status_code).args)
        try:
            with warnings.catch_warnings(action="ignore"):  # about an index that is newer than the library
                if "json" in response.headers.get("Content-Type", ""):
                    return _wheels(ProjectPage.from_json_data(response.json(), response.url))
                return _wheels(ProjectPage.from_html("", response.text, response.url))
        except (ValueError, UnsupportedRepoVersionError) as error:
            raise Unreachable(f"{redact(url)} did not answer as a package index does") from error

    def _listing(self, index: str, project: str, patient: bool) -> list[Wheel]:
        return [wheel for wheel in self._page(f"{index.rstrip('/')}/{project}/", patient) if _belongs(wheel, project)]

    def _logs_in(self, index: str) -> bool:
        has_login = host(index) in self._client.auth or get_netrc_auth(index)
        return bool(has_login or self._settings.get("client-cert"))

    def _search_named(self, project: str, patient: bool) -> list[Wheel]:
        """A refusal must not send a private name to a public index, where anyone may have taken it.

        So a 403 means "not here" only from an index that serves the matrix's own package with no login.
        """
        if not self._url:
            return []
        try:
            return self._listing(self._url, project, patient)
        except _Forbidden:
            if project == self._project or self._logs_in(self._url) or not self._search_named(self._project, patient):
                raise
            return []

    def _search_own(self, project: str, patient: bool) -> list[Wheel]:
        """The user's indexes and find-links, all together as pip takes them."""
        own = self._indexes[1:] if self._url else self._indexes
        found: list[Wheel] = []
        failures: list[Unreachable] = []
        for url in (*self._settings.get("find-links", "").split(), *(f"{it.rstrip('/')}/{project}/" for it in own)):
            try:
                found += [wheel for wheel in self._page(url, patient) if _belongs(wheel, project)]
            except Unreachable as error:
                failures.append(error)
        # When an index is down, an older and whole answer is better than a partial one.
        is_partial = not patient and not all(isinstance(failure, _Forbidden) for failure in failures)
        if failures and (is_partial or not found):
            raise failures[-1]
        if not (found or patient) and self.is_off:
            raise Unreachable(f"pip is set to use no index, and nothing else has {project}")
        return found

    def _search(self, project: str, patient: bool) -> list[Wheel]:
        return self._search_named(project, patient) or self._search_own(project, patient)

    def elsewhere(self, name: str) -> list[Wheel]:
        """The user's own indexes' wheels of a dependency whose copy on the named index is too old.

        A package behind a login may be private, so there the two must share a file to count as one project.
        """
        project = canonicalize_name(name)
        if not self._url or project == self._project:
            return []
        answer = self._cache.remember(
            ("files", None, project, self._options),
            lambda patient: [_row(wheel) for wheel in self._search_own(project, patient)],
            fresh_for=0,
            context=_pip_variables(),
        )
        found = [wheel for wheel in (Wheel(*fields) for fields in answer) if not wheel.is_source]
        shared = {wheel.sha256 for wheel in found if wheel.sha256} & {wheel.sha256 for wheel in self.wheels(name)}
        return found if shared or not self._logs_in(self._url) else []

    def wheels(self, name: str, fresh: bool = False) -> list[Wheel]:
        return [wheel for wheel in self.files(name, fresh) if not wheel.is_source]

    def _answer(self, project: str, fresh_for: float) -> list[Any]:
        return self._cache.remember(
            ("files", self._url, project, self._options),
            lambda patient: [_row(wheel) for wheel in self._search(project, patient)],
            fresh_for=fresh_for,
            context=_pip_variables(),
        )

    def release(self, name: str, version: Version) -> list[Wheel]:
        """The files of one release. They do not change, so an old answer that has them serves."""
        project = canonicalize_name(name)
        # Parsing every file's name is slow, so first leave out those without its numbers.
        numbers = ".".join(map(str, version.release)).rstrip(".0").split(".")
        start = re.compile(r"[-!]v?0*" + r"\.0*".join(numbers))
        for fresh_for in (math.inf, 0):
            listed = (Wheel(*row) for row in self._answer(project, fresh_for) if start.search(row[0]))
            found = [wheel for wheel in listed if _is_release(wheel, version)]
            if found and not (fresh_for and any(local_path(wheel.url) for wheel in found)):
                break
        return found

    def files(self, name: str, fresh: bool = False) -> list[Wheel]:
        project = canonicalize_name(name)
        if project in self._listed and not fresh:
            return self._listed[project]

        def listed(fresh_for: float) -> list[Wheel]:
            return [Wheel(*row) for row in self._answer(project, fresh_for)]

        found = listed(0 if fresh else FRESH_FOR)
        # A folder of wheels costs nothing to list again, and is where people put the one that they have just built.
        self._listed[project] = listed(0) if not found or any(local_path(w.url) for w in found) else found
        return self._listed[project]

    @property
    def is_off(self) -> bool:
        """Whether pip is set to use no index."""
        return not self._indexes

    def _address(self, wheel: Wheel) -> str:
        """The cache keeps no secret, so an address that had one is asked for again."""
        if MASK not in wheel.url:
            return wheel.url
        listings = (partial(self.files, fresh=True), self.elsewhere)
        same = (other for listing in listings for other in listing(wheel.name) if other.file_name == wheel.file_name)
        return next(same, wheel).url

    def package(self, wheel: Wheel) -> PackageFile:
        artifact = Artifact(wheel.name, str(wheel.version), wheel.file_name, sha256=wheel.sha256, size=wheel.size)
        package = packages.at_url(Client(self._cache), wheel.url, artifact)
        if isinstance(package.origin, Path):
            return package
        return replace(package, origin=lambda *arguments: self._client.download(self._address(wheel), *arguments))

    def sized(self, wheel: Wheel) -> Wheel:
        """With its size, which an HTML page does not give."""
        if wheel.size is not None or local_path(wheel.url) or not wheel.sha256:
            return wheel
        return replace(wheel, size=self._remote_size(wheel))

    def _remote_size(self, wheel: Wheel) -> int | None:
        question = "size in parts", wheel.url, wheel.sha256
        return self._cache.remember(question, lambda _: self._client.size(self._address(wheel)), fresh_for=math.inf)

    def members(self, wheel: Wheel, pattern: re.Pattern[str], may_download: bool = True) -> Tree:
        """Some of a wheel's files, without fetching all of it where the server allows."""
        package = self.package(wheel)
        if isinstance(package.origin, Path) and package.origin.is_file():
            with package.origin.open("rb") as file:
                return self._extract(wheel, file, pattern)
        unpacked = packages.stored(self._cache, package)
        if not unpacked and callable(package.origin) and (size := self._remote_size(wheel)):
            remote = RemoteFile(self._client, self._address(wheel), size)
            try:
                return self._extract(wheel, io.BufferedReader(remote, 2**17), pattern)
            except (InputError, zipfile.BadZipFile):
                pass  # Only the whole file can be checked against its digest, which tells what is wrong.
        if not unpacked and not may_download:
            raise NeedsDownload(f"the size of what {wheel.file_name} needs is unknown until it is fetched")
        unpacked = unpacked or packages.obtain(self._cache, [package])[0]
        return {path: entry for path, entry in unpacked.tree.items() if pattern.fullmatch(path)}

    def _extract(self, wheel: Wheel, file: IO[bytes], pattern: re.Pattern[str]) -> Tree:
        with self._cache.scratch() as scratch:
            return Unpacker(self._cache.objects, scratch, wheel.file_name).zip(
                file, lambda p: bool(pattern.fullmatch(p))
            )

    def metadata(self, wheel: Wheel, may_download: bool) -> str:
        """The fields of its METADATA."""

        def read(_: bool) -> str:
            if wheel.has_metadata and not local_path(wheel.url) and "?" not in wheel.url:
                response = self._client.get(f"{wheel.url}.metadata")
                if response.ok:
                    return response.content.decode(errors="replace").partition("\n\n")[0]
            for entry in self.members(wheel, _METADATA, may_download).values():
                if isinstance(entry, File):
                    return self._cache.objects.text(entry).partition("\n\n")[0]
            raise InputError(f"{wheel.file_name} is no wheel: it has no METADATA")

        return self._cache.remember(("metadata", self.package(wheel).key), read, fresh_for=math.inf)
