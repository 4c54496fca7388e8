"""Isolation on the host by a mount namespace, in which overlays cover the working folder and /dev/shm."""

import os
import stat
import tempfile
import uuid
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from bisect_env import native, process
from bisect_env.outside import is_outside
from bisect_env.runners.isolation import Isolation, listing, overlay
from bisect_env.runners.isolation.listing import Listing
from bisect_env.runners.isolation.mirror import Mirror

SHM = Path("/dev/shm")
Step = tuple[str, object, object]  # as enter.c lists them
_COPIED_FILE, _COPIED_IN_ALL = 16 * 2**20, 128 * 2**20
_MOUNTS = 1_000
_GLANCE = 3_000  # entries of a home folder or an environment, among which sockets are looked for
# Without `volatile`, the end of each trial waits until the whole disk is written. Only root may use the first set.
_OPTIONS = (("volatile", "redirect_dir=on"), ("volatile", "userxattr"), ())


class Cover:
    """The mounts that stand for one folder.

    Usually that is one overlay. An overlay cannot show the mounts below it, and /dev/shm must stay a tmpfs, so such a
    folder is split: its subfolders are covered one by one, its small files copied and its large ones shown read-only.
    """

    def __init__(
        self, folder: Path, stage: Path, shared: list[Path], *, shm: bool = False, aside: bool = False
    ) -> None:
        """`shared` are paths that stay as they are, if they lie in the folder."""
        self.folder = folder
        self._stage = stage
        self._shm = shm
        self._aside = aside
        self._shared = [path for path in shared if folder in path.parents]
        self._points = listing.mount_points(folder)
        self._overlays: list[Mirror] = []
        self._hidden: list[Path] = []
        self._copied: list[str] = []
        self._read_only: list[str] = []
        self._blank: list[str] = []
        self._room = _COPIED_IN_ALL
        self._top: Mirror | None = None
        for name in ("view", "empty"):
            (stage / name).mkdir(parents=True, exist_ok=True)
        if shm or self._points:
            self._top = Mirror(
                stage / "top", folder, self._copied, self._blank, shm=shm, mode=_mode(folder), aside=aside
            )
            self._split(folder)
        else:
            self._overlay(folder)

    @property
    def mirrors(self) -> list[Mirror]:
        return [self._top, *self._overlays] if self._top else self._overlays

    @property
    def too_many_mounts(self) -> bool:
        return len(self._overlays) + len(self._blank) > _MOUNTS

    def steps(self, options: tuple[str, ...]) -> Iterator[Step]:
        """It is put together aside, while every source can still be reached, and then moved into place."""
        view = self._stage / "view"
        if self._top:
            yield "bind", self._top.path, view
        for mirror in self._overlays:
            # Other programs' folders in /dev/shm come and go.
            yield "?overlay" if self._shm else "overlay", overlay.options(mirror, *options), view / mirror.prefix
        for name in self._read_only[:_MOUNTS]:
            yield "?read-only", self.folder / name, view / name
        for path in self._shared:
            yield "?bind", path, view / path.relative_to(self.folder)
        for path in self._hidden:
            yield "?read-only", self._stage / "empty", view / path.relative_to(self.folder)
        yield "move", view, self.folder

    def _overlay(self, folder: Path) -> None:
        found = listing.survey(folder, set(map(str, self._shared)), _GLANCE if self._aside else None)
        self._shared += [folder / name for name, status in found.items() if listing.is_special(status)][:_MOUNTS]
        self._hidden += listing.kept_writes(folder, found)
        prefix = "" if folder == self.folder else f"{folder.relative_to(self.folder)}/"
        path = self._stage / str(len(self._overlays))
        self._overlays.append(
            Mirror(
                path, folder, _of_others(folder, found), (), prefix, self._shm, mode=_mode(folder), aside=self._aside
            )
        )

    def _split(self, folder: Path) -> None:
        for path, status in _children(folder):
            name = str(path.relative_to(self.folder))
            if stat.S_ISDIR(status.st_mode):
                self._copied.append(name)
                self._subfolder(path)
            elif listing.is_special(status):
                self._blank.append(name)
                self._shared.append(path)
            elif status.st_size <= min(_COPIED_FILE, self._room) and len(self._copied) < _MOUNTS:
                self._copied.append(name)
                self._room -= status.st_size
            else:
                self._blank.append(name)
                self._read_only.append(name)

    def _subfolder(self, path: Path) -> None:
        if path in self._shared:
            return
        if str(path) in listing.SYSTEM or not os.access(path, os.R_OK | os.X_OK):
            self._shared.append(path)
        elif any(path in point.parents for point in self._points):
            self._split(path)
        else:
            self._overlay(path)


class Namespace:
    def __init__(self, program: Path, covers: list[Cover], options: tuple[str, ...]) -> None:
        self._program = program
        self._covers = covers
        self._options = options
        self.mirrors = [mirror for cover in covers for mirror in cover.mirrors]

    def command(self, *last: Step) -> list[str]:
        """The words to put before a program, for one start of it."""
        steps = chain(*(cover.steps(self._options) for cover in self._covers), last)
        return [str(self._program), *(str(word) for step in steps for word in step), "--"]


def build(cache: Path) -> Path:
    return native.build(cache, "enter", [Path(__file__).with_name("enter.c")], ())


def find(isolation: Isolation) -> Namespace | None:
    """One that has been seen to work. A kernel may allow the namespace and then refuse every mount in it."""
    enter = build(isolation.cache)
    if process.run([enter, "--"], check=False).returncode:
        return None
    own = isolation.stage.resolve()
    shared = [isolation.cache if isolation.folder in isolation.cache.parents else own.parent]
    shm = []
    if isolation.folder != SHM.resolve() and os.access(SHM, os.W_OK):
        shm = [Cover(SHM.resolve(), isolation.outside(str(SHM)), [isolation.cache, isolation.folder], shm=True)]
    for stage in _stages(isolation):
        cover = Cover(isolation.folder, stage, [*shared, stage])
        if cover.too_many_mounts:
            return None
        for options in _OPTIONS:
            if _works(isolation, Namespace(enter, [cover, *shm], options)):
                return Namespace(enter, _with_others(isolation, enter, [cover, *shm], options), options)
    return None


def _with_others(isolation: Isolation, program: Path, covers: list[Cover], options: tuple[str, ...]) -> list[Cover]:
    """With each further folder that can be covered. The Python of the system is no one user's, and stays as it is."""
    for folder in sorted(isolation.also):
        covered = any(folder.is_relative_to(it.folder) for it in covers)
        if covered or not os.access(folder, os.W_OK) or str(folder) in ("/", "/usr", "/usr/local", "/tmp"):
            continue
        for parent in (it for it in (tempfile.gettempdir(), "/var/tmp") if os.access(it, os.W_OK)):
            stage = isolation.outside(parent).resolve()
            cover = Cover(
                folder, stage, [isolation.cache, isolation.stage.resolve().parent, isolation.folder], aside=True
            )
            if not cover.too_many_mounts and _works(isolation, Namespace(program, [*covers, cover], options)):
                covers = [*covers, cover]
                break
    return covers


def _stages(isolation: Isolation) -> Iterator[Path]:
    """The top of an overlay cannot lie on NFS or on another overlay, as the cache may."""
    yield isolation.stage.resolve() / "host"
    for parent in (tempfile.gettempdir(), str(SHM)):
        if os.access(parent, os.W_OK):
            yield isolation.outside(parent).resolve()


def _works(isolation: Isolation, namespace: Namespace) -> bool:
    for mirror in namespace.mirrors:
        mirror.fill({})
    command = namespace.command(("write", "", isolation.folder / uuid.uuid4().hex))
    return process.run(command, check=False).returncode == 0


def _of_others(folder: Path, found: Listing) -> list[str]:
    """In a user namespace the kernel cannot copy up what has another owner or group, even if the user may write it."""
    ids = os.geteuid(), os.getegid()
    if ids[0] == 0:
        return []
    return listing.to_open(found, lambda name, it: (it.st_uid, it.st_gid) != ids and os.access(folder / name, os.W_OK))


def _children(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for path in sorted(folder.iterdir()):
        try:
            status = path.lstat()
        except OSError:
            continue
        if not is_outside(path.name):
            yield path, status


def _mode(folder: Path) -> int:
    return folder.stat().st_mode | stat.S_IRWXU
