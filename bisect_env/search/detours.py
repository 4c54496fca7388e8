"""Gets around mixes that cannot be tested although no requirement says so, among too many factors to try each."""

from collections.abc import Sequence

from bisect_env.search.history import History
from bisect_env.search.noise_model import NoiseModel, Open
from bisect_env.search.space import Point, apart, blend


def around(history: History, noise_model: NoiseModel, corners: Sequence[Point]) -> list[Point] | None:
    """A passing corner, a testable stack and a failing corner, where an untestable corner lies between the two."""
    tried = [(index, point) for index, point in enumerate(corners) if history.judged(point)]
    stop = next((index for index, point in tried if noise_model.leans(point)), len(corners) - 1)
    start = max((index for index, _ in tried if index < stop), default=0)
    stuck = [point for point in corners[start + 1 : stop] if point in history.tallies and history.blocked(point)]
    if not stuck:
        return None
    low, high = corners[start], corners[stop]
    middle = _middle(history, noise_model, low, stuck[0], high)
    return None if middle is None else [low, middle, high]


def _middle(history: History, noise_model: NoiseModel, low: Point, stuck: Point, high: Point) -> Point | None:
    """The change that begins the trouble most likely needs a later one. So it goes last, or else with that one."""
    before, first = _edge(history, noise_model, low, stuck, fails=False)
    if first is None:
        return before
    begins = apart(before, first)
    postponed = history.paths.with_needs(blend(high, low, begins), begins, low)
    if _testable(history, postponed, low, high):
        return postponed
    after, last = _edge(history, noise_model, high, stuck, fails=True)
    if last is None:
        return after
    ends = apart(after, last)
    together = history.paths.with_needs(blend(first, high, ends), ends, high)
    return next((it for it in (together, before, after) if _testable(history, it, low, high)), None)


def _edge(
    history: History, noise_model: NoiseModel, sound: Point, stuck: Point, *, fails: bool
) -> tuple[Point, Point | None]:
    """A testable stack and its untestable neighbour; or a stack with the other result, if one turns up on the way."""
    while len(corners := history.paths.corners(sound, stuck)) > 2:
        middle = corners[len(corners) // 2]
        if history.blocked(middle):
            stuck = middle
        elif not history.judged(middle):
            raise Open(middle)
        elif noise_model.leans(middle) != fails:
            return middle, None
        else:
            sound = middle
    return sound, stuck


def _testable(history: History, point: Point, *ends: Point) -> bool:
    if point in ends or history.blocked(point):
        return False
    if not history.judged(point):
        raise Open(point)
    return True
