"""Explains one passing and one failing stack by the smallest set of changes between them.

    shrink   which factors: bisect over the stacks that have only the two ends' values, so nothing is downloaded
    pin      which values: for each of those factors, bisect its values and confirm the two at the boundary

Shrinking follows leads and confirms nothing. It cannot give a wrong name, because a claim rests on pinning alone: on
a line along which only that factor moves.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations, islice, pairwise, product

from bisect_env.search import detours
from bisect_env.search.boundary import LEAD, Boundary, locate
from bisect_env.search.bugs import Bug
from bisect_env.search.history import History
from bisect_env.search.noise_model import NoiseModel, Open
from bisect_env.search.space import Point, apart, blend, moved, span

DOUBT = 0.02  # left in a whole cause when its search stops
_ALONE = 0.03  # the doubt with which some changes are taken not to fail without a further one
_MOST_MIXES = 48  # untestable ones, before the factors between two stacks are called tied
_MOST_CONSIDERED = 2000
_FEW = 16  # factors, among which mixes are simply tried


@dataclass(frozen=True)
class Step:
    """Two stacks with no testable one between them. They differ in one factor, or in several that are tied."""

    passing: Point
    failing: Point
    confidence: float | None = None  # None while it is only a lead

    @property
    def axes(self) -> tuple[int, ...]:
        return apart(self.passing, self.failing)


@dataclass(frozen=True)
class Flip:
    """A failing stack, and each step back from it that passes."""

    start: Point
    steps: tuple[Step, ...]
    known: frozenset[Point]  # tried stacks that fail for this reason
    bug: Bug | None = None  # None for a slowdown


@dataclass(frozen=True)
class Explainer:
    history: History
    noise_model: NoiseModel

    def explain(self, passing: Point, failing: Point) -> Flip | None:
        """None when the difference between the two does not hold up."""
        if self.noise_model.doubts(failing):
            raise Open(failing)
        lead = self._shrink(passing, failing)
        return lead and self.pin(self._by_releases(lead), failing)

    def _by_releases(self, lead: Flip) -> Flip:
        """Narrows a package whose releases require others to move too. Where they do not, `pin` does it."""
        history, known = self.history, set(lead.known)
        if len(lead.steps) > 1 or not history.plan.constraints:
            return lead
        step, seen = lead.steps[0], set()
        if not history.blocked(floor := blend(lead.start, step.passing, step.axes)):
            step = Step(floor, lead.start)
        while step not in seen and (line := history.paths.releases(step.passing, step.failing)):
            seen.add(step)
            found = locate(history, self.noise_model, line, known)
            if found.passing and found.failing:
                found = self._narrow(found.passing, found.failing, known)
            if not (found.passing and found.failing):
                break
            step = Step(found.passing, found.failing)
            lead = replace(lead, start=step.failing, steps=(step,))
        return lead

    def _shrink(self, passing: Point, failing: Point) -> Flip | None:
        """Each round finds one needed factor and puts it into `base`, until that fails by itself."""
        base, top, known = passing, failing, {failing}
        steps: list[Step] = []
        while base != top:
            if len(steps) == 1 and (alone := self._fails_on_the_way(passing, base)):
                return Flip(alone, tuple(steps), frozenset(known))
            # A lucky pass here would send the search through the versions of a factor that plays no part.
            if steps and not self.history.blocked(base) and self.noise_model.fails(base, known, _ALONE):
                return Flip(base, tuple(steps), frozenset(known))
            found = self._narrow(base, top, known)
            if found.failing is None:
                return None
            top = found.failing
            known.update(found.beyond)
            if found.passing is None:
                break
            steps.append(Step(found.passing, top))
            base = self.history.paths.with_needs(blend(base, top, steps[-1].axes), steps[-1].axes, top)
        return Flip(top, tuple(steps), frozenset(known)) if steps else None

    def _fails_on_the_way(self, low: Point, high: Point) -> Point | None:
        """A quick search starts on a factor's values before it has seen that factor fail alone, at `high`.

        Any failure on the way shows that too, and saves the trial. Where a value costs a download, `high` comes first.
        """
        history, axes = self.history, apart(low, high)
        if history.plan.mode != "quick" or history.probe.metric or history.probe.flaky or high in history.tallies:
            return None
        if len(axes) != 1 or axes[0] in history.space.slow or history.space.are_packages(axes):
            return None
        line = _line(low, high)
        while len(line) > 2 and not history.blocked(middle := line[len(line) // 2]):
            failures, passes = history.counts(middle)
            if failures:
                return None if passes else middle
            if not passes:
                raise Open(middle, high, gains=(1.0, 0.9))
            line = line[len(line) // 2 :]
        return None

    def _narrow(self, low: Point, high: Point, known: set[Point]) -> Boundary:
        """Two stacks between `low` and `high` that differ in one factor, or in as few as can be tested."""
        if len(apart(low, high)) == 1 and self.history.judged(low) and not self.noise_model.leans(low):
            return Boundary(low, high)
        found = locate(self.history, self.noise_model, self._way(low, high), known)
        while found.passing and found.failing and len(apart(found.passing, found.failing)) > 1:
            known.update(found.beyond)
            closer = self._closer(found.passing, found.failing, known)
            if closer is None:
                break
            found = closer
        return found

    def _closer(self, low: Point, high: Point, known: set[Point]) -> Boundary | None:
        history = self.history
        way = self._way(low, high)
        if not all(map(history.blocked, way[1:-1])):
            found = locate(history, self.noise_model, way, known)
            if (found.passing, found.failing) != (low, high):
                return found
        mix = self._testable_mix(low, high)
        if mix is None:
            return None
        way = [*history.paths.corners(low, mix), *history.paths.corners(mix, high)[1:]]
        return locate(history, self.noise_model, way, known)

    def _way(self, low: Point, high: Point) -> list[Point]:
        history, axes = self.history, apart(low, high)
        corners = history.paths.corners(low, high)
        if len(axes) > _FEW or not history.space.shared.isdisjoint(axes):
            return detours.around(history, self.noise_model, corners) or corners
        return corners

    def _testable_mix(self, low: Point, high: Point) -> Point | None:
        history, space = self.history, self.history.space

        def differs(one: Point, other: Point) -> bool:
            return not all(space.identical(axis, one[axis], other[axis]) for axis in apart(one, other))

        # Packages have their releases tried later, in an order that their requirements give.
        packages = space.are_packages(apart(low, high))
        if packages and len(history.paths.corners(low, high)) == 2:
            return None
        found_by = islice(_subsets(low, high), _MOST_MIXES) if packages else _mixes(low, high)
        considered = dict.fromkeys(islice(found_by, _MOST_CONSIDERED))
        mixes = [mix for mix in considered if differs(mix, low) and differs(mix, high)]
        usable = [mix for mix in mixes if not history.blocked(mix)]
        found = next((mix for mix in usable if history.judged(mix)), None)
        if found is None and usable and sum(mix in history.tallies for mix in mixes) < _MOST_MIXES:
            raise Open(next((mix for mix in usable if not history.suspect(mix)), usable[0]))
        return found

    def pin(self, lead: Flip, elsewhere: Point) -> Flip | None:
        """Brings each step down to adjacent values and confirms it, all from one failing stack if that is testable.

        Moving one factor to its boundary changes the stack around the others, so those are then confirmed again.
        `elsewhere` is a failing stack in which to try values that are untestable here.
        """
        start, known = lead.start, set(lead.known)
        leads = {step.axes: step for step in lead.steps}
        steps: dict[tuple[int, ...], Step] = {}
        aside: set[tuple[int, ...]] = set()  # confirmed where they were found, as they are untestable from `start`

        def unsettled(axes: tuple[int, ...]) -> bool:
            step = steps.get(axes)
            return step is None or step.confidence is None or (step.failing != start and axes not in aside)

        slow = set(self.history.space.slow)
        while waiting := sorted(filter(unsettled, leads), key=lambda it: (it in steps, not slow.isdisjoint(it))):
            axes = waiting[0]
            doubt = DOUBT / len(leads) if all(other in steps for other in waiting[1:]) else LEAD
            last = steps.pop(axes, None)
            if doubt < LEAD:
                self._share_repeats(start, steps.values())
            floor = whole = blend(start, leads[axes].passing, axes)
            if last and last.failing != start and not self.history.blocked(blend(start, last.passing, axes)):
                floor = blend(start, last.passing, axes)
            top = start
            if self.history.blocked(floor):
                floor, top, doubt = leads[axes].passing, leads[axes].failing, DOUBT / len(leads)
                aside.add(axes)

            line = _line(floor, top)
            found = locate(self.history, self.noise_model, line, known, doubt, 0.3 if len(leads) > 1 else 0.15)
            if found.failing is None:
                return None
            known.update(found.beyond)
            if axes not in aside or len(leads) == 1:
                start = found.failing
            if found.passing is not None:
                steps[axes] = Step(found.passing, found.failing, found.confidence if doubt < LEAD else None)
            elif floor == whole or axes in aside:
                del leads[axes]

        pinned = [self._close_gap(step, elsewhere, known, DOUBT / len(steps)) for _, step in sorted(steps.items())]
        if not pinned:
            return None
        return replace(
            lead,
            start=pinned[0].failing if len(pinned) == 1 else start,
            steps=tuple(pinned),
            known=frozenset(known),
            bug=self.history.bug,
        )

    def _share_repeats(self, start: Point, steps: Iterable[Step]) -> None:
        """Each step takes its turn before the failing stack is repeated, so that one repeat serves them all."""
        failures = self.history.failures(start)
        if len(failures) != 1 or self.history.space.slow or self.history.predates_turns:
            return
        for step in steps:
            passing = blend(start, step.passing, step.axes)
            if self.history.good(passing) and self.history.tally(passing).trials[-1].id < failures[0].id:
                raise Open(passing)

    def _close_gap(self, step: Step, elsewhere: Point, known: set[Point], doubt: float) -> Step:
        """Tries the untestable values inside a step again, in case the mix or a stray failure was to blame."""
        history = self.history
        gap = _line(step.passing, step.failing)[1:-1]
        if not gap:
            return step
        if len(gap) <= 2:
            for point in gap:
                if len(history.tally(point).trials) == 1 and history.tally(point).failures:
                    raise Open(point)

        line = _line(blend(elsewhere, step.passing, step.axes), blend(elsewhere, step.failing, step.axes))
        samples = [line[len(line) // 2], line[1], line[-2]]
        samples = [point for point in samples if not history.blocked(point) and not history.suspect(point)]
        if not any(map(history.judged, samples)):
            if samples:
                raise Open(samples[0])
            return step
        found = locate(history, self.noise_model, line, known, doubt)
        if found.passing is None or found.failing is None or found.confidence < 1 - doubt:
            return step
        return Step(found.passing, found.failing, found.confidence)


def _line(low: Point, high: Point) -> list[Point]:
    axes = apart(low, high)
    if len(axes) != 1:
        return [low, high]
    axis = axes[0]
    return [moved(low, axis, position) for position in span(low[axis], high[axis])]


def _subsets(low: Point, high: Point) -> Iterator[Point]:
    """The stacks that have only the values of two, those nearest to either first."""
    axes = apart(low, high)
    sizes = sorted(range(1, len(axes)), key=lambda size: min(size, len(axes) - size))
    return (blend(low, high, subset) for size in sizes for subset in combinations(axes, size))


def _mixes(low: Point, high: Point) -> Iterator[Point]:
    """The stacks between two, those first that need no new value or are most likely to work."""
    axes = apart(low, high)
    spans = [span(low[axis], high[axis]) for axis in axes]

    def at(positions: Sequence[int]) -> Point:
        placed = dict(zip(axes, positions, strict=True))
        return tuple(placed.get(axis, position) for axis, position in enumerate(low))

    subsets = _subsets(low, high)
    yield from islice(subsets, _MOST_MIXES * 2 // 3)
    # Releases of one age tend to work together, and so do a stack and its neighbours.
    longest = max(map(len, spans)) - 1
    for stride in islice(middles_first(longest), 6):
        yield at([values[round(stride * (len(values) - 1) / longest)] for values in spans])
    for axis, values in zip(axes, spans, strict=True):
        yield from (moved(low, axis, values[1]), moved(high, axis, values[-2]))
    yield from chain(subsets if len(axes) <= 8 else (), map(at, product(*spans)))


def middles_first(length: int) -> Iterator[int]:
    """The numbers strictly between 0 and `length`, in the order in which bisection would reach them."""
    marks = [0, length]
    while middles := [(a + b) // 2 for a, b in pairwise(marks) if b - a > 1]:
        yield from middles
        marks = sorted(marks + middles)
