"""The store's folder, shared by every run on the machine.

    objects/   files by their hash
    trees/     the layers' folders, hard links to objects
    records/   manifests of layers, listings of packages, and what the sources last answered
    sources/   apt's private state and git's mirrors
    scratch/   work in progress; each folder is locked by the process that uses it

Everything appears by a rename, so a kill leaves nothing half-made outside scratch/.
"""

import errno
import fcntl
import json
import os
import tempfile
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from filelock import FileLock, Timeout

from bisect_env import cache_layout, files, sealed
from bisect_env.errors import MachineError
from bisect_env.model.events import OnEvent
from bisect_env.redact import redact
from bisect_env.store.objects import Objects

FOLDER = cache_layout.LAYERS
IN_USE = cache_layout.IN_USE
FRESH_FOR = 3600.0  # seconds for which a source's answer is believed without asking again
_WORKERS = 6
_GRACE = 1.0  # seconds for stopped work to clean up after itself
_T = TypeVar("_T")
_R = TypeVar("_R")


class Unreachable(MachineError):
    """A source gave no answer, so what it said before still stands."""


class Stopped(Exception):
    """Ends work that nobody waits for any more."""


@contextmanager
def disk_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise MachineError(
                f"the disk that holds the cache {folder} is full: {error.strerror}",
                "Free some space, for example with `bisect-env cache prune`, or point BISECT_ENV_CACHE elsewhere.",
            ) from error
        raise MachineError(
            f"cannot use the cache {folder}: {error}", "Point BISECT_ENV_CACHE at a folder that you can write to."
        ) from error


def _end(in_use: int, closed: threading.Event, in_hand: set[Path]) -> None:
    closed.set()
    deadline = time.monotonic() + _GRACE
    while in_hand and time.monotonic() < deadline:
        time.sleep(0.02)
    for folder in list(in_hand):
        with suppress(OSError):
            files.remove(folder)
    os.close(in_use)


class Cache:
    def __init__(self, root: Path, on_event: OnEvent) -> None:
        self.root = root
        self.folder = root / FOLDER
        self.on_event = on_event
        self.objects = Objects(self.folder / "objects", self.check_open)
        self._closed = threading.Event()
        self._in_hand: set[Path] = set()  # scratch folders
        self._batch = threading.local()
        self._answers: dict[str, Any] = {}  # those that this process has had from their source, secrets and all
        self._failures: dict[str, Unreachable] = {}
        self._once: dict[object, Any] = {}
        self._once_guard = threading.Lock()
        with disk_errors(root):
            descriptor = cache_layout.open_lock(root)
            self._release = weakref.finalize(self, _end, descriptor, self._closed, self._in_hand)
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            for name in ("scratch", "locks", "trees"):
                (self.folder / name).mkdir(parents=True, exist_ok=True)
            self._sweep()

    def close(self) -> None:
        self._release()

    def check_open(self) -> None:
        """Long loops call this, so that Ctrl-C or a failure beside them ends them at once."""
        if self._closed.is_set() or any(stop.is_set() for stop in getattr(self._batch, "stops", ())):
            raise Stopped

    def pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.check_open()
            time.sleep(min(left, 0.1))

    def each(self, work: Callable[[_T], _R], items: Sequence[_T]) -> list[_R]:
        """`work` on all items, in parallel. The first failure stops the rest."""
        stop = threading.Event()
        stops = (*getattr(self._batch, "stops", ()), stop)
        waiting = deque(enumerate(items))
        futures: list[Future[_R]] = [Future() for _ in items]

        def serve() -> None:
            self._batch.stops = stops
            with suppress(IndexError):
                while not stop.is_set():
                    position, item = waiting.popleft()
                    try:
                        futures[position].set_result(work(item))
                    except BaseException as error:
                        futures[position].set_exception(error)

        # Not a pool's threads: one that is stuck on a silent server must not hold up the exit.
        workers = [threading.Thread(target=serve, daemon=True) for _ in items[:_WORKERS]]
        try:
            for worker in workers:
                worker.start()
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
            return [future.result() for future in futures]
        finally:
            stop.set()
            for worker in filter(threading.Thread.is_alive, workers):
                worker.join(_GRACE / _WORKERS)

    @contextmanager
    def lock(self, key: str) -> Iterator[None]:
        """Keeps other threads and processes from making the same thing."""
        lock = FileLock(self.folder / "locks" / key)
        while not lock.is_locked:
            self.check_open()
            with suppress(Timeout):
                lock.acquire(timeout=0.2, poll_interval=0.02)
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with self.lock("scratch"):
            folder = Path(tempfile.mkdtemp(dir=self.folder / "scratch"))
            descriptor = os.open(folder, os.O_RDONLY)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            self._in_hand.add(folder)
        try:
            yield folder
        finally:
            with suppress(OSError):
                files.remove(folder)
            self._in_hand.discard(folder)
            os.close(descriptor)

    def _sweep(self) -> None:
        """Remove the work of processes that were killed."""
        with self.lock("scratch"):
            for folder in cache_layout.made(self.root, f"{FOLDER}/scratch"):
                with suppress(OSError):
                    descriptor = os.open(folder, os.O_RDONLY)
                    try:
                        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        files.remove(folder)
                    finally:
                        os.close(descriptor)

    def once(self, ask: Callable[..., _T], *arguments: object) -> _T:
        """What `ask` gives, asked once for all threads. It is not written down, so it may hold secrets."""
        with self._once_guard:
            if ask not in self._once:
                self._once[ask] = ask(*arguments)
            return cast(_T, self._once[ask])

    def record(self, kind: str, key: str) -> Path:
        return self.folder / "records" / kind / f"{key}.json"

    def write(self, record: Path, data: Any) -> None:
        with self.scratch() as scratch:
            sealed.write(scratch / "record", data)
            record.parent.mkdir(parents=True, exist_ok=True)
            (scratch / "record").replace(record)

    def remember(
        self, question: object, ask: Callable[[bool], _T], *, fresh_for: float = FRESH_FOR, context: object = None
    ) -> _T:
        """A source's answer, as JSON data: the last one while it is fresh, or when the source has gone.

        `ask` is told whether to be patient, which it need not be when there is an old answer to fall back on.
        An answer that was given in another `context` is never fresh.
        """
        key = files.digest(question)
        with self.lock(key):
            if key in self._answers:
                return cast(_T, self._answers[key])
            record = self.record("answers", key)
            old = sealed.read(record)
            if old and old["context"] == files.digest(context) and 0 <= time.time() - old["time"] < fresh_for:
                return cast(_T, old["answer"])
            if key not in self._failures:
                try:
                    text = json.dumps(ask(old is None))
                except Unreachable as error:
                    self._failures[key] = error
                else:
                    kept = json.loads(redact(text))
                    self.write(record, {"time": time.time(), "context": files.digest(context), "answer": kept})
                    self._answers[key] = json.loads(text)
                    return cast(_T, self._answers[key])
            if old is None:
                raise self._failures[key]
            return cast(_T, old["answer"])
