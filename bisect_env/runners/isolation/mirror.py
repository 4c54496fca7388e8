"""A folder of the tool's that a trial writes to in place of the user's: a whole copy, or the top of an overlay."""

import os
import shutil
import stat
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from bisect_env import files
from bisect_env.runners.isolation.listing import is_special, stamp

Keep = Callable[[str, Path, os.stat_result], None]  # is offered each thing written: its name, its place and its status
_Wanted = dict[str, tuple[str, os.stat_result]]  # to the file to copy


@dataclass(eq=False)
class Mirror:
    """It lasts for a run. Between trials only what was written, or what changed at its source, is copied again."""

    path: Path
    source: Path | None = None
    copied: Sequence[str] = ()  # below `source`
    blank: Sequence[str] = ()  # empty files to mount on
    prefix: str = ""  # where it lies in the folder that it helps to stand for: empty, or ending in a slash
    shm: bool = False  # that folder is /dev/shm
    owner: tuple[int, int] | None = None  # who is given the copies, if not the user
    mode: int = 0o777
    aside: bool = False  # that folder is neither the working folder nor /dev/shm, and nothing written to it is kept
    _held: dict[str, tuple[tuple[int, ...], os.stat_result]] = field(default_factory=dict)  # source's stamp, and copy

    def fill(self, built: dict[str, Path]) -> None:
        """Make it hold its copies as they are now, and over them the files `built`."""
        self.path.mkdir(parents=True, exist_ok=True)
        self._give(self.path, self.mode)
        wanted = self._wanted(built)
        for name, (copied_at, _) in list(self._held.items()):
            if name not in wanted or _source_stamp(wanted[name][1]) != copied_at:
                files.remove(self.path / name)
                del self._held[name]
        for name in sorted(wanted.keys() - self._held.keys()):
            parent = name.rpartition("/")[0]
            # Never through a link, which may lead to the user's files.
            if not parent or (parent in self._held and stat.S_ISDIR(self._held[parent][1].st_mode)):
                with suppress(FileNotFoundError, PermissionError):  # gone, or not the user's to read
                    self._copy(name, *wanted[name])

    def empty(self, keep: Keep) -> None:
        """Take out all that was written since `fill`."""
        untouched, new = {}, []
        for name, status in list(_walk(self.path)):
            if name in self._held and _same(status, self._held[name][1]):
                untouched[name] = self._held[name]
                continue
            new.append(name)
            if not is_special(status):  # which is also how an overlay marks a removal
                keep(self.prefix + name, self.path / name, status)
        self._held = untouched
        try:
            for name in reversed(new):
                files.remove(self.path / name)
            self._reset_folders()
        except PermissionError:
            # Under a rootless engine a trial's files belong to another user id. The whole can still be moved.
            self.path.rename(self.path.with_name(uuid.uuid4().hex))
            self._held = {}

    def _wanted(self, built: dict[str, Path]) -> _Wanted:
        sources = {name: f"{self.source}/{name}" for name in self.copied}
        sources |= dict.fromkeys(self.blank, os.devnull)
        sources |= {name: str(path) for name, path in built.items()}
        wanted = {}
        for name, source in sources.items():
            with suppress(OSError):
                wanted[name] = source, os.lstat(source)
        return wanted

    def _copy(self, name: str, source: str, status: os.stat_result) -> None:
        copy = self.path / name
        if stat.S_ISDIR(status.st_mode):
            copy.mkdir()
            self._give(copy, status.st_mode | stat.S_IRWXU)
        elif is_special(status):
            copy.touch()
        else:
            shutil.copy2(source, copy, follow_symlinks=False)
            if self.owner:
                os.lchown(copy, *self.owner)
        self._held[name] = _source_stamp(status), copy.lstat()

    def _give(self, folder: Path, mode: int) -> None:
        folder.chmod(stat.S_IMODE(mode))
        if self.owner:
            os.chown(folder, *self.owner)

    def _reset_folders(self) -> None:
        """A folder that a trial removed and made again is marked to hide the user's."""
        for name, (copied_at, before) in self._held.items():
            folder = f"{self.path}/{name}"
            if stat.S_ISDIR(before.st_mode) and os.lstat(folder).st_ctime_ns != before.st_ctime_ns:
                self._give(Path(folder), before.st_mode)
                for attribute in _overlay_attributes(folder):
                    os.removexattr(folder, attribute)
                self._held[name] = copied_at, os.lstat(folder)


def _overlay_attributes(folder: str) -> list[str]:
    with suppress(OSError):  # not every file system has attributes
        return [name for name in os.listxattr(folder) if ".overlay." in name]
    return []


def _source_stamp(status: os.stat_result) -> tuple[int, ...]:
    return () if stat.S_ISDIR(status.st_mode) else (0,) if is_special(status) else stamp(status)


def _same(now: os.stat_result, before: os.stat_result) -> bool:
    return (stat.S_ISDIR(now.st_mode) and stat.S_ISDIR(before.st_mode)) or stamp(now) == stamp(before)


def _walk(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Also into folders that the trial closed behind it."""
    with suppress(OSError):
        folder.chmod(folder.stat().st_mode | stat.S_IRWXU)
    for name, status in files.walk(folder):
        if stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
            with suppress(PermissionError):
                (folder / name).chmod(status.st_mode | stat.S_IRWXU)
        yield name, status
