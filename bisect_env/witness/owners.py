"""Gives each loaded file its hash, its one owner, and a path that is the same in every trial."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from bisect_env import files
from bisect_env.model.launch import HOST, Launch, Mount
from bisect_env.model.plan import IMAGE
from bisect_env.model.trial import BUILD, Library
from bisect_env.witness.trace import Load, Trace


@dataclass(frozen=True)
class Place:
    """A folder or file of this machine that has an owner other than the image."""

    path: Path
    label: str  # stands for `path` in a Library
    owner: str
    scratch: bool = False


@dataclass(frozen=True)
class Seen:
    load: Load
    library: Library
    file: Path | None  # on this machine; None inside an image

    @property
    def shown(self) -> str:
        """Where the user finds it."""
        return str(self.file or self.load.path)

    def matches(self, globs: tuple[str, ...]) -> bool:
        return named(self.load.name, globs) or named(self.load.path.rpartition("/")[2], globs)


def named(name: str, globs: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in globs)


def identify(
    trace: Trace,
    places: tuple[Place, ...],
    launch: Launch,
    root_digest: Callable[[str], str | None],
    started_ns: int,
) -> tuple[Seen, ...]:
    """`started_ns` is by the clock of file times."""
    local = launch.root == HOST and not launch.kernel
    mounts = [it for it in launch.mounts if it.covers or not local]
    innermost = sorted(places, key=lambda place: -len(str(place.path)))
    topmost = sorted(mounts, key=lambda mount: -len(mount.target))
    found = []
    for load in trace.loads:
        file = _source(load.path, topmost) or (Path(load.path) if local else None)
        sha256 = files.current_sha256(file) if file else root_digest(load.path)
        path, owner, scratch = load.path, IMAGE, False
        for place in innermost if file else ():
            if (rest := _below(str(file), str(place.path))) is not None:
                path, owner, scratch = place.label + rest, place.owner, place.scratch
                break
        # A trial may compile a program anywhere. A library that it rewrites outside its own folders is another matter:
        # that is something held changing its bytes.
        may_be_new = owner == BUILD or (owner == IMAGE and load.program)
        if owner in (IMAGE, BUILD) and (sha256 is None or (may_be_new and file and _written_since(file, started_ns))):
            owner, scratch = BUILD, True
        found.append(Seen(load, Library(path, sha256 or "", owner, scratch), file))
    return tuple(found)


def _below(path: str, folder: str) -> str | None:
    return path[len(folder) :] if f"{path}/".startswith(f"{folder}/") else None


def _source(path: str, mounts: list[Mount]) -> Path | None:
    for mount in mounts:
        if (rest := _below(path, mount.target)) is not None:
            return Path(f"{mount.source}{rest}")
    return None


def _written_since(file: Path, started_ns: int) -> bool:
    try:
        return file.stat().st_mtime_ns >= started_ns
    except OSError:
        return True
