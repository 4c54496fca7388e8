"""Chooses how trials on the host are isolated: by a namespace, else by a copy, else by watching."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from bisect_env.errors import MachineError
from bisect_env.model.launch import Mount
from bisect_env.runners.isolation import Isolation, copy, namespace
from bisect_env.runners.isolation.mirror import Mirror
from bisect_env.runners.isolation.namespace import SHM
from bisect_env.runners.isolation.watch import WriteWatch


@dataclass(frozen=True)
class Entry:
    """How to start a command."""

    cwd: str
    prefix: tuple[str, ...] = ()  # words before the program


class Overlaid:
    def __init__(self, isolation: Isolation, found: namespace.Namespace) -> None:
        self._isolation = isolation
        self._namespace = found

    def start(self, covers: Sequence[Mount]) -> Entry:
        self._isolation.use(self._namespace.mirrors)
        steps = [("read-only", mount.source, mount.target) for mount in covers]
        return Entry("/", tuple(self._namespace.command(*steps, ("cd", "", self._isolation.folder))))

    def left_behind(self) -> tuple[str, ...]:
        return ()


class Watched:
    """The trial works in a copy if the folder is small. It can still reach the original, and /dev/shm, by path."""

    def __init__(self, isolation: Isolation) -> None:
        self._isolation = isolation
        folder = isolation.folder
        self._leave_out = {str(isolation.cache), str(isolation.stage.resolve().parent)}
        self._watches = [WriteWatch(folder, self._leave_out)]
        if folder != SHM.resolve():
            self._watches.append(WriteWatch(SHM.resolve(), {*self._leave_out, str(folder)}, shared=True))
        self._copy: tuple[Mirror, copy.Surroundings] | None = None
        if (content := copy.small_content(folder, self._leave_out)) is not None:
            around = copy.Surroundings(folder, isolation.stage / "copy")
            self._copy = Mirror(around.copy, folder, content, mode=0o700), around

    def start(self, covers: Sequence[Mount]) -> Entry:
        if covers:
            raise MachineError(
                "this stack needs a newer glibc, and this machine allows no mount namespace in which to give it one",
                "Name an `image`.",
            )
        if self._copy is None:
            return Entry(str(self._isolation.folder))
        mirror, around = self._copy
        mirror.copied = copy.small_content(self._isolation.folder, self._leave_out) or mirror.copied
        self._isolation.use([mirror])
        around.link()
        return Entry(str(mirror.path))

    def left_behind(self) -> tuple[str, ...]:
        if self._copy:
            self._copy[1].deliver()
        new = (name for watch in self._watches for name in watch.changes())
        self._isolation.left_behind = tuple(dict.fromkeys((*self._isolation.left_behind, *new)))
        return self._isolation.left_behind


def choose(isolation: Isolation) -> Overlaid | Watched:
    found = None if os.environ.get("BISECT_ENV_NAMESPACES") == "0" else namespace.find(isolation)
    return Overlaid(isolation, found) if found else Watched(isolation)
