"""A run's private folders outside the cache. A link in its stage lets others remove each if the run is killed."""

import secrets
from contextlib import suppress
from pathlib import Path

from bisect_env import files

STAGE = "isolation"  # in a workspace
_PREFIX = "bisect-env-writes-"


def make_outside(stage: Path, parent: str) -> Path:
    stage.mkdir(parents=True, exist_ok=True)
    folder = Path(parent, f"{_PREFIX}{secrets.token_hex(8)}").absolute()
    (stage / folder.name).symlink_to(folder)
    folder.mkdir(mode=0o700)
    return folder


def is_outside(name: str) -> bool:
    """Whether a file name is that of such a folder, of any run."""
    return name.startswith(_PREFIX)


def clear_outside(stage: Path) -> None:
    for link in stage.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if link.readlink().name == link.name:
                files.remove(link.readlink())
