"""The arguments that several commands share, and the printing of a report."""

import os
import shutil
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bisect_env.errors import InputError

if TYPE_CHECKING:
    from bisect_env.model.plan import Mode
    from bisect_env.model.report import Report

INCONCLUSIVE = 3


class Format(StrEnum):
    table = "table"
    markdown = "markdown"
    json = "json"
    junit = "junit"
    html = "html"


MatrixPath = Annotated[Path, typer.Argument(metavar="MATRIX", help="The matrix, as YAML or JSON.", show_default=False)]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="FACTOR=VALUE", help="Give a factor this value, range or [list] instead."),
]
Formatted = Annotated[Format, typer.Option("--format", case_sensitive=False, help="How to print the report.")]
Quick = Annotated[bool, typer.Option("--quick", help="Find the causes, and skip the rows that clear other factors.")]
Sweep = Annotated[bool, typer.Option("--sweep", help="Try every value of each factor, and report every boundary.")]


def mode(quick: bool, sweep: bool) -> "Mode":
    if quick and sweep:
        raise InputError("--quick and --sweep rule each other out")
    return "quick" if quick else "sweep" if sweep else "full"


def width() -> int | None:
    """None in a pipe, where lines are left whole for grep."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() or "COLUMNS" in os.environ else None


def colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def show(report: "Report", format: Format) -> None:
    from bisect_env import reports

    sys.stdout.writelines(reports.stream(report, format.value, width=width(), colour=colour()))
    sys.stdout.flush()
