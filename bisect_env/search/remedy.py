"""What a search among packages adds once it has its causes: the shared row, and the proof of a remedy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bisect_env.model.plan import IMAGE
from bisect_env.search.history import History
from bisect_env.search.minimize import Flip, Step
from bisect_env.search.noise_model import NoiseModel, Open
from bisect_env.search.space import Point, blend
from bisect_env.search.statistics import runs_to_catch

_PASSES = 3  # that prove a remedy for a steady fault
_RAREST = 0.05


@dataclass(frozen=True)
class Cure:
    """The failing end, and that end with the causes taken out."""

    failing: Point
    point: Point
    proved: bool
    evasion: str | None = None  # how it passes without doing the work


def shared_row(history: History, flips: Sequence[Flip], failing: Point) -> Point | None:
    """The first cause's stack, with all shared factors that are in no cause as the failing end has them."""
    start, causes = flips[0].start, {axis for flip in flips for step in flip.steps for axis in step.axes}
    row = blend(start, failing, history.space.shared - causes)
    row = history.paths.with_needs(row, causes, start)
    return None if row == start or history.space.excluded(row) else row


def prove(
    history: History, noise_model: NoiseModel, flips: Sequence[Flip], passing: Point, failing: Point
) -> Cure | None:
    """None if the rest of an image would have to stay too. Raises Open until the stack has had its trials."""
    steps = _held_back(history, flips)
    if steps is None:
        return None
    known = frozenset().union(*(flip.known for flip in flips))
    tried = None
    for point in _candidates(history, steps, passing, failing):
        tried = point if point in history.tallies and tried is None else tried
        if history.blocked(point) or noise_model.fails(point, known):
            continue
        if history.good(point) and history.judged(point) < _passes_needed(history):
            raise Open(point)
        if history.tally(point).mostly_passes:
            evasion = history.evades(history.tally(point).passes[0], failing)
            return Cure(failing, point, history.good(point) and not evasion, evasion)
    return None if tried is None else Cure(failing, tried, False)


def _held_back(history: History, flips: Sequence[Flip]) -> list[Step] | None:
    """One step of each cause."""
    image = history.space.axes.get(IMAGE)
    steps: list[Step] = []
    for flip in sorted(flips, key=lambda flip: len(flip.steps)):
        if not {step.axes for step in flip.steps} & {step.axes for step in steps}:
            steps.append(min(flip.steps, key=lambda step: (image in step.axes, len(step.axes))))
    return None if any(image in step.axes for step in steps) else steps


def _candidates(history: History, steps: Sequence[Step], passing: Point, failing: Point) -> Iterator[Point]:
    """At the last releases that pass, or else as the passing end has them."""
    axes = [axis for step in steps for axis in step.axes]
    nearest = failing
    for step in steps:
        nearest = blend(nearest, step.passing, step.axes)
    for point in (nearest, blend(failing, passing, axes)):
        yield history.paths.with_needs(point, axes, steps[0].passing, passing)


def _passes_needed(history: History) -> int:
    counts = [it for it in map(history.counts, history.tallies) if it[0]]
    failures, passes = sum(it[0] for it in counts), sum(it[1] for it in counts)
    if not passes and not history.probe.flaky:
        return _PASSES
    rate = min(failures / (failures + passes) if failures else 1.0, history.rarest)
    return runs_to_catch(max(rate, _RAREST))
