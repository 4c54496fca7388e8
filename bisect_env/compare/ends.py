"""Reads the two environments of `between`, each under the Python that it would run with."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bisect_env import engine
from bisect_env.environments import reader, snapshot
from bisect_env.environments.documents import Document
from bisect_env.environments.inventory import Inventory
from bisect_env.errors import InputError
from bisect_env.matrix.text import mistake
from bisect_env.model.events import OnEvent

Ends = tuple[Inventory, Inventory]


def read(names: Sequence[str], folder: Path, cache: Path, on_event: OnEvent, pythons: Sequence[str] = ()) -> Ends:
    """`pythons` are the versions that the matrix lists. Else a file takes that of an installed other end."""
    found: dict[int, Inventory] = {}
    for side in sorted((0, 1), key=lambda it: _is_file(names[it], folder)):
        other = next((it.python.version for it in found.values() if it.python), None)
        python = pythons[-side] if pythons else other
        found[side] = read_one(names[side], folder, cache, on_event, python)
    return found[0], found[1]


def read_one(name: str, folder: Path, cache: Path, on_event: OnEvent, python: str | None) -> Inventory:
    try:
        return reader.read(str(name), folder, cache, on_event, python)
    except InputError as error:
        raise mistake(name, error.message, error.tip) from error


def _is_file(name: str, folder: Path) -> bool:
    try:
        return isinstance(reader.locate(str(name), folder), Document)
    except InputError:
        return False  # so that it is reported before anything slow is read


def with_its_image(end: Inventory, cache: Path, on_event: OnEvent) -> Inventory:
    """A stored snapshot tells which image it was. Trials need the image itself."""
    taken = end.snapshot
    if taken is None or not (taken.image and taken.image_id):
        return end
    with engine.connect() as client:
        present = engine.find(client, taken.image_id) is not None
    live = snapshot.of_image(taken.image_id if present else taken.image, cache, on_event)
    if live.image_id != taken.image_id:
        raise InputError(f"{end.name} is a snapshot of another {taken.image} than the engine has", "Load that image.")
    return replace(end, snapshot=replace(live, image=taken.image))
