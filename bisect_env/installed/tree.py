"""The files of an image or of this host, behind one small interface."""

import hashlib
import io
import os
import posixpath
import re
import stat
import tarfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Protocol

from bisect_env import files, links
from bisect_env.installed.installation import LINK

# Nothing here is ever loaded, and most of it differs between two builds of one Dockerfile.
_IGNORED = re.compile(
    r"^/(?:proc|sys|dev|run|var/(?:cache|log|lib/(?:apt|dnf|yum|pacman/sync)))/"
    r"|^/(?:\.dockerenv|etc/(?:hostname|hosts|resolv\.conf|mtab|machine-id))$"
    r"|/(?:__pycache__|\.cache|\.git)/|/pkgs/(?:cache|[^/]+-[^/]+-[^/]+)/"
)
# What package managers write about the files, as opposed to the files.
RECORDS = re.compile(
    r"^/var/lib/(?:dpkg|pacman)/|^/(?:var/lib|usr/lib/sysimage)/(?:rpm|libdnf5|dnf)/|/conda-meta/|^/etc/ld\.so\.cache$"
    r"|\.dist-info/(?:RECORD|REQUESTED|INSTALLER|direct_url\.json)$"
)
_SETTINGS = re.compile(r"(?:\.dist-info/METADATA|os-release|\.icd)$")
_NOT_WALKED = frozenset({"__pycache__", "node_modules", "firmware", "modules", "pkgs", "man", "doc", "locale", ".git"})


class Filesystem(Protocol):
    @property
    def paths(self) -> Collection[str]:
        """The files and links worth looking at."""

    def has(self, path: str) -> bool:
        """Whether there is such a file, listed in `paths` or not."""

    def link(self, path: str) -> str | None:
        """The target, if `path` is a symbolic link."""

    def mark(self, path: str) -> str | None:
        """What stands for a file's content or a link's target. None for a folder or a missing file."""

    def content(self, path: str) -> bytes:
        """A record's or setting's bytes; empty if it is missing."""


def real(tree: Filesystem, path: str) -> str:
    """`path` with every link in it followed, without ever leaving the tree."""
    return "/" + links.follow(path, lambda it: tree.link(f"/{it}"))[0]


def text(tree: Filesystem, path: str) -> str:
    return tree.content(real(tree, path)).decode(errors="replace")


def printable(path: str) -> str:
    """A name that is not UTF-8 could not be stored as JSON."""
    return os.fsencode(path).decode(errors="replace")


def absolute(name: str) -> str:
    """Of an archive's member."""
    return posixpath.normpath("/" + printable(name).lstrip("/"))


class Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(filter(None, self._chunks), b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


class Listed:
    """A tree that is known by each path's mark. It has the content of no file but those that were kept."""

    def __init__(self, paths: dict[str, str]) -> None:
        self.paths = paths
        self._kept: dict[str, bytes] = {}

    def has(self, path: str) -> bool:
        return path in self.paths

    def link(self, path: str) -> str | None:
        mark = self.paths.get(path, "")
        return mark.removeprefix(LINK) if mark.startswith(LINK) else None

    def mark(self, path: str) -> str | None:
        return self.paths.get(path)

    def content(self, path: str) -> bytes:
        return self._kept.get(path, b"")


class Archived(Listed):
    """An image, from one pass over its exported files: all are hashed, and only records and settings are kept."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        super().__init__({})
        ignored: dict[str, str] = {}  # conda links an environment's files to those of its package cache
        with tarfile.open(fileobj=io.BufferedReader(Chunks(chunks)), mode="r|", bufsize=2**16) as archive:
            while member := archive.next():
                path = absolute(member.name)
                marks = ignored if _IGNORED.search(path) else self.paths
                if member.issym():
                    marks[path] = LINK + printable(member.linkname)
                elif member.islnk():
                    first = absolute(member.linkname)
                    marks[path] = self.paths.get(first) or ignored.get(first, "")
                    if first in self._kept:
                        self._kept[path] = self._kept[first]
                elif member.isfile() and (file := archive.extractfile(member)):
                    marks[path] = f"{stat.S_IMODE(member.mode):o} {self._hash(path, file)}"

    def _hash(self, path: str, file: IO[bytes]) -> str:
        if RECORDS.search(path) or _SETTINGS.search(path):
            self._kept[path] = file.read()
            return hashlib.sha256(self._kept[path]).hexdigest()
        digest = hashlib.sha256()
        while block := file.read(2**20):
            digest.update(block)
        return digest.hexdigest()


class Mounted:
    """This host. Only `trees` are walked and only `folders` listed, since its disks may hold anything."""

    def __init__(self, trees: Iterable[str], folders: Iterable[str]) -> None:
        self._marks: dict[str, str | None] = {}
        self._seen: set[str] = set()
        found = [path for folder in trees for path in self._walk(os.path.realpath(folder), deep=True)]
        found += [path for folder in folders for path in self._walk(os.path.realpath(folder), deep=False)]
        self.paths = dict.fromkeys(sorted(path for path in found if path == printable(path)))

    def _walk(self, top: str, deep: bool) -> Iterator[str]:
        ahead = [top]
        while ahead:
            folder = ahead.pop()
            if folder in self._seen:
                continue
            self._seen.add(folder)
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    if not entry.is_dir(follow_symlinks=False):
                        yield entry.path
                    elif deep and entry.name not in _NOT_WALKED:
                        ahead.append(entry.path)

    def has(self, path: str) -> bool:
        return os.access(path, os.F_OK)

    def link(self, path: str) -> str | None:
        try:
            return printable(str(Path(path).readlink()))
        except (OSError, ValueError):
            return None

    def mark(self, path: str) -> str | None:
        if path not in self._marks:
            self._marks[path] = None
            with suppress(OSError, ValueError):
                mode = os.lstat(path).st_mode
                if stat.S_ISLNK(mode):
                    self._marks[path] = f"{LINK}{self.link(path)}"
                elif stat.S_ISREG(mode):
                    self._marks[path] = f"{stat.S_IMODE(mode):o} {files.sha256(Path(path))}"
        return self._marks[path]

    def content(self, path: str) -> bytes:
        try:
            return Path(path).read_bytes()
        except (OSError, ValueError):
            return b""
