"""The blocks that a report is made of, whatever its format. Their text is raw: each writer escapes it."""

from dataclasses import dataclass
from typing import Literal

Tone = Literal["plain", "strong", "quiet", "warning", "pass", "fail", "untestable"]


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Items:
    title: str
    items: tuple[str, ...]


@dataclass(frozen=True)
class Cell:
    text: str
    tone: Tone = "plain"
    link: str | None = None  # an https address of our own making
    code: bool = False
    trial: int | None = None  # that the HTML page leads to


@dataclass(frozen=True)
class Table:
    """In a terminal the last column wraps, or moves under its row."""

    header: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]


@dataclass(frozen=True)
class Verbatim:
    title: str
    text: str
    language: str = "text"


@dataclass(frozen=True)
class Fold:
    """Shown on demand."""

    title: str
    blocks: tuple["Block", ...]


@dataclass(frozen=True)
class Detail:
    """How much a format has room for."""

    width: int  # of a table
    output_lines: int
    names: int | None  # of factors in one sentence
    libraries: bool = False  # whether it lists them by name


Block = Heading | Paragraph | Items | Table | Verbatim | Fold


def listed(title: str, items: list[str], most: int = 12) -> list[Block]:
    """A list, unless it would be empty. What lies beyond `most` is counted."""
    items = list(dict.fromkeys(items))
    if len(items) > most + 1:
        items = [*items[:most], f"and {len(items) - most:,} more, which the JSON report lists"]
    return [Items(title, tuple(items))] if items else []
