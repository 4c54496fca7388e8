"""Progress, on stderr: a line for each trial and notice, and a sign of life whenever nothing else is said."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from rich.cells import set_cell_size

from bisect_env.model.events import Event, Handover, Notice, OnEvent, Transfer, Tried, Trying
from bisect_env.redact import redact
from bisect_env.reports.text import counted, plain, shown

_TICK = 0.25  # seconds between looks at the clock
_QUIET_IN_A_TERMINAL = 0.5
_QUIET_IN_A_PIPE = 1.4  # with a tick and a busy machine's delay, still under two seconds
_WHOLE_LINES = 20  # signs of life that get a line each in a pipe; later ones are dots
_DOTS = 40  # on one line
_NAMED = 3
_ERASE = "\r\x1b[K"


@contextmanager
def listen() -> Iterator[OnEvent]:
    display, done = Display(sys.stderr, time.monotonic()), threading.Event()
    lock = threading.Lock()

    def on_event(event: Event) -> None:
        with lock:
            display.tell(event, time.monotonic())

    def keep_ticking() -> None:
        with suppress(OSError, ValueError):  # the reader has gone, which the next event reports
            while not done.wait(_TICK):
                with lock:
                    display.tick(time.monotonic())

    threading.Thread(target=keep_ticking, name="progress", daemon=True).start()
    try:
        yield on_event
    finally:
        done.set()
        with suppress(OSError):
            on_event(Handover())


class Display:
    """In a terminal the sign of life is one line, drawn over itself. A pipe gets nothing but plain text."""

    def __init__(self, stream: TextIO, now: float) -> None:
        self._stream = stream
        self._terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
        self._written = self._began = now
        self._trial: Trying | None = None
        self._downloads: dict[str, Transfer] = {}
        self._signs = 0
        self._on_the_line = 0  # signs on a line that has not been ended
        self._handed_over = False

    def tell(self, event: Event, now: float) -> None:
        match event:
            case Trying():
                self._trial, self._began = event, now
            case Tried():
                self._trial = None
                self._say(_line(event), now)
            case Notice(text):
                self._say(text, now)
            case Transfer(label, done, total, finished=True):
                self._downloads.pop(label, None)
                if total in (None, done):
                    self._say(f"Downloaded {label} ({done / 1e6:,.1f} MB).", now)
            case Transfer(label):
                self._downloads[label] = event
            case Handover():
                self._handed_over = True
                self._end_line()

    def tick(self, now: float) -> None:
        quiet = _QUIET_IN_A_TERMINAL if self._terminal else _QUIET_IN_A_PIPE
        if self._handed_over or now - self._written < quiet:
            return
        self._written, self._signs = now, self._signs + 1
        if self._terminal:
            # A line that wraps could not be erased.
            self._write(_ERASE + set_cell_size(self._status(now), self._columns() - 1).rstrip())
        elif self._signs <= _WHOLE_LINES:
            self._write(f"{self._status(now)}\n")
            return
        elif 0 < self._on_the_line <= _DOTS:
            self._write(".")
        else:
            self._end_line()
            self._write(f"{self._status(now)} ")
        self._on_the_line += 1

    def _columns(self) -> int:
        with suppress(OSError):
            return os.get_terminal_size(self._stream.fileno()).columns or 80
        return 80

    def _status(self, now: float) -> str:
        doing = f"trial {self._trial.number}" if self._trial else "working"
        said = f"... {doing}, {now - self._began:.0f} s"
        if downloads := list(self._downloads.values()):
            done, totals = sum(it.done for it in downloads), [it.total or 0 for it in downloads]
            size = f"{done / 1e6:,.1f}" + (f" of {sum(totals) / 1e6:,.1f}" if all(totals) else "")
            more = f" and {len(downloads) - 1} more" if len(downloads) > 1 else ""
            said += f"; {size} MB of {downloads[0].label}{more}"
        return plain(said)

    def _say(self, text: str, now: float) -> None:
        self._end_line()
        self._write("".join(f"{plain(line)}\n" for line in redact(text).split("\n")))
        self._written = now
        if self._trial is None:
            self._began = now

    def _end_line(self) -> None:
        if self._on_the_line:
            self._on_the_line = 0
            self._write(_ERASE if self._terminal else "\n")

    def _write(self, text: str) -> None:
        self._stream.write(text)
        self._stream.flush()


def _line(event: Tried) -> str:
    trial = event.trial
    left = "" if event.remaining is None else f", about {event.remaining} left"
    return f"{trial.id:>3} {trial.probe} {_what(event)}: {_ending(event)} ({trial.observation.wall:.1f} s){left}"


def _what(event: Tried) -> str:
    changed = event.changed
    if not changed:
        return event.end or "again"
    if event.end and len(changed) > 1:
        return f"{event.end}, {counted(len(changed), 'change')}"
    named = changed if len(changed) <= _NAMED else changed[: _NAMED - 1]
    moves = ", ".join(f"{name} {shown(old)} -> {shown(new)}" for name, old, new in named)
    more = f" and {len(changed) - len(named)} more" if len(named) < len(changed) else ""
    return moves + more + (f" ({event.end})" if event.end else "")


def _ending(event: Tried) -> str:
    trial, seen = event.trial, event.trial.observation
    if trial.obstacle:
        return f"untestable: {trial.obstacle.reason}"
    if seen.timed_out or seen.panicked:
        return "timed out" if seen.timed_out else "kernel panic"
    if seen.signal:
        return signal.strsignal(seen.signal) or f"signal {seen.signal}"
    metric = None if trial.output.metric is None else f"metric {trial.output.metric:g}"
    wrong = trial.output.wrong_output or ("other output" if event.other_output else None)
    return ", ".join(filter(None, (f"exit {seen.exit_code}", wrong, metric)))
