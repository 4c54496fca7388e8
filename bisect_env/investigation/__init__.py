"""Runs a plan: trials into the journal, and the journal into a report."""

import errno
import itertools
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from bisect_env import attribution, files, folders, journal, reports
from bisect_env.devices.reservation import reserve
from bisect_env.errors import Error, MachineError, Paused
from bisect_env.host import Switch
from bisect_env.investigation.limits import NO_LIMITS, LimitReached, Limits
from bisect_env.investigation.loop import Loop, Widen
from bisect_env.investigation.start import MATRIX, REPORT_FILES, start
from bisect_env.investigation.trial import TrialRunner
from bisect_env.journal import Journal, Masking, RunFolder
from bisect_env.model.device import Device
from bisect_env.model.events import Notice, OnEvent, ignore
from bisect_env.model.plan import DEVICE, Plan
from bisect_env.model.report import Report, State
from bisect_env.model.trial import Trial
from bisect_env.prepare import Session


def investigate(
    plan: Plan,
    folder: Path,
    on_event: OnEvent = ignore,
    *,
    cache: Path | None = None,
    fresh: bool = False,
    allow_rebind: bool = False,
    limits: Limits = NO_LIMITS,
    widen: Widen | None = None,
) -> Report:
    """Run `plan` in `folder`, or go on with the unfinished run there.

    Raises Paused when the user has to change the host; `report(folder)` then tells how far the run has got. At one of
    its `limits` the report is that of an interrupted run. Without `widen` no fix is looked for.
    """
    cache = cache or files.cache_folder()
    with _disk_errors(), RunFolder(folder) as held:
        run = start(plan, held, on_event, fresh=fresh)
        plan, trials, loop = run.plan, list(run.trials), None
        _keep_matrix(plan, folder, on_event)

        def saved(state: State) -> Report:
            return _save(_report(loop.plan if loop else plan, state, trials), folder, on_event)

        masking = Masking(plan)
        on_event = masking.listener(on_event)
        for note in plan.notes:
            on_event(Notice(note))
        with closing(Journal(folder)) as log:
            if run.state == "paused":
                log.mark("interrupted")
            try:
                with masking.errors(), ExitStack() as machine:
                    machine.enter_context(reserve(_gpus(plan), on_event))
                    switch = machine.enter_context(Switch(plan, folder, allow_rebind, on_event))
                    machine.enter_context(limits.timed())
                    done = False
                    while not done:
                        with Session(plan, cache, on_event, fresh=fresh and not loop, run_folder=folder) as session:
                            loop = Loop(plan, trials, TrialRunner(plan, session, switch, cache), log, held, on_event)
                            done = loop.run(session, switch, limits, widen)
                        plan = loop.plan
            except LimitReached as reached:
                on_event(Notice(str(reached)))
                return saved("interrupted")
            except Paused:
                saved("paused")
                log.mark("paused")
                raise
            except Error:
                with suppress(OSError):
                    saved("interrupted")
                raise
            # The reports come first: a run that a kill cuts short here is resumed, and only writes them again.
            finished = saved("finished")
            log.mark("finished")
    return finished


def report(folder: Path) -> Report:
    """The report of the run in `folder`, finished or not."""
    run = journal.read(folder)
    return _report(run.plan, run.state, run.trials)


def _report(plan: Plan, state: State, trials: Sequence[Trial]) -> Report:
    plan = Masking(plan).plan()
    under_way = trials[-1].probe if trials and state != "finished" else None
    findings = (attribution.attribute(plan, probe, trials, probe.name != under_way) for probe in plan.probes)
    return Report(plan, state, tuple(findings))


def _save(made: Report, folder: Path, on_event: OnEvent) -> Report:
    for format, name in REPORT_FILES.items():
        folders.write(folder / name, reports.stream(made, format), on_event)
    return made


def _keep_matrix(plan: Plan, folder: Path, on_event: OnEvent) -> None:
    """For a run from the command line. Its probes start where the command did."""
    if plan.file is None and plan.text and "\nfolder:" not in plan.text:
        start = json.dumps(os.path.relpath(plan.folder, folder.resolve()), ensure_ascii=False)
        numbered = (f"matrix-{number}.yaml" for number in itertools.count(2))
        ours = folders.claimed(folder)
        name = next(it for it in itertools.chain([MATRIX], numbered) if it in ours or not os.path.lexists(folder / it))
        folders.write(folder / name, f"{Masking(plan).plan().text}folder: {start}\n", on_event)


def _gpus(plan: Plan) -> Device:
    """All that the run may use, as one device."""
    gpus = (gpu for value in plan.factor(DEVICE).values if value.device for gpu in value.device.gpus)
    return Device(DEVICE, "real", tuple(gpus))


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        raise MachineError(
            f"{error.filename or 'a disk'}: {error.strerror or error}",
            f"{'Make room' if full else 'Mend that'}, then run the same command again: finished trials are kept.",
        ) from error
