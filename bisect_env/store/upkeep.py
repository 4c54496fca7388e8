"""What the cache holds, and the removal of what is old or damaged."""

import fcntl
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bisect_env import cache_layout, files, sealed
from bisect_env.errors import MachineError
from bisect_env.outside import STAGE, clear_outside
from bisect_env.store import manifest
from bisect_env.store.cache import FOLDER, disk_errors
from bisect_env.store.manifest import Manifest
from bisect_env.store.objects import Objects, is_laid_out
from bisect_env.store.tree import Tree, from_json, regular
from bisect_env.versions import version_key

_DAY = 86400


def _records(cache: Path, kind: str) -> list[Path]:
    return [path for path in cache_layout.made(cache, f"{FOLDER}/records") if path.parent.name == kind]


def _manifests(cache: Path) -> list[Manifest]:
    found = (manifest.read(cache / FOLDER, record) for record in _records(cache, manifest.KIND))
    return [entry for entry in found if entry]


def stored_layers(cache: Path) -> list[Manifest]:
    """Each layer once, with its latest use."""
    latest = {entry.layer.folder: entry for entry in sorted(_manifests(cache), key=lambda entry: entry.used)}
    present = (entry for folder, entry in latest.items() if folder.is_dir())
    return sorted(present, key=lambda entry: (entry.layer.component, version_key(entry.layer.version)))


def disk_usage(cache: Path) -> dict[str, int]:
    """The bytes that each part takes. A file with several names counts once."""
    blocks: dict[str, dict[int, int]] = {}
    for top in cache_layout.made(cache):
        part = blocks.setdefault(top.relative_to(cache).parts[0], {})
        with suppress(OSError):
            status = top.lstat()
            part[status.st_ino] = status.st_blocks
            if stat.S_ISDIR(status.st_mode):
                part.update((inner.st_ino, inner.st_blocks) for _, inner in files.walk(top))
    return {name: sum(part.values()) * 512 for name, part in blocks.items()}


@contextmanager
def _alone(cache: Path) -> Iterator[None]:
    if not cache.exists():
        yield
        return
    with disk_errors(cache), os.fdopen(cache_layout.open_lock(cache)) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            message = f"a run is using the cache {cache}, so nothing was changed"
            raise MachineError(message, "Try again when it has ended.") from None
        yield


def _objects(cache: Path) -> Objects:
    return Objects(cache / FOLDER / "objects", lambda: None)


def _package_tree(record: Path) -> Tree:
    return from_json((sealed.read(record) or {}).get("tree", {}))


def verify(cache: Path) -> list[Manifest]:
    """Read every stored file, and remove the damaged layers, which a run then fetches again. Returns those."""
    with _alone(cache):
        for path in cache_layout.made(cache, f"{FOLDER}/objects"):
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
    limit = time.time() - days * _DAY
    with _alone(cache):
        kept = [entry for entry in _manifests(cache) if entry.used > limit]
        needed = {key for entry in kept for key in entry.packages}
        packages = [record for record in _records(cache, "packages") if record.stem in needed]
        trees = (*(entry.tree for entry in kept), *map(_package_tree, packages))
        objects = _objects(cache)
        wanted = {objects.path(file) for tree in trees for file in regular(tree).values()}
        wanted |= {*packages, *(entry.record for entry in kept), *(entry.layer.folder for entry in kept)}
        wanted |= {*_records(cache, "answers"), *_sources_used_since(cache, limit)}
        for path in cache_layout.made(cache, FOLDER):
            if path not in wanted:
                files.remove(path)


def _sources_used_since(cache: Path, limit: float) -> Iterator[Path]:
    for source in cache_layout.made(cache, f"{FOLDER}/sources"):
        if max(path.lstat().st_mtime for path in (source, *source.glob("*"))) > limit:
            yield source


def clear(cache: Path) -> None:
    with _alone(cache):
        for path in cache_layout.made(cache):
            if cache_layout.is_workspace(path):
                clear_outside(path / STAGE)
            files.remove(path)
        cache_layout.drop_empty_folders(cache)
