"""One probe's trials, sorted by stack. Adding a trial takes constant time, and nothing here depends on costs."""

from collections import Counter
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field

from bisect_env.judge import work
from bisect_env.judge.failures import Failure, usual
from bisect_env.judge.outcome import HANG, LOADER_ERROR, NO_DEVICE, SWALLOWED
from bisect_env.model.plan import Plan
from bisect_env.model.probe import Probe
from bisect_env.model.trial import Trial
from bisect_env.search.bugs import Bug, Ending, bug_of, failure_of, read, swallowing
from bisect_env.search.comparable import Holdings
from bisect_env.search.paths import Paths
from bisect_env.search.space import Point, Space
from bisect_env.search.statistics import runs_to_catch
from bisect_env.search.turns import Result

_UNDECLARED_FLAKE = 0.5
_CHANGED_IN_A_ROW = 4  # trials with something held changed, after which the machine is taken to be another one


@dataclass(slots=True)
class Tally:
    """The trials of one stack."""

    passes: list[Trial] = field(default_factory=list)
    failures: dict[Failure, list[Ending]] = field(default_factory=dict)
    untestable: list[Ending] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)  # all but those that a wedged GPU spoiled

    @property
    def failed(self) -> int:
        return sum(map(len, self.failures.values()))

    @property
    def mostly_passes(self) -> bool:
        return len(self.passes) > self.failed

    @property
    def usual_failure(self) -> Ending | None:
        return self.failures[usual(self.failures)][0] if self.failures else None

    @property
    def way(self) -> str | None:
        return self.usual_failure.way if self.usual_failure else None


_UNTRIED = Tally()


class History:
    def __init__(self, plan: Plan, probe: Probe, trials: Iterable[Trial] = (), finished: bool = False) -> None:
        self._finished = finished
        self.plan = plan
        self.probe = probe
        self.space = Space(plan)
        self.paths = Paths(self.space)
        self._used: dict[Point, tuple[str, ...]] = {}  # by the first trial of each end
        self.rarest = min(probe.flaky or 1.0, _UNDECLARED_FLAKE)
        self.runs = runs_to_catch(self.rarest)  # of each end, before no-difference
        self.patience = 4 * self.runs  # passes after which a stack's only failure is taken for a stray one
        self._expected: str | None = None  # the baseline's stdout, for same_output
        self.harmless: frozenset[str] | None = None  # the swallowed failures of both ends; None while none count
        self.left_behind: tuple[str, ...] = ()  # files that trials wrote, also for earlier probes, and later ones saw
        self._written: dict[str, None] = {}
        self._clear()
        for trial in trials:
            self.add(trial)

    def _clear(self) -> None:
        self.endings: list[tuple[Point, Ending]] = []
        self.tallies: dict[Point, Tally] = {}
        self.bug: Bug | None = None  # the failures that count; see `choose_bug`
        self.hang: Trial | None = None  # one that no passing control has followed yet
        self.spoiled: Ending | None = None  # the last trial, if it was a control that did not pass
        self.blamed: set[tuple[tuple[int, int], ...]] = set()  # positions on axes that obstacles were laid to
        self.last_pass = 0  # its id
        self.slowest_pass = 0.0  # seconds
        self._hangs_at_times = False  # whether a stack has both passed and hung
        self._swallowing = False  # whether any trial had a swallowed failure
        self._failed: Counter[Failure] = Counter()
        self._counts: dict[Point, tuple[int, int]] = {}
        self._holdings = Holdings(self.plan)
        self._changed: list[str] = []

    def add(self, trial: Trial) -> None:
        self._written.update(dict.fromkeys(trial.observation.left_behind))
        if trial.probe != self.probe.name:
            return
        self.left_behind = tuple(self._written)
        point = self.space.point(trial.stack)
        self._note_use(point, trial)
        first_output = self._expected is None and trial.output.stdout is not None and point == self.space.baseline
        if first_output and read(self.probe, trial, None).reason is None:
            self._expected = trial.output.stdout
            self._read_again()
        self._admit(point, trial)
        if self._swallowing and (harmless := self._swallowed_at_both_ends()) != self.harmless:
            self.harmless = harmless
            self._read_again()

    def _note_use(self, point: Point, trial: Trial) -> None:
        space = self.space
        if trial.witness.used is not None and point in (space.baseline, space.candidate) and point not in self._used:
            self._used[point] = trial.witness.used
            used = {name for names in self._used.values() for name in names}
            self.paths.put_last(axis for axis in space.shared if space.factors[axis].name not in used)

    def _read_again(self) -> None:
        earlier = self.endings
        self._clear()
        for point, ending in earlier:
            self._admit(point, ending.trial)

    def _swallowed_at_both_ends(self) -> frozenset[str] | None:
        """None unless both ends exit with 0: a probe that tells them apart by itself keeps its meaning."""
        swallowed, failed = [], 0
        for end in map(self.tally, (self.space.baseline, self.space.candidate)):
            endings = [ending for each in end.failures.values() for ending in each]
            quiet = [*end.passes, *(ending.trial for ending in endings if ending.way == SWALLOWED)]
            if not quiet:
                return None
            failed += len(end.passes) + len(endings) - len(quiet)
            swallowed.append(frozenset(step for trial in quiet for step in trial.output.swallowed))
        return swallowed[0] & swallowed[1] if failed < 2 else None

    def _read(self, trial: Trial) -> Ending:
        ending = read(self.probe, trial, self._expected)
        if not ending.reason and self.plan.fix and (why := self.evades(trial, self.space.baseline)):
            return Ending(trial, reason=f"it passes, but {why}")
        if ending.reason or not trial.output.swallowed:
            return ending
        self._swallowing = True
        steps = set() if self.harmless is None else set(trial.output.swallowed) - self.harmless
        return swallowing(trial, steps) if steps else ending

    def evades(self, trial: Trial, failing: Point) -> str | None:
        """How a trial that passed has left out the work at which a stack fails."""
        failure = self.tally(failing).usual_failure
        if failure is None or trial.stack == failure.trial.stack:
            return None
        return work.left_out(failure.trial.output.work, trial.output.work)

    def _admit(self, point: Point, trial: Trial) -> None:
        ending = self._read(trial)
        self.spoiled = None
        if self.hang and self.good(point) and ending.reason and not trial.obstacle:
            reason = f"the control after the hang in trial {self.hang.id} did not pass ({ending.reason})"
            self.spoiled = Ending(trial, reason=reason)
            self.endings.append((point, self.spoiled))
            return
        self.hang = trial if trial.observation.timed_out and not trial.obstacle else None

        if ending.way or not ending.reason:
            changed = self._holdings.admit(trial)
            self._changed = [*self._changed, changed][-_CHANGED_IN_A_ROW:] if changed else []
            ending = Ending(trial, reason=changed) if changed else ending
        self._enter(point, ending)

    def _enter(self, point: Point, ending: Ending) -> None:
        trial = ending.trial
        self.endings.append((point, ending))
        tally = self.tallies.setdefault(point, Tally())
        tally.trials.append(trial)
        self._counts.pop(point, None)
        if ending.way:
            failure = failure_of(self.probe, ending)
            tally.failures.setdefault(failure, []).append(ending)
            self._failed[failure] += 1
        elif ending.reason:
            tally.untestable.append(ending)
        else:
            tally.passes.append(trial)
            self.last_pass = trial.id
            self.slowest_pass = max(self.slowest_pass, trial.observation.wall)
        if tally.passes and any(failure.way == HANG for failure in tally.failures):
            self._hangs_at_times = True
        if trial.obstacle:
            names = {self.space.leader(it).name for it in self.plan.factors if it.name in trial.obstacle.factors}
            if axes := sorted(self.space.axes[name] for name in names if name in self.space.axes):
                self.blamed.add(tuple((axis, point[axis]) for axis in axes))

    def choose_bug(self) -> None:
        """The bug is how the failing end fails, or with no such end the first failure that recurs."""
        ends = [point for point in (self.space.candidate, self.space.baseline) if self._fails_of_itself(point)]
        if ends:
            self._set_bug(max(ends, key=self._failure_rate))
        elif self.probe.metric or not self._failed:
            self._set_bug(None)
        else:
            self._set_bug(min((it for it, tally in self.tallies.items() if tally.failures), key=self._unlikely_bug))

    def _fails_of_itself(self, end: Point) -> bool:
        tally = self.tally(end)
        if not tally.failed or not tally.passes:
            return bool(tally.failed)
        if self.probe.metric:
            # A few crashes among good measurements do not turn a question of speed into one of crashes.
            return tally.failed > 1 and 4 * tally.failed >= len(tally.passes)
        return tally.failed > 1 or len(tally.passes) < self.patience

    def _failure_rate(self, point: Point) -> tuple[float, int]:
        tally = self.tally(point)
        # Between ends that never pass, the candidate stays the choice however often the baseline is repeated.
        return tally.failed / (tally.failed + len(tally.passes)), tally.failed if tally.passes else 0

    def _unlikely_bug(self, point: Point) -> tuple[bool, bool]:
        return self.cannot_load(point), self._failed[usual(self.tally(point).failures)] < 2

    def cannot_load(self, point: Point) -> bool:
        """Between stacks that work, one that cannot load is more likely a bad mix than a bug."""
        return self.tally(point).way in (NO_DEVICE, LOADER_ERROR)

    def _set_bug(self, shown_by: Point | None) -> None:
        stacks = {point: tally.failures for point, tally in self.tallies.items() if tally.failures}
        bug = None if shown_by is None else bug_of(shown_by, stacks)
        if bug != self.bug:
            self.bug, self._counts = bug, {}

    def about(self, point: Point) -> "History":
        """The same trials, to be read only, with the bug that this stack shows in place of the chosen one."""
        other = copy(self)
        other._set_bug(point)
        return other

    def error_may_vary(self) -> bool:
        """Whether another error has been seen before repeats have shown how much the bug's own error varies."""
        bug = self.bug
        if bug is None or self.counts(bug.shown_by)[0] >= 3 or len(self.tally(bug.shown_by).trials) >= self.runs:
            return False
        return any(failure.way == bug.way and failure not in bug.failures for failure in self._failed)

    @property
    def near_timeout(self) -> bool:
        """Whether a stack that passes has also run into the timeout, which is not far above its normal time."""
        if self.spoiled and self.spoiled.trial.observation.timed_out:
            return self.slowest_pass >= self.probe.timeout / 4
        return self._hangs_at_times and self.slowest_pass >= self.probe.timeout / 2

    @property
    def changed(self) -> str | None:
        """Set once something held has changed for good, so that no later trial can pair with an earlier one."""
        return self._changed[-1] if len(self._changed) == _CHANGED_IN_A_ROW else None

    def tally(self, point: Point) -> Tally:
        return self.tallies.get(point, _UNTRIED)

    def showing(self, point: Point) -> list[Ending]:
        """The trials of a stack that show the bug, in their order."""
        counted = self.bug.failures if self.bug else ()
        found = (each for failure, each in self.tally(point).failures.items() if failure in counted)
        return sorted((ending for each in found for ending in each), key=lambda ending: ending.trial.id)

    def failures(self, point: Point) -> list[Trial]:
        return [ending.trial for ending in self.showing(point)]

    def counts(self, point: Point) -> tuple[int, int]:
        """How often a stack showed the bug, and how often it passed."""
        if point not in self.tallies:
            return 0, 0
        if point not in self._counts:
            self._counts[point] = len(self.showing(point)), len(self.tallies[point].passes)
        return self._counts[point]

    def results(self) -> list[Result]:
        """The trials that passed or showed the bug, in their order."""
        shown = {trial.id for point in self.tallies for trial in self.failures(point)}
        return [
            Result(ending.trial.id, point, ending.trial.id in shown)
            for point, ending in self.endings
            if ending.reason is None or ending.trial.id in shown
        ]

    def fails_otherwise(self, point: Point) -> bool:
        """Whether a stack has only failed, and never with the bug."""
        return bool(self.tally(point).failures) and not self.judged(point)

    def controlled(self, point: Point) -> bool:
        """Whether some trial passed after this stack had failed, so that the machine had not just gone bad."""
        return self.failures(point)[0].id < self.last_pass or self.predates_turns

    @property
    def predates_turns(self) -> bool:
        """Whether these trials were stored before errors were. Such pairs took no turns, and keep their answer."""
        return all(ending.trial.output.error is None for _, ending in self.endings)

    @property
    def closed(self) -> bool:
        """Whether release 1.0 finished this search. It asked for fewer runs, and no more can be had."""
        return self._finished and bool(self.endings) and self.predates_turns

    def judged(self, point: Point) -> int:
        return sum(self.counts(point))

    def ends_in_turn(self) -> list[Point]:
        """The end with fewer trials first. They take turns as A B B A, so that nothing periodic keeps to one."""
        last = self.endings[-1][0] if self.endings else None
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
