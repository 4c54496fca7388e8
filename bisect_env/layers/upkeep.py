"""What the cache holds, and the removal of what is old or damaged."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bisect_env import files
from bisect_env.errors import MachineError
from bisect_env.layers import manifest, order
from bisect_env.layers.cache import FOLDER, IN_USE, disk_errors, read_record
from bisect_env.layers.manifest import Manifest
from bisect_env.layers.objects import Objects, is_laid_out
from bisect_env.layers.tree import Tree, from_json, regular

# All that the tool puts in the cache. Nothing else is touched, since a user may name any folder as the cache.
_PARTS = (FOLDER, "builds", "native", "installed", "image-facts", "image-roots", "kvm-fails", "validate", "work")
_DAY = 86400


def _records(cache: Path, kind: str) -> list[Path]:
    return sorted((cache / FOLDER / "records" / kind).glob("*.json"))


def _manifests(cache: Path) -> list[Manifest]:
    found = (manifest.read(cache / FOLDER, record) for record in _records(cache, manifest.KIND))
    return [entry for entry in found if entry]


def stored_layers(cache: Path) -> list[Manifest]:
    """Each layer once, with its latest use."""
    latest = {entry.layer.folder: entry for entry in sorted(_manifests(cache), key=lambda entry: entry.used)}
    present = (entry for folder, entry in latest.items() if folder.is_dir())
    return sorted(present, key=lambda entry: (entry.layer.component, order.order(entry.layer.version)))


def disk_usage(cache: Path) -> dict[str, int]:
    """The bytes that each part takes. A file with several names counts once."""
    usage = {}
    for part in _PARTS:
        blocks = {}
        for folder, _, names in os.walk(cache / part):
            for path in (folder, *(f"{folder}/{name}" for name in names)):
                with suppress(OSError):
                    status = os.lstat(path)
                    blocks[status.st_ino] = status.st_blocks
        if blocks:
            usage[part] = sum(blocks.values()) * 512
    return usage


@contextmanager
def _alone(cache: Path) -> Iterator[None]:
    with disk_errors(cache):
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / IN_USE).open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                message = f"a run is using the cache {cache}, so nothing was changed"
                raise MachineError(message, "Try again when it has ended.") from None
            yield


def _objects(cache: Path) -> Objects:
    return Objects(cache / FOLDER / "objects", lambda: None)


def _package_tree(record: Path) -> Tree:
    return from_json((read_record(record) or {}).get("tree", {}))


def verify(cache: Path) -> list[Manifest]:
    """Read every stored file, and remove the damaged layers, which a run then fetches again. Returns those."""
    with _alone(cache):
        for path in _objects(cache).folder.glob("*/*"):
            if not path.is_file() or files.sha256(path) != path.stem:
                files.remove(path)
        damaged = [
            entry for entry in stored_layers(cache) if not (_objects(cache).has(entry.tree) and _is_whole(cache, entry))
        ]
        for entry in damaged:
            files.remove(entry.layer.folder)
        for entry in _manifests(cache):
            if not entry.layer.folder.is_dir():
                entry.record.unlink()
        for record in _records(cache, "packages"):
            if not _objects(cache).has(_package_tree(record)):
                record.unlink()
        return damaged


def _is_whole(cache: Path, entry: Manifest) -> bool:
    """The objects have just been read, so only a file that is no hard link to its object is read again."""
    objects, folder = _objects(cache), entry.layer.folder
    return is_laid_out(folder, entry.tree) and all(
        (folder / path).samefile(objects.path(file)) or files.sha256(folder / path) == file.sha256
        for path, file in regular(entry.tree).items()
    )


def prune(cache: Path, days: float) -> None:
    """Remove the layers that no run has used for `days`, and whatever no other layer needs."""
    store, limit = cache / FOLDER, time.time() - days * _DAY
    with _alone(cache):
        kept = [entry for entry in _manifests(cache) if entry.used > limit]
        needed = {key for entry in kept for key in entry.packages}
        packages = [record for record in _records(cache, "packages") if record.stem in needed]
        trees = (*(entry.tree for entry in kept), *map(_package_tree, packages))
        objects = _objects(cache)
        wanted = {objects.path(file) for tree in trees for file in regular(tree).values()}
        wanted |= {*packages, *(entry.record for entry in kept), *(entry.layer.folder for entry in kept)}
        # Records go first, so that a kill halfway leaves nothing that names what is gone.
        for pattern in (
            f"records/{manifest.KIND}/*",
            "records/packages/*",
            "trees/*",
            "objects/*/*",
            "scratch/*",
            "locks/*",
        ):
            for path in set(store.glob(pattern)) - wanted:
                files.remove(path)
        for source in store.glob("sources/*"):
            if max(path.lstat().st_mtime for path in (source, *source.iterdir())) <= limit:
                files.remove(source)


def clear(cache: Path) -> None:
    with _alone(cache):
        for part in _PARTS:
            files.remove(cache / part)
