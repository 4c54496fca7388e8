"""`bisect-env import`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from bisect_env.errors import InputError


def command(
    report: Annotated[
        str, typer.Argument(metavar="REPORT", help="A file with the pasted text, or - for standard input.")
    ] = "-",
    facts: Annotated[bool, typer.Option("--facts", help="Print only what the text states, as JSON.")] = False,
) -> None:
    """Print a pasted bug report as a matrix."""
    from bisect_env import files
    from bisect_env.inventory import pasted

    if report == "-" and sys.stdin is None:
        raise InputError("standard input is closed", "Name the file that holds the report.")
    if report == "-" and sys.stdin.isatty():
        sys.stderr.write("Paste the report, then press Ctrl-D on an empty line.\n")
    name = "standard input" if report == "-" else report
    if report == "-":
        data = sys.stdin.buffer.read(pasted.LIMIT + 1)
        if len(data) > pasted.LIMIT:
            raise InputError(f"{name}: the report is larger than the limit of {pasted.LIMIT // 2**20} MiB")
        reading = pasted.read(files.decode(data))
    else:
        reading = pasted.read(files.read_text(Path(report), pasted.LIMIT, "report"))
    if facts:
        sys.stderr.writelines(f"{doubt}\n" for doubt in reading.doubts)
        sys.stdout.write(json.dumps(pasted.facts(reading), indent=2) + "\n")
        return

    from bisect_env.cli import progress
    from bisect_env.inventory import proposal
    from bisect_env.layers import Store

    with progress.listen() as on_event, Store(files.cache_folder(), on_event) as store:
        text = proposal.matrix(reading, store, name)
    sys.stderr.writelines(f"{warning}\n" for warning in proposal.warnings(reading))
    sys.stdout.write(text)
