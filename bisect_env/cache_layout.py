"""Tells what the tool made in a cache from what it did not. A user may name any folder as the cache."""

import itertools
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

LAYERS = "layers"
IN_USE = "in-use.lock"  # Runs share its lock; whoever removes things holds it alone. Its content marks the cache.
_SIGNATURE = b"This folder is a cache of bisect-env.\n"
_ASIDE = "bisect-env-cache"

# No key has 40 digits, so a folder that a user named after a commit is not taken for one.
_KEYED = r"(?:.*[-._])?(?:[0-9a-f]{8}){2,4}(?:[0-9a-f]{32})?(?:[-._].*)?"
SCRATCH = r"tmp[a-z0-9_]{8}"
# Folders, as globs, and the names that the tool gives to what it puts in them.
_MADE = {
    f"{LAYERS}/records/*": _KEYED,  # first, so that a removal cut short leaves nothing that names what is gone
    f"{LAYERS}/trees": _KEYED,
    f"{LAYERS}/objects/[0-9a-f][0-9a-f]": _KEYED,
    f"{LAYERS}/sources": _KEYED,
    f"{LAYERS}/scratch": SCRATCH,
    f"{LAYERS}/locks": f"scratch|{_KEYED}",
    "builds": _KEYED,
    "native": _KEYED,
    "installed": _KEYED,
    "image-facts": _KEYED,
    "image-roots": _KEYED,
    "validate": rf"worker-\d+(?:\.lock)?|{_KEYED}",
    "work": r"\d+\.(?:lock|taken)|unremovable-[0-9a-f]{8}",
    ".": "kvm-fails",
}
PARTS = tuple(dict.fromkeys(pattern.partition("/")[0] for pattern in _MADE if pattern != "."))


def place(chosen: Path) -> Path:
    """`chosen` if it is a cache or empty, and otherwise a folder inside it."""
    numbered = (chosen / f"{_ASIDE}-{number}" for number in itertools.count(2))
    if not os.path.isdir(chosen):  # noqa: PTH112 - Path's raises where a parent cannot be read
        return chosen
    candidates = itertools.chain((chosen, chosen / _ASIDE), numbered)
    return next(folder for folder in candidates if not os.path.lexists(folder) or _is_cache(folder))


def open_lock(cache: Path) -> int:
    """Make and mark the cache. Returns a descriptor of IN_USE."""
    cache.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(cache / IN_USE, os.O_RDWR | os.O_CREAT, 0o644)
    if not os.fstat(descriptor).st_size:
        with suppress(OSError):  # a full disk must not stop `cache clear`
            os.write(descriptor, _SIGNATURE)
    return descriptor


def made(cache: Path, within: str = "") -> Iterator[Path]:
    """The files and trees that the tool made in `cache`, or in its folder `within`."""
    if not within:  # before the marks by which they are known
        yield from filter(is_workspace, list(cache.glob("work/*")))
    for pattern, names in _MADE.items():
        if pattern.startswith(within):
            for folder in _folders(cache, pattern):
                yield from (path for path in sorted(folder.iterdir()) if re.fullmatch(names, path.name))


def workspace_mark(path: Path) -> Path:
    """The file that is made before a workspace and removed after it, so that half of one is still known."""
    return path.with_name(f"{path.name}.taken")


def is_workspace(path: Path) -> bool:
    """Whether a run made this folder of `work`."""
    if not path.name.isdigit() or path.is_symlink() or not path.is_dir():
        return False
    # Release 1.0 made no mark.
    return workspace_mark(path).exists() or all((path / it).is_dir() for it in ("build", "scratch"))


def drop_empty_folders(cache: Path) -> None:
    for pattern in _MADE:
        for folder in _folders(cache, pattern):
            for inner in folder.relative_to(cache), *folder.relative_to(cache).parents:
                if inner.parts:
                    with suppress(OSError):
                        (cache / inner).rmdir()


def _folders(cache: Path, pattern: str) -> list[Path]:
    return [path for path in ([cache] if pattern == "." else cache.glob(pattern)) if path.is_dir()]


def _is_cache(folder: Path) -> bool:
    try:
        if (folder / IN_USE).is_file():
            # Release 1.0 left the lock empty.
            with (folder / IN_USE).open("rb") as lock:
                if lock.read(len(_SIGNATURE)) == _SIGNATURE or (folder / LAYERS / "locks").is_dir():
                    return True
        ours = set(made(folder))
        return all(_holds_only(path, ours) for path in folder.iterdir() if path.name != IN_USE)
    except NotADirectoryError:
        return False
    except OSError:
        return True  # whoever tries to use it reports why it cannot be read


def _holds_only(path: Path, ours: set[Path]) -> bool:
    return path in ours or (path.name in PARTS and path.is_dir() and set(path.iterdir()) <= ours)
