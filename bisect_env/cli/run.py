"""`bisect-env run`."""

import gc
import time
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from bisect_env.cli import options, way_in
from bisect_env.errors import InputError, Paused


def command(
    context: typer.Context,
    path: way_in.MatrixPath = None,
    good: way_in.Good = None,
    bad: way_in.Bad = None,
    settings: options.Settings = None,
    fails_with: way_in.FailsWith = None,
    must_print: way_in.MustPrint = None,
    must_not_print: way_in.MustNotPrint = None,
    same_output: way_in.SameOutput = False,
    metric: way_in.Metric = None,
    better: way_in.BetterWhen = None,
    timeout: way_in.Timeout = None,
    flaky: way_in.Flaky = None,
    quick: options.Quick = False,
    sweep: options.Sweep = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run's folder.", show_default="bisect-env-runs/NAME")
    ] = None,
    format: options.Formatted = options.Format.table,
    fresh: Annotated[bool, typer.Option("--fresh", help="Start a new run, though the last one is unfinished.")] = False,
    allow_rebind: Annotated[
        bool, typer.Option("--allow-rebind", help="Let the run take the GPU from the host, and give it back.")
    ] = False,
    max_trials: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Stop when the run has this many trials, and report.")
    ] = None,
    max_time: Annotated[
        str | None, typer.Option(metavar="TIME", help="Stop after this long, such as 90s or 2h, and report.")
    ] = None,
) -> None:
    """Find which difference of two environments, or which factor of a matrix, decides a result.

    With only a command that fails, look for a change that fixes it.
    The same command resumes a run that was interrupted or paused.
    """
    from bisect_env import files, inputs, investigation, plan
    from bisect_env.cli import progress
    from bisect_env.investigation.limits import Limits
    from bisect_env.model.events import Handover, Notice
    from bisect_env.plan import estimate, fixes
    from bisect_env.prepare.early_builds import early_builds

    deadline = None if max_time is None else time.monotonic() + _seconds(max_time)
    mode, (loaded, chosen) = options.mode(quick, sweep), way_in.matrix_of(context)
    folder = out or Path(inputs.RUNS, loaded.name)
    with progress.listen() as on_event:
        resolved = plan.resolve(loaded, mode=mode, settings=chosen, on_event=on_event)
        with early_builds(resolved, files.cache_folder()):
            if downloads := estimate.downloads(resolved, files.cache_folder()):
                on_event(Notice(f"This may download {'; '.join(map(str, downloads))}."))
        gc.freeze()  # the modules and the plan last to the end, so no collection need stop a choice to walk them
        limits = Limits(max_trials, None if deadline is None else max(deadline - time.monotonic(), 0.001))
        widen = partial(fixes.widened, loaded, chosen, on_event, max_trials)
        try:
            report = investigation.investigate(
                resolved, folder, on_event, fresh=fresh, allow_rebind=allow_rebind, limits=limits, widen=widen
            )
        except Paused:
            on_event(Handover())
            options.show(investigation.report(folder), format)
            raise
        except KeyboardInterrupt:
            on_event(Notice("Interrupted. The same command goes on from here."))
            raise
        on_event(Notice(f"The journal, each trial's output and the reports are in {folder}.\n"))
    options.show(report, format)
    if any(finding.conclusion == "inconclusive" for finding in report.probes):
        raise typer.Exit(options.INCONCLUSIVE)


def _seconds(typed: str) -> float:
    from bisect_env.matrix import scalars

    try:
        return scalars.duration(typed)
    except ValueError as error:
        raise InputError(f"--max-time: {error}") from error
