"""An image as a folder, for a guest to use as its root."""

import stat
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from bisect_env import engine, files, process
from bisect_env.errors import MachineError


def folder(cache: Path, image: str) -> Path:
    """Exported once. It is sealed when whole, so one that a kill cut short or that was altered is exported again."""
    root = cache / "image-roots" / files.digest(image)[:24]
    seal = root.with_suffix(".sha256")
    root.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(root.with_suffix(".lock")):
        if not (seal.is_file() and seal.read_bytes() == _listing(root).encode()):
            files.remove(seal)
            files.remove(root)
            root.mkdir()
            _export(image, root)
            files.write(seal, _listing(root))
    return root


def resolve(root: Path, path: str) -> Path:
    """Where `path` lies in `root`, with links followed as a process inside would."""
    found, parts, links = root, list(Path(path).parts), 0
    while parts and links < 40:
        part = parts.pop(0)
        if part in ("/", ".."):
            found = found.parent if part == ".." and found != root else root
        elif (found / part).is_symlink():
            parts[:0] = (found / part).readlink().parts
            links += 1
        else:
            found /= part
    return found


def _listing(root: Path) -> str:
    regular = stat.S_ISREG
    return files.digest(sorted((name, regular(s.st_mode) and (s.st_size, s.st_mtime)) for name, s in files.walk(root)))


def _export(image: str, root: Path) -> None:
    # The engine archives a real tree, so no member lies behind a link. Its absolute links are the image's own, which
    # the unpacking of layers would refuse.
    unpack = ["tar", "-x", "-C", str(root), "--no-same-owner", "--no-same-permissions", "--anchored", "--exclude=dev/*"]
    with (
        engine.connect() as client,
        engine.unstarted(client, image) as container,
        tempfile.TemporaryFile() as said,
        process.start(unpack, stdin=subprocess.PIPE, stderr=said) as tar,
    ):
        assert tar.stdin
        with suppress(BrokenPipeError), tar.stdin:
            tar.stdin.writelines(client.export(container))
        if tar.wait():
            said.seek(0)
            reason = said.readline().decode(errors="replace").strip()
            raise MachineError(f"cannot unpack the image into {root}: {reason}", "Check the cache's disk.")
