"""Reads the kernel's log, from /dev/kmsg or, where that is for root only, from the journal."""

import os
import re
import shutil
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from bisect_env import process
from bisect_env.devices import sysroot
from bisect_env.errors import MachineError

_RECORD = re.compile(r"^\d+,\d+,\d+,[^;\n]*;(.*)", re.MULTILINE)
_READ_SIZE = 2**18  # a read gives whole records, or fails
_MOST_RECORDS = 100_000  # a faulting GPU can write as fast as this reads


class Messages:
    """What the kernel has logged since boot, or since this was opened."""

    def __init__(self, descriptor: int | None, since: float | None) -> None:
        self._descriptor = descriptor
        self._since = since
        self._read: deque[str] = deque(maxlen=_MOST_RECORDS)

    def all(self) -> Iterable[str]:
        if self._descriptor is None:
            return self._from_journal()
        with suppress(BlockingIOError):
            for _ in range(_MOST_RECORDS):
                with suppress(BrokenPipeError):  # the kernel overwrote what was next, and goes on after it
                    if not (record := os.read(self._descriptor, _READ_SIZE)):
                        break
                    self._read += _RECORD.findall(record.decode(errors="replace"))
        return self._read

    def _from_journal(self) -> list[str]:
        if not shutil.which("journalctl"):
            return []
        since = [] if self._since is None else [f"--since=@{self._since:.6f}"]
        command = ["journalctl", "--dmesg", "--quiet", "--output=cat", "--no-pager", *since]
        try:
            return process.run(command, timeout=30).stdout.splitlines()
        except MachineError:
            return []


@contextmanager
def listen(*, from_boot: bool) -> Iterator[Messages]:
    try:
        descriptor = os.open(sysroot.path("/dev/kmsg"), os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        descriptor = None
    try:
        if descriptor is not None and not from_boot:
            with suppress(OSError):  # a sandbox's log may not seek
                os.lseek(descriptor, 0, os.SEEK_END)
        yield Messages(descriptor, None if from_boot else time.time())
    finally:
        if descriptor is not None:
            os.close(descriptor)
