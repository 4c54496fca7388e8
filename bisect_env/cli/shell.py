"""`bisect-env shell`."""

import os
import shlex
from typing import Annotated

import typer

from bisect_env.cli import options


def command(
    path: options.MatrixPath,
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND]", help="Run this, not a shell.", show_default=False)
    ] = None,
    settings: options.Settings = None,
) -> None:
    """Open a shell in the baseline stack, with the first probe built.

    Use --set to enter another stack. A COMMAND of one word is a shell command line.
    """
    from bisect_env import files, matrix, plan
    from bisect_env.cli import progress
    from bisect_env.investigation.shell import shell

    line = None if not words else words[0] if len(words) == 1 else shlex.join(words)
    with progress.listen() as on_event:
        resolved = plan.resolve(matrix.load(path), settings=settings or (), on_event=on_event)
        code = shell(resolved, line, files.cache_folder(), on_event, os.environ.get("TERM"))
    raise typer.Exit(code)
