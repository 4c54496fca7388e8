"""Picks the open question to answer next, and the stack that answers it most cheaply."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from bisect_env.model.plan import Plan
from bisect_env.model.probe import Probe
from bisect_env.model.stack import Stack
from bisect_env.model.trial import Trial
from bisect_env.search.deduction import Deduction, deduce
from bisect_env.search.history import History
from bisect_env.search.noise_model import Question
from bisect_env.search.space import Point
from bisect_env.search.switches import Cost, Present

_ALIKE = 4.0  # costs within this factor of each other count as equal, so that a rerun makes the same choices
_INSTANT = 0.05  # seconds; anything quicker is as good as free
_LONG_SWITCH = 60.0  # seconds; a longer one is not made just to interleave measurements
_MOST_UNANCHORED = 40
_CONTROLS = 8


@dataclass(frozen=True)
class Done:
    wedged: str | None = None  # why the run must stop although the search has not finished


class Search:
    """One probe's search. Its choices follow from the trials told and the costs, whoever asked for those trials."""

    def __init__(self, plan: Plan, probe: Probe) -> None:
        self._history = History(plan, probe)
        self._space = self._history.space
        self._asked = False
        self._wedged: str | None = None
        # A sweep has thousands of questions open at once. Answering all before deducing again keeps it linear.
        self._round: deque[Point] = deque()

    def tell(self, trial: Trial) -> None:
        history = self._history
        if trial.probe != history.probe.name:
            return
        history.add(trial)
        # A failed control that is told on resume is history: the GPU may have been reset since.
        self._wedged = history.spoiled.reason if history.spoiled and self._asked else None
        if self._asked and self._round and self._round[0] == history.endings[-1][0]:
            self._round.popleft()
        elif not self._asked or history.changed:
            self._round.clear()
        self._asked = False

    def ask(self, cost: Callable[[Stack], float]) -> Stack | Done:
        """`cost` is the seconds that a trial of a stack would take, from the machine's present state."""
        if self._history.near_timeout:
            return Done()
        if self._wedged:
            return Done(self._wedged)

        @cache
        def seconds(point: Point) -> float:
            return max(cost(self._space.stack(point)), _INSTANT)

        point = self._control(seconds)
        if point is None:
            point = self._round[0] if self._round else self._next(seconds)
        self._asked = point is not None
        return Done() if point is None else self._space.stack(point)

    def failed(self) -> Trial | None:
        """A trial in which the baseline failed."""
        ending = self._history.tally(self._space.baseline).usual_failure
        return ending.trial if ending else None

    def _control(self, cost: Cost) -> Point | None:
        """After a hang, a stack that is known to pass."""
        history = self._history
        if history.hang is None:
            return None
        ends = (self._space.baseline, self._space.candidate)
        good = [point for point in history.tallies if history.good(point)]
        # One pass may have been luck. An end that has only passed, facing one that fails, is the safest.
        good = sorted(good, key=lambda point: (point not in ends, -history.judged(point)))[:_CONTROLS]
        if not good:
            return None
        return _choose(Question(tuple(good), (1.0,) * len(good)), cost) if self._space.slow else good[0]

    def _next(self, cost: Cost) -> Point | None:
        deduction = deduce(self._history)
        if self._history.plan.mode == "sweep" and not self._space.slow and len(deduction.questions) > 1:
            self._plan_round(deduction, cost)
            return self._round[0]

        wanted = self._wanted(deduction, cost) if deduction.questions else None
        unanchored = deduction.noise_model.unanchored
        reference = deduction.noise_model.reference
        if deduction.exhausted or unanchored < (1 if wanted is None else 2):
            return wanted
        if self._space.slow and unanchored < _MOST_UNANCHORED:
            last = self._history.endings[-1][0]
            if cost(reference) > max(_LONG_SWITCH, _ALIKE * cost(last if wanted is None else wanted)):
                return wanted
        return reference

    def _plan_round(self, deduction: Deduction, cost: Cost) -> None:
        points = list(dict.fromkeys(_choose(question, cost) for question in deduction.questions))
        reference = deduction.noise_model.reference
        if self._history.probe.metric and self._history.bug is None:
            points = [point for point in points if point != reference]
            points = [it for first in range(0, len(points), 2) for it in (*points[first : first + 2], reference)]
            if deduction.noise_model.unanchored or not points:
                points.insert(0, reference)
        self._round.extend(points)

    def _wanted(self, deduction: Deduction, cost: Cost) -> Point:
        first = _choose(deduction.questions[0], cost)
        if not self._space.slow:
            return first
        present = Present.find(self._history, first, cost)
        for question in deduction.questions:
            if not present.needs_switch(point := _choose(question, cost)):
                return point
        return next(present.before_leaving(deduction), first)


def _choose(question: Question, cost: Cost) -> Point:
    """The stack that tells most for its cost.

    The gain is divided by the square root of the cost, so that a cheap trial is not repeated for ever.
    """
    if len(question.points) == 1:
        return question.points[0]
    cheap = _ALIKE * min(map(cost, question.points))
    worth = [
        gain if cost(point) <= cheap else gain / math.sqrt(_ALIKE * cost(point) / cheap)
        for point, gain in zip(question.points, question.gains, strict=True)
    ]
    return question.points[worth.index(max(worth))]
