"""Looks for a change that makes the user's one stack pass, by trying the plan's suspects in their order."""

from bisect_env.search.between import result_of
from bisect_env.search.history import History
from bisect_env.search.noise_model import NoiseModel
from bisect_env.search.space import Point, apart, moved, span


def fixing_change(history: History, noise_model: NoiseModel) -> Point | None:
    """Raises Open while there is one left to try."""
    start = history.space.baseline

    def passes(point: Point) -> bool:
        return not history.blocked(point) and not noise_model.fails(point, (start,))

    before: dict[tuple[int, bool], int] = {}  # for each axis and direction, the farthest position that shows the bug
    overshot: set[tuple[int, bool]] = set()
    for suspect in history.space.suspects:
        (axis,) = apart(start, suspect)
        way = axis, suspect[axis] > start[axis]
        point = _with_needs(history, axis, suspect[axis])
        if passes(point):
            return point
        if _shows_the_bug(history, point):
            before[way] = suspect[axis]
        elif point in history.tallies and way not in overshot:
            # The bug has to end before another trouble begins, and a step may have gone past both.
            overshot.add(way)
            gap = span(before.get(way, start[axis]), suspect[axis])[1:-1]
            while gap:
                half = len(gap) // 2
                point = _with_needs(history, axis, gap[half])
                if passes(point):
                    return point
                gap = gap[half + 1 :] if _shows_the_bug(history, point) else gap[:half]
    return None


def _shows_the_bug(history: History, point: Point) -> bool:
    return bool(history.counts(point)[0]) or result_of(history, point) == result_of(history, history.space.baseline)


def _with_needs(history: History, axis: int, position: int) -> Point:
    """The user's stack with one value changed, and with what that value requires moved as little as may be."""
    start, rules = history.space.baseline, history.space.rules
    point = moved(start, axis, position)
    return rules.mended(point, [axis], lambda other: rules.nearest(other, start[other]), requirers=False)
