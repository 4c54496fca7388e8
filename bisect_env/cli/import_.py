"""`bisect-env import`."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bisect_env.errors import InputError

if TYPE_CHECKING:
    from bisect_env.bugreport.pasted import Reading

_ADDRESSES = ("https://", "http://", "github.com/", "www.github.com/")


def command(
    report: Annotated[
        str,
        typer.Argument(
            metavar="REPORT", help="A file with the pasted text, a GitHub issue's address, or - for standard input."
        ),
    ] = "-",
    facts: Annotated[bool, typer.Option("--facts", help="Print only what the text states, as JSON.")] = False,
) -> None:
    """Print a bug report as a matrix."""
    from bisect_env.bugreport import pasted

    name = "standard input" if report == "-" else report
    reading = _read(report, name)
    if facts:
        sys.stderr.writelines(f"{doubt}\n" for doubt in reading.doubts)
        sys.stdout.write(json.dumps(pasted.facts(reading), indent=2) + "\n")
        return

    from bisect_env.bugreport import proposal
    from bisect_env.matrix import dump

    matrix = proposal.matrix(reading, name)
    sys.stderr.writelines(f"{warning}\n" for warning in proposal.warnings(reading))
    sys.stdout.write(dump(matrix))


def _read(report: str, name: str) -> "Reading":
    from bisect_env import files
    from bisect_env.bugreport import pasted

    if report.lower().startswith(_ADDRESSES) and not os.path.lexists(report):
        from bisect_env.bugreport import issue

        thread = issue.fetch(report, files.cache_folder())
        return pasted.read(thread.text, thread.posts)
    text = (
        _pasted(pasted.LIMIT) if report == "-" else files.read_text(Path(report), pasted.LIMIT, "report", strict=False)
    )
    _warn_of_stray_bytes(text, name)
    return pasted.read(text)


def _pasted(limit: int) -> str:
    from bisect_env import files

    if sys.stdin is None:
        raise InputError("standard input is closed", "Name the file that holds the report.")
    if sys.stdin.isatty():
        sys.stderr.write("Paste the report, then press Ctrl-D on an empty line.\n")
    data = sys.stdin.buffer.read(limit + 1)
    if len(data) > limit:
        raise InputError(f"standard input: the report is larger than the limit of {limit // 2**20} MiB")
    return files.decode(data, "standard input")


def _warn_of_stray_bytes(text: str, name: str) -> None:
    lines = [number for number, line in enumerate(text.split("\n"), 1) if "\N{REPLACEMENT CHARACTER}" in line]
    if lines:
        more = f", and so do {len(lines) - 1} more" if len(lines) > 1 else ""
        sys.stderr.write(
            f"{name}: line {lines[0]} holds bytes that are not UTF-8{more}. They are skipped."
            " If the report is in another encoding, such as Windows-1252, save it as UTF-8.\n"
        )
