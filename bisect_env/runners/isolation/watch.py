"""Sees the writes that could not be kept from later trials. It changes nothing."""

import os
import re
import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from bisect_env.inputs import RUN_MARK, RUNS
from bisect_env.outside import is_outside
from bisect_env.runners.isolation import listing

_NAMED = 20
# Caches that check themselves against their sources. Other files in __pycache__, such as a JIT's, do count.
_HARMLESS = re.compile(
    rf"(^|/)(__pycache__(/[^/]*\.pyc)?|\.(pytest|mypy|ruff)_cache(/.*)?|\.git/index|{RUNS}|{re.escape(RUN_MARK)})$"
)


class WriteWatch:
    def __init__(self, folder: Path, leave_out: Collection[str], *, shared: bool = False) -> None:
        """In a `shared` folder only the user's own files count, and they are named by their whole paths."""
        self._folder = folder
        self._leave_out = leave_out
        self._shared = shared
        self._before = self._look()

    def changes(self) -> list[str]:
        """What was made, changed or removed since the last call."""
        before, now = self._before, self._look()
        self._before = now
        if before == now:
            return []
        runs = {name.rpartition("/")[0] for name in now if name.endswith(f"/{RUN_MARK}")}
        changed = [name for name, stamp in now.items() if before.get(name) != stamp and name not in runs]
        if not self._shared:  # there, other programs remove their files all the time
            changed += [name for name in before if name not in now]
        changed = [name for name in changed if not _HARMLESS.search(name)]
        in_use = _in_use() if changed else set()
        named = [name for name in sorted(changed) if str(self._folder / name) not in in_use][:_NAMED]
        return [str(self._folder / name) for name in named] if self._shared else named

    def _look(self) -> dict[str, tuple[int, ...]]:
        found = listing.entries(self._folder, self._leave_out)
        if self._shared:
            found = ((name, it) for name, it in found if it.st_uid == os.geteuid() and not is_outside(name))
        return {name: () if stat.S_ISDIR(it.st_mode) else listing.stamp(it) for name, it in found}


def _in_use() -> set[str]:
    """Files that living processes write to, such as `tee`'s log. The trial's processes have all ended by now."""
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            for link in (process / "fd").iterdir():
                with suppress(OSError):
                    if link.lstat().st_mode & stat.S_IWUSR:  # a link's mode is that of its descriptor
                        found.add(str(link.readlink()))
            mapped = re.findall(rb"(?m)^\S+ .w.s \S+ \S+ \S+ +(/.*)$", (process / "maps").read_bytes())
            found.update(map(os.fsdecode, mapped))
    return found
