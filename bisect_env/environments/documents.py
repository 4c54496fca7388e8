"""A file that lists packages: on disk, or at a revision of a git repository."""

import os
import posixpath
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_env import files, process
from bisect_env.errors import InputError, MachineError

_LIMIT = 512 * 2**20


@dataclass(frozen=True)
class Document:
    path: Path  # where it lies, or would lie in the working tree
    name: str  # for errors
    revision: str | None = None

    def text(self) -> str:
        if self.revision is None:
            return files.read_text(self.path, _LIMIT, "environment")
        top = next(folder for folder in self.path.parents if folder.is_dir())
        try:
            data = process.output(["git", "show", f"{self.revision}:./{self.path.relative_to(top)}"], top)
        except MachineError as error:
            raise InputError(f"{self.name}: {error.message.rpartition('fatal: ')[2]}") from error
        return files.decode(data, self.name, strict=True)

    def beside(self, relative: str) -> "Document":
        """A file that this one names, at the same revision."""
        start = len(self.revision) + 1 if self.revision else 0
        name = posixpath.normpath(posixpath.join(posixpath.dirname(self.name[start:]), relative))
        path = Path(os.path.normpath(self.path.parent / relative))
        return replace(self, path=path, name=self.name[:start] + name)


def in_git(name: str, folder: Path) -> Document | None:
    """`REV:PATH`, if REV is a revision. PATH starts at `folder` if it is there, and else at the repository's top."""
    revision, _, path = name.rpartition(":")
    if not (revision and path) or revision.startswith("-") or not _git(folder, "rev-parse", "--verify", revision):
        return None
    top = _git(folder, "rev-parse", "--show-toplevel")
    if not _git(folder, "rev-parse", "--verify", f"{revision}:./{path}") and top:
        folder = Path(top)
    return Document(Path(os.path.normpath(folder / path)), name, revision)


def _git(folder: Path, *arguments: str) -> str | None:
    try:
        return process.run(["git", *arguments], cwd=folder).stdout.strip()
    except MachineError:
        return None
