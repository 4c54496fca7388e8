"""`bisect-env diff`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

_SIDE = "An environment: here, a folder, a pinned file or lock, REV:PATH, a snapshot or an image."


def command(
    a: Annotated[str, typer.Argument(help=_SIDE)],
    b: Annotated[str, typer.Argument(help=_SIDE)],
    matrix: Annotated[
        bool, typer.Option("--matrix", help="Print the matrix that would separate the two on one machine.")
    ] = False,
) -> None:
    """Show everything that differs between two environments."""
    from bisect_env import catalog, compare, environments, files
    from bisect_env.cli import progress
    from bisect_env.compare import ends
    from bisect_env.environments import snapshots
    from bisect_env.environments.listing import listing
    from bisect_env.matrix import dump
    from bisect_env.sources import Sources

    with progress.listen() as on_event:
        read = ends.read((a, b), Path.cwd(), files.cache_folder(), on_event)
        if any(Path(name).exists() for name in (a, b)):  # a stored side has lost its secrets, so the other must too
            good, bad = (replace(it, snapshot=it.snapshot and environments.public(it.snapshot)) for it in read)
            read = good, bad
        if matrix:
            with Sources(catalog.load(), files.cache_folder(), on_event) as sources:
                text = dump(compare.separating_matrix(read, sources, Path.cwd()))
        else:
            first, second = (snapshots.of(end, listed=any(map(snapshots.is_list, read))) for end in read)
            text = listing(first, second, environments.differences(first, second), (a, b))
    sys.stdout.write(text)
