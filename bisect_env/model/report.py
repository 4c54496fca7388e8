"""A report: what attribution makes of a run's trials. Every output format renders this and nothing else."""

from dataclasses import dataclass, field
from typing import Literal

from bisect_env.model.plan import Plan
from bisect_env.model.stack import Stack
from bisect_env.model.trial import Trial

Outcome = Literal["pass", "fail", "untestable"]
Verdict = Literal["held", "cause", "tied", "inert", "cleared", "bystander", "unknown"]
Conclusion = Literal["attributed", "no-difference", "inconclusive"]
State = Literal["finished", "paused", "interrupted"]
OTHERS = "(others)"  # in place of a factor, for the row that the differences of two environments share


@dataclass(frozen=True)
class Effect:
    """The failing side's metric over the passing side's, with its 95% interval."""

    ratio: float
    low: float
    high: float


@dataclass(frozen=True)
class Change:
    factor: str
    passing: str | None
    failing: str | None
    pair: tuple[int, int]  # the passing and the failing trial's id
    untestable: tuple[str | None, ...] = ()  # the values between the two
    co_changes: tuple[str, ...] = ()  # `with` in JSON: names alone, such as "Unified Runtime" or "igc"
    effect: Effect | None = None
    details: tuple[str, ...] = ()  # the co-changes in words: "igc 1.0.12504 -> 2.40.14", "probe rebuilt"
    one_sided: tuple[str, ...] = ()  # witness entries that only one trial of the pair has, in words


@dataclass(frozen=True)
class Cause:
    confidence: float
    changes: tuple[Change, ...]
    bug: str | None = None  # what it decides: the way of failing, with the error


@dataclass(frozen=True)
class Judged:
    trial: Trial
    outcome: Outcome
    reason: str | None = None
    metric: float | None = None


@dataclass(frozen=True)
class Row:
    """One line of the single-variable table: a stack, and its trials taken together."""

    changed: str | None  # the one factor moved from the last row that has None here
    stack: Stack
    outcome: Outcome
    agreeing: int  # the trials that had this outcome
    trials: tuple[int, ...]
    note: str = ""
    metric: float | None = None  # typical


@dataclass(frozen=True)
class Pin:
    """How to keep one factor at a value that passes."""

    factor: str
    value: str | None
    lines: tuple[str, ...]  # for a shell, or for the Dockerfile of an image


@dataclass(frozen=True)
class Remedy:
    """The failing end with only the cause held back."""

    pins: tuple[Pin, ...]
    proved: bool
    evidence: str  # what the trials of that stack showed, in words


@dataclass(frozen=True)
class Finding:
    """One probe's entry in the report."""

    name: str
    conclusion: Conclusion
    reason: str | None = None  # why it is inconclusive, or what no-difference ruled out
    next: str | None = None  # the next thing to try
    baseline: Outcome | None = None
    candidate: Outcome | None = None
    bug: str | None = None
    causes: tuple[Cause, ...] = ()
    factors: dict[str, Verdict] = field(default_factory=dict)
    remarks: dict[str, str] = field(default_factory=dict)  # why a factor has its verdict: "never loaded by this probe"
    tied: tuple[tuple[str, ...], ...] = ()
    never_varied: tuple[tuple[str, str | None], ...] = ()  # name and real value
    rows: tuple[Row, ...] = ()
    trials: tuple[Judged, ...] = ()
    error: str | None = None  # what the bug reports, if anything
    remedy: Remedy | None = None
    unproved_pins: tuple[Pin, ...] = ()  # with no remedy, the passing values that there is a line for


@dataclass(frozen=True)
class Report:
    plan: Plan
    state: State
    probes: tuple[Finding, ...]
