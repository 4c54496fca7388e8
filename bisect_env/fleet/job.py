"""What is to be validated, as plain data that can travel to another host."""

import os
import stat
from dataclasses import dataclass, field, replace
from pathlib import Path

from bisect_env import files, inputs, matrix
from bisect_env.errors import InputError
from bisect_env.matrix.spec import Matrix
from bisect_env.model.plan import Plan
from bisect_env.model.stack import Stack
from bisect_env.plan import probes

MOST_CARRIED = 256 * 2**20


@dataclass(frozen=True)
class Carried:
    """A probe file and what its probes are made from, each under its absolute path on the user's machine."""

    path: str
    data: dict[str, Path]  # never copied, so every host must have it at this path
    contents: dict[str, tuple[bytes, int]] = field(default_factory=dict)  # with the mode


@dataclass(frozen=True)
class Job:
    current: str
    next: str
    given: Matrix | None = None  # the file of --probes


def probe_names(job: Job) -> tuple[str, ...]:
    """Those of the user's file, which this also checks. The default suite depends on what the images hold."""
    return tuple(probe.name for probe in probes.resolve(job.given)) if job.given else ()


def pack(given: Matrix, cache: Path) -> Carried:
    """The whole folder goes along, since a probe sees all of it on one machine, whatever its `inputs` say."""
    checked = probes.resolve(given)
    data = {str(variable): path for variable, path in given.data.items()}
    folder = given.path.parent
    plan = Plan("", (), checked, Stack(), Stack(), folder=str(folder), data={k: str(v) for k, v in data.items()})
    named = {given.path, *(Path(it) for probe in checked if probe.inputs for it in inputs.find(plan, probe, cache))}
    scripted = [probe for probe in checked if not probe.builtin]
    beside = {folder / path for path, _ in inputs.own_files(plan, cache)} if scripted else set()
    for paths in (named | beside, named if all(probe.inputs is not None for probe in scripted) else None):
        statuses = {path: path.stat() for path in paths or () if path.is_file()}
        if paths and sum(status.st_size for status in statuses.values()) <= MOST_CARRIED:
            contents = {str(path): (path.read_bytes(), stat.S_IMODE(it.st_mode)) for path, it in statuses.items()}
            return Carried(str(given.path), data, contents)
    raise InputError(
        f"the probes in {folder} are made from more than the limit of {MOST_CARRIED // 2**20} MiB",
        "List each probe's `inputs`, and name large files under `data`, which every host must have.",
    )


def unpack(carried: Carried, top: Path) -> Matrix:
    """The files keep their places relative to each other, below `top`."""
    for path, (content, mode) in carried.contents.items():
        files.write(top / os.path.relpath(path, "/"), content, mode)
    return replace(matrix.load(top / os.path.relpath(carried.path, "/"), partial=True), data=carried.data)
