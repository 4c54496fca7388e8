"""A matrix, with nothing looked up yet. In one that was read from a file, names keep their place there, for errors."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from bisect_env.model.plan import Container, Kind
from bisect_env.model.source import Source


@dataclass(frozen=True)
class ValueSpec:
    name: str | None
    span: tuple[str, str] | None = None  # the two ends of a range
    source: Source | None = None  # its own
    env: dict[str, str | None] = field(default_factory=dict)
    dockerfile: Path | None = None


@dataclass(frozen=True)
class FactorSpec:
    name: str
    kind: Kind
    values: tuple[ValueSpec, ...] = ()  # none for a follower, or for all that a source has
    source: Source | None = None
    follows: str | None = None
    check: str | None = None
    beneath: bool = False  # an env. factor whose values take the place of the image's own
    chosen: tuple[ValueSpec, ...] = ()  # by --set, in place of `values`
    comments: tuple[str, ...] = ()
    active: bool = True  # False is written as a comment, for the user to switch on

    @classmethod
    def listing(cls, name: str, kind: Kind, *values: str | None, comments: tuple[str, ...] = ()) -> "FactorSpec":
        return cls(name, kind, tuple(map(ValueSpec, values)), comments=comments)


@dataclass(frozen=True)
class ProbeSpec:
    use: str | None = None
    options: dict[str, str | list[str]] = field(default_factory=dict)
    fields: dict[str, Any] = field(default_factory=dict)  # of model.Probe: those that the matrix gives
    comments: tuple[str, ...] = ()


@dataclass(frozen=True)
class Matrix:
    factors: tuple[FactorSpec, ...] = ()
    probes: tuple[ProbeSpec, ...] = ()
    name: str = ""
    folder: Path = Path()  # where its probes start
    file: Path | None = None  # that it was read from
    text: str = ""  # of that file
    comments: tuple[str, ...] = ()
    baseline: dict[str, str | None] = field(default_factory=dict)
    candidate: dict[str, str | None] = field(default_factory=dict)
    exclude: tuple[dict[str, tuple[str | None, ...]], ...] = ()
    data: dict[str, Path] = field(default_factory=dict)
    container: Container = field(default_factory=Container)
    inherit: Literal[True] | tuple[str, ...] = ()  # the variables that come from the shell: all, or those named
    settings: tuple[str, ...] = ()
    between: tuple[str, ...] = ()  # none, or the good and the bad environment
    home: bool = False
    suspects: tuple[dict[str, str | None], ...] = ()  # changes of the baseline, tried when the ends behave alike
    fix: bool = True  # if nothing varies and a probe fails, look for a change that makes it pass
