"""How one trial ended, before it is known which way of failing is the bug."""

from __future__ import annotations

import re
import signal
from decimal import Decimal, DecimalException
from itertools import zip_longest
from typing import NamedTuple

from bisect_env.model.launch import Observation
from bisect_env.model.output import OutputMatches
from bisect_env.model.probe import UNTESTABLE_EXIT, Probe

HANG = "hang"
NO_DEVICE = "no device"
DEVICE_LOST = "device lost"
LOADER_ERROR = "loader error"
WRONG_OUTPUT = "wrong output"
OUT_OF_MEMORY = "out of memory"
PANIC = "kernel panic"
SWALLOWED = "swallowed failure"  # the way of a trial that exited with 0 although a part of it failed

# A number that does not continue a word, so that names and hashes are compared as text.
NUMBER = re.compile(r"((?<![\w.])[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)")


class Judgement(NamedTuple):
    """A trial passed when it has neither a `way` nor a `reason`, and is untestable when it has only a reason."""

    way: str | None = None  # of failing: trials with one way show one bug
    reason: str | None = None


def judge(probe: Probe, seen: Observation, output: OutputMatches, expected: str | None) -> Judgement:
    """`expected` is the baseline's stdout, for same_output."""
    if output.undecided:
        return Judgement(reason=output.undecided)
    if seen.exit_code == UNTESTABLE_EXIT:
        last_line = (seen.stderr.strip() or seen.stdout.strip()).rpartition("\n")[2][:200]
        return Judgement(reason=f"exit {UNTESTABLE_EXIT}: {last_line or 'the probe said that it cannot test'}")
    if seen.exit_code == 0:
        wrong = output.wrong_output or _departure(probe, output.stdout, expected)
        return _classed(WRONG_OUTPUT, f"{WRONG_OUTPUT}: {wrong}", output) if wrong else Judgement()
    failed = _classed(*_failure(probe, seen), output)
    if not output.fails_with:
        return Judgement(reason=f"fails another way ({failed.reason}), without printing '{probe.fails_with}'")
    return failed


def _classed(way: str, reason: str, output: OutputMatches) -> Judgement:
    """A loader error, or a device that is missing or lost, counts as that, however the probe then ended."""
    if output.failure_class and way != OUT_OF_MEMORY:
        return Judgement(output.failure_class, ": ".join(filter(None, (output.failure_class, output.failure_line))))
    return Judgement(way, reason)


def _departure(probe: Probe, stdout: str | None, expected: str | None) -> str | None:
    if probe.same_output is None or expected is None or stdout is None:
        return None
    return difference(expected, stdout, probe.same_output.tolerance)


def _failure(probe: Probe, seen: Observation) -> tuple[str, str]:
    """The way and the reason of a trial that did not exit with 0."""
    if seen.out_of_memory:  # whatever the rest of the command made of the kill
        return OUT_OF_MEMORY, f"{OUT_OF_MEMORY}: the kernel killed one of its processes"
    if seen.panicked:
        return PANIC, PANIC
    if seen.timed_out:
        return HANG, f"{HANG}: still running at the timeout of {probe.timeout:g}s"
    way = f"exit {seen.exit_code}" if seen.signal is None else _signal(seen.signal)
    return way, way


def _signal(number: int) -> str:
    try:
        return f"signal {number} ({signal.Signals(number).name})"
    except ValueError:
        return f"signal {number}"


def difference(expected: str, actual: str, tolerance: float) -> str | None:
    """The first place where `actual` departs from `expected`; numbers may be `tolerance` apart."""
    if expected == actual:
        return None
    limit = Decimal(repr(tolerance))
    for number, (old, new) in enumerate(zip_longest(expected.split("\n"), actual.split("\n")), 1):
        if old is None or new is None:
            return f"stdout is {'longer' if old is None else 'shorter'} than the baseline's"
        if old != new and not (limit and _close(old, new, limit)):
            same = next((i for i, (a, b) in enumerate(zip(old, new)) if a != b), min(len(old), len(new)))
            shown = slice(max(same - 40, 0), same + 40)
            return f"line {number} of stdout has {new[shown]!r} where the baseline has {old[shown]!r}"
    return None


def _close(old: str, new: str, limit: Decimal) -> bool:
    olds, news = NUMBER.split(old), NUMBER.split(new)
    # Columns are padded to the width of their numbers, so spacing may move with them.
    if [text.split() for text in olds[::2]] != [text.split() for text in news[::2]]:
        return False
    try:
        return all(a == b or abs(Decimal(a) - Decimal(b)) <= limit for a, b in zip(olds[1::2], news[1::2]))
    except DecimalException:  # an exponent beyond any float's
        return False
