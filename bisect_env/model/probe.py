"""A probe: a program that passes, fails or measures in a stack."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

UNTESTABLE_EXIT = 125
_QUERIES = ("device", "aspect", "matrix-aspect", "free-memory", "vulkan")


@dataclass(frozen=True)
class Metric:
    """Read by `pattern`, or else the probe's own `time`."""

    pattern: str | None = None
    time: Literal["wall", "cpu"] | None = None
    better: Literal["higher", "lower"] = "lower"
    tolerance: float = 0.05  # a fraction


@dataclass(frozen=True)
class SameOutput:
    tolerance: float = 0.0


@dataclass(frozen=True)
class Probe:
    name: str
    run: str
    build: str | None = None
    inputs: tuple[str, ...] | None = None  # absolute; None is the matrix's folder
    fails_with: str | None = None
    must_print: tuple[str, ...] = ()
    must_not_print: tuple[str, ...] = ()
    timeout: float = 600.0
    warmup: int = 0
    metric: Metric | None = None
    same_output: SameOutput | None = None
    flaky: float | None = None  # the rarest failure to look for, as a fraction
    # The rest describes built-in probes, whose programs a trial finds in $PROBE_DIR.
    builtin: str | None = None
    env: dict[str, str] = field(default_factory=dict)  # its options, for build and run
    files: dict[str, str] = field(default_factory=dict)  # variable to a file of the user's, mounted like `data`
    needs: tuple[str, ...] = ()  # components that the plan adds when the matrix leaves them out
    builds_with: tuple[str, ...] | None = None  # the only factors that reach its build; None is all of them
    executes: bool = False  # it says nothing unless kernels really run, which they never do on a virtual GPU

    def answers_no(self, exit_code: int | None) -> bool:
        """Whether this is a built-in query, and `exit_code` its "no": an answer, and not a failure to ask."""
        return (self.builtin in _QUERIES or "PROBE_ASPECT" in self.env) and exit_code == 1
