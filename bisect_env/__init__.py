"""Finds the one variable of a GPU driver and runtime stack that decides a bug.

    report = bisect_env.run(bisect_env.load("matrix.yaml"))
    print(bisect_env.render(report, "markdown"))

What this module offers is the public API. The packages below it may change.
"""

# Everything is imported when it is first used, so that the command line starts quickly.
from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from bisect_env.errors import Error, InputError, MachineError, Paused

if TYPE_CHECKING:
    from bisect_env.matrix.spec import Matrix
    from bisect_env.model.plan import Mode
    from bisect_env.model.report import Report

__all__ = ["Error", "InputError", "MachineError", "Paused", "load", "render", "report", "run"]


def load(path: str | PathLike[str]) -> Matrix:
    """Read and check a matrix file."""
    from bisect_env import matrix

    return matrix.load(Path(path))


def run(
    matrix: Matrix,
    *,
    out: str | PathLike[str] | None = None,
    mode: Mode = "full",
    settings: Sequence[str] = (),
    fresh: bool = False,
    allow_rebind: bool = False,
) -> Report:
    """Do what `bisect-env run` does. `mode` is "full", "quick" or "sweep"; each setting is `FACTOR=VALUE`."""
    from bisect_env import inputs, investigation, plan
    from bisect_env.model.events import ignore
    from bisect_env.plan import fixes

    if mode not in ("full", "quick", "sweep"):
        raise InputError(f"there is no mode '{mode}'", "Choose from: full, quick, sweep.")
    folder = Path(out or Path(inputs.RUNS, matrix.name))
    resolved = plan.resolve(matrix, mode=mode, settings=settings)
    widen = partial(fixes.widened, matrix, settings, ignore, None)
    return investigation.investigate(resolved, folder, fresh=fresh, allow_rebind=allow_rebind, widen=widen)


def report(folder: str | PathLike[str]) -> Report:
    """The report of the run in a folder, finished or not."""
    from bisect_env import investigation

    return investigation.report(Path(folder))


def render(report: Report, format: str = "table") -> str:
    """A report as table, markdown, json, junit or html."""
    from bisect_env import reports

    return reports.render(report, format)
