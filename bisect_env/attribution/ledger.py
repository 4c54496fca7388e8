"""One probe's trials, sorted by stack. Adding a trial takes constant time, and nothing here depends on costs."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from bisect_env.attribution.reading import LOADER_ERROR, NO_DEVICE, Reading, read
from bisect_env.attribution.space import Point, Space
from bisect_env.attribution.statistics import runs_to_catch
from bisect_env.attribution.witnesses import Holdings
from bisect_env.model.plan import Plan
from bisect_env.model.probe import Probe
from bisect_env.model.trial import Trial

_UNDECLARED_FLAKE = 0.5
_CHANGED_IN_A_ROW = 4  # trials with something held changed, after which the machine is taken to be another one


@dataclass(slots=True)
class Tally:
    """The trials of one stack."""

    passes: list[Trial] = field(default_factory=list)
    failures: dict[str, list[Trial]] = field(default_factory=dict)  # by way
    untestable: list[Reading] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)  # all but those that a wedged GPU spoiled

    @property
    def failed(self) -> int:
        return sum(map(len, self.failures.values()))

    @property
    def way(self) -> str | None:
        """How it fails: the first way seen, until another is clearly more common."""
        most = max(map(len, self.failures.values()), default=0)
        return next((way for way, trials in self.failures.items() if most < 2 * len(trials)), None)


_UNTRIED = Tally()


class Ledger:
    def __init__(self, plan: Plan, probe: Probe, trials: Iterable[Trial] = ()) -> None:
        self.plan = plan
        self.probe = probe
        self.space = Space(plan)
        self.rarest = min(probe.flaky or 1.0, _UNDECLARED_FLAKE)
        self.runs = runs_to_catch(self.rarest)  # of each end, before no-difference
        self.patience = 4 * self.runs  # passes after which a stack's only failure is taken for a stray one
        self._expected: str | None = None
        self._clear()
        for trial in trials:
            self.add(trial)

    def _clear(self) -> None:
        self.readings: list[tuple[Point, Reading]] = []
        self.tallies: dict[Point, Tally] = {}
        self.bug: str | None = None  # the way of failing that counts; see `choose_bug`
        self.hang: Trial | None = None  # one that no passing control has followed yet
        self.spoiled: Reading | None = None  # the last trial, if it was a control that did not pass
        self.blamed: set[tuple[tuple[int, int], ...]] = set()  # positions on axes that obstacles were laid to
        self._ways: dict[str, int] = {}
        self._holdings = Holdings(self.plan)
        self._changed: list[str] = []

    def add(self, trial: Trial) -> None:
        if trial.probe != self.probe.name:
            return
        point = self.space.point(trial.stack)
        reading = read(self.probe, trial, self._expected)
        first_output = self._expected is None and trial.signs.stdout is not None and reading.reason is None
        if first_output and point == self.space.baseline:
            self._expected = trial.signs.stdout
            earlier = self.readings
            self._clear()
            for _, each in earlier:
                self.add(each.trial)

        self.spoiled = None
        if self.hang and self.good(point) and reading.reason and not trial.obstacle:
            reason = f"the control after the hang in trial {self.hang.id} did not pass ({reading.reason})"
            self.spoiled = Reading(trial, reason=reason)
            self.readings.append((point, self.spoiled))
            return
        self.hang = trial if trial.observation.timed_out and not trial.obstacle else None

        if reading.way or not reading.reason:
            changed = self._holdings.admit(trial)
            self._changed = [*self._changed, changed][-_CHANGED_IN_A_ROW:] if changed else []
            reading = Reading(trial, reason=changed) if changed else reading
        self._enter(point, reading)

    def _enter(self, point: Point, reading: Reading) -> None:
        trial = reading.trial
        self.readings.append((point, reading))
        tally = self.tallies.setdefault(point, Tally())
        tally.trials.append(trial)
        if reading.way:
            tally.failures.setdefault(reading.way, []).append(trial)
            self._ways[reading.way] = self._ways.get(reading.way, 0) + 1
        elif reading.reason:
            tally.untestable.append(reading)
        else:
            tally.passes.append(trial)
        if trial.obstacle:
            names = {self.space.leader(it).name for it in self.plan.factors if it.name in trial.obstacle.factors}
            if axes := sorted(self.space.axes[name] for name in names if name in self.space.axes):
                self.blamed.add(tuple((axis, point[axis]) for axis in axes))

    def choose_bug(self) -> None:
        """Rule 3: the bug is the way the failing end fails, or with no such end the first way that recurs."""
        ends = [self.tally(point) for point in (self.space.candidate, self.space.baseline)]
        if self.probe.metric:
            # One crash among good measurements does not turn a question of speed into one of crashes.
            ends = [end for end in ends if end.failed > 1 or not end.passes]
        else:
            ends = [end for end in ends if end.failed > 1 or len(end.passes) < self.patience]
        ends = [end for end in ends if end.failed]
        if ends:
            self.bug = max(ends, key=lambda end: (end.failed / (end.failed + len(end.passes)), end.failed)).way
        else:
            # Between passing ends, a stack that cannot load is more likely a bad mix than the bug.
            ways = () if self.probe.metric else self._ways
            self.bug = min(ways, key=lambda way: (way in (NO_DEVICE, LOADER_ERROR), self._ways[way] < 2), default=None)

    @property
    def changed(self) -> str | None:
        """Set once something held has changed for good, so that no later trial can pair with an earlier one."""
        return self._changed[-1] if len(self._changed) == _CHANGED_IN_A_ROW else None

    def tally(self, point: Point) -> Tally:
        return self.tallies.get(point, _UNTRIED)

    def failures(self, point: Point) -> list[Trial]:
        """The trials of a stack that show the bug."""
        return self.tally(point).failures.get(self.bug or "", [])

    def counts(self, point: Point) -> tuple[int, int]:
        """How often a stack showed the bug, and how often it passed."""
        tally = self.tallies.get(point)
        return (len(tally.failures.get(self.bug or "", ())), len(tally.passes)) if tally else (0, 0)

    def judged(self, point: Point) -> int:
        return sum(self.counts(point))

    def ends_in_turn(self) -> list[Point]:
        """The end with fewer trials first. They take turns as A B B A, so that nothing periodic keeps to one."""
        last = self.readings[-1][0] if self.readings else None
        return sorted((self.space.baseline, self.space.candidate), key=lambda end: (self.judged(end), end != last))

    def good(self, point: Point) -> bool:
        """Whether a stack can serve as a control."""
        tally = self.tally(point)
        return bool(tally.passes) and not tally.failures and not self.blocked(point)

    def blocked(self, point: Point) -> bool:
        """Whether a stack is not to be tried (again): it is excluded, untestable, or hardly ever testable."""
        tally = self.tallies.get(point)
        if tally is None:
            return self.space.excluded(point)
        judged = self.judged(point)
        if judged:
            return len(tally.trials) - judged >= 3 + 3 * judged
        # The whole run rests on the ends, so they get a second chance unless the obstacle is sure to recur.
        patient = point in (self.space.baseline, self.space.candidate) and not tally.trials[-1].obstacle
        return len(tally.trials) >= (3 if patient else 1)

    def suspect(self, point: Point) -> bool:
        """Whether a stack has the values that made another one untestable."""
        return any(all(point[axis] == at for axis, at in values) for values in self.blamed)
