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
class Tried:
    trial: Trial
    varied: tuple[str, ...]  # the factors worth showing
    around: str = ""  # for two environments, the end that the stack is nearest to


Event = Notice | Transfer | Tried
OnEvent = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The listener that does nothing."""
