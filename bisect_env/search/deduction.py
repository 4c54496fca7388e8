"""Everything that one probe's trials show, and what is still open.

This is a function of the trials alone, worked out afresh each time. So a trial that contradicts an earlier lead undoes
whatever was built on it, a resumed run needs no state, and a report says exactly what the search believed.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise

from bisect_env.judge.outcome import NO_DEVICE
from bisect_env.search import remedy
from bisect_env.search.between import failing_between, passing_between
from bisect_env.search.boundary import groups_of, locate, member, testable
from bisect_env.search.bugs import Bug
from bisect_env.search.fixing import fixing_change
from bisect_env.search.history import History
from bisect_env.search.metric.model import MetricModel
from bisect_env.search.minimize import DOUBT, Explainer, Flip, Step
from bisect_env.search.noise_model import Ends, NoiseModel, Open, Question
from bisect_env.search.pass_fail import PassFailModel
from bisect_env.search.progress import follows_time, learns_nothing, out_of_trials
from bisect_env.search.space import Point, apart, blend, moved, span

SURE = 0.95
_MOST_REMAINDERS = 256
_MOST_KNOWN = 32
_MOST_BUGS = 8
_MOST_CONTROLS = 3

_Changes = frozenset[tuple[int, int, int]]  # each axis, with its passing and its failing position


@dataclass
class Deduction:
    noise_model: NoiseModel
    ends: Ends | None = None  # None until both were testable and are told apart or alike
    flips: list[Flip] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)  # most pressing first; none once the search is over
    unexplained: list[tuple[Point, Point]] = field(default_factory=list)  # a passing and a failing stack, it seemed
    swept: Point | None = None  # the stack from which every value was tried
    exhausted: bool = False  # questions were left open, since more trials would not answer them
    searches: dict[Bug | None, Explainer] = field(default_factory=dict)  # for each bug that was searched
    shared_row: Point | None = None  # from the first cause's stack
    cure: remedy.Cure | None = None


def deduce(history: History) -> Deduction:
    history.choose_bug()
    metric = history.probe.metric
    result = Deduction(MetricModel(history, metric) if metric and history.bug is None else PassFailModel(history))
    deducer = _Deducer(history, result.noise_model, result, {}, [])
    with deducer.branch():
        deducer.run()
    result.flips = list(deducer.flips.values())
    result.exhausted = bool(result.questions) and _hopeless(history, result)
    if result.exhausted:
        result.questions.clear()
    return result


def _hopeless(history: History, deduction: Deduction) -> bool:
    if history.changed or history.near_timeout or out_of_trials(history):
        return True
    found = any(confidence(flip) >= SURE for flip in deduction.flips)
    if isinstance(deduction.noise_model, MetricModel):
        return not found and deduction.noise_model.learns_nothing
    return history.bug is not None and not found and (learns_nothing(history) or follows_time(history))


def _only_fails(history: History, point: Point) -> bool:
    return bool(history.tally(point).failures) and not history.tally(point).passes


def deviceless(history: History) -> bool:
    """Whether neither end finds a device."""
    ends = map(history.tally, (history.space.baseline, history.space.candidate))
    return all(end.way == NO_DEVICE and not end.passes for end in ends)


@dataclass(frozen=True)
class _Reach:
    """Where a step makes a stack fail: the positions on each of its axes."""

    step: Step
    positions: dict[int, range]

    def holds(self, point: Point) -> bool:
        return all(point[axis] in positions for axis, positions in self.positions.items())


class _Deducer:
    """Searches one bug. Those of one probe are a team, with one result and one set of flips."""

    def __init__(
        self,
        history: History,
        noise_model: NoiseModel,
        result: Deduction,
        flips: dict[_Changes, Flip],
        team: list["_Deducer"],
    ) -> None:
        self._team = team
        team.append(self)
        self._visited: set[tuple[Point, Point]] = set()
        self.result = result
        self.flips = flips
        self._history = history
        self._space = history.space
        self._noise_model = noise_model
        self._explainer = Explainer(history, noise_model)
        self._causes: list[tuple[list[_Reach], frozenset[Point]]] = []
        result.searches[history.bug] = self._explainer

    @contextmanager
    def branch(self) -> Iterator[None]:
        """Work that nothing after it depends on: an open question is noted, and the rest goes on."""
        try:
            yield
        except Open as open_:
            self.result.questions.append(open_.question)

    def run(self) -> None:
        history, result = self._history, self.result
        ends = (self._space.baseline, self._space.candidate)
        untried = [end for end in dict.fromkeys(ends) if not history.judged(end) and not history.blocked(end)]
        if any(map(history.blocked, ends)):
            # Whether the other end works is still worth knowing, though not worth asking the user for a reboot.
            if untried and all(self._space.factors[axis].kind != "host" for axis in apart(*ends)):
                raise Open(*untried)
            if not untried:
                self._from_between()
            return
        if history.plan.fix and self._space.factors and _only_fails(history, ends[0]):
            self._fix()
            return
        if deviceless(history) and all(history.judged(end) > 1 for end in ends):
            self._from_between()
            return
        if untried or history.plan.mode != "sweep":
            with self.branch():
                self._at_home()
        settled = not result.questions
        if untried:
            raise Open(*untried)
        result.ends = self._noise_model.ends()
        if settled:
            self._from_ends(result.ends)
            self._closing_control()

    def _from_ends(self, ends: Ends) -> None:
        baseline, candidate, mode = self._space.baseline, self._space.candidate, self._history.plan.mode
        base = ends.contrast[0] if ends.contrast else self._noise_model.reference
        other = candidate if base == baseline else baseline
        self._learn_error()
        if mode == "sweep" and not self._sweep(base, other, range(len(base))):
            return
        if ends.contrast:
            self._account_for(*ends.contrast)
            self._conclude(*ends.contrast)
            return
        if self._history.plan.fix:
            if ends.failing and self._space.factors:
                self._fix()
            return
        self._suspects(ends.failing)
        if mode == "full" and not self.flips:
            self._single_changes(baseline, ends.failing)
        if mode != "sweep" and not self.flips and all(_only_fails(self._history, it) for it in (base, other)):
            self._from_between()
        if not ends.failing and self._history.bug:
            self._other_errors(base, other)

    def _from_between(self) -> None:
        """The ends are no pair of a passing and a failing stack. A stack between them may make one."""
        history = self._history
        self._learn_error()
        passing = passing_between(history)
        if passing is None:
            return
        failing = [end for end in (self._space.candidate, self._space.baseline) if _only_fails(history, end)]
        if not failing and (inner := failing_between(history)):
            failing = [inner]
        for point in failing:
            if deducer := self._about(point):
                deducer._account_for(passing, point)
        if failing:
            self._conclude(passing, failing[0])
        self._closing_control()

    def _fix(self) -> None:
        """There is only the user's stack, which fails."""
        failing = self._space.baseline
        if self._history.judged(failing) < 2:
            raise Open(failing)
        self.result.ends = Ends(failing=True)
        self._learn_error()
        if passing := fixing_change(self._history, self._noise_model):
            self._account_for(passing, failing)
            self._conclude(passing, failing)

    def _suspects(self, failing: bool) -> None:
        """The first with another result than the ends has a boundary towards each of them."""
        history, ends = self._history, dict.fromkeys((self._space.baseline, self._space.candidate))
        usable = (point for point in self._space.suspects if not history.blocked(point))
        found = next((it for it in usable if self._noise_model.fails(it, ends if failing else ()) != failing), None)
        for end in ends if found else ():
            assert found
            if failing:
                self._account_for(found, end)
            elif not self.flips:
                self._account_for(end, found)
            elif not self.result.questions and (flip := self._explainer.explain(end, found)):
                self._accept(flip, [self._reach(step) for step in flip.steps])

    def _conclude(self, passing: Point, failing: Point) -> None:
        history, result = self._history, self.result
        flips = [flip for flip in self.flips.values() if confidence(flip) >= SURE]
        if result.questions or not flips or not (history.plan.environment or history.plan.fix):
            return
        if history.plan.mode != "quick":
            row = result.shared_row = remedy.shared_row(history, flips, failing)
            search = result.searches[flips[0].bug]
            if row and not search.history.blocked(row):
                search.noise_model.fails(row, flips[0].known)
        if own := [flip for flip in flips if all(self._reach(step).holds(failing) for step in flip.steps)]:
            result.cure = remedy.prove(history, self._noise_model, own, passing, failing)

    def _other_errors(self, base: Point, other: Point) -> None:
        """Both ends pass, so no error between them has a better claim to be the bug than another."""
        for point in self._history.tallies:
            new = all(it._history.fails_otherwise(point) for it in self._team) and not self._history.cannot_load(point)
            deducer = self._about(point) if new and len(apart(base, point)) == 1 else None
            if deducer and self._history.plan.mode == "sweep":
                deducer._sweep(base, other, range(len(base)))
            elif deducer:
                deducer._single_changes(base, failing=False)

    def _about(self, point: Point) -> "_Deducer | None":
        """The search for the bug that this stack shows, if it only fails."""
        tally = self._history.tally(point)
        if tally.passes or not tally.failures:
            return None
        deducer = next((it for it in self._team if it._history.judged(point)), None)
        if deducer or len(self._team) == _MOST_BUGS:
            return deducer
        if tally.failed == 1 and len(tally.trials) < 3:
            raise Open(point)  # it may have been a stray failure
        history = self._history.about(point)
        deducer = _Deducer(history, PassFailModel(history), self.result, self.flips, self._team)
        deducer._learn_error()
        return deducer

    def _learn_error(self) -> None:
        if self._history.bug and self._history.error_may_vary():
            raise Open(self._history.bug.shown_by)

    def _closing_control(self) -> None:
        """A row that fails clears its factor only if the machine could still pass afterwards."""
        if self.result.questions:
            return
        for flip in self.flips.values():
            history, control = self.result.searches[flip.bug].history, flip.steps[0].passing
            rows = (row for _, row in self._space.rows(flip.start, range(len(flip.start))))
            if confidence(flip) < SURE or all(history.controlled(row) for row in rows if history.counts(row)[0]):
                continue
            if sum(trial.id > history.last_pass for trial in history.tally(control).trials) < _MOST_CONTROLS:
                raise Open(control)

    def _at_home(self) -> None:
        """Explains the ends as they are on the machine as the run found it, before any reboot."""
        history, space = self._history, self._space
        if not history.endings or isinstance(self._noise_model, MetricModel):
            return
        one, other = (blend(end, history.endings[0][0], space.slow) for end in (space.baseline, space.candidate))
        if (one, other) == (space.baseline, space.candidate):
            return
        if history.plan.mode == "sweep" and history.judged(one) and history.judged(other):
            # The sweep will start from the passing end. If that is here, this is that sweep; if not, it gives its rows.
            turn = not self._noise_model.leans(other) and (self._noise_model.leans(one) or one != space.baseline)
            base, elsewhere = (other, one) if turn else (one, other)
            if not self._sweep(base, elsewhere, (axis for axis in range(len(one)) if axis not in space.slow)):
                return
        for passing, failing in ((one, other), (other, one)):
            if history.good(passing) and not history.blocked(failing) and self._noise_model.leans(failing):
                self._account_for(passing, failing)

    def _account_for(self, passing: Point, failing: Point) -> None:
        """Finds causes until `failing` passes whichever way all of them are taken out of it."""
        waiting: list[tuple[Point, frozenset[Point] | None]] = [(failing, None)]
        while waiting and len(self._visited) < _MOST_REMAINDERS:
            point, known = waiting.pop()
            if point == passing or (passing, point) in self._visited:
                continue
            self._visited.add((passing, point))
            cause = self._cause_of(point)
            if cause is None:
                if known is not None and not self._still_fails(passing, point, known):
                    continue
                flip = self._explainer.explain(passing, point)
                if flip is None:
                    self.result.unexplained.append((passing, point))
                    continue
                if not self._accept(flip, [self._reach(step) for step in flip.steps]):
                    continue
                cause = self._causes[-1]
            reaches, known = cause
            for step in (reach.step for reach in reversed(reaches)):
                remainder = blend(point, step.passing, step.axes)
                if self._history.plan.constraints:
                    remainder = self._history.paths.with_needs(remainder, step.axes, step.passing, passing)
                has_error = self._history.fails_otherwise(remainder) and not self._history.cannot_load(remainder)
                if self._history.blocked(remainder) and not has_error:
                    remainder = self._without(point, step, passing)
                waiting.append((remainder, known))
                if has_error:  # which may hide another cause of this bug
                    waiting.append((self._without(point, step, passing), known))

    def _without(self, point: Point, step: Step, passing: Point) -> Point:
        """`point` with a step's factors as in `passing`, and with whatever requires that too."""
        return self._history.paths.with_needs(blend(point, passing, step.axes), step.axes, passing)

    def _still_fails(self, passing: Point, remainder: Point, known: frozenset[Point]) -> bool:
        """Whether the bug remains once a cause is taken out. Another error that remains gets a search of its own."""
        if not self._history.blocked(remainder):
            return self._noise_model.fails(remainder, known)
        if self._history.fails_otherwise(remainder) and (deducer := self._about(remainder)):
            deducer._account_for(passing, remainder)
        return False

    def _cause_of(self, point: Point) -> tuple[list[_Reach], frozenset[Point]] | None:
        return next((it for it in self._causes if all(reach.holds(point) for reach in it[0])), None)

    def _reach(self, step: Step) -> _Reach:
        """From its failing values on, away from its passing ones."""
        positions = {}
        for axis in step.axes:
            rising = step.failing[axis] > step.passing[axis]
            positions[axis] = span(step.failing[axis], len(self._space.factors[axis].values) - 1 if rising else 0)
        return _Reach(step, positions)

    def _accept(self, flip: Flip, reaches: list[_Reach]) -> bool:
        """Takes a flip into the result, with its rows, and says whether it is sure enough to build on."""
        sure = confidence(flip) >= SURE
        if sure:
            self._causes.append((reaches, flip.known))
            if self._history.plan.mode != "quick":
                flip = self._with_rows(flip)
        key = frozenset((axis, it.passing[axis], it.failing[axis]) for it in flip.steps for axis in it.axes)
        if key not in self.flips or confidence(self.flips[key]) < SURE:
            self.flips[key] = flip
        return sure

    def _with_rows(self, flip: Flip) -> Flip:
        """Changes each other factor alone. One that makes the stack pass belongs to the cause."""
        searched = {axis for step in flip.steps for axis in step.axes}
        while True:
            questions = len(self.result.questions)
            others = (axis for axis in range(len(flip.start)) if axis not in searched)
            for axis, row in self._space.rows(flip.start, others):
                with self.branch():
                    if wider := self._widened(flip, row):
                        del self.result.questions[questions:]  # they were about rows from the old start
                        searched.add(axis)
                        flip = wider
                        break
            else:
                return flip

    def _widened(self, flip: Flip, row: Point) -> Flip | None:
        if self._history.blocked(row) or self._noise_model.fails(row, flip.known):
            return None
        found = locate(self._history, self._noise_model, [row, flip.start], flip.known, DOUBT, first_fails=0.5)
        if found.passing is None or found.failing is None:
            return None
        wider = self._explainer.pin(replace(flip, steps=(Step(row, flip.start), *flip.steps)), flip.start)
        if wider is None or confidence(wider) < SURE:
            self.result.unexplained.append((row, flip.start))
            return None
        return wider

    def _single_changes(self, base: Point, failing: bool) -> None:
        """The ends behave alike, but two changes between them may cancel."""
        for _, row in self._space.rows(base, range(len(base))):
            if self._history.blocked(row):
                continue
            if failing and not self._noise_model.fails(row, (base,)):
                self._account_for(row, base)
            elif not failing and self._noise_model.fails(row):
                self._account_for(base, row)

    def _sweep(self, base: Point, elsewhere: Point, axes: Iterable[int]) -> bool:
        """Tries every value from `base` and takes each boundary for a cause. Says whether that is finished."""
        history, questions = self._history, self.result.questions
        self.result.swept = base
        by_axis = {}
        for axis in axes:
            line = (moved(base, axis, position) for position in range(len(self._space.factors[axis].values)))
            results = []
            for group in filter(None, (testable(history, it) for it in groups_of(history, line, axis))):
                try:
                    results.append((group, self._noise_model.fails(member(history, group))))
                except Open as open_:
                    questions.append(open_.question)
            by_axis[axis] = results
        if questions:
            return False

        unpinned = 0
        for axis, results in by_axis.items():
            # A stack tried once was picked for having failed, so it says nothing of how often the bug shows.
            repeated = [it for group, fails in results if fails for it in group if history.judged(it) > 1]
            known = frozenset(repeated[:_MOST_KNOWN] if isinstance(self._noise_model, PassFailModel) else ())
            edges = [index for index, (a, b) in enumerate(pairwise(results), 1) if a[1] != b[1]]
            for before, edge, after in zip([0, *edges], edges, [*edges[1:], len(results)], strict=False):
                left, right = results[edge - 1][0][-1], results[edge][0][0]
                step, far = Step(left, right), results[after - 1][0][-1]
                if not results[edge][1]:
                    step, far = Step(right, left), results[before][0][0]
                unpinned += 1
                with self.branch():
                    flip = self._explainer.pin(Flip(step.failing, (step,), known), elsewhere)
                    unpinned -= 1
                    if flip:
                        self._accept(flip, [_Reach(flip.steps[0], {axis: span(flip.start[axis], far[axis])})])
                    else:
                        self.result.unexplained.append((step.passing, step.failing))
        return not unpinned


def confidence(flip: Flip) -> float:
    """The chance that every step is real, taking no credit for their errors coinciding."""
    return max(1 - sum(1 - (step.confidence or 0.0) for step in flip.steps), 0.0)
