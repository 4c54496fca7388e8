"""Turns a deduction into one probe's entry in the report."""

import statistics
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product

from bisect_env.attribution import reasons
from bisect_env.attribution.remedy import remedy, unproved_pins
from bisect_env.attribution.verdicts import never_varied, verdicts
from bisect_env.model.plan import Plan
from bisect_env.model.probe import Probe
from bisect_env.model.report import OTHERS, Cause, Change, Conclusion, Finding, Judged, Outcome, Remedy, Row, Verdict
from bisect_env.model.trial import Trial
from bisect_env.search.bugs import Ending, error_of, in_words
from bisect_env.search.comparable import co_changes, flaw, one_sided
from bisect_env.search.deduction import SURE, Deduction, confidence, deduce
from bisect_env.search.history import History
from bisect_env.search.metric.model import MetricModel
from bisect_env.search.minimize import Explainer, Flip, Step
from bisect_env.search.space import Point, Space, apart, moved, span

_MOST_CONFIDENCE = 0.999  # the model behind the figure is not surer than this
_MOST_PAIRS = 100
_Ties = tuple[tuple[str, ...], ...]


def attribute(plan: Plan, probe: Probe, trials: Iterable[Trial], finished: bool = False) -> Finding:
    """What the trials of `probe` show, at any moment of a run. Those of other probes are passed over."""
    history = History(plan, probe, trials, finished)
    return _Writer(history, deduce(history)).finding()


class _Writer:
    def __init__(self, history: History, deduction: Deduction) -> None:
        self._history = history
        self._space = history.space
        self._deduction = deduction
        self._noise_model = deduction.noise_model
        self._measured = isinstance(deduction.noise_model, MetricModel)
        self._leanings: dict[Point, bool] = {}
        searched = [search.history for search in deduction.searches.values()]
        self._showing_a_bug = {trial.id for it in searched for point in it.tallies for trial in it.failures(point)}

    def finding(self) -> Finding:
        history = self._history
        flips, flaws = self._sound_flips()
        causes = tuple(cause for cause in map(self._cause, flips) if cause.changes)
        groups = (self._moving(step) for flip in flips for step in flip.steps)
        tied = tuple(dict.fromkeys(group for group in groups if len(group) > 1))
        conclusion, reason, tip = self._conclusion(flips, causes, tied, flaws)
        said = self._verdicts(flips, causes, tied, settled=bool(flips) or conclusion == "no-difference")
        judged = tuple(self._judge(point, ending) for point, ending in history.endings)
        cure = self._remedy(flips)
        return Finding(
            name=history.probe.name,
            conclusion=conclusion,
            reason=reason,
            next=tip,
            baseline=self._outcome(self._space.baseline),
            candidate=self._outcome(self._space.candidate),
            bug=self._noise_model.bug if any(each.outcome == "fail" for each in judged) else None,
            causes=causes,
            factors={name: verdict for name, (verdict, _) in said.items()},
            remarks={name: remark for name, (_, remark) in said.items() if remark},
            tied=tied,
            never_varied=never_varied(history),
            rows=tuple(self._rows(flips)),
            trials=judged,
            error=error_of(history.showing(history.bug.shown_by)[0]) or None if history.bug else None,
            remedy=cure,
            unproved_pins=() if cure else unproved_pins(history.plan, causes),
        )

    def _remedy(self, flips: Sequence[Flip]) -> Remedy | None:
        cure = self._deduction.cure
        if cure is None or not flips or reasons.left_behind(self._history):
            return None
        named = {name for flip in flips for step in flip.steps for name in self._moving(step)}
        return remedy(self._history, cure, named)

    def _sound_flips(self) -> tuple[list[Flip], list[str]]:
        """Those that are sure and have a pair of comparable trials for each step, and why others have none."""
        sound, flaws = [], []
        for flip in self._deduction.flips:
            if confidence(flip) >= SURE:
                pairs = [self._pair(flip, step) for step in flip.steps]
                why_not = [pair for pair in pairs if isinstance(pair, str)]
                flaws += why_not
                sound += [] if why_not else [flip]
        return sound, flaws

    def _conclusion(
        self, flips: list[Flip], causes: Sequence[Cause], tied: _Ties, flaws: list[str]
    ) -> tuple[Conclusion, str | None, str | None]:
        """With its reason, and the next thing to try."""
        if causes:
            return "attributed", None, reasons.beside_causes(self._history, self._deduction, self._doubts(flips))
        if words := reasons.inconclusive(self._history, self._deduction, tied, flaws):
            return "inconclusive", *words
        return "no-difference", *reasons.no_difference(self._history, self._deduction)

    def _verdicts(
        self, flips: list[Flip], causes: Sequence[Cause], tied: _Ties, *, settled: bool
    ) -> dict[str, tuple[Verdict, str | None]]:
        history, deduction = self._history, self._deduction
        over = not deduction.questions and not deduction.exhausted and not reasons.left_behind(history)
        named = {change.factor for cause in causes for change in cause.changes}
        said = verdicts(history, deduction, named, tied, over and settled)
        doubted = (name for name in self._doubts(flips) if said[name][0] in ("cleared", "bystander"))
        return said | dict.fromkeys(doubted, ("unknown", "results differed, without a sure boundary"))

    def _doubts(self, accepted: Sequence[Flip]) -> list[str]:
        """The factors of every difference that was seen, but did not become a cause or a tie."""
        kept = set(map(id, accepted))
        pairs = [
            (it.passing, it.failing) for flip in self._deduction.flips if id(flip) not in kept for it in flip.steps
        ]
        axes = {axis for pair in (*pairs, *self._deduction.unexplained) for axis in apart(*pair)}
        return [self._space.factors[axis].name for axis in sorted(axes)]

    def _moving(self, step: Step) -> tuple[str, ...]:
        """The factors that a step changes, followers last."""
        changed = self._space.stack(step.passing).differences(self._space.stack(step.failing))
        return tuple(sorted(changed, key=lambda name: name not in self._space.axes))

    def _pair(self, flip: Flip, step: Step) -> tuple[Trial, Trial] | str:
        """A passing and a failing trial that may be compared, or why there are none."""
        history = self._deduction.searches[flip.bug].history
        passing, failing = history.tally(step.passing).passes, history.failures(step.failing)
        if flip.bug is None:
            passing, failing = _typical_first(passing), _typical_first(history.tally(step.failing).passes)
        why = None
        for pair in islice(product(passing, failing), _MOST_PAIRS):
            if (why := flaw(history.plan, *pair)) is None:
                return pair
        return why or "one of the two stacks has no trial"

    def _cause(self, flip: Flip) -> Cause:
        search = self._deduction.searches[flip.bug]
        changes = (
            self._change(search, step, pair)
            for step in flip.steps
            if len(step.axes) == 1 and not isinstance(pair := self._pair(flip, step), str)
        )
        shown = search.history.showing(flip.steps[0].failing)
        bug = in_words(shown[0]) if shown else search.noise_model.bug
        return Cause(min(round(confidence(flip), 3), _MOST_CONFIDENCE), tuple(changes), bug)

    def _change(self, search: Explainer, step: Step, pair: tuple[Trial, Trial]) -> Change:
        (axis,) = step.axes
        factor, (passing, failing) = self._space.factors[axis].name, pair
        low, high = sorted((step.passing[axis], step.failing[axis]))
        in_order = pair if low == step.passing[axis] else pair[::-1]
        names, details = co_changes(self._history.plan, factor, *in_order)
        return Change(
            factor=factor,
            passing=passing.stack[factor],
            failing=failing.stack[factor],
            pair=(passing.id, failing.id),
            untestable=tuple(self._space.name(axis, position) for position in span(low, high)[1:-1]),
            co_changes=names,
            effect=search.noise_model.effect(step.passing, step.failing),
            details=details,
            one_sided=one_sided(passing, failing),
        )

    def _leans(self, point: Point) -> bool:
        if point not in self._leanings:
            self._leanings[point] = self._noise_model.leans(point)
        return self._leanings[point]

    def _searched(self, point: Point) -> History:
        """The trials as read for the bug that this stack shows, or else for the first bug."""
        histories = (search.history for search in self._deduction.searches.values())
        return next((history for history in histories if history.judged(point)), self._history)

    def _at_an_untold_end(self, point: Point) -> bool:
        """With ends that fail in different ways, neither way has a better claim to be the bug."""
        return self._deduction.ends is None and point in (self._space.baseline, self._space.candidate)

    def _outcome(self, point: Point) -> Outcome | None:
        """Of a stack, taking its trials together."""
        history = self._history
        if history.judged(point):
            contrast = self._deduction.ends.contrast if self._deduction.ends else None
            fails = point == contrast[1] if contrast and point in contrast else self._leans(point)
            return "fail" if fails else "pass"
        if self._searched(point).bug != history.bug or (
            self._at_an_untold_end(point) and history.tally(point).failures
        ):
            return "fail"
        return "untestable" if history.blocked(point) or point in history.tallies else None

    def _judge(self, point: Point, ending: Ending) -> Judged:
        trial, metric = ending.trial, ending.trial.output.metric
        if ending.way is None and ending.reason is None:
            if self._measured and self._leans(point):
                return Judged(trial, "fail", self._noise_model.bug, metric)
            return Judged(trial, "pass", None, metric)
        if ending.way is None:
            return Judged(trial, "untestable", ending.reason)
        if trial.id in self._showing_a_bug or self._at_an_untold_end(point):
            return Judged(trial, "fail", in_words(ending))
        return Judged(trial, "untestable", f"fails another way ({in_words(ending)})")

    def _rows(self, flips: Sequence[Flip]) -> Iterator[Row]:
        for start, rows in _blocks(self._space, flips, self._deduction.swept).items():
            if first := self._row(None, start):
                yield first
                changed = ((self._space.factors[apart(start, row)[0]].name, row) for row in dict.fromkeys(rows))
                yield from filter(None, (self._row(name, row) for name, row in changed))
                if flips and start == flips[0].start and (shared := self._deduction.shared_row):
                    yield from filter(None, [self._row(OTHERS, shared)])

    def _row(self, changed: str | None, point: Point) -> Row | None:
        outcome, tally = self._outcome(point), self._history.tally(point)
        if outcome is None:
            return None
        failures, passes = self._searched(point).counts(point)
        agreeing = {"pass": passes, "fail": passes if self._measured and passes else failures or tally.failed}
        metrics = [metric for trial in tally.passes if (metric := trial.output.metric) is not None]
        return Row(
            changed=changed,
            stack=self._space.stack(point),
            outcome=outcome,
            agreeing=agreeing.get(outcome, len(tally.trials)),
            trials=tuple(trial.id for trial in tally.trials),
            note=self._note(point, outcome),
            metric=statistics.median(metrics) if metrics else None,
        )

    def _note(self, point: Point, outcome: Outcome) -> str:
        tally = self._history.tally(point)
        if outcome == "fail" and tally.usual_failure and len(self._deduction.searches) > 1:
            return in_words(tally.usual_failure)
        if tally.trials:
            return ""
        broken = self._history.plan.broken(self._space.stack(point))
        return broken.reason if broken else "excluded"


def _blocks(space: Space, flips: Sequence[Flip], swept: Point | None) -> dict[Point, list[Point]]:
    """The table: each stack that a block starts from, with the stacks that differ from it in one factor."""
    blocks: dict[Point, list[Point]] = {}
    for flip in flips:
        _add_flip(space, flip, blocks)
    if swept is not None:
        sizes = (len(factor.values) for factor in space.factors)
        values = [moved(swept, axis, position) for axis, size in enumerate(sizes) for position in range(size)]
        blocks[swept] = [point for point in (*values, *blocks.pop(swept, ())) if point != swept]
    elif not flips:
        blocks[space.baseline] = [row for _, row in space.rows(space.baseline, range(len(space.factors)))]
    if not flips and not any(space.candidate in rows for rows in blocks.values()):
        blocks.setdefault(space.candidate, [])
    return blocks


def _add_flip(space: Space, flip: Flip, blocks: dict[Point, list[Point]]) -> None:
    for step in flip.steps:
        if len(step.axes) == 1:
            blocks.setdefault(step.failing, []).append(step.passing)
    others = sorted(set(range(len(flip.start))).difference(*(step.axes for step in flip.steps)))
    blocks.setdefault(flip.start, []).extend(row for _, row in space.rows(flip.start, others))
    for step in flip.steps:
        if len(step.axes) > 1:
            blocks.setdefault(step.failing, [])
            blocks.setdefault(step.passing, [])


def _typical_first(trials: Sequence[Trial]) -> list[Trial]:
    middle = statistics.median(trial.output.metric or 0.0 for trial in trials) if trials else 0.0
    return sorted(trials, key=lambda trial: abs((trial.output.metric or 0.0) - middle))
