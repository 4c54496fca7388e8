"""The one way to unpack: archives and folders become trees. No package's scripts ever run."""

import copy
import gzip
import io
import lzma
import os
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

import zstandard
from isal import isal_zlib

from bisect_env.errors import InputError
from bisect_env.store.objects import Objects
from bisect_env.store.tree import File, Tree, member_path

MOST_BYTES = 32 * 2**30
MOST_FILES = 1_000_000
CONTROL = ".control"  # where a .deb's tree has the package's description; no layer keeps it
_LARGE = 2**20
_DEB = b"!<arch>\ndebian-binary"
_ZSTD = b"\x28\xb5\x2f\xfd"
_COMPRESSED = (b"\x1f\x8b", b"\xfd7zXZ", b"BZh", _ZSTD)
_DAMAGE = (
    tarfile.TarError, zipfile.BadZipFile, OSError, lzma.LZMAError, zlib.error, zstandard.ZstdError,
    cast(type[Exception], isal_zlib.error), EOFError, ValueError, KeyError, NotImplementedError, RuntimeError,
)  # fmt: skip


def check_limits(name: str, size: int, count: int) -> None:
    if size > MOST_BYTES or count > MOST_FILES:
        raise InputError(
            f"{name} unpacks to more than the limit of {MOST_BYTES // 2**30} GiB or {MOST_FILES:,} files",
            "Mount large files with the matrix's `data` instead.",
        )


def is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(262)
    return head.startswith((_DEB, b"PK\x03\x04", *_COMPRESSED)) or head[257:] == b"ustar"


class _Part(io.RawIOBase):
    """The next `size` bytes of a file."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file = file
        self._left = size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._file.read(min(len(buffer), self._left))
        if self._left and not data:
            raise EOFError("it ends too early")
        buffer[: len(data)] = data
        self._left -= len(data)
        return len(data)


class _Inflated(io.RawIOBase):
    """A zip's deflated member, read by ISA-L, which takes a third of zlib's time. Wheels are mostly that time."""

    def __init__(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> None:
        raw = copy.copy(member)
        raw.compress_type, raw.file_size = zipfile.ZIP_STORED, member.compress_size
        del raw.CRC  # it is that of the inflated bytes
        self._raw, self._member = archive.open(raw), member
        self._inflater = isal_zlib.decompressobj(-15)
        self._size = self._crc = 0

    def read(self, size: int = _LARGE) -> bytes:
        data = b""
        while not (data or self._inflater.eof):
            packed = self._inflater.unconsumed_tail or self._raw.read(_LARGE // 4)
            data = self._inflater.decompress(packed, size)
            if not (packed or data or self._inflater.eof):
                raise EOFError("it ends too early")
        self._size, self._crc = self._size + len(data), isal_zlib.crc32(data, self._crc)
        listed = self._member.file_size, self._member.CRC
        if self._size > listed[0] or (self._inflater.eof and (self._size, self._crc) != listed):
            raise zipfile.BadZipFile(f"the size or CRC-32 of {self._member.filename} is not the listed one")
        return data

    def close(self) -> None:
        self._raw.close()


def _opened(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.compress_type == zipfile.ZIP_DEFLATED and member.file_size >= _LARGE:
        return cast(IO[bytes], _Inflated(archive, member))
    return archive.open(member)


def _decompressed(stream: io.BufferedReader) -> IO[bytes]:
    """Not tarfile's own streams, which skip the checksums that show a damaged archive."""
    head = stream.peek(6)
    if head.startswith(_ZSTD):
        return zstandard.ZstdDecompressor(max_window_size=2**31).stream_reader(stream, read_across_frames=True)
    if head.startswith(b"BZh"):
        import bz2  # Some Pythons are built without it.

        return bz2.open(stream)
    if head.startswith(b"\x1f\x8b"):
        return cast(IO[bytes], gzip.open(stream))
    return lzma.open(stream) if head.startswith(b"\xfd7zXZ") else stream


class _Member(tarfile.TarInfo):
    """tarfile takes a missing or damaged header for the end of the archive, and so loses files silently."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> "_Member":
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if str(error) == "end of file header":
                raise
            raise tarfile.ReadError(str(error)) from error


class Unpacker:
    """Fills one tree. `name` is the archive's or folder's, for errors."""

    def __init__(self, objects: Objects, scratch: Path, name: str) -> None:
        self.tree: Tree = {}
        self._objects = objects
        self._scratch = scratch
        self._name = name
        self._bytes = 0

    def _admit(self, size: int, count: int = 1) -> None:
        self._bytes += size
        check_limits(self._name, self._bytes, len(self.tree) + count)

    def _add(self, stream: IO[bytes], mode: int) -> File:
        return self._objects.add(stream, bool(mode & 0o111), self._scratch)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            # gzip and bz2 report damage as an OSError with no number.
            if isinstance(error, OSError) and error.errno is not None:
                raise
            raise InputError(f"{self._name} is damaged, or no tar, zip, deb or conda archive: {error}") from error

    def archive(self, path: Path, file_name: str) -> Tree:
        """Any kind of archive, told by its content. Any other file is taken as it is."""
        with self._reading(), path.open("rb") as file:
            head = file.peek(len(_DEB))
            if head.startswith(_DEB):
                self._deb(file)
            elif head.startswith(b"PK"):
                self._conda(file) if file_name.endswith(".conda") else self.zip(file)
            elif is_archive(path) or file_name.endswith((".tar", ".tgz", ".gz", ".xz", ".bz2", ".zst", ".zip", ".deb")):
                self._tar(file)
            else:
                self._admit(path.stat().st_size)
                self.tree[file_name] = self._add(file, 0o111 if head.startswith(b"#!") else path.stat().st_mode)
        return self.tree

    def zip(self, file: IO[bytes], wanted: Callable[[str], bool] = lambda _: True) -> Tree:
        with self._reading(), zipfile.ZipFile(file) as archive:
            members = [member for member in archive.infolist() if not member.is_dir() and wanted(member.filename)]
            self._admit(sum(member.file_size for member in members), len(members))
            # Wheels have copies of large libraries where links belong, and unpacking each of them doubles the time.
            copies: dict[tuple[int, ...], File | str] = {}
            for member in members:
                mode = member.external_attr >> 16
                mark = member.CRC, member.file_size, member.compress_size, mode
                if mark not in copies or member.compress_size < _LARGE or member.compress_type == zipfile.ZIP_STORED:
                    with _opened(archive, member) as stream:
                        copies[mark] = os.fsdecode(stream.read(4096)) if stat.S_ISLNK(mode) else self._add(stream, mode)
                self.tree[member_path(member.filename, self._name)] = copies[mark]
        return self.tree

    def _tar(self, stream: io.BufferedReader, only: dict[str, str] | None = None) -> None:
        plain = _decompressed(stream)
        with tarfile.open(fileobj=plain, mode="r|", tarinfo=_Member, bufsize=2**16) as archive:
            for member in archive:
                path = member_path(member.name, self._name)
                path = path if only is None else only.get(path, "")
                if not path:
                    continue
                self._admit(member.size)
                if member.issym():
                    self.tree[path] = member.linkname
                elif member.islnk():
                    self.tree[path] = self.tree[member_path(member.linkname, self._name)]
                elif member.isfile() and (content := archive.extractfile(member)):
                    self.tree[path] = self._add(content, member.mode)
        while padding := plain.read(2**20):
            self._admit(len(padding), 0)

    def _deb(self, file: IO[bytes]) -> None:
        position = len(b"!<arch>\n")
        while True:
            file.seek(position)
            header = file.read(60)
            size = int(header[48:58].decode().strip() or "-1")
            if size < 0:
                raise EOFError("it has no data part")
            if header.startswith(b"control.tar"):
                self._tar(io.BufferedReader(_Part(file, size)), {"control": CONTROL})
            elif header.startswith(b"data.tar"):
                return self._tar(io.BufferedReader(_Part(file, size)))
            position += 60 + size + size % 2

    def _conda(self, file: IO[bytes]) -> None:
        with zipfile.ZipFile(file) as archive:
            for member in archive.infolist():
                if member.filename.endswith(".tar.zst"):
                    with archive.open(member) as stream:
                        self._tar(io.BufferedReader(_Part(stream, member.file_size)))

    def folder(self, folder: Path, follow_outside: bool) -> Tree:
        entries = list(walk(folder, follow_outside))
        self._admit(sum(entry.stat().st_size for _, entry in entries if isinstance(entry, Path)), len(entries))
        for path, entry in entries:
            if isinstance(entry, str):
                self.tree[path] = entry
            else:
                with entry.open("rb") as file:
                    self.tree[path] = self._add(file, entry.stat().st_mode)
        return self.tree


def walk(top: Path, follow_outside: bool) -> Iterator[tuple[str, Path | str]]:
    """A folder's files, and its links' targets. With `follow_outside`, what a link finds outside counts as inside."""
    root = top.resolve()

    def visit(folder: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[tuple[str, Path | str]]:
        for child in sorted(folder.iterdir()):
            path = prefix + child.name
            real = Path(os.path.realpath(child)) if child.is_symlink() else child
            if child.is_symlink() and real.is_relative_to(root):
                yield path, os.path.relpath(real, (root / path).parent)
            elif child.is_symlink() and not follow_outside:
                yield path, str(child.readlink())
            elif real.is_file():
                yield path, real
            elif real.is_dir() and child.name != ".git" and not any(seen.is_relative_to(real) for seen in above):
                yield from visit(real, f"{path}/", (*above, real))

    return visit(root, "", (root,))
