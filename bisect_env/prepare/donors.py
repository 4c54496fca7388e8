"""The files that one image has otherwise than another, read once and kept for the run."""

import copy
import io
import posixpath
import struct
import tarfile
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from bisect_env import engine
from bisect_env.installed.tree import Chunks, absolute
from bisect_env.store.tree import folders
from bisect_env.witness.view import source_of


def _goes_with(path: str) -> str:
    """Bytecode goes with its source, and an installer's records with the package's METADATA."""
    folder = path.partition(".dist-info/")
    return f"{folder[0]}.dist-info/METADATA" if folder[1] else source_of(path)


class Donor(ExitStack):
    def __init__(
        self, client: Any, image: str, marks: Mapping[str, str], theirs: Mapping[str, str], scratch: Path
    ) -> None:
        """`marks` are the image's own, and `theirs` those of the image that gets the files."""
        super().__init__()
        self._present = folders(path[1:] for path in theirs)
        self._folders: dict[str, tarfile.TarInfo] = {}
        self._beside: dict[str, list[str]] = {}
        self._marks = marks
        # Each file gets a new time. Some engines commit no file that has the size and time of the one that it replaces.
        self._now = int(time.time()) + 1
        wanted = {path for path, mark in marks.items() if theirs.get(path) != mark}
        spool = self.enter_context(tempfile.TemporaryFile(dir=scratch))  # noqa: SIM115
        with engine.unstarted(client, image) as container, tarfile.open(fileobj=spool, mode="w") as kept:
            self._read(client.export(container), kept, wanted)
        spool.seek(0)
        self._archive = self.enter_context(tarfile.open(fileobj=spool))  # noqa: SIM115
        self._members = {absolute(member.name): member for member in self._archive}

    def _read(self, chunks: Any, kept: tarfile.TarFile, wanted: set[str]) -> None:
        # A hard link's bytes stand under the first of its names, which may be one that is not wanted itself.
        contents = {self._marks[path] for path in wanted}
        with tarfile.open(fileobj=io.BufferedReader(Chunks(chunks)), mode="r|", bufsize=2**16) as archive:
            while member := archive.next():
                path = absolute(member.name)
                follows = path not in self._marks and _goes_with(path) in wanted
                if member.isdir():
                    self._folders[path] = member
                elif follows or self._marks.get(path) in contents or "/pkgs/" in path:
                    kept.addfile(member, archive.extractfile(member) if member.isfile() else None)
                if follows and not member.isdir():
                    self._beside.setdefault(_goes_with(path), []).append(path)

    def entries(self, paths: Collection[str]) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
        """With their owners and modes, and with the folders that the other image lacks."""
        every = [*paths, *(it for path in paths for it in self._beside.get(path, ()))]
        for folder in sorted(folders(it[1:] for it in every) - self._present):
            if f"/{folder}" in self._folders:
                yield self._folders[f"/{folder}"], None
        for path in every:
            member = self._members.get(path)
            if member and member.islnk():
                member = self._members.get(absolute(member.linkname))
            if member:
                placed = copy.copy(member)
                placed.name, placed.pax_headers = posixpath.relpath(path, "/"), {}
                placed.mtime = self._now
                content = self._archive.extractfile(member) if member.isfile() else None
                yield placed, self._still_valid(path, content) if content and path.endswith(".pyc") else content

    def _still_valid(self, path: str, bytecode: IO[bytes]) -> IO[bytes]:
        """Bytecode holds the time of its source."""
        data, source = bytecode.read(), self._members.get(source_of(path))
        if source and data[4:12] == struct.pack("<II", 0, int(source.mtime) % 2**32):
            data = data[:8] + struct.pack("<I", self._now) + data[12:]
        return io.BytesIO(data)
