"""Progress, on stderr: a line for each trial, and in a terminal a bar for each download."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TaskID, TextColumn, TransferSpeedColumn

from bisect_env.model.events import Event, Notice, OnEvent, Transfer, Tried
from bisect_env.redact import redact
from bisect_env.reports.text import plain


@contextmanager
def listen() -> Iterator[OnEvent]:
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn(), TransferSpeedColumn())
    bars = Progress(*columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False)
    tasks: dict[str, TaskID] = {}
    lock = threading.Lock()

    def say(text: str) -> None:
        text = "\n".join(map(plain, redact(text).split("\n")))
        if console.is_terminal:
            console.print(text)
        else:
            sys.stderr.write(f"{text}\n")

    def transfer(event: Transfer) -> None:
        if event.label not in tasks:
            tasks[event.label] = bars.add_task(plain(redact(event.label)), total=event.total)
        bars.update(tasks[event.label], completed=event.done, total=event.total)
        if event.finished:
            bars.remove_task(tasks.pop(event.label))
            if event.total in (None, event.done):
                say(f"Downloaded {event.label} ({event.done / 1e6:,.1f} MB).")
        # The bars stand only while something downloads, so that they never draw over a shell.
        if console.is_terminal:
            (bars.start if tasks else bars.stop)()

    def on_event(event: Event) -> None:
        with lock:
            if isinstance(event, Transfer):
                transfer(event)
            else:
                say(event.text if isinstance(event, Notice) else _line(event))

    try:
        yield on_event
    finally:
        if console.is_terminal:
            bars.stop()


def _line(event: Tried) -> str:
    trial, seen = event.trial, event.trial.observation
    shown = " ".join(f"{name}={'null' if (it := trial.stack[name]) is None else it}" for name in event.varied[:8])
    shown = f"{event.around} {shown}".strip()
    if trial.obstacle:
        ending = f"untestable: {trial.obstacle.reason}"
    elif seen.timed_out or seen.panicked:
        ending = "timed out" if seen.timed_out else "kernel panic"
    elif seen.signal:
        ending = signal.strsignal(seen.signal) or f"signal {seen.signal}"
    else:
        ending = f"exit {seen.exit_code}" + ("" if trial.output.metric is None else f", metric {trial.output.metric:g}")
    return f"{trial.id:>3} {f'{trial.probe} {shown}'.strip()}{' ...' * (len(event.varied) > 8)}: {ending} ({seen.wall:.1f} s)"
