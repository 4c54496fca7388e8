"""The command line: the only place that prints or exits."""

import os
import signal
import sys
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from bisect_env.cli.way_in import WithCommand
from bisect_env.errors import Error
from bisect_env.redact import redact

# Each is the function `command` of the module of that name, which imports what it needs only when it is called.
_COMMANDS = (
    "run", "plan", "report", "shell", "export", "import_", "snapshot", "diff", "validate",
    "init", "probes", "versions", "doctor", "cache", "schema",
)  # fmt: skip
_INTERRUPTED = 130


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"bisect-env {version('bisect-env')}")
        raise typer.Exit


def _top(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Find the one variable of a GPU driver and runtime stack that decides a bug."""


def app() -> typer.Typer:
    made = typer.Typer(
        callback=_top,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in _COMMANDS:
        made.command(name.rstrip("_"), cls=WithCommand if name in ("run", "plan") else None)(
            import_module(f"{__name__}.{name}").command
        )
    return made


def _interrupt(number: int, frame: object) -> None:
    raise KeyboardInterrupt


def _fail(code: int, message: str, tip: str | None = None) -> NoReturn:
    from bisect_env.reports.text import plain

    lines = redact(f"{message}\n{tip or ''}").strip().split("\n")
    sys.stderr.write("bisect-env: " + "".join(f"{plain(line)}\n" for line in lines))
    sys.exit(code)


def main() -> None:
    # A shell starts background jobs with SIGINT ignored, and a job scheduler ends them with SIGTERM.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, _interrupt)
    for stream in filter(None, (sys.__stdout__, sys.__stderr__)):  # None is a stream that the caller closed
        stream.reconfigure(errors="replace")
    try:
        app()(prog_name="bisect-env")
    except Error as error:
        _fail(error.exit_code, error.message, error.tip)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except OSError as error:
        _fail(4, f"{os.fsdecode(error.filename or 'input or output failed')}: {error.strerror or error}")
