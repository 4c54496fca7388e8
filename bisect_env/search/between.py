"""Looks between two ends that are no pair: one is untestable, or neither passes."""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations, islice, pairwise, zip_longest

from bisect_env.judge.failures import Failure, usual
from bisect_env.judge.outcome import NO_DEVICE
from bisect_env.model.plan import DEVICE
from bisect_env.search.history import History
from bisect_env.search.minimize import middles_first
from bisect_env.search.noise_model import Open
from bisect_env.search.space import Point, apart, blend, moved, span

_MOST_STACKS = 48
_MOST_CORNERS = 24
_STRETCH = 8  # a passing stretch of this fraction of a range is found
_FEW_RANGES = 3  # each is then looked along from both ends
_CANNOT_START = (126, 127)  # a shell's exit codes


def passing_between(history: History) -> Point | None:
    """Raises Open while there is somewhere left to look."""
    found = next((point for point in history.tallies if history.tally(point).mostly_passes), None)
    return found or _look(history)


def failing_between(history: History) -> Point | None:
    """Likewise. One that cannot load is more likely a bad mix than the bug."""
    failing = (point for point, tally in history.tallies.items() if tally.failures and not tally.passes)
    return next((point for point in failing if not history.cannot_load(point)), None) or _look(history)


def _look(history: History) -> Point | None:
    space = history.space
    if all(_is_hopeless(history, end) for end in (space.baseline, space.candidate)):
        return None
    mixes = _places(history) if len(history.tallies) < _MOST_STACKS else ()
    for point in chain(space.suspects, mixes, _along_the_ranges(history)):
        stays = all(point[axis] == space.baseline[axis] for axis in _by_hand(history))
        if stays and point not in history.tallies and not space.excluded(point):
            raise Open(point)
    return None


def _is_hopeless(history: History, end: Point) -> bool:
    """Whether it ended in a way that no other version changes."""
    for trial in history.tally(end).trials[-1:]:
        obstacle, device = (
            trial.obstacle,
            history.plan.value(trial.stack, DEVICE).device if DEVICE in trial.stack else None,
        )
        if obstacle:
            return obstacle.needs_execution or obstacle.factors == (DEVICE,)
        lacks_gpu = trial.output.failure_class == NO_DEVICE and device is not None and device.kind == "none"
        return lacks_gpu or trial.observation.exit_code in _CANNOT_START
    return False


def _by_hand(history: History) -> list[int]:
    """The axes that only the user can move. A look on the off chance is not worth their reboot."""
    factors = history.space.factors
    return [axis for axis in history.space.slow if not any(value.source for value in factors[axis].values)]


def _along_the_ranges(history: History) -> Iterator[Point]:
    """So close together that no stretch of an eighth of a range lies between two, and closer where results differ."""
    space = history.space
    axes = [axis for axis in range(len(space.factors)) if axis not in space.shared and _may_matter(history, axis)]
    ends = (space.candidate, space.baseline)[: 2 if len(axes) <= _FEW_RANGES else 1]
    lines = dict.fromkeys(
        tuple(moved(end, axis, position) for position in range(len(space.factors[axis].values)))
        for end in ends
        for axis in axes
    )
    grids = [(*line[: -1 : max(len(line) // _STRETCH, 1)], line[-1]) for line in lines]
    ordered = ([grid[index] for index in (*middles_first(len(grid) - 1), 0, -1)] for grid in grids)
    yield from filter(None, chain.from_iterable(zip_longest(*ordered)))
    for line in lines:
        yield from where_results_change(history, line)


def _may_matter(history: History, axis: int) -> bool:
    """Not if both ends came to their end without touching its layer."""
    space = history.space
    if len(space.factors[axis].values) < 3:
        return False
    names = [it.name for it in (space.factors[axis], *space.followers(space.factors[axis]))]
    trials = [trial for end in (space.baseline, space.candidate) for trial in history.tally(end).trials[:1]]
    layers = [trial.witness.layers.get(name) for trial in trials for name in names]
    sets_variables = any(value.env for value in space.factors[axis].values)
    return sets_variables or not all(it and it.complete and not (it.files or it.build_files) for it in layers)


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
        yield from where_results_change(history, _path(low, high, order))


def _between_environments(history: History, low: Point, high: Point) -> Iterator[Point]:
    """By whole packages in both directions, and then by the releases of the one at which the error changes."""
    for start, end in ((low, high), (high, low)):
        while len(path := _finer(history, start, end)) > 2:
            yield from where_results_change(history, path)
            tried = [point for point in path if point in history.tallies]
            edge = next((it for it in pairwise(tried) if result_of(history, it[0]) != result_of(history, it[1])), None)
            if edge is None or edge == (start, end):
                break
            start, end = edge


def _finer(history: History, low: Point, high: Point) -> list[Point]:
    axes = apart(low, high)
    return _path(low, high, axes) if len(axes) == 1 else history.paths.corners(low, high)


def result_of(history: History, point: Point) -> Failure | bool:
    """How a stack fails; or else whether it passes."""
    tally = history.tally(point)
    return usual(tally.failures) if tally.failures else bool(tally.passes)


def _path(low: Point, high: Point, axes: Sequence[int]) -> list[Point]:
    """From `low` to `high`, one value at a time."""
    path = [low]
    for axis in axes:
        start = path[-1]
        path += [moved(start, axis, position) for position in span(low[axis], high[axis])[1:]]
    return path


def where_results_change(history: History, path: Sequence[Point]) -> Iterator[Point]:
    """One bug has to end before the next begins, so a passing stack lies between two with different errors."""
    usable = [point for point in path if not history.space.excluded(point)]

    tried = [(index, result_of(history, point)) for index, point in enumerate(usable) if point in history.tallies]
    for (left, one), (right, other) in pairwise(tried):
        if one != other and right - left > 1:
            yield usable[(left + right) // 2]
