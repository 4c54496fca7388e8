"""What was read from one trial's output."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Work:
    """The signs of what a trial really did."""

    libraries: tuple[str, ...] = ()  # the kinds that it loaded, such as "GPU driver"
    fallbacks: tuple[str, ...] = ()  # lines that tell of a missing device, or of doing without one
    marks: str = ""  # a test runner's character for each test, in their order
    passed: int = 0  # tests
    failed: int = 0
    skipped: int = 0


@dataclass(frozen=True)
class OutputMatches:
    """What the probe's patterns found in the whole output, of which a trial keeps only an excerpt."""

    failure_class: str | None = None  # "no device" or "loader error"
    failure_line: str | None = None  # the line that shows it
    fails_with: bool = True  # False when the probe has such a pattern and it did not match
    wrong_output: str | None = None  # how must_print or must_not_print was broken, or that the metric is nan
    undecided: str | None = None  # why the output cannot be judged, such as that its middle was dropped
    metric: float | None = None
    stdout: str | None = None  # whole, for same_output
    notes: tuple[str, ...] = ()  # from lines `bisect-env note: TEXT`
    facts: dict[str, str] = field(default_factory=dict)  # from lines `bisect-env fact: KEY = VALUE`
    error: str | None = None  # the error of a failed trial or step; "" if there was none, None if nobody looked
    swallowed: tuple[str, ...] = ()  # each failure that did not reach the exit code, in the same words in every trial
    swallowed_fatal: str | None = None  # one of those after which exit 0 says nothing, unlike a failed `rm old.txt`
    work: Work | None = None  # noted where a pass may be offered as a remedy
