"""`bisect-env diff`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bisect_env.errors import InputError

if TYPE_CHECKING:
    from bisect_env.inventory import Snapshot
    from bisect_env.model.events import OnEvent

_SIDE = "A snapshot file, or an image."


def _side(name: str, on_event: "OnEvent") -> "Snapshot":
    from bisect_env import files, inventory

    path = Path(name)
    if (path.exists() and not path.is_dir()) or name.endswith(".json") or name.startswith(("/", ".")):
        return inventory.load(path)
    if not name:
        raise InputError("an empty name is neither a snapshot nor an image")
    return inventory.of_image(name, files.cache_folder(), on_event)


def command(
    a: Annotated[str, typer.Argument(help=_SIDE)],
    b: Annotated[str, typer.Argument(help=_SIDE)],
    matrix: Annotated[
        bool, typer.Option("--matrix", help="Print the matrix that would separate the two on one machine.")
    ] = False,
) -> None:
    """Show everything that differs between two snapshots or images."""
    from bisect_env import files, inventory
    from bisect_env.cli import progress
    from bisect_env.inventory.listing import listing

    with progress.listen() as on_event:
        first, second = _side(a, on_event), _side(b, on_event)
        if any(Path(name).exists() for name in (a, b)):  # a stored side has lost its secrets, so the other must too
            first, second = inventory.public(first), inventory.public(second)
        found = inventory.differences(first, second)
        if matrix:
            from bisect_env.inventory.separate import separating_matrix
            from bisect_env.layers import Store

            with Store(files.cache_folder(), on_event) as store:
                text = separating_matrix(first, second, found, store)
        else:
            text = listing(first, second, found, (a, b))
    sys.stdout.write(text)
