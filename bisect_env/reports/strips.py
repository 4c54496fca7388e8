"""A strip: every value of one factor with its result, while all else stays put."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from bisect_env.model.report import Judged, Outcome
from bisect_env.model.stack import Stack
from bisect_env.reports import rows
from bisect_env.reports.evidence import Evidence
from bisect_env.reports.text import shown

Result = Outcome | Literal["mixed", "elsewhere", "untried"]
_MOST_VALUES = 40  # beyond this, neighbours that were not tried share a tile


@dataclass(frozen=True)
class Tile:
    label: str
    result: Result
    words: str = "not tried"
    trials: tuple[Judged, ...] = ()
    boundary: bool = False  # one of a cause's two values


@dataclass(frozen=True)
class Strip:
    factor: str
    verdict: str
    others: str  # the stack that it runs through
    tiles: tuple[Tile, ...]


def strips(evidence: Evidence) -> Iterator[Strip]:
    """One for each factor that can move; a cause gets one for each stack in which it was shown."""
    free = evidence.free
    told = [name for name in free if name in evidence.deciding or not evidence.crowded]
    for name in free:
        changes = [change for change in evidence.changes if change.factor == name]
        stacks = [evidence.pair(change)[1].trial.stack for change in changes] or [_fullest(evidence, name)]
        first = evidence.plan.factor(name).values[0].name
        for through in dict.fromkeys(evidence.plan.moved(stack, {name: first}) for stack in stacks):
            marked = {value for change in changes for value in (change.passing, change.failing)}
            tiles = [_tile(evidence, name, value, trials, marked) for value, trials in evidence.along(name, through)]
            yield Strip(
                name,
                rows.verdict_of(evidence, name) if name in evidence.finding.factors else "unknown",
                ", ".join(f"{other}={shown(through[other])}" for other in told if other != name),
                _shortened(tiles) if len(tiles) > _MOST_VALUES else tuple(tiles),
            )


def _fullest(evidence: Evidence, factor: str) -> Stack:
    """The stack from which the table moved a factor, else the end from which more of its values were tried."""
    row = next((row for row in evidence.finding.rows if row.changed == factor), None)
    starts = [row.stack for row in evidence.finding.rows if row.changed is None]
    stacks = [row.stack] if row else [*starts[:1], evidence.plan.baseline, evidence.plan.candidate]
    return max(stacks, key=lambda stack: sum(bool(trials) for _, trials in evidence.along(factor, stack)))


def _tile(evidence: Evidence, factor: str, value: str | None, trials: list[Judged], marked: set[str | None]) -> Tile:
    if not trials:
        if seen := evidence.tried.get((factor, value)):
            return Tile(shown(value), "elsewhere", f"{', '.join(sorted(seen))} in other stacks")
        return Tile(shown(value), "untried")
    counts = Counter(judged.outcome for judged in trials)
    outcome: Outcome = "fail" if counts["fail"] else "pass" if counts["pass"] else "untestable"
    result: Result = "mixed" if counts["fail"] and counts["pass"] else outcome
    return Tile(shown(value), result, f"{outcome} {counts[outcome]}/{len(trials)}", tuple(trials), value in marked)


def _shortened(tiles: list[Tile]) -> tuple[Tile, ...]:
    found = []
    for untried, group in groupby(tiles, lambda tile: tile.result == "untried"):
        run = list(group)
        found += [Tile(f"{run[0].label}..{run[-1].label}", "untried")] if untried and len(run) > 2 else run
    return tuple(found)
