"""Renders a report. Findings become the blocks of `document`, which each format for people writes in its own way."""

from collections.abc import Iterator
from importlib import import_module

from bisect_env.errors import InputError, did_you_mean
from bisect_env.model.report import Report
from bisect_env.reports.sentences import sentence
from bisect_env.reports.text import plain

__all__ = ["FORMATS", "SUFFIXES", "plain", "render", "sentence", "stream"]

SUFFIXES = {"table": ".txt", "markdown": ".md", "json": ".json", "junit": ".xml", "html": ".html"}
FORMATS = tuple(SUFFIXES)


def stream(report: Report, format: str, *, width: int | None = None, colour: bool = False) -> Iterator[str]:
    """The report in pieces, so that a long run's is never whole in memory. `width` and `colour` serve `table`."""
    if format not in FORMATS:
        raise InputError(f"there is no report format '{format}'", did_you_mean(format, FORMATS))
    # Each format brings a library of its own, which is loaded only when it is asked for.
    writer = import_module(f"{__name__}.{'terminal' if format == 'table' else format}")
    pieces: Iterator[str] = writer.stream(report, width, colour) if format == "table" else writer.stream(report)
    return pieces


def render(report: Report, format: str, *, width: int | None = None, colour: bool = False) -> str:
    """The report as one string, which ends with a newline."""
    return "".join(stream(report, format, width=width, colour=colour))
