"""Probe builds, cached by what goes into them. Each trial works on a copy, so none can change a build for the next."""

import shutil
import stat
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from bisect_env import files
from bisect_env.model.launch import Observation
from bisect_env.prepare.workspace import Workspace, open_tree

Signature = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Built:
    key: str = ""  # of what went in
    digest: str = ""  # of what came out
    failure: Observation | None = None


class Builds:
    def __init__(self, cache: Path, workspace: Workspace) -> None:
        self._folder = cache / "builds"
        self._workspace = workspace
        self._known: dict[str, Built] = {}  # a failure is remembered for this run only, as it may be the machine's
        self._placed: tuple[str, Signature] = ("", {})

    def place(self, key: str, make: Callable[[], Observation]) -> Built:
        """Fill the workspace's build folder with the build `key`, which `make` runs if no sound copy is kept."""
        known = self._known.get(key)
        if known and (known.failure or self._placed == (key, signature(self._workspace.build))):
            return known
        self._folder.mkdir(parents=True, exist_ok=True)
        self._placed = ("", {})
        with FileLock(self._folder / f"{key}.lock"):
            built = self._known[key] = self._restore(key) or self._make(key, make)
        if not built.failure:
            with suppress(PermissionError):  # what a rootless engine's user made is not ours to change
                open_tree(self._workspace.build)
            self._placed = (key, signature(self._workspace.build))
        return built

    def place_none(self) -> Built:
        if any(self._workspace.build.iterdir()):
            self._workspace.renew_build()
        self._placed = ("", {})
        return Built()

    def _restore(self, key: str) -> Built | None:
        kept = self._folder / key
        self._workspace.renew_build()
        with suppress(FileNotFoundError):
            seal = (kept / "sha256").read_bytes()
            _copy(kept / "output", self._workspace.build)
            if (digest := _digest(self._workspace.build)).encode() == seal:
                return Built(key, digest)
        return None

    def _make(self, key: str, make: Callable[[], Observation]) -> Built:
        kept = self._folder / key
        files.remove(kept)
        self._workspace.renew_build()
        if (observation := make()).exit_code != 0:
            return Built(key, failure=observation)
        digest = _digest(self._workspace.build)
        _copy(self._workspace.build, kept / "output")
        files.write(kept / "sha256", digest)  # last: without it the entry does not count
        return Built(key, digest)


def signature(folder: Path, skip: Callable[[str], bool] | None = None) -> Signature:
    """Differs whenever something in the folder was written to."""
    return {
        path: (status.st_mode,)
        if stat.S_ISDIR(status.st_mode)
        else (status.st_mode, status.st_size, status.st_mtime_ns)
        for path, status in files.walk(folder, skip)
    }


def _copy(source: Path, target: Path) -> None:
    def special(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(folder, name).is_fifo() or Path(folder, name).is_socket()]

    shutil.copytree(source, target, symlinks=True, ignore=special, dirs_exist_ok=True)


def _digest(folder: Path) -> str:
    entries = {}
    for path, status in files.walk(folder):
        if stat.S_ISREG(status.st_mode):
            entries[path] = files.sha256(folder / path)
        elif stat.S_ISLNK(status.st_mode):
            entries[path] = f"-> {(folder / path).readlink()}"
    return files.digest(entries)
