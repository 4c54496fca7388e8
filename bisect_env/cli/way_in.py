"""What `run` and `plan` take: a matrix, or a command with two environments or a suspect."""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from bisect_env.errors import InputError

if TYPE_CHECKING:
    from bisect_env.matrix.spec import Matrix

_WORDS = "bisect_env.command"
_ENVIRONMENT = (
    "here, a virtual environment, a conda prefix or export, a pinned file, a lock, REV:PATH, a snapshot or an image"
)


class WithCommand(TyperCommand):
    """Keeps what follows `--` apart from the matrix."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if "--" in args:
            args, ctx.meta[_WORDS] = args[: args.index("--")], args[args.index("--") + 1 :]
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND]"]


class Better(StrEnum):
    HIGHER = "higher"
    LOWER = "lower"


MatrixPath = Annotated[
    Path | None, typer.Argument(metavar="[MATRIX]", help="A matrix, as YAML or JSON.", show_default=False)
]
Good = Annotated[
    str | None, typer.Option(metavar="ENV", help=f"Where the command works: {_ENVIRONMENT}. Or a day on which it did.")
]
Bad = Annotated[str | None, typer.Option(metavar="ENV", help="Where it fails.", show_default="here")]
FailsWith = Annotated[str | None, typer.Option(metavar="PATTERN", help="Count only failures whose output matches.")]
MustPrint = Annotated[list[str] | None, typer.Option(metavar="PATTERN", help="Fail unless the output matches.")]
MustNotPrint = Annotated[list[str] | None, typer.Option(metavar="PATTERN", help="Fail if the output matches.")]
SameOutput = Annotated[bool, typer.Option("--same-output", help="Fail if the output is not the baseline's.")]
Metric = Annotated[
    str | None, typer.Option(metavar="PATTERN", help="Measure the number that this finds, or `wall` or `cpu` time.")
]
BetterWhen = Annotated[
    Better | None, typer.Option("--better", help="Which way the metric is better.", show_default="lower")
]
Timeout = Annotated[
    str | None, typer.Option(metavar="TIME", help="Take a longer trial for a hang.", show_default="10m")
]
Flaky = Annotated[str | None, typer.Option(metavar="RATE", help="The rarest failure to look for, such as 10%.")]


def matrix_of(context: typer.Context) -> tuple["Matrix", Sequence[str]]:
    """With the settings that are still to be applied. A matrix that the arguments changed has them in it."""
    from bisect_env import matrix
    from bisect_env.environments import reader
    from bisect_env.matrix import command, settings
    from bisect_env.matrix.spec import FactorSpec

    given, words, here = context.params, context.meta.get(_WORDS), Path.cwd()
    path, chosen = given["path"], tuple(given["settings"] or ())
    if path is None and words and len(words) == 1 and words[0].endswith((".yaml", ".yml")) and " " not in words[0]:
        path, words = words[0], None  # `--` also lets a file's name begin with a dash
    _check(path, words, given)
    compares = (
        given["good"] is not None or given["bad"] is not None or bool(not (path or chosen) and reader.shell_python())
    )
    loaded = matrix.load(Path(path), partial=words is not None or compares) if path else None
    made = loaded if words is None and loaded else command.with_command(loaded, words or (), here)
    if not made.probes:
        raise InputError(f"{path} has no probes", "Put the command after --.")
    if compares:
        bad = reader.HERE if given["bad"] is None else given["bad"]
        ends = (bad if given["good"] is None else given["good"], bad)
        made = replace(
            made, between=tuple(command.from_folder(here, it, made.folder) for it in ends), file=None, text=""
        )
    flags = {key: list(it) if isinstance(it, tuple) else it for key, it in given.items()}
    made = command.with_flags(made, flags, given["better"] and str(given["better"]))
    if made is loaded:
        return made, chosen
    made = replace(settings.apply(made, chosen), settings=())
    if loaded is None and not made.between and all(spec.name != "image" for spec in made.factors):
        made = replace(made, factors=(*made.factors, FactorSpec.listing("image", "image", "host")))
    return made, ()


def _check(path: object, words: list[str] | None, given: dict[str, Any]) -> None:
    example = "As in: bisect-env run --good old.txt --bad new.txt -- python train.py"
    if path is None and words is None:
        raise InputError("give a matrix, or a command after --", example)
    if path is None and (given["metric"] or given["same_output"]) and given["good"] is None and not given["settings"]:
        flag = "--metric" if given["metric"] else "--same-output"
        raise InputError(f"{flag} has nothing to compare with: give --good, or a suspect with --set", example)
