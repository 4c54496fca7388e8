"""What the dynamic loader did in a trial, as `audit.c` wrote it down."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bisect_env import native


@dataclass(frozen=True)
class Load:
    """Paths are as the trial saw them."""

    path: str  # with every link resolved
    name: str  # the file name that it was found under
    program: bool = False


@dataclass(frozen=True)
class Miss:
    """A library that was asked for and not found."""

    name: str
    asker: str  # a Load's path


@dataclass(frozen=True)
class Trace:
    loads: tuple[Load, ...] = ()
    misses: tuple[Miss, ...] = ()
    refusal: str | None = None  # what a stand-in for the device could not do


def audit_library(cache: Path) -> Path:
    sources = [Path(__file__).with_name("audit.c"), native.FREESTANDING_HEADER]
    return native.build(cache, "witness.so", sources, (*native.SHARED, *native.FREESTANDING))


def read(log: Path) -> Trace:
    loads: dict[Load, None] = {}
    misses: dict[Miss, None] = {}
    real: dict[str, str] = {}
    programs: dict[str, str] = {}
    pending: dict[str, Miss] = {}  # each process's last request: the loader answers it before it makes another
    refusal = None
    waiting: dict[str, str] = {}  # work that a process gave a virtual GPU and has not let go of
    for kind, pid, first, second in _records(log):
        if kind == "U":
            refusal, waiting[pid] = refusal or first, second
            continue
        request = pending.pop(pid, None)
        if kind == "L":
            real[first] = second
            loads[Load(second, _file_name(first))] = None
            continue
        if request:
            misses[request] = None
        if kind == "P":
            programs[pid] = second
            loads[Load(second, _file_name(second), program=True)] = None
        else:
            pending[pid] = Miss(_file_name(first), real.get(second, second) if second else programs.get(pid, ""))
    misses.update(dict.fromkeys(pending.values()))
    # A request for a file that is loaded already, under another of its names, leaves no record of its answer.
    names = {name for load in loads for name in (load.name, _file_name(load.path))}
    unmet = (miss for miss in misses if not any(f"{name}.".startswith(f"{miss.name}.") for name in names))
    return Trace(tuple(loads), tuple(unmet), refusal or next(filter(None, waiting.values()), None))


def _file_name(path: str) -> str:
    return path.rpartition("/")[2]


def _records(log: Path) -> Iterator[list[str]]:
    fields: list[str] = []
    rest = b""
    with log.open("rb") as file:
        while chunk := file.read(1 << 20):
            whole, separator, rest = (rest + chunk).rpartition(b"\0")
            if separator:
                fields += os.fsdecode(whole).split("\0")
            complete = len(fields) - len(fields) % 4
            yield from (fields[start : start + 4] for start in range(0, complete, 4))
            del fields[:complete]
