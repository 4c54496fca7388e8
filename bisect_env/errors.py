"""Everything that can go wrong on purpose. The command line turns each into a message, a tip and an exit code."""

import difflib
from collections.abc import Iterable


class Error(Exception):
    """Says what is wrong; `tip` says what to do next."""

    exit_code = 4

    def __init__(self, message: str, tip: str | None = None) -> None:
        super().__init__(message, tip)
        self.message = message
        self.tip = tip

    def __str__(self) -> str:
        return self.message


class InputError(Error):
    """A matrix, report or argument is wrong."""

    exit_code = 2


class MachineError(Error):
    """The machine is not ready: an engine, device, disk or download failed. Never a trial."""

    exit_code = 4


class Paused(Error):
    """The run goes on once the user has changed the host."""

    exit_code = 5


class Untestable(Error):
    """A stack cannot be tried, and the machine is not at fault: a commit does not build, a kernel does not boot."""

    exit_code = 3


class Unavailable(Untestable):
    """A package is on no index, or does not build."""


def nearest(word: str, names: Iterable[str]) -> str | None:
    """The valid name that `word` was most likely meant to be."""
    by_lower = {name.lower(): name for name in names}
    matches = difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=0.55)
    return by_lower[matches[0]] if matches else None


def did_you_mean(word: str, names: Iterable[str]) -> str:
    """A tip with the nearest valid name, or with all of them when none is near."""
    names = list(names)
    match = nearest(word, names)
    return f"Did you mean '{match}'?" if match else f"Choose from: {', '.join(names)}."
