"""Trials and accuracy on seeded planted faults, with git-bayesect, picire and `git bisect` run beside the search.

    pip install --group peers
    python -m benchmarks.search [--runs N] [steady flaky peers joint metric noise time scale]

Trials count every run, both ends and confirmation included. Exits 1 if a target is missed.
"""

import argparse
import gc
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from functools import cache

from tabulate import tabulate

from bisect_env.search import Done, Search
from tests.search.planted import (
    PROBE,
    TIMED,
    Numbers,
    bursts,
    cause,
    drifting,
    flaky,
    from_trial,
    plan_of,
    run,
    throttled,
    trial_of,
    with_outliers,
)


@dataclass(frozen=True)
class Score:
    right: float
    wrong: float
    trials: float
    alike: float = 0.0  # the share of runs that ended in "no difference"

    @classmethod
    def of(cls, results):
        """Each result is whether it was right, whether it named anything, and then the other fields."""
        right, named, *others = map(statistics.mean, zip(*results, strict=True))
        return cls(right, named - right, *others)

    def row(self, case, tool="bisect-env", target="", met=None):
        return case, tool, f"{self.right:.1%}", f"{self.wrong:.1%}", f"{self.trials:.1f}", target, met

    def held_to(self, case, right=None, wrong=None, trials=None):
        """A row with a target: at least so often right, at most so often wrong, in at most so many trials."""
        checks = {}
        if right is not None:
            checks[f"{right:.1%} right"] = self.right >= right
        if wrong is not None:
            checks[f"{wrong:.1%} wrong"] = self.wrong <= wrong + 1e-9
        if trials is not None:
            checks[f"{trials:g} trials"] = round(self.trials, 1) <= trials
        return self.row(case, target=", ".join(checks), met=all(checks.values()))


def planted(seed, factors, values, joint=1):
    """The first failing position of each factor in a cause."""
    source = random.Random(f"fault {seed}")
    return {f"f{index}": source.randrange(1, values) for index in source.sample(range(factors), joint)}


def holds(fault):
    return lambda at: all(at[name] >= first for name, first in fault.items())


def ours(runs, factors, values, behave=lambda fault, seed: fault, mode="quick", probe=PROBE, joint=1, real=True):
    plan = plan_of({f"f{index}": values for index in range(factors)}, mode)
    results = []
    for seed in range(runs):
        fault = planted(seed, factors, values, joint)
        done = run(plan, behave(holds(fault), seed), probe)
        expected = {cause(**{name: (first - 1, first) for name, first in fault.items()})}
        alike = done.finding.conclusion == "no-difference"
        results.append((real and done.causes == expected, bool(done.causes), len(done.trials), alike))
    return Score.of(results)


def failing(rate, stray=0.0):
    return lambda fault, seed: flaky(fault, rate, seed, stray)


def slower(ratio):
    return lambda fault, seed: drifting(lambda at: ratio if fault(at) else 1.0, seed)


def bayesect(runs, values, rate):
    """The loop of `git bayesect run` with its default priors and confidence. Its index 0 is the newest commit."""
    from git_bayesect import Bisector

    results = []
    for seed in range(runs):
        fault = planted(seed, 1, values)
        fails, bisector, trials = flaky(holds(fault), rate, seed), Bisector([1.0] * values), 0
        while bisector.distribution.max() < 0.95:
            index = bisector.select()
            bisector.record(index, fails({"f0": values - 1 - index}))
            trials += 1
        results.append((values - 1 - int(bisector.distribution.argmax()) == fault["f0"], True, trials))
    return Score.of(results)


def git_bisect(runs, values, rate):
    """Real `git bisect`, which is told the two ends. Its choices depend on the answers alone, so they are kept."""
    with tempfile.TemporaryDirectory() as folder:

        def git(*arguments):
            command = ["git", "-C", folder, "-c", "user.name=bench", "-c", "user.email=bench@localhost", *arguments]
            return subprocess.run(command, check=True, capture_output=True, text=True).stdout

        git("init")
        for position in range(values):
            git("commit", "--allow-empty", "--message", str(position))
        commits = git("rev-list", "HEAD").split()

        @cache
        def after(answers):
            said = git("bisect", "start", commits[0], commits[-1])
            for answer in answers:
                said = git("bisect", answer)
            over = "is the first" in said
            return over, int(git("log", "-1", "--format=%s", "refs/bisect/bad" if over else "HEAD"))

        results = []
        for seed in range(runs):
            fault = planted(seed, 1, values)
            fails, answers = flaky(holds(fault), rate, seed), ()
            while not after(answers)[0]:
                answers += ("bad" if fails({"f0": after(answers)[1]}) else "good",)
            results.append((after(answers)[1] == fault["f0"], True, len(answers) + 2))
    return Score.of(results)


def picire(runs, factors, joint):
    """Its default ddmin with its cache. The two ends are added; its own assertions are not counted."""
    from picire import DD, ConfigCache, Outcome

    results = []
    for seed in range(runs):
        needed, counted = set(planted(seed, factors, 2, joint)), []

        def test(config, config_id, needed=needed, counted=counted):
            counted.append("assert" not in config_id)
            return Outcome.FAIL if needed <= set(config) else Outcome.PASS

        found = DD(test, cache=ConfigCache())([f"f{index}" for index in range(factors)])
        results.append((set(found) == needed, True, sum(counted) + 2))
    return Score.of(results)


def steady(runs):
    for factors, *limits in ((4, 13.0, 17.0), (8, 14.0, 22.1), (16, 15.0, 31.0)):
        cases = {"quick": f"One steady cause, {factors} factors of 16", "full": "The same without --quick"}
        for (mode, case), limit in zip(cases.items(), limits, strict=True):
            yield ours(runs // 2, factors, 16, mode=mode).held_to(case, right=1, trials=limit)


def flake(runs):
    yield ours(runs, 4, 16, failing(0.5)).held_to("Fails 50%, 4 factors of 16, undeclared", 0.986, 0.01, 51.5)


def peers(runs):
    for rate, declared, *target in (
        (1.0, None, 1, 0, 12.3),
        (0.5, None, 0.989, 0.01, 36.8),
        (0.2, 0.2, 0.988, 0.01, 96.5),
    ):
        case = f"Fails {rate:.0%}, 1 factor of 16" + (", declared" if declared else "")
        yield ours(runs, 1, 16, failing(rate), probe=replace(PROBE, flaky=declared)).held_to(case, *target)
        yield bayesect(runs, 16, rate).row("", "git-bayesect")
        yield git_bisect(runs, 16, rate).row("", "git bisect")


def joint(runs):
    for count, limit in ((2, 20.8), (3, 30.2)):
        score = ours(runs // 2, 16, 2, joint=count)
        yield score.held_to(f"{count} joint causes, 16 factors of 2", right=1, trials=limit)
        yield picire(runs // 2, 16, count).row("", "picire")


def metric(runs):
    def disturbed(fault, seed):
        return with_outliers(slower(1.2)(fault, seed), seed)

    score = ours(runs // 2, 4, 16, slower(1.2), probe=TIMED)
    yield score.held_to("20% slower, 5% noise and drift, 4 factors of 16", 0.998, 0.01, 48.4)
    score = ours(runs // 2, 4, 16, slower(1.0), probe=TIMED, real=False)
    yield score.held_to("Noise and drift, no slowdown", wrong=0.01, trials=39.8)
    score = ours(runs // 2, 4, 16, disturbed, "full", TIMED)
    yield score.held_to("20% slower, and 15% of runs twice as slow, without --quick", right=0.95, trials=90)


def noise(runs):
    for rate in (0.03, 0.1, 0.5):
        score = ours(runs // 2, 4, 16, failing(rate, rate), "full", real=False)
        yield score.held_to(f"Every stack fails {rate:.0%}, without --quick", wrong=0.005, trials=150)
    score = ours(runs // 2, 4, 16, failing(0.5, 0.5), real=False)
    yield score.held_to("Every stack fails 50%", wrong=0.01, trials=38.1)
    score = ours(runs // 2, 4, 16, failing(1.0, 0.05))
    yield score.held_to("Steady cause, and good stacks fail 5%", 0.996, 0.01, 29.6)
    score = ours(runs // 2, 4, 16, failing(0.5, 0.05))
    yield score.held_to("Fails 50%, and good stacks fail 5%", 0.958, 0.01, 155.4)


def at_random(seed, last=20):
    """The number of the trial at which the machine changes."""
    return random.Random(f"change {seed}").randint(2, last)


def time_alone(runs):
    """The machine changes during a search of 4 factors of 16, without --quick."""

    def passes(at):
        return False

    def fails(at):
        return True

    def bursty(fault, seed):
        source = random.Random(f"bursts {seed}")
        return bursts(seed, length=source.choice((3, 5, 10)), gap=source.choice((5, 10, 20)))

    def throttling(fault, seed):
        source, first = random.Random(f"throttle {seed}"), at_random(seed, 40)
        trials = range(first, first + source.choice((5, 15, 10_000)))
        return throttled(slower(1.0)(fault, seed), trials, source.choice((1.2, 1.5, 2.0)))

    for case, behave in (
        ("No cause, and the machine goes bad", lambda fault, seed: from_trial(at_random(seed), passes, fails)),
        ("No cause, and the machine recovers", lambda fault, seed: from_trial(at_random(seed), fails, passes)),
        ("No cause, and failures come in bursts", bursty),
    ):
        yield ours(runs, 4, 16, behave, "full", real=False).held_to(case, wrong=0.005)
    score = ours(runs // 2, 4, 16, throttling, "full", TIMED, real=False)
    yield score.held_to("No cause, and the machine throttles once", wrong=0.005)
    score = ours(runs, 4, 16, lambda fault, seed: from_trial(at_random(seed), fault, fails), "full")
    case = f"A cause, and the machine goes bad: no difference in {score.alike:.1%}"
    yield score.row(case, target="0.5% wrong, never no difference", met=score.wrong <= 0.005 and not score.alike)


def scale(_runs):
    plan = plan_of({f"f{index}": 1000 for index in range(100)})
    gc.freeze()  # as `bisect-env run` does once it has its plan
    for name, rate in (("steady", 1.0), ("failing 50%", 0.5)):
        search, fault, seconds = Search(plan, PROBE), flaky(holds({"f61": 387}), rate, 1), []
        while True:
            start = time.process_time()
            stack = search.ask(lambda stack: 1.0)
            seconds.append(time.process_time() - start)
            if isinstance(stack, Done):
                break
            search.tell(trial_of(len(seconds), stack, fault(Numbers(plan, stack))))
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        said = f"mean {statistics.mean(seconds) * 1e3:.0f} ms, at most {max(seconds) * 1e3:.0f} ms, {megabytes:.0f} MB"
        met = max(seconds) < 0.05 and megabytes < 200
        yield f"100 factors of 1,000, {name}: {said}", "bisect-env", "", "", len(seconds) - 1, "50 ms, 200 MB", met

    def sweep(values):
        plan, start = plan_of({f"f{index}": values for index in range(10)}, "sweep"), time.process_time()
        trials = len(run(plan, lambda at: values // 3 <= at.f4 < values // 2).trials)
        return time.process_time() - start, trials

    # In turns and for equally long, since a short run alone may catch the processor at its fastest.
    rounds = [(statistics.mean(sweep(100)[0] for _ in range(10)), *sweep(1000)) for _ in range(3)]
    small, large, trials = map(statistics.mean, zip(*rounds, strict=True))
    case = f"A sweep with its finding: {large / small:.1f} times the time of a tenth"
    yield case, "bisect-env", "", "", trials, "12 times", large <= 12 * small


CASES = {
    "scale": scale,
    "steady": steady,
    "flaky": flake,
    "peers": peers,
    "joint": joint,
    "metric": metric,
    "noise": noise,
    "time": time_alone,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--runs", type=int, default=1000)
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    rows = [row for name in arguments.cases or CASES for row in CASES[name](arguments.runs)]
    shown = [(*row[:-1], {True: "yes", False: "NO", None: ""}[row[-1]]) for row in rows]
    headers = ("Case", "Tool", "Right", "Wrong", "Mean trials", "Target", "Met")
    print(tabulate(shown, headers, tablefmt="github", disable_numparse=True))
    return int(any(row[-1] is False for row in rows))


if __name__ == "__main__":
    sys.exit(main())
