"""Any environment as a snapshot, so that `diff` and `snapshot` take them all."""

from dataclasses import replace
from pathlib import Path

from bisect_env.environments import reader, snapshot
from bisect_env.environments.inventory import Inventory
from bisect_env.environments.snapshot import Snapshot


def of(end: Inventory, *, listed: bool = False) -> Snapshot:
    """With `listed`, only its Python and conda packages, as is fair beside an environment that is only a list."""
    if end.snapshot and not listed:
        return end.snapshot
    if end.prefix and not listed and (end.python or end.name == reader.HERE):
        return snapshot.of_host(None if end.name == reader.HERE else Path(end.prefix))
    if end.is_image and end.snapshot:
        found = end.snapshot.installed
        own = {key: replace(it, files={}) for key, it in found.packages.items() if it.manager == "pip"}
        return Snapshot(kind="python", installed=replace(snapshot.of_packages((), None).installed, packages=own))
    twice = end.of_conda if end.is_conda else ()
    kept = (it for it in end.packages if it.manager == "conda" or (it.manager == "pip" and it.name not in twice))
    return snapshot.of_packages(kept, end.python.version if end.python else None)


def is_list(end: Inventory) -> bool:
    """Whether it tells of packages alone, and nothing of a machine or an image."""
    if end.snapshot:
        return not (end.snapshot.machine or end.snapshot.image)
    return not (end.prefix and end.python)
