"""`bisect-env report`."""

from pathlib import Path
from typing import Annotated

import typer

from bisect_env.cli import options


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.", show_default=False)],
    format: options.Formatted = options.Format.table,
) -> None:
    """Print the report of a run, finished or not."""
    from bisect_env import investigation

    options.show(investigation.report(folder), format)
