"""Looks for a stack that passes, between two ends that fail with different errors."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice, pairwise

from bisect_env.judge.failures import Failure, usual
from bisect_env.search.history import History
from bisect_env.search.noise_model import Open
from bisect_env.search.space import Point, apart, blend, moved, span

_MOST_STACKS = 48
_MOST_CORNERS = 24


def passing_between(history: History) -> Point | None:
    """Raises Open while there is somewhere left to look."""
    found = next((point for point in history.tallies if history.tally(point).mostly_passes), None)
    if found is None and len(history.tallies) < _MOST_STACKS:
        for point in _places(history):
            if point not in history.tallies and not history.space.excluded(point):
                raise Open(point)
    return found


def _places(history: History) -> Iterator[Point]:
    """Mixes of the ends' values come first, since they need no download."""
    low, high = history.space.baseline, history.space.candidate
    axes = apart(low, high)
    if history.space.shared:
        yield from _between_environments(history, low, high)
        return
    sizes = sorted(range(1, len(axes)), key=lambda size: min(size, len(axes) - size))
    yield from islice((blend(low, high, some) for size in sizes for some in combinations(axes, size)), _MOST_CORNERS)
    for order in (axes, axes[::-1]):
        yield from _where_errors_change(history, _path(low, high, order))


def _between_environments(history: History, low: Point, high: Point) -> Iterator[Point]:
    """By whole packages in both directions, and then by the releases of the one at which the error changes."""
    for start, end in ((low, high), (high, low)):
        while len(path := _finer(history, start, end)) > 2:
            yield from _where_errors_change(history, path)
            tried = [point for point in path if point in history.tallies]
            edge = next((it for it in pairwise(tried) if _error(history, it[0]) != _error(history, it[1])), None)
            if edge is None or edge == (start, end):
                break
            start, end = edge


def _finer(history: History, low: Point, high: Point) -> list[Point]:
    axes = apart(low, high)
    return _path(low, high, axes) if len(axes) == 1 else history.paths.corners(low, high)


def _error(history: History, point: Point) -> Failure | None:
    failures = history.tally(point).failures
    return usual(failures) if failures else None


def _path(low: Point, high: Point, axes: Sequence[int]) -> list[Point]:
    """From `low` to `high`, one value at a time."""
    path = [low]
    for axis in axes:
        start = path[-1]
        path += [moved(start, axis, position) for position in span(low[axis], high[axis])[1:]]
    return path


def _where_errors_change(history: History, path: Sequence[Point]) -> Iterator[Point]:
    """One bug has to end before the next begins, so a passing stack lies between two with different errors."""
    usable = [point for point in path if not history.space.excluded(point)]

    tried = [(index, _error(history, point)) for index, point in enumerate(usable) if point in history.tallies]
    for (left, one), (right, other) in pairwise(tried):
        if one != other and right - left > 1:
            yield usable[(left + right) // 2]
