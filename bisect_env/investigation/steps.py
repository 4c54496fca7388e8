"""What a line of progress says of a trial: what changed since the last one, and about how many remain."""

from collections.abc import Sequence

from bisect_env.judge.outcome import difference
from bisect_env.model.events import Tried
from bisect_env.model.plan import Plan
from bisect_env.model.probe import Probe
from bisect_env.model.stack import Stack
from bisect_env.model.trial import Trial
from bisect_env.search import estimate

_AFTER_A_FIX = 8  # trials that narrow and prove the first change that passes


class Steps:
    """Of one probe's search."""

    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._plan: Plan | None = None
        self._expected = self._later = 0

    def tried(self, plan: Plan, trials: Sequence[Trial]) -> Tried:
        """The event for the last of `trials`."""
        own = [trial for trial in trials if trial.probe == self._probe.name]
        stack = own[-1].stack
        before = own[-2].stack if len(own) > 1 else plan.baseline
        moved = (name for name in before.differences(stack) if plan.factor(name).follows is None)
        changed = tuple((name, before[name], stack[name]) for name in moved)
        return Tried(own[-1], changed, _end(plan, stack), self._remaining(plan, own), self._departs(plan, own))

    def _departs(self, plan: Plan, own: Sequence[Trial]) -> bool:
        actual, same = own[-1].output.stdout, self._probe.same_output
        if same is None or actual is None:
            return False
        printed = (trial.output.stdout for trial in own if trial.stack == plan.baseline)
        return difference(next((it for it in printed if it is not None), actual), actual, same.tolerance) is not None

    def _remaining(self, plan: Plan, own: Sequence[Trial]) -> int | None:
        if plan is not self._plan:
            names = [probe.name for probe in plan.probes]
            counts = [estimate(plan, probe).trials for probe in plan.probes[names.index(self._probe.name) :]]
            self._plan, self._expected, self._later = plan, counts[0], sum(counts[1:])
        if plan.fix and not plan.varies:
            return None  # what may fix it is not known yet
        left = (_expected_for_a_fix(plan, own) if plan.fix else self._expected) - len(own)
        # A search that has outrun its estimate has met noise or a second cause, and tends to go on in proportion.
        return self._later + (left if left > 0 else 1 - left // 2)


def _expected_for_a_fix(plan: Plan, own: Sequence[Trial]) -> int:
    """Every candidate, until one passes."""
    for count, trial in enumerate(own, 1):
        if trial.observation.exit_code == 0 and not (trial.obstacle or trial.output.wrong_output):
            return count + _AFTER_A_FIX
    return max(len(plan.suspects) + 1, len(own))


def _end(plan: Plan, stack: Stack) -> str:
    if stack not in (plan.baseline, plan.candidate):
        return ""
    if plan.fix:
        return "your stack"
    if any(factor.shared for factor in plan.factors) and plan.end_names[0] == "end":
        return "the good environment" if stack == plan.baseline else "the bad environment"
    return f"the {plan.end_names[1 if stack == plan.baseline else 2]}"
