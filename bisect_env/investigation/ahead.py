"""Fetches, while a trial runs, what the next one will need."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from bisect_env.model.launch import Observation
from bisect_env.model.plan import Plan
from bisect_env.model.probe import Probe
from bisect_env.model.stack import Stack
from bisect_env.model.trial import Trial
from bisect_env.prepare.layer_fetcher import LayerFetcher
from bisect_env.search import Done, Search

Cost = Callable[[Stack], float]


class Ahead:
    """Only a layer that is needed whether the trial passes or fails is downloaded, which keeps to the announced size.

    For the others only their packages are looked up. Nothing happens beside a timed trial.
    """

    def __init__(self, fetcher: LayerFetcher) -> None:
        self._fetcher = fetcher
        self._threads: list[threading.Thread] = []
        self._seen: set[Stack] = set()

    def beside(self, plan: Plan, probe: Probe, trials: Sequence[Trial], step: Stack, cost: Cost) -> None:
        """`step` is about to be tried."""
        if probe.metric:
            while self._threads:
                self._threads.pop().join()
        elif step not in self._seen and plan.mode != "sweep" and not plan.fix and self._fetcher.may_download(probe):
            self._seen.add(step)
            self._fetcher.fetch([step], probe)
            own = [trial for trial in trials if trial.probe == probe.name]
            if work := self._fetcher.ahead(list(_next_stacks(plan, probe, own, step, cost)), probe):
                self._threads.append(threading.Thread(target=work, daemon=True))
                self._threads[-1].start()


def _next_stacks(plan: Plan, probe: Probe, trials: list[Trial], step: Stack, cost: Cost) -> Iterator[Stack | None]:
    """For each way in which `step` may end, what is tried next. The two ends are taken to differ."""
    ends = (plan.baseline, plan.candidate)
    if step in ends and {trial.stack for trial in trials} <= {*ends} - {step}:
        futures = [[Trial(code, probe.name, end, Observation(exit_code=code)) for code, end in enumerate(ends)]]
    else:
        failed = next((it for it in trials if it.observation.exit_code and not it.obstacle), None)
        passed = next((it for it in trials if it.observation.exit_code == 0 and not it.obstacle), None)
        futures = [[*trials, replace(it, id=trials[-1].id + 1, stack=step)] for it in (passed, failed) if it]
        if len(futures) < 2:
            yield None
    for future in futures:
        search = Search(plan, probe)
        for trial in future:
            search.tell(trial)
        following = search.ask(cost)
        yield None if isinstance(following, Done) else following
