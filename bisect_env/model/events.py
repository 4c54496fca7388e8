"""Progress, told to whoever listens. Listeners may be called from several threads."""

from collections.abc import Callable
from dataclasses import dataclass

from bisect_env.model.trial import Trial


@dataclass(frozen=True)
class Notice:
    text: str


@dataclass(frozen=True)
class Transfer:
    """A download has got this far, in bytes."""

    label: str
    done: int
    total: int | None
    finished: bool = False


@dataclass(frozen=True)
class Trying:
    """A trial begins, with its downloads and its build."""

    number: int


@dataclass(frozen=True)
class Tried:
    trial: Trial
    changed: tuple[tuple[str, str | None, str | None], ...]  # since the probe's last trial: factor, old and new value
    end: str = ""  # what the stack is called, if it is one of the two ends
    remaining: int | None = None  # about how many trials the run still needs
    other_output: bool = False  # under same_output, it printed something else than the baseline


@dataclass(frozen=True)
class Handover:
    """Something else writes to the terminal from here on, so nothing may be drawn there unasked."""


Event = Notice | Transfer | Trying | Tried | Handover
OnEvent = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The listener that does nothing."""
