"""Search and trials in turn, until every probe has its answer."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from bisect_env.attribution.reasons import after_wedge
from bisect_env.errors import MachineError, Paused
from bisect_env.host import Switch
from bisect_env.investigation import revising
from bisect_env.investigation.ahead import Ahead
from bisect_env.investigation.completing import completed
from bisect_env.investigation.constraints import constrained
from bisect_env.investigation.limits import Limits
from bisect_env.investigation.steps import Steps
from bisect_env.investigation.trial import TrialRunner
from bisect_env.journal import Journal, Masking, Run, RunFolder
from bisect_env.model.events import Notice, OnEvent, Trying
from bisect_env.model.launch import Observation
from bisect_env.model.plan import Plan
from bisect_env.model.probe import Probe
from bisect_env.model.stack import Stack
from bisect_env.model.trial import Trial
from bisect_env.prepare import Session, wiring
from bisect_env.search import Done, Search
from bisect_env.witness import obstacles

# From a plan, its failed trial and the package of each file, to the plan with what may fix the failure.
Widen = Callable[[Plan, Trial, Iterable[tuple[str, str]]], Plan]
_HEAD, _TAIL = 1500, 3000  # characters of each stream that the journal keeps; the run's folder has the rest


class Loop:
    def __init__(
        self,
        plan: Plan,
        trials: list[Trial],
        runner: TrialRunner,
        journal: Journal,
        folder: RunFolder,
        on_event: OnEvent,
    ) -> None:
        """New trials are appended to `trials`."""
        self.plan = plan
        self._trials = trials
        self._runner = runner
        self._journal = journal
        self._folder = folder
        self._on_event = on_event
        self._masking = Masking(plan)

    def run(self, session: Session, switch: Switch, limits: Limits, widen: Widen | None) -> bool:
        """Pauses only once no probe has anything left to do on the host as it is.

        False means that the plan has gained what may fix a failure, and goes on in a new session.
        """
        if self.plan.environment and not self._trials:
            self._adopt(completed(self.plan, session.packages.supplier), session)
        pause, ahead = None, Ahead(session.fetcher)
        for probe in self.plan.probes:
            try:
                if not self._search(probe, session, switch, limits, widen, ahead):
                    return False
            except Paused as asked:
                pause = pause or asked
        if pause:
            raise pause
        return True

    def _search(
        self, probe: Probe, session: Session, switch: Switch, limits: Limits, widen: Widen | None, ahead: Ahead
    ) -> bool:
        search, steps = self._resumed(probe), Steps(probe)
        earlier = [trial for trial in self._trials if trial.probe == probe.name]
        if not earlier:
            limits.allow_trial(len(self._trials))
            self._fetch_ends(probe, session)
        count, seconds = len(earlier), sum(trial.observation.wall for trial in earlier)

        def cost(stack: Stack) -> float:
            # In whole seconds, so that jitter in quick probes does not steer the search.
            running = max(1, round(seconds / max(count, 1) * (probe.warmup + 1)))
            return running + session.cost(stack, probe) + switch.cost(stack)

        while not isinstance(step := search.ask(cost), Done):
            if widen and self.plan.fix and not self.plan.varies and (failed := search.failed()):
                if self._widened(widen, probe, failed, session):
                    return False
                widen = None
            limits.allow_trial(len(self._trials))
            if revising.is_pending(self.plan, step):
                self._adopt(revising.revised(self.plan, step, session.packages.supplier, session.survey), session)
                search = self._resumed(probe)
                continue
            number = self._trials[-1].id + 1 if self._trials else 1
            self._on_event(Trying(number))
            ahead.beside(self.plan, probe, self._trials, step, cost)
            trial = self._runner.run(number, probe, step)
            trial = self._masking.trial(trial)
            self._folder.keep_output(trial.id, trial.observation)
            session.workspace.isolation.keep_trial(self._folder.path / "trials", trial.id)
            trial = self._journal.add(replace(trial, observation=_excerpt(trial.observation)))
            self._trials.append(trial)
            search.tell(trial)
            count, seconds = count + 1, seconds + trial.observation.wall
            self._on_event(steps.tried(self.plan, self._trials))
        if step.wedged:
            raise MachineError(step.wedged, after_wedge(self.plan))
        return True

    def _widened(self, widen: Widen, probe: Probe, failed: Trial, session: Session) -> bool:
        packages = session.assemble(failed.stack, probe).packages
        old, plan = self.plan, widen(self.plan, failed, packages.owners_by_path() if packages else ())
        if not plan.varies:
            return False
        plan = constrained(plan) if plan.environment else plan
        # A layer leaves out what other factors bring, so beside new ones it is not the layer that it was.
        if {it.name for it in plan.factors if it.kind == "component"} - old.baseline.keys() or any(
            plan.baseline.get(name) != value for name, value in old.baseline.items()
        ):
            self._trials.clear()
            self._journal.rewrite(Run(plan, "interrupted", ()))
        self._adopt(plan, session)
        return True

    def _resumed(self, probe: Probe) -> Search:
        search = Search(self.plan, probe)
        for trial in self._trials:
            search.tell(trial)
        return search

    def _adopt(self, plan: Plan, session: Session) -> None:
        """Goes on with a plan that knows more."""
        old, self.plan = self.plan, plan
        if self._trials and plan.baseline.keys() != old.baseline.keys():
            self._trials[:] = [revising.restated(trial, old, plan) for trial in self._trials]
            self._journal.rewrite(Run(plan, "interrupted", tuple(self._trials)))
        else:
            self._journal.revise(plan)
        session.plan = self._runner.plan = plan
        for note in plan.notes[len(old.notes) :]:
            self._on_event(Notice(note))

    def _fetch_ends(self, probe: Probe, session: Session) -> None:
        """Both at once, and with word of a glibc that is too old before any trial."""
        ends = (self.plan.baseline, self.plan.candidate)
        session.fetcher.fetch(ends, probe)
        reasons = set()
        for stack in ends:
            held = (
                (factor.name, session.fetcher.held(factor.name, stack)) for factor in session.fetcher.factors(probe)
            )
            layers = {name: layer for name, layer in held if layer}
            if obstacle := obstacles.too_new(layers, wiring.image_of(self.plan, stack).glibc):
                reasons.add(f"Untestable: {obstacle.reason}.")
        for reason in sorted(reasons - set(self.plan.notes)):
            self._on_event(Notice(reason))


def _excerpt(observation: Observation) -> Observation:
    def cut(text: str) -> str:
        if len(text) <= _HEAD + _TAIL:
            return text
        return f"{text[:_HEAD]}\n[...]\n{text[-_TAIL:]}"

    return replace(observation, stdout=cut(observation.stdout), stderr=cut(observation.stderr))
