"""What a folder holds, as far as isolating it needs to know."""

import os
import re
import stat
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from bisect_env.inputs import RUN_MARK

Listing = dict[str, os.stat_result]  # by path below the folder, each folder before its content

SYSTEM = ("/proc", "/sys", "/dev", "/run")  # below a working folder of /, these stay the machine's
_SURVEYED = 200_000
_OPENED_FOLDERS, _OPENED_FILES, _OPENED_BYTES = 5_000, 1_000, 64 * 2**20


def entries(folder: Path, leave_out: Collection[str] = ()) -> Iterator[tuple[str, os.stat_result]]:
    """All below `folder`, nearest first, but for the absolute paths `leave_out`. Of a run's folder, only its mark."""
    pending = deque([""])
    while pending:
        prefix = pending.popleft()
        for entry in _children(folder, prefix):
            if entry.path in leave_out or entry.path in SYSTEM:
                continue
            try:
                status = entry.stat(follow_symlinks=False)
            except OSError:
                continue
            yield prefix + entry.name, status
            if stat.S_ISDIR(status.st_mode):
                pending.append(f"{prefix}{entry.name}/")


def _children(folder: Path, prefix: str) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder / prefix) as found:
        children = list(found)
        marks = [entry for entry in children if entry.name == RUN_MARK] if prefix else []
        return marks or children
    return []


def survey(folder: Path, leave_out: Collection[str] = (), most: int | None = None) -> Listing:
    """The nearest entries: a home folder can hold millions."""
    return dict(islice(entries(folder, leave_out), most or _SURVEYED))


def stamp(status: os.stat_result) -> tuple[int, ...]:
    """Differs once a file was written to or replaced."""
    return status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def is_special(status: os.stat_result) -> bool:
    """A socket, pipe or device, of which a copy is worth nothing."""
    return stat.S_IFMT(status.st_mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)


def kept_writes(folder: Path, listing: Listing) -> list[Path]:
    """Where the runs below `folder` keep what their trials wrote, which a search of the folder must not find."""
    runs = (folder / path.removesuffix(RUN_MARK) for path in listing if path.endswith(f"/{RUN_MARK}"))
    return [run / name for run in runs for name in ("trials", "earlier")]


def to_open(listing: Listing, closed: Callable[[str, os.stat_result], bool]) -> list[str]:
    """The nearest folders and small files that an overlay would not let the trial write to, with their parents.

    The trial gets copies of its own of these.
    """
    chosen: set[str] = set()
    folders, count, size = 0, 0, 0
    for path, status in listing.items():
        if stat.S_ISDIR(status.st_mode) and folders < _OPENED_FOLDERS and closed(path, status):
            folders += 1
        elif _fits(status, count, size) and closed(path, status):
            count, size = count + 1, size + status.st_size
        else:
            continue
        while path and path not in chosen:
            chosen.add(path)
            path = path.rpartition("/")[0]
    return sorted(chosen)


def _fits(status: os.stat_result, count: int, size: int) -> bool:
    return stat.S_ISREG(status.st_mode) and count < _OPENED_FILES and size + status.st_size <= _OPENED_BYTES


def mount_points(folder: Path) -> list[Path]:
    """Those below `folder`, outermost first."""
    fields = (line.split(b" ")[4] for line in Path("/proc/self/mountinfo").read_bytes().split(b"\n") if line)
    unescaped = (re.sub(rb"\\([0-7]{3})", lambda match: bytes([int(match[1], 8)]), field) for field in fields)
    return sorted(point for point in {Path(os.fsdecode(it)) for it in unescaped} if folder in point.parents)
