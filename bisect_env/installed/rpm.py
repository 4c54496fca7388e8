"""Reads rpm's database in its three formats. This machine may lack rpm, and nothing of an image is run."""

import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, suppress

NAME, VERSION, RELEASE, EPOCH, ARCH, REQUIRES = 1000, 1001, 1002, 1003, 1022, 1049
SOURCE, PROVIDES, REQUIRED_FLAGS, REQUIRED_VERSIONS = 1044, 1047, 1048, 1050
FOLDER_INDEXES, FILE_NAMES, FOLDERS = 1116, 1117, 1118
_WANTED = frozenset({
    NAME, VERSION, RELEASE, EPOCH, ARCH, REQUIRES, SOURCE, PROVIDES, REQUIRED_FLAGS, REQUIRED_VERSIONS, FOLDER_INDEXES,
    FILE_NAMES, FOLDERS,
})  # fmt: skip
_SIGNS = {2: "<<", 10: "<=", 8: "=", 12: ">=", 4: ">>"}  # by the low bits of a requirement's flags
_INT32 = 4
_OVERFLOW_PAGE = 7

Header = dict[int, list[str]]


def _sqlite(data: bytes) -> Iterator[bytes]:
    with closing(sqlite3.connect(":memory:")) as database:
        # Bytes 18 and 19 ask for a write-ahead log, which a database in memory cannot have.
        database.deserialize(data[:18] + b"\1\1" + data[20:])
        yield from (blob for (blob,) in database.execute("SELECT blob FROM Packages"))


def _ndb(data: bytes) -> Iterator[bytes]:
    """SUSE's: pages of 16-byte slots, each pointing at a block that holds a header."""
    (pages,) = struct.unpack_from("<I", data, 12)
    for _, package, block, _ in struct.iter_unpack("<4I", data[32 : pages * 4096]):
        if package:
            (size,) = struct.unpack_from("<I", data, block * 16 + 12)
            yield data[block * 16 + 16 :][:size]


def _berkeley(data: bytes) -> Iterator[bytes]:
    """Up to RHEL 8: a header is too large for a hash page, so each is one chain of overflow pages."""
    (size,) = struct.unpack_from("<I", data, 20)
    pages = {}
    for number in range(1, len(data) // size):
        before, after, _, length, _, kind = struct.unpack_from("<IIHHBB", data, number * size + 12)
        if kind == _OVERFLOW_PAGE:
            pages[number] = (before, after, data[number * size + 26 : number * size + 26 + length])
    for number in [number for number, page in pages.items() if not page[0]]:
        parts = []
        while number in pages:
            _, number, part = pages.pop(number)
            parts.append(part)
        yield b"".join(parts)


def _header(blob: bytes) -> Header:
    (count,) = struct.unpack_from(">I", blob)
    store = blob[8 + 16 * count :]
    header = {}
    for tag, kind, offset, items in struct.iter_unpack(">4I", blob[8 : 8 + 16 * count]):
        if tag in _WANTED and kind == _INT32:
            header[tag] = [str(number) for number in struct.unpack_from(f">{items}I", store, offset)]
        elif tag in _WANTED:
            header[tag] = [item.decode(errors="replace") for item in store[offset:].split(b"\0", items)[:items]]
    return header


DATABASES = {"rpmdb.sqlite": _sqlite, "Packages.db": _ndb, "Packages": _berkeley}


def headers(file_name: str, data: bytes) -> list[Header]:
    """Those that can be read: the files of the rest count as no package's."""
    found = []
    with suppress(sqlite3.Error, struct.error, ZeroDivisionError):
        for blob in DATABASES[file_name](data):
            with suppress(struct.error):
                found.append(_header(blob))
    return [header for header in found if header.get(NAME) and header.get(VERSION) and header.get(RELEASE)]


def needs(header: Header) -> tuple[str, ...]:
    """Its requirements in Debian's form, less those on files, on rpm itself, and with conditions."""
    found = zip(*(header.get(tag, ()) for tag in (REQUIRES, REQUIRED_FLAGS, REQUIRED_VERSIONS)), strict=False)
    return tuple(
        plain(name) + (f" ({_SIGNS[int(flags) & 14]} {version})" if version and int(flags) & 14 in _SIGNS else "")
        for name, flags, version in found
        if not name.startswith(("/", "(", "rpmlib(", "config("))
    )


def plain(capability: str) -> str:
    """Without the signs that Debian's form gives a meaning, and without the machine's own architecture."""
    return capability.removesuffix("(x86-64)").translate(str.maketrans("():,| ", "[]____"))
