"""One investigation: both images on one GPU of this host, probe by probe."""

import itertools
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from bisect_env import cache_layout, catalog, devices, files, investigation, journal, plan
from bisect_env.compare import image_changes
from bisect_env.compare.between import Compared
from bisect_env.compare.pair import ImagePair
from bisect_env.errors import Error, MachineError
from bisect_env.journal.key import keyed
from bisect_env.matrix.spec import Matrix
from bisect_env.model.device import Device
from bisect_env.model.events import Notice, OnEvent
from bisect_env.model.grid import START, GridCell, GridRow
from bisect_env.model.plan import Mode, Plan
from bisect_env.model.report import Report
from bisect_env.plan import probes
from bisect_env.prepare import build_inputs
from bisect_env.validate import cells, result, suite
from bisect_env.validate.hosts import Host
from bisect_env.validate.job import Job
from bisect_env.validate.matrices import Matrices
from bisect_env.validate.start import Comparison

_END_NAMES = ("image", "current image", "next image")
_RUNS = "validate"
_KEPT_FOR = 7 * 86400  # seconds, after which what an interrupted validation left is not waited for any more
_NO_DEVICE = (
    "No GPU was found. Name a virtual one, as in --device virtual:b70, or give probes of your own with --probes."
)
_NOTHING_KNOWN = "The default suite has no probe for what the images hold. Give probes of your own with --probes."


@contextmanager
def private_folder(cache: Path, name: str) -> Iterator[Path]:
    """A folder for runs, which the caller removes once they are of no more use."""
    (cache / _RUNS).mkdir(mode=0o700, parents=True, exist_ok=True)
    for lock in (path for path in cache_layout.made(cache, _RUNS) if path.suffix == ".lock"):
        with suppress(OSError):  # Timeout is one
            if time.time() - lock.stat().st_mtime > _KEPT_FOR:
                with FileLock(lock, timeout=0):
                    files.remove(lock.with_suffix(""))
                    lock.unlink()
    with ExitStack() as held:
        for number in itertools.count():
            with suppress(Timeout):
                held.enter_context(FileLock(cache / _RUNS / f"{name}-{number}.lock", timeout=0))
                break
        yield cache / _RUNS / f"{name}-{number}"


def validate(
    job: Job, pair: ImagePair, starts: Comparison, host: Host, name: str, folder: Path, cache: Path, on_event: OnEvent
) -> GridRow:
    """Runs that an earlier call left in `folder` are taken up where they stopped."""
    device = devices.resolve(name)
    row = GridRow(
        host.name,
        device.name,
        (),
        title=" + ".join(gpu.name for gpu in device.gpus),
        cannot_show=device.cannot_show,
        image_ids=tuple(side.id for side in pair.sides),
        changes=image_changes.listed(pair),
    )
    if starts.result != "unchanged":
        row = replace(row, cells=(GridCell(host.name, device.name, START, starts.result, reason=starts.reason),))
    elif starts.reason:
        row = replace(row, notes=(starts.reason,))
    try:
        found, notes = _probed(job, pair, host, device, folder, cache, on_event)
    except Error as error:
        if starts.result != "regression":
            raise
        # What keeps an image from starting, such as its architecture, may well keep every probe from starting too.
        unprobed = GridCell(host.name, device.name, "probes", "not-tested", reason=error.message)
        return replace(row, cells=(*row.cells, unprobed))
    return replace(row, cells=(*row.cells, *found), notes=(*row.notes, *notes))


def _probed(
    job: Job, pair: ImagePair, host: Host, device: Device, folder: Path, cache: Path, on_event: OnEvent
) -> tuple[list[GridCell], list[str]]:
    """A cell for each probe, and the notes on them."""
    given = job.given
    if given is None:
        (folder / "empty").mkdir(parents=True, exist_ok=True)
        given = Matrix(folder=folder / "empty")
    matrices = Matrices(pair, device.name, given)
    plan.resolve(matrices.as_they_are(), cache=cache, on_event=on_event)  # what is wrong here is wrong for every probe
    if not given.probes:
        matrices = Matrices(
            pair, device.name, replace(given, probes=suite.default(pair, device)), suite.search_folders(pair)
        )

    def investigate(matrix: Matrix, mode: Mode, purpose: str, compared: Compared | None) -> Report:
        on_event(Notice(f"{device.name}, {matrix.probes[0].fields['name']}: {purpose}."))
        resolved = plan.resolve(matrix, mode=mode, cache=cache, on_event=on_event, compared=compared)
        return _investigate(replace(resolved, host=host.id, notes=(), end_names=_END_NAMES), folder, cache, on_event)

    found = []
    for spec, probe in zip(matrices.given.probes, probes.resolve(matrices.given), strict=True):
        cell = GridCell(host.name, device.name, probe.name, "not-tested")
        alone = replace(given, probes=(replace(spec, fields={"name": probe.name, **spec.fields}),))
        if probe.executes and device.kind == "virtual":
            found.append(replace(cell, required=False, reason=result.NEEDS_EXECUTION))
        else:
            found.append(_filled(cell, replace(matrices, given=alone), investigate, virtual=device.kind == "virtual"))
    notes = [*_notes(pair, device, probed=bool(found), given=bool(given.probes)), *_unset(given)]
    if not found:
        reason = _NO_DEVICE if device.kind == "none" else _NOTHING_KNOWN
        found = [GridCell(host.name, device.name, "device", "not-tested", reason=reason)]
    return found, notes


def _notes(pair: ImagePair, device: Device, *, probed: bool, given: bool) -> Iterator[str]:
    if pair.current.id == pair.next.id:
        yield "The two names are one and the same image."
    if device.kind == "none" and given:
        yield "The probes ran with no GPU."
    if device.kind == "virtual" and probed and not any(map(catalog.load().is_gpu_driver, pair.held)):
        yield "Neither image holds a GPU driver, so a virtual GPU only states what it is. Nothing was compiled."


def _unset(given: Matrix) -> list[str]:
    names = () if given.inherit is True else given.inherit
    return [f"{name} is not set, so there was none to inherit." for name in names if name not in os.environ]


def _filled(cell: GridCell, made: Matrices, investigate: cells.Investigate, *, virtual: bool) -> GridCell:
    try:
        compared = investigate(made.as_they_are(), "quick", "comparing the images as they are", None)
        cell = result.of(cell, compared, virtual=virtual)
        if cell.result in ("regression", "fix"):
            cell = cells.explain(cell, made, investigate)
        return cells.remedy(cell, made, investigate) if cell.result == "regression" else cell
    except MachineError as error:
        # The other probes may not need what failed, and a regression that is known stays one.
        known = "The search did not finish: " if cell.report else ""
        return replace(cell, reason=" ".join(filter(None, (f"{known}{error.message}.", error.tip))), stopped=True)


def _investigate(resolved: Plan, runs: Path, cache: Path, on_event: OnEvent) -> Report:
    folder = runs / keyed(resolved.fingerprint, resolved.inherited_digests, repr((resolved.factors, resolved.probes)))
    with suppress(journal.Damaged):
        finished = (folder / journal.records.NAME).is_file() and journal.read(folder).state == "finished"
        if finished and build_inputs.changed_since(folder) is None:
            return investigation.report(folder)
    return investigation.investigate(resolved, folder, on_event, cache=cache)
