"""`bisect-env plan`."""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bisect_env.cli import options, way_in

if TYPE_CHECKING:
    from bisect_env.matrix.spec import Matrix
    from bisect_env.model.plan import Factor, Plan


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
    as_matrix: Annotated[bool, typer.Option("--matrix", help="Print the matrix that these arguments make.")] = False,
) -> None:
    """Check what `run` would be given, and show what running it would take.

    Shows the two end stacks, the trials to expect and the size of the downloads. Runs nothing.
    """
    import textwrap

    from tabulate import tabulate

    from bisect_env import files, plan
    from bisect_env.cli import progress
    from bisect_env.journal import Masking
    from bisect_env.plan import estimate, fixes
    from bisect_env.redact import redact
    from bisect_env.reports import plain

    def shown(name: str | None) -> str:
        return "null" if name is None else plain(name) or '""'

    with progress.listen() as on_event:
        mode, (given, chosen) = options.mode(quick, sweep), way_in.matrix_of(context)
        made = plan.resolve(given, mode=mode, settings=chosen, on_event=on_event, dry=True)
        downloads = [] if as_matrix else estimate.downloads(made, files.cache_folder())
    if as_matrix:
        sys.stdout.write(_as_matrix(given, chosen, made))
        return
    made = Masking(made).plan()
    rows = [(it.name, shown(made.baseline[it.name]), shown(made.candidate[it.name]), _role(it)) for it in made.factors]
    table = tabulate(rows, ("factor", "baseline", "candidate", "values"), "plain", disable_numparse=True)
    lines = [f"{it.name}: {', '.join(shown(value.name) for value in it.values)}" for it in made.factors if _long(it)]
    lines += [f"{name}: about {count} trials for a steady fault." for name, count in estimate.trials(made).items()]
    if made.fix:
        lines.append(fixes.BOUNDS)
    if made.inherit:
        lines.append(f"From this shell: {'its variables' if made.inherit is True else ', '.join(made.inherit)}.")
    lines.append(f"This may download {'; '.join(map(str, downloads))}." if downloads else "Nothing to download.")
    lines += [
        f"{it.device.name} is a virtual GPU, which cannot show {it.device.cannot_show}."
        for factor in made.factors
        for it in factor.values
        if it.device and it.device.cannot_show
    ]
    wrap = textwrap.TextWrapper(options.width() or 10**9, subsequent_indent="  ", break_on_hyphens=False).fill
    text = "\n".join((plain(made.name), "", table, "", *(wrap(plain(line)) for line in (*lines, *made.notes))))
    sys.stdout.write(f"{redact(text)}\n")


def _as_matrix(given: "Matrix", settings: Sequence[str], made: "Plan") -> str:
    """The differences of two environments stand in it as comments, to be switched on and changed."""
    from bisect_env.compare import listed_differences
    from bisect_env.journal import Masking
    from bisect_env.matrix import dump
    from bisect_env.matrix.settings import apply

    given = apply(given, settings)
    shared = [(it, made.baseline[it.name], made.candidate[it.name]) for it in made.factors if it.shared]
    text = dump(replace(given, factors=(*given.factors, *listed_differences(shared))))
    folder = "" if given.folder.resolve() == Path.cwd().resolve() else f"folder: {json.dumps(str(given.folder))}\n"
    return Masking(replace(made, text=text + folder)).plan().text


def _long(factor: "Factor") -> bool:
    return factor.free and len(factor.values) > 2 and not factor.shared


def _role(factor: "Factor") -> str:
    if factor.shared:
        return "2, and the releases between" if len(factor.values) > 2 and not factor.name.startswith("file.") else "2"
    if factor.follows:
        return f"follows {factor.follows}"
    return str(len(factor.values)) if factor.free else "held" if factor.declared else "held, by default"
