"""For `same_output`: what was expected, what came instead, and how far apart they are."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from bisect_env.judge.outcome import NUMBER, difference
from bisect_env.model.report import Judged
from bisect_env.reports.document import Block, Paragraph, Verbatim
from bisect_env.reports.evidence import Evidence
from bisect_env.reports.text import counted, lines

_MOST_LINES = 20
_BEFORE, _LONGEST = 30, 100  # characters of a long line: before its first difference, and in all


@dataclass(frozen=True)
class Line:
    """None is a line that one of the outputs lacks."""

    line: int
    expected: str | None
    actual: str | None


@dataclass(frozen=True)
class Departure:
    pair: tuple[int, int]  # the trial with the expected output, and the one with the actual
    total: int  # lines of the longer output
    differing: int
    absolute: float | None  # the largest difference of two numbers, in lines that differ in nothing else
    relative: float | None  # the largest over the expected number, where that is not 0
    lines: tuple[Line, ...]  # the first that differ


def departure(evidence: Evidence, failing: Judged) -> Departure | None:
    """None unless the trial ran to its end and printed something else than the baseline."""
    passes = (it.trial for it in evidence.by_stack.get(evidence.plan.baseline, ()) if it.outcome == "pass")
    baseline = next((trial for trial in passes if trial.output.stdout is not None), None)
    if baseline is None or failing.trial.output.stdout is None:
        return None
    expected, actual = (_split(trial.output.stdout or "") for trial in (baseline, failing.trial))
    tolerance = _tolerance(evidence)
    found = [
        Line(number, old, new)
        for number, (old, new) in enumerate(zip_longest(expected, actual), 1)
        if old is None or new is None or difference(old, new, tolerance)
    ]
    if not found:
        return None
    apart = [(abs(new - old), abs(old)) for line in found for old, new in _numbers(line) if old != new]
    return Departure(
        (baseline.id, failing.trial.id),
        max(len(expected), len(actual)),
        len(found),
        max((distance for distance, _ in apart), default=None),
        max((distance / size for distance, size in apart if size), default=None),
        tuple(map(_shortened, found[:_MOST_LINES])),
    )


def _split(text: str) -> list[str]:
    # Masking comes before cutting, since half a URL would no longer be known for one with a secret.
    return lines(text).removesuffix("\n").split("\n") if text else []


def _tolerance(evidence: Evidence) -> float:
    probes = (probe for probe in evidence.plan.probes if probe.name == evidence.finding.name)
    return next((probe.same_output.tolerance for probe in probes if probe.same_output), 0.0)


def _numbers(line: Line) -> Iterator[tuple[float, float]]:
    olds, news = NUMBER.split(line.expected or ""), NUMBER.split(line.actual or "")
    if [text.split() for text in olds[::2]] == [text.split() for text in news[::2]]:
        pairs = zip(map(float, olds[1::2]), map(float, news[1::2]), strict=True)
        yield from ((old, new) for old, new in pairs if math.isfinite(new - old))


def _shortened(line: Line) -> Line:
    if max(len(line.expected or ""), len(line.actual or "")) <= _LONGEST:
        return line
    pairs = zip_longest(line.expected or "", line.actual or "")
    start = max(next(at for at, (old, new) in enumerate(pairs) if old != new) - _BEFORE, 0)

    def cut(text: str | None) -> str | None:
        end = start + _LONGEST
        return text and "[...]" * bool(start) + text[start:end] + "[...]" * (len(text) > end)

    return Line(line.line, cut(line.expected), cut(line.actual))


def compared(evidence: Evidence, found: Departure, cause: str, most: int) -> list[Block]:
    """`cause` tells one of several apart."""
    subject = f"With {cause} the output" if cause else "The output"
    said = f"{subject} differs in {found.differing:,} of {counted(found.total, 'line')}."
    if found.absolute is not None:
        relative = "" if found.relative is None else f" (relative: {found.relative:.3g})"
        tolerance = f"; the tolerance is {_tolerance(evidence):g}" if _tolerance(evidence) else ""
        said += f" Numbers are at most {found.absolute:.3g} apart{relative}{tolerance}."
    shown = [
        f"{label:>8}, line {it.line}: {'(no such line)' if text is None else text}"
        for it in found.lines[:most]
        for label, text in (("expected", it.expected), ("actual", it.actual))
    ]
    return [Paragraph(said), Verbatim("", "\n".join(shown))]
