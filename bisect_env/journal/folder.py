"""The folder of a run, held by one run at a time."""

import itertools
import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from filelock import FileLock, Timeout

from bisect_env import files
from bisect_env.errors import InputError
from bisect_env.inputs import RUN_MARK
from bisect_env.journal.records import NAME
from bisect_env.model.launch import Observation
from bisect_env.redact import redact


class RunFolder(ExitStack):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is not a folder", "Give --out a folder for the run.")
        path.mkdir(parents=True, exist_ok=True)
        (path / RUN_MARK).touch()
        try:
            self.enter_context(FileLock(path / ".lock", timeout=0))
        except Timeout as error:
            raise InputError(f"another run is using {path}", "Wait for it, or give this one its own --out.") from error

    @property
    def has_run(self) -> bool:
        return (self.path / NAME).exists()

    def keep_output(self, trial: int, observation: Observation) -> None:
        for stream, text in (("stdout", observation.stdout), ("stderr", observation.stderr)):
            file = self.path / "trials" / f"{trial}.{stream}"
            if text:
                files.write(file, redact(text))
            else:
                file.unlink(missing_ok=True)  # from a trial of this number that a kill cut short

    def put_aside(self, also: Iterable[str]) -> Path:
        """Move the run, and the files `also`, to `earlier/N`. The journal goes last, so a kill leaves no run in two."""
        numbered = (self.path / "earlier" / str(number) for number in itertools.count(1))
        target = next(folder for folder in numbered if not (folder / NAME).exists())
        target.mkdir(parents=True, exist_ok=True)
        for name in (*also, "trials", f"{NAME}-journal", NAME):
            if (self.path / name).exists():
                shutil.move(self.path / name, target / name)
        return target

    def keep_damaged(self) -> Path:
        copy = self.path / f"damaged-{files.sha256(self.path / NAME)[:8]}.sqlite"
        shutil.copyfile(self.path / NAME, copy)
        return copy
