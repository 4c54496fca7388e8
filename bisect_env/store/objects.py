"""Files by their hash. Each is kept once, and layers are hard links to them."""

import errno
import hashlib
import io
import os
import shutil
import stat
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO

from bisect_env import files
from bisect_env.store.tree import File, Tree, folders, regular

_CHUNK = 2**20
_NO_HARD_LINK = (errno.EMLINK, errno.EPERM, errno.EXDEV, errno.EOPNOTSUPP)


def _stamp(file: File) -> int:
    """The time that a stored file carries. Any write moves it, so damage shows without reading the file."""
    return 1_000_000_000 + int(file.sha256[:6], 16)


def _seal(path: Path, file: File) -> None:
    path.chmod(0o555 if file.executable else 0o444)
    os.utime(path, (_stamp(file), _stamp(file)))


def is_intact(path: Path, file: File, thorough: bool = False) -> bool:
    """Whether `path` still has the file's bytes. They are read only if `thorough`, or if it has been touched."""
    try:
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode) or status.st_size != file.size:
            return False
        sealed = status.st_mtime == _stamp(file) and status.st_mode & 0o555 == (0o555 if file.executable else 0o444)
        if (thorough or not sealed) and files.sha256(path) != file.sha256:
            return False
        if not sealed:
            _seal(path, file)
    except OSError:
        return False
    return True


def is_laid_out(folder: Path, tree: Tree) -> bool:
    """Whether a folder holds the tree, and nothing else but the bytecode that was compiled for it."""
    found = 0
    for parent, names, leaves in os.walk(folder):
        compiled = parent.endswith("/__pycache__")
        for path in (Path(parent, name) for name in (*names, *leaves)):
            entry = tree.get(str(path)[len(str(folder)) + 1 :])
            if isinstance(entry, File):
                if not is_intact(path, entry):
                    return False
            elif path.is_symlink():
                if str(path.readlink()) != entry:
                    return False
            elif entry is not None or not (path.is_dir() or (compiled and path.suffix == ".pyc")):
                return False
            found += entry is not None
    return found == len(tree) and folder.is_dir()


class Objects:
    def __init__(self, folder: Path, check_open: Callable[[], None]) -> None:
        self.folder = folder
        self._check_open = check_open

    def path(self, file: File) -> Path:
        return self.folder / file.sha256[:2] / (file.sha256 + (".x" if file.executable else ""))

    def has(self, tree: Tree) -> bool:
        return all(is_intact(self.path(file), file) for file in set(regular(tree).values()))

    def text(self, file: File) -> str:
        return self.path(file).read_bytes().decode(errors="replace")

    def add_bytes(self, content: bytes, executable: bool, scratch: Path) -> File:
        return self.add(io.BytesIO(content), executable, scratch)

    def add(self, stream: IO[bytes], executable: bool, scratch: Path) -> File:
        self._check_open()
        head = stream.read(_CHUNK)
        chunk = stream.read(_CHUNK)
        # Packagers disagree on a library's mode, which must not make equal bytes unequal.
        elf = head.startswith(b"\x7fELF")
        digest = hashlib.sha256(head)
        file = File(digest.hexdigest(), len(head), executable or elf, elf)
        if not chunk and is_intact(self.path(file), file):
            return file
        draft = scratch / uuid.uuid4().hex
        with draft.open("wb") as out, ThreadPoolExecutor(1) as reader:
            out.write(head)
            while chunk:
                self._check_open()
                following = reader.submit(stream.read, _CHUNK)  # decompressing takes as long as the rest
                digest.update(chunk)
                out.write(chunk)
                chunk = following.result()
            file = file._replace(sha256=digest.hexdigest(), size=out.tell())
        target = self.path(file)
        if not is_intact(target, file):
            _seal(draft, file)
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(target)
        draft.unlink(missing_ok=True)
        return file

    def drop_damaged(self, tree: Tree) -> None:
        for file in set(regular(tree).values()):
            if not is_intact(self.path(file), file, thorough=True):
                with suppress(FileNotFoundError):
                    self.path(file).unlink()

    def lay_out(self, tree: Tree, folder: Path) -> None:
        """Make a new folder that holds a settled tree, for any user to read."""
        made = sorted(folders(tree))
        for name in made:
            (folder / name).mkdir()
        for path, entry in tree.items():
            self._check_open()
            if isinstance(entry, str):
                (folder / path).symlink_to(entry)
                continue
            try:
                (folder / path).hardlink_to(self.path(entry))
            except OSError as error:
                if error.errno not in _NO_HARD_LINK:
                    raise
                shutil.copy2(self.path(entry), folder / path)
        # Only its owner may write: a folder that nobody can would defeat `rm -r` of the cache.
        for name in made:
            (folder / name).chmod(0o755)
