"""The ways from one stack to another that the rules allow: a whole factor at a time, or a release at a time."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, pairwise

from bisect_env.search.rules import Move
from bisect_env.search.space import Point, Space, apart, blend, moved, span

_MOST_STAGES = 32  # a longer way is cut into this many stages, and only the one that matters is looked into
_WEIGHED_STAGES = 8
_USED_SHARE = 0.75  # the least chance that the cause is among the packages that the probe used


class Paths:
    def __init__(self, space: Space) -> None:
        self._space = space
        self._unused: frozenset[int] = frozenset()
        self._corners: dict[tuple[Point, Point], list[Point]] = {}

    def put_last(self, unused: Iterable[int]) -> None:
        """These are less likely, and no more than that: a package can matter by merely being there."""
        if (axes := frozenset(unused)) != self._unused:
            self._unused = axes
            self._corners.clear()

    def corners(self, low: Point, high: Point) -> list[Point]:
        """From `low` to `high`, by whole factors. Slow factors go last, so most of the way needs no switch."""
        if (low, high) not in self._corners:
            slow = set(self._space.slow)
            axes = sorted(apart(low, high), key=lambda axis: (axis in slow, axis in self._unused))
            moves = self._space.rules.order(low, high, axes)
            corners = [low]
            for start, stop in pairwise(self._cuts(moves)):
                corners.append(blend(corners[-1], high, chain(*moves[start:stop])))
            self._corners[low, high] = corners
        return self._corners[low, high]

    def _cuts(self, moves: Sequence[Move]) -> list[int]:
        """Where the stages begin and end, such that each is about as likely to hold the cause."""
        unused = [self._unused.issuperset(move) for move in moves]
        count, others = len(moves), sum(unused)
        weighed = others > 0 and 0 < count - others < _USED_SHARE * count
        if count <= 2 or (count <= _MOST_STAGES and not weighed):
            return list(range(count + 1))
        heavy = _USED_SHARE / (1 - _USED_SHARE) * others / (count - others) if weighed else 1.0
        weights = [1.0 if it else heavy for it in unused]
        middles = [total - weight / 2 for total, weight in zip(accumulate(weights), weights, strict=True)]
        stages = _WEIGHED_STAGES if weighed else _MOST_STAGES
        return sorted({0, count, *(bisect_left(middles, sum(weights) * it / stages) for it in range(1, stages))})

    def with_needs(self, point: Point, axes: Iterable[int], *towards: Point) -> Point:
        """`point`, which was just changed on `axes`, with what must then take its position in one of `towards`."""
        if not self._space.excluded(point):
            return point
        return self._space.rules.mended(point, axes, lambda axis: (other[axis] for other in towards))

    def releases(self, low: Point, high: Point) -> list[Point] | None:
        """From `low` to `high` by the releases of one package, each with the others as it requires them.

        None if there are no releases between the two, or if none of them needs anything else to move.
        """
        rules, axes = self._space.rules, apart(low, high)
        leader = next((axis for axis in rules.roots(axes) if abs(low[axis] - high[axis]) > 1), None)
        if leader is None or not self._space.are_packages(axes):
            return None

        def choices(axis: int) -> Iterable[int]:
            if axis in axes:
                return (high[axis], *span(low[axis], high[axis]))
            return (self._space.baseline[axis], self._space.candidate[axis], *rules.nearest(axis, low[axis]))

        alone = [moved(low, leader, position) for position in span(low[leader], high[leader])[1:-1]]
        inner = [rules.mended(point, [leader], choices) for point in alone]
        return [low, *inner, high] if len(axes) > 1 or inner != alone else None
