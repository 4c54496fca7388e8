"""The folders in the cache that one run works in."""

import fcntl
import itertools
import os
import re
import shutil
import stat
import tempfile
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from bisect_env import cache_layout, files
from bisect_env.errors import InputError, MachineError
from bisect_env.model.launch import Observation
from bisect_env.outside import STAGE, clear_outside
from bisect_env.runners.isolation import Isolation
from bisect_env.store.cache import IN_USE

_BUILD_WROTE = ".working-folder"  # in a build's output
_LONGEST_TICK = 2000  # milliseconds, on the coarsest file systems
_NO_SPACE = ("No space left on device", "Disk quota exceeded")


class Workspace(ExitStack):
    """The first numbered folder that no other run holds.

    Runs reuse the numbers, so a local build sees the same paths each time. That lets it be cached, and lets two
    builds that differ in an idle flag come out byte-identical.
    """

    def __init__(self, cache: Path, folder: Path | None = None, also: tuple[Path, ...] = ()) -> None:
        """`folder` is the user's, in which trials start. `also` are others of the user's that they see."""
        super().__init__()
        (cache / "work").mkdir(parents=True, exist_ok=True)
        fcntl.flock(self.enter_context((cache / IN_USE).open("a")), fcntl.LOCK_SH)
        self.path = next(filter(self._take, (cache / "work" / str(number) for number in itertools.count())))
        _clear_abandoned(cache / "work")
        self.build = self.path / "build"
        self.scratch = self.path / "scratch"
        self.log = self.scratch / "witness"
        self.view = self.path / "view"  # what a local trial has in place of a container's /bisect-env
        cache_layout.workspace_mark(self.path).touch()
        _discard(self.path)
        self.callback(_give_up, self.path)
        self.isolation = self.enter_context(Isolation(folder or self.scratch, self.path / STAGE, cache, also))
        for made in (self.build, self.scratch):
            open_folder(made)
        # Spaces and colons would split search paths, and the unquoted $BUILD_DIR of most probes.
        if not re.fullmatch(r"[\w/.+@-]+", str(self.view), re.ASCII):
            self.view = Path(tempfile.gettempdir()) / f"bisect-env-{files.digest(os.getuid(), self.path)[:16]}"
            files.remove(self.view)
            self.callback(files.remove, self.view)
        self.view.mkdir(mode=0o700)

    def _take(self, path: Path) -> bool:
        """False if another run holds it, or if something that is no workspace lies there."""
        with suppress(Timeout):
            self.enter_context(FileLock(f"{path}.lock", timeout=0))
            return not os.path.lexists(path) or cache_layout.is_workspace(path)
        return False

    def renew_scratch(self) -> int:
        """Renew the home, the working and temporary folders and the witness log. Returns the log's time."""
        self.isolation.renew(self.build / _BUILD_WROTE)
        for entry in list(self.scratch.iterdir()):
            _discard(entry)
        for name in ("home", "tmp"):
            open_folder(self.scratch / name)
        self.log.write_bytes(b"")
        self.log.chmod(0o666)
        return self.log.stat().st_mtime_ns

    def next_tick(self) -> int:
        """A file time that is later than that of every change so far. File times move in steps of milliseconds."""
        first = self.log.stat().st_mtime_ns
        for _ in range(_LONGEST_TICK):
            self.log.touch()
            if self.log.stat().st_mtime_ns > first:
                break
            time.sleep(0.001)
        return self.log.stat().st_mtime_ns

    def renew_build(self) -> None:
        _discard(self.build)
        open_folder(self.build)

    def keep_build_writes(self, probe: str, build: Observation) -> None:
        """What a build wrote in its working folder joins its output. Its trials find it where it was written."""
        if build.left_behind:
            raise InputError(
                f"the build of {probe} wrote {build.left_behind[0]}, which cannot be kept from other stacks here",
                "Have it write into $BUILD_DIR, and run the probe from there.",
            )
        if build.exit_code == 0:  # a failed one is the trial, and its files are kept as a trial's
            self.isolation.keep_build(self.build / _BUILD_WROTE)

    def check_disk(self, observation: Observation) -> None:
        """A command that failed on a full disk has said nothing about its stack."""
        if observation.exit_code == 0:
            return
        complained = any(words in observation.stderr or words in observation.stdout for words in _NO_SPACE)
        # A compiler removes its half-written output, so after a complaint even some free room is suspect.
        if shutil.disk_usage(self.path).free < (2**30 if complained else 2**16):
            tip = "Make room (`bisect-env cache` shows what is kept), then run the same command again."
            raise MachineError(f"the disk that holds {self.path.parent.parent} is full", tip)


def open_folder(folder: Path) -> None:
    """Make a folder that a container's user can write to, whoever that is."""
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o777)


def open_tree(folder: Path) -> None:
    """Like `open_folder`, for all that lies in it."""
    folder.chmod(0o777)
    for path, status in files.walk(folder):
        if not stat.S_ISLNK(status.st_mode):
            (folder / path).chmod(0o777 if status.st_mode & stat.S_IXUSR else 0o666)


def _discard(path: Path) -> None:
    clear_outside(path / STAGE)
    try:
        files.remove(path)
    except OSError:
        # Under a rootless engine a trial's files belong to another user id, but they can still be moved.
        work = next(parent for parent in path.parents if parent.name == "work")
        path.rename(work / f"unremovable-{uuid.uuid4().hex[:8]}")


def _give_up(workspace: Path) -> None:
    _discard(workspace)
    cache_layout.workspace_mark(workspace).unlink(missing_ok=True)


def _clear_abandoned(work: Path) -> None:
    for folder in {path.with_suffix("") for path in work.iterdir()}:
        only_marked = cache_layout.workspace_mark(folder).exists() and not os.path.lexists(folder)
        if cache_layout.is_workspace(folder) or (folder.name.isdigit() and only_marked):
            with suppress(Timeout), FileLock(f"{folder}.lock", timeout=0):
                _give_up(folder)
