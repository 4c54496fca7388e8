"""A grid: what `validate` found for each GPU and probe. Every output format renders this and nothing else."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from bisect_env.model.report import Finding, Remedy, Report

Result = Literal["regression", "fix", "unchanged", "accepted", "not-tested"]
GateVerdict = Literal["safe", "regression", "not-tested"]
START = "image-start"  # in place of a probe's name, for the cell that says why the next image does not start


@dataclass(frozen=True)
class Waiver:
    probe: str
    reason: str
    until: date  # the last day on which it holds
    device: str | None = None
    host: str | None = None
    cause: tuple[str, ...] = ()  # if given, it covers no regression that another factor causes
    error: str | None = None  # if given, it covers only a regression whose errors all hold this text


@dataclass(frozen=True)
class GridCell:
    host: str
    device: str
    probe: str
    result: Result
    required: bool = True
    reason: str | None = None  # why it was not tested, or what else qualifies the result
    report: Report | None = None  # of this probe alone
    remedy: Remedy | None = None
    waiver: Waiver | None = None
    stopped: bool = False  # the machine was at fault: an engine, a disk or a download

    @property
    def finding(self) -> Finding | None:
        return self.report.probes[0] if self.report else None

    @property
    def causes(self) -> tuple[str, ...]:
        changes = (change for cause in self.finding.causes for change in cause.changes) if self.finding else ()
        return tuple(dict.fromkeys(change.factor for change in changes))


@dataclass(frozen=True)
class ImageChange:
    """One thing that differs between the two images, with no secret in it."""

    kind: str
    name: str
    change: str
    factor: str  # that the search moves it with


@dataclass(frozen=True)
class GridRow:
    """One investigation: both images on one GPU of one host."""

    host: str
    device: str
    cells: tuple[GridCell, ...]
    title: str = ""  # the GPU's model, for a real one
    cannot_show: str | None = None  # set for a virtual GPU
    kind: str = ""  # hosts of one kind are expected to agree
    stands_for: int = 1  # hosts, itself included
    image_ids: tuple[str, ...] = ()  # of the current and the next image, as this host has them
    changes: tuple[ImageChange, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def idle(self) -> bool:
        """Whether no probe was tested."""
        return not any(cell.report and cell.result != "not-tested" for cell in self.cells)


@dataclass(frozen=True)
class Disagreement:
    """Hosts whose results are not those of most of their like."""

    hosts: tuple[str, ...]
    like: str  # one of the others
    device: str
    probes: tuple[str, ...]
    differences: tuple[str, ...]  # from `like` to the first of `hosts`


@dataclass(frozen=True)
class Grid:
    current: str
    next: str
    rows: tuple[GridRow, ...]
    disagreements: tuple[Disagreement, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def cells(self) -> tuple[GridCell, ...]:
        return tuple(cell for row in self.rows for cell in row.cells)

    @property
    def verdict(self) -> GateVerdict:
        """Nothing untested passes: every required probe has run, and on each GPU at least one probe has."""
        if any(cell.result == "regression" for cell in self.cells):
            return "regression"
        missing = any(cell.result == "not-tested" and cell.required for cell in self.cells)
        idle = any(row.idle for row in self.rows)
        return "not-tested" if missing or idle or not self.rows else "safe"
