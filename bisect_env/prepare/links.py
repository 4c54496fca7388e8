"""A folder of links that is an environment with the packages of one stack. Between trials only the changes are made.

A folder that is one package's alone is one link. Shared folders are real, and so are those on the way to a library:
the loader follows a linked folder when an RPATH goes up from it, and would miss the package next door.
"""

import os
import posixpath
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bisect_env import files
from bisect_env.installed.prefix import SITE, Placed
from bisect_env.store.tree import folders

_LOADED = re.compile(r"\.so(?:\.[\d.]+)?$|(?:^|/)(?:s?bin|libexec)/[^/]+$")
_PROGRAM = re.compile(r"(?:^|/)(?:s?bin|libexec)/[^/]+$")
_SHEBANG = re.compile(rb"\A#![^\n]*python[^\s/]*|\A#!/bin/sh\n'''exec' [^\n]*python[^\n]*\n' '''")


class Entry(NamedTuple):
    kind: str  # link, interpreter, program, prefixed or text
    source: str  # for a text, the text
    prefix: str = ""  # that a prefixed file names


class Links:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._site, self._tag = SITE, ""
        self._shared = folders([f"{SITE}/x", "bin/x"])
        self._first: dict[str, str] = {}  # each folder, to the first package that was seen to have it
        self._seen: dict[int, Placed] = {}
        self._plans: dict[int, tuple[dict[str, Entry], set[str]]] = {}
        self._laid: dict[str, Entry] = {}
        self._folders: dict[str, int] = {}  # each real one, to its time when all was laid

    def consider(self, packages: Iterable[tuple[str, Placed]]) -> None:
        """Also those that no stack has, if they lie beside one that does: a linked folder would bring them along."""
        for name, placed in packages:
            if id(placed) not in self._seen:
                self._seen[id(placed)] = placed
                shared = {it for it in folders(placed.paths) if self._first.setdefault(it, name) != name} - self._shared
                self._shared |= shared
                if shared:
                    self._plans.clear()

    def show(self, packages: Sequence[Placed], python: str | None, own: Mapping[str, Entry]) -> None:
        """Of two packages with one path the later wins. `python` is a version such as 3.11."""
        site = f"lib/python{python}/site-packages" if python else SITE
        if site != self._site or self._was_written_to():
            files.remove(self.folder)
            self._site, self._tag = site, f"cpython-{(python or '').replace('.', '')}"
            self._plans, self._laid, self._folders = {}, {}, {}
        wanted, needed = {}, folders([f"{site}/x", "bin/x"])
        for placed in packages:
            if id(placed) not in self._plans:
                self._plans[id(placed)] = self._plan(placed)
            entries, real = self._plans[id(placed)]
            wanted.update(entries)
            needed |= real
        wanted.update(own)
        self._change({at: entry for at, entry in wanted.items() if at not in needed}, needed)

    def placed_at(self, at: str) -> str:
        return self._site + at[len(SITE) :] if at.startswith(SITE) else at

    def _plan(self, placed: Placed) -> tuple[dict[str, Entry], set[str]]:
        real = self._shared | folders([*filter(_LOADED.search, placed.paths), *placed.prefixed])
        entries: dict[str, Entry] = {}
        for at, source in placed.paths.items():
            top = at
            while (parent := top.rpartition("/")[0]) not in real:
                top = parent
            if top != at:
                entries[top] = Entry("link", source[: len(top) - len(at)])
                continue
            kind = "prefixed" if at in placed.prefixed else "program" if _PROGRAM.search(at) else "link"
            entries[at] = Entry(kind, source, placed.prefixed.get(at, ""))
            if at.endswith(".py"):
                entries[self._compiled(at)] = Entry("link", self._compiled(source))
        entries = {self.placed_at(at): entry for at, entry in entries.items()}
        return entries, folders(entries)

    def _compiled(self, source: str) -> str:
        folder, name = posixpath.split(source)
        return posixpath.join(folder, f"__pycache__/{name.removesuffix('.py')}.{self._tag}.pyc")

    def _was_written_to(self) -> bool:
        try:
            return any(os.lstat(f"{self.folder}/{at}").st_mtime_ns != time for at, time in self._folders.items())
        except OSError:
            return True

    def _change(self, wanted: dict[str, Entry], needed: set[str]) -> None:
        if wanted == self._laid:
            return
        top = str(self.folder)
        for at in [at for at, entry in self._laid.items() if wanted.get(at) != entry]:
            del self._laid[at]
            with suppress(FileNotFoundError):
                os.unlink(f"{top}/{at}")  # noqa: PTH108 - there are thousands
        for at in sorted(self._folders.keys() - needed, reverse=True):
            files.remove(self.folder / at)
        for at in sorted(needed - self._folders.keys()):
            (self.folder / at).mkdir(parents=True, exist_ok=True)
        for at in wanted.keys() - self._laid.keys():
            with suppress(FileNotFoundError):  # a record may list a file that has been removed
                self._make(f"{top}/{at}", wanted[at])
            self._laid[at] = wanted[at]
        # An old time, so that even a write within the same tick of the clock shows.
        for at in needed:
            os.utime(f"{top}/{at}", ns=(0, 0))
        self._folders = dict.fromkeys(needed, 0)

    def _make(self, target: str, entry: Entry) -> None:
        if entry.kind == "text":
            files.write(Path(target), entry.source)
        elif os.path.islink(entry.source) and not (to := os.readlink(entry.source)).startswith("/"):  # noqa: PTH114, PTH115
            os.symlink(to if entry.kind != "interpreter" else entry.source, target)  # noqa: PTH211
        elif entry.kind in ("link", "interpreter"):
            os.symlink(entry.source, target)  # noqa: PTH211
        else:
            self._copy(Path(target), entry)

    def _copy(self, target: Path, entry: Entry) -> None:
        """A program finds its libraries from where it really lies, and a script names its interpreter."""
        source = Path(entry.source)
        if source.is_dir() or (entry.kind == "program" and not _is_compiled(source)):
            target.symlink_to(source)
            return
        shutil.copyfile(source, target)
        if entry.kind == "prefixed":
            target.write_bytes(relocated(target.read_bytes(), entry.prefix, str(self.folder)))
        target.chmod(source.stat().st_mode & 0o755 | 0o200)


def _is_compiled(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def relocated(content: bytes, old: str, new: str) -> bytes:
    """A file that names the prefix `old`, for the prefix `new`. In a binary each text keeps its length."""
    before, after = os.fsencode(old), os.fsencode(new)
    if b"\0" not in content:
        content = _SHEBANG.sub(lambda _: b"#!" + after + b"/bin/python3", content)
        return content.replace(before, after) if _is_an_environment(old) and old not in new else content
    if not _is_an_environment(old):
        return content

    def padded(match: re.Match[bytes]) -> bytes:
        text = match[0].rstrip(b"\0").replace(before, after)
        return text.ljust(len(match[0]), b"\0") if len(text) < len(match[0]) else match[0]

    return re.sub(re.escape(before) + rb"[^\0]*\0+", padded, content)


def _is_an_environment(prefix: str) -> bool:
    return prefix not in ("", "/", "/usr", "/usr/local")
