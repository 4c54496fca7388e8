"""Keeps what a trial writes in its working folder and in /dev/shm from the user's files and from other trials.

Each runner has the trial write to mirrors. They are filled when a trial first needs them, so its warm-up runs share
them, and emptied when it is over.
"""

import shutil
import stat
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from os import stat_result
from pathlib import Path

from bisect_env import files
from bisect_env.outside import clear_outside, make_outside
from bisect_env.runners.isolation.mirror import Mirror

_KEPT = 2**30  # bytes of one trial's writes


class Isolation(ExitStack):
    def __init__(self, folder: Path, stage: Path, cache: Path, also: Sequence[Path] = ()) -> None:
        """`folder` is the user's. The mirrors lie in `stage`, which is the run's own.

        What a trial writes in the folders `also` is thrown away, where it runs in a namespace.
        """
        super().__init__()
        self.also = [path.resolve() for path in also]
        self.folder = folder.resolve()
        self.stage = stage
        self.cache = cache.resolve()
        self._built: Path | None = None
        self._in_use: list[Mirror] = []
        self.left_behind: tuple[str, ...] = ()  # by all runs since `renew`
        self.callback(clear_outside, stage)

    def renew(self, built: Path | None = None) -> None:
        """Forget what has been written. The next command finds the content of `built` in its working folder."""
        self._empty(_Keeper(None, None, 0))
        self._built = built
        self.left_behind = ()

    def use(self, mirrors: Sequence[Mirror]) -> None:
        """Make `mirrors` ready, unless this trial has used them already. Inner ones come after outer ones."""
        built = {name: self._built / name for name, _ in files.walk(self._built)} if self._built else {}
        for mirror in reversed(mirrors):
            names = [] if mirror.shm or mirror.aside else [name for name in built if name.startswith(mirror.prefix)]
            share = {name.removeprefix(mirror.prefix): built.pop(name) for name in names}
            if mirror not in self._in_use:
                self._in_use.append(mirror)
                mirror.fill(share)

    def keep_build(self, target: Path) -> None:
        """Move all that a build wrote in its working folder to `target`."""
        self._empty(_Keeper(target, None, None))

    def keep_trial(self, trials: Path, number: int) -> None:
        """Move what a trial wrote to `trials`, beside its output. What there is no room for is listed instead."""
        written, shm, list_file = (trials / f"{number}.{kind}" for kind in ("files", "shm", "not-kept"))
        for earlier in (written, shm, list_file):  # from a trial of this number that a kill cut short
            files.remove(earlier)
        keeper = _Keeper(written, shm, min(_KEPT, shutil.disk_usage(trials.parent).free // 10))
        self._empty(keeper)
        if keeper.dropped:
            files.write(list_file, keeper.dropped)

    def outside(self, parent: str) -> Path:
        """A private folder in `parent`, which is removed with the stage."""
        return make_outside(self.stage, parent)

    def _empty(self, keeper: "_Keeper") -> None:
        while self._in_use:
            mirror = self._in_use.pop()
            taker = _Keeper(None, None, 0) if mirror.aside else keeper
            mirror.empty(taker.from_shm if mirror.shm else taker.from_folder)


class _Keeper:
    """Moves written files to their places, while there is `room` in bytes."""

    def __init__(self, folder: Path | None, shm: Path | None, room: int | None) -> None:
        self._folder = folder
        self._shm = shm
        self._room = room
        self.dropped: list[str] = []

    def from_folder(self, name: str, path: Path, status: stat_result) -> None:
        if self._folder and not self._move(path, status, self._folder / name):
            self.dropped.append(f"{name}\t{status.st_size} bytes\n")

    def from_shm(self, name: str, path: Path, status: stat_result) -> None:
        if self._shm and not self._move(path, status, self._shm / name):
            self.dropped.append(f"/dev/shm/{name}\t{status.st_size} bytes\n")

    def _move(self, path: Path, status: stat_result, target: Path) -> bool:
        if stat.S_ISDIR(status.st_mode):
            target.mkdir(parents=True, exist_ok=True)
            return True
        if self._room is not None:
            if status.st_size > self._room or status.st_mode & stat.S_ISVTX:  # copy_tree.h left its content out
                return False
            self._room -= status.st_size
        target.parent.mkdir(parents=True, exist_ok=True)
        with suppress(PermissionError):  # another user id's file may be copied but not removed, or not even read
            shutil.move(path, target)
        return target.is_symlink() or target.exists()
