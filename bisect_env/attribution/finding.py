"""Turns a deduction into one probe's entry in the report."""

import statistics
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product

from bisect_env.attribution import reasons
from bisect_env.attribution.deduction import SURE, Deduction, confidence, deduce
from bisect_env.attribution.flips import Flip, Step
from bisect_env.attribution.ledger import Ledger
from bisect_env.attribution.levels import Levels
from bisect_env.attribution.reading import Reading
from bisect_env.attribution.space import Point, apart, moved, span
from bisect_env.attribution.verdicts import never_varied, verdicts
from bisect_env.attribution.witnesses import co_changes, flaw, one_sided
from bisect_env.model.plan import Plan
from bisect_env.model.probe import Probe
from bisect_env.model.report import Cause, Change, Conclusion, Finding, Judged, Outcome, Row
from bisect_env.model.trial import Trial

_MOST_CONFIDENCE = 0.999  # the model behind the figure is not surer than this
_MOST_PAIRS = 100


def attribute(plan: Plan, probe: Probe, trials: Iterable[Trial]) -> Finding:
    """What the trials of `probe` show, at any moment of a run. Those of other probes are passed over."""
    ledger = Ledger(plan, probe, trials)
    return _Writer(ledger, deduce(ledger)).finding()


class _Writer:
    def __init__(self, ledger: Ledger, deduction: Deduction) -> None:
        self._ledger = ledger
        self._space = ledger.space
        self._deduction = deduction
        self._scale = deduction.scale
        self._measured = isinstance(deduction.scale, Levels)
        self._leanings: dict[Point, bool] = {}

    def finding(self) -> Finding:
        ledger, deduction = self._ledger, self._deduction
        sure = [flip for flip in deduction.flips if confidence(flip) >= SURE]
        flaws = [[why for step in flip.steps if isinstance(why := self._pair(step), str)] for flip in sure]
        flips = [flip for flip, why in zip(sure, flaws, strict=True) if not why]
        causes = tuple(cause for cause in map(self._cause, flips) if cause.changes)
        steps = [step for flip in flips for step in flip.steps]
        groups = (self._moving(step) for step in steps)
        tied = tuple(dict.fromkeys(group for group in groups if len(group) > 1))
        doubts = self._doubts(flips)

        conclusion: Conclusion = "attributed"
        reason, tip = None, None
        if not causes:
            words = reasons.inconclusive(ledger, deduction, tied, [why for whys in flaws for why in whys])
            conclusion = "inconclusive" if words else "no-difference"
            reason, tip = words or reasons.no_difference(ledger, deduction)
        elif deduction.questions:
            tip = f"The search for further causes has not finished. {reasons.RESUME}"
        elif doubts:
            tip = f"There may be more to it: results also differed with {', '.join(doubts)}, without a sure boundary."

        over = not deduction.questions and not deduction.exhausted
        named = {change.factor for cause in causes for change in cause.changes}
        said = verdicts(ledger, deduction, named, tied, over and (bool(flips) or conclusion == "no-difference"))
        said |= {
            name: ("unknown", "results differed, without a sure boundary")
            for name in doubts
            if said[name][0] == "cleared"
        }
        judged = tuple(self._judge(point, reading) for point, reading in ledger.readings)
        return Finding(
            name=ledger.probe.name,
            conclusion=conclusion,
            reason=reason,
            next=tip,
            baseline=self._outcome(self._space.baseline),
            candidate=self._outcome(self._space.candidate),
            bug=self._scale.bug if any(each.outcome == "fail" for each in judged) else None,
            causes=causes,
            factors={name: verdict for name, (verdict, _) in said.items()},
            remarks={name: remark for name, (_, remark) in said.items() if remark},
            tied=tied,
            never_varied=never_varied(ledger),
            rows=tuple(self._rows(flips)),
            trials=judged,
        )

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

    def _pair(self, step: Step) -> tuple[Trial, Trial] | str:
        """Rule 1: a passing and a failing trial that may be compared, or why there are none."""
        ledger = self._ledger
        passing = ledger.tally(step.passing).passes
        failing = ledger.tally(step.failing).passes if self._measured else ledger.failures(step.failing)
        if self._measured:
            passing, failing = _typical_first(passing), _typical_first(failing)
        why = None
        for pair in islice(product(passing, failing), _MOST_PAIRS):
            if (why := flaw(ledger.plan, *pair)) is None:
                return pair
        return why or "one of the two stacks has no trial"

    def _cause(self, flip: Flip) -> Cause:
        changes = (
            self._change(step, pair)
            for step in flip.steps
            if len(step.axes) == 1 and not isinstance(pair := self._pair(step), str)
        )
        return Cause(min(round(confidence(flip), 3), _MOST_CONFIDENCE), tuple(changes))

    def _change(self, step: Step, pair: tuple[Trial, Trial]) -> Change:
        (axis,) = step.axes
        factor, (passing, failing) = self._space.factors[axis].name, pair
        low, high = sorted((step.passing[axis], step.failing[axis]))
        in_order = pair if low == step.passing[axis] else pair[::-1]
        names, details = co_changes(self._ledger.plan, factor, *in_order)
        return Change(
            factor=factor,
            passing=passing.stack[factor],
            failing=failing.stack[factor],
            pair=(passing.id, failing.id),
            untestable=tuple(self._space.name(axis, position) for position in span(low, high)[1:-1]),
            co_changes=names,
            effect=self._scale.effect(step.passing, step.failing),
            details=details,
            one_sided=one_sided(passing, failing),
        )

    def _leans(self, point: Point) -> bool:
        if point not in self._leanings:
            self._leanings[point] = self._scale.leans(point)
        return self._leanings[point]

    def _outcome(self, point: Point) -> Outcome | None:
        """Of a stack, taking its trials together."""
        ledger = self._ledger
        if ledger.judged(point):
            contrast = self._deduction.ends.contrast if self._deduction.ends else None
            fails = point == contrast[1] if contrast and point in contrast else self._leans(point)
            return "fail" if fails else "pass"
        if self._deduction.ends is None and ledger.tally(point).failures:
            return "fail"  # with ends that fail in different ways, neither way is the bug
        return "untestable" if ledger.blocked(point) or point in ledger.tallies else None

    def _judge(self, point: Point, reading: Reading) -> Judged:
        trial, metric = reading.trial, reading.trial.signs.metric
        if reading.way is None and reading.reason is None:
            if self._measured and self._leans(point):
                return Judged(trial, "fail", self._scale.bug, metric)
            return Judged(trial, "pass", None, metric)
        if reading.way is None:
            return Judged(trial, "untestable", reading.reason)
        at_an_end = point in (self._space.baseline, self._space.candidate)
        if reading.way == self._ledger.bug or (self._deduction.ends is None and at_an_end):
            return Judged(trial, "fail", reading.reason)
        return Judged(trial, "untestable", f"fails another way ({reading.reason})")

    def _rows(self, flips: Sequence[Flip]) -> Iterator[Row]:
        space, swept = self._space, self._deduction.swept
        blocks: dict[Point, list[Point]] = {}
        for flip in flips:
            for step in flip.steps:
                if len(step.axes) == 1:
                    blocks.setdefault(step.failing, []).append(step.passing)
            own = {axis for step in flip.steps for axis in step.axes}
            others = space.rows(flip.start, (axis for axis in range(len(flip.start)) if axis not in own))
            blocks.setdefault(flip.start, []).extend(row for _, row in others)
            for step in flip.steps:
                blocks.setdefault(step.failing, [])
                if len(step.axes) > 1:
                    blocks.setdefault(step.passing, [])
        if swept is not None:
            sizes = (len(factor.values) for factor in space.factors)
            values = [moved(swept, axis, position) for axis, size in enumerate(sizes) for position in range(size)]
            blocks[swept] = [point for point in (*values, *blocks.pop(swept, ())) if point != swept]
        elif not flips:
            blocks[space.baseline] = [row for _, row in space.rows(space.baseline, range(len(space.factors)))]
        if not flips and not any(space.candidate in rows for rows in blocks.values()):
            blocks.setdefault(space.candidate, [])

        for start, rows in blocks.items():
            if first := self._row(None, start):
                yield first
                changed = ((space.factors[apart(start, row)[0]].name, row) for row in dict.fromkeys(rows))
                yield from filter(None, (self._row(name, row) for name, row in changed))

    def _row(self, changed: str | None, point: Point) -> Row | None:
        outcome, tally = self._outcome(point), self._ledger.tally(point)
        if outcome is None:
            return None
        failures, passes = self._ledger.counts(point)
        agreeing = {"pass": passes, "fail": passes if self._measured else failures or tally.failed}
        metrics = [metric for trial in tally.passes if (metric := trial.signs.metric) is not None]
        return Row(
            changed=changed,
            stack=self._space.stack(point),
            outcome=outcome,
            agreeing=agreeing.get(outcome, len(tally.trials)),
            trials=tuple(trial.id for trial in tally.trials),
            note="" if tally.trials else "excluded",
            metric=statistics.median(metrics) if metrics else None,
        )


def _typical_first(trials: Sequence[Trial]) -> list[Trial]:
    middle = statistics.median(trial.signs.metric or 0.0 for trial in trials) if trials else 0.0
    return sorted(trials, key=lambda trial: abs((trial.signs.metric or 0.0) - middle))
