"""Searches on planted faults: a fault is a function from a stack to how its trial ends."""

import itertools
import random
from dataclasses import dataclass, replace

from bisect_env import catalog
from bisect_env.attribution import attribute
from bisect_env.judge.output import read_output
from bisect_env.model.launch import Observation
from bisect_env.model.package import Constraint, Environment
from bisect_env.model.plan import Factor, Plan, Value
from bisect_env.model.probe import Metric, Probe
from bisect_env.model.report import Finding
from bisect_env.model.stack import Stack
from bisect_env.model.trial import Obstacle, Trial, Witness
from bisect_env.search import Done, Search
from bisect_env.search.space import Space

PROBE = Probe("probe", "true")
TIMED = replace(PROBE, metric=Metric(time="wall"))
UNTESTABLE = Observation(exit_code=125)
HANG = Observation(timed_out=True)


def factor(name, size, **fields):
    """Its values are "0", "1" and so on."""
    kind = name.partition(".")[0] if "." in name else name if name in ("image", "device", "kernel-driver") else None
    return Factor(name, kind or "component", tuple(Value(str(number)) for number in range(size)), **fields)


def plan_of(factors, mode="full", baseline=None, candidate=None, **fields):
    """`factors` is a list of them, or a mapping from name to number of values."""
    if isinstance(factors, dict):
        factors = [factor(name, size) for name, size in factors.items()]
    plan = Plan("planted", tuple(factors), (PROBE,), Stack(), Stack(), mode, **fields)
    first, last = ({it.name: it.values[end].name for it in factors} for end in (0, -1))
    return replace(plan, baseline=plan.moved(first, baseline or {}), candidate=plan.moved(last, candidate or {}))


class Numbers:
    """A stack as a fault sees it: `at.a` or `at["a"]` is the position of factor a."""

    def __init__(self, plan, stack):
        self._plan, self._stack = plan, stack

    def __getitem__(self, name):
        return self._plan.factor(name).position(self._stack[name])

    __getattr__ = __getitem__


def trial_of(number, stack, ending, probe=PROBE, witness=None):
    """`ending` is whether it fails, a measurement, an Observation or an Obstacle."""
    obstacle = ending if isinstance(ending, Obstacle) else None
    if isinstance(ending, float):
        ending = Observation(exit_code=0, wall=ending)
    elif not isinstance(ending, Observation):
        ending = Observation(exit_code=int(bool(ending)))
    return Trial(
        number,
        probe.name,
        stack,
        ending,
        witness or Witness(),
        read_output(probe, ending, catalog.load().messages),
        obstacle,
    )


@dataclass
class Run:
    plan: Plan
    trials: list[Trial]
    done: Done
    finding: Finding

    @property
    def causes(self):
        """Each as a set of (factor, passing, failing)."""
        return {frozenset((it.factor, it.passing, it.failing) for it in cause.changes) for cause in self.finding.causes}

    def visited(self, name):
        return {trial.stack[name] for trial in self.trials}


def cause(**changes):
    """cause(a=(2, 3)) is the cause that passes with a at 2 and fails with it at 3."""
    return frozenset((name, str(passing), str(failing)) for name, (passing, failing) in changes.items())


def run(plan, fault, probe=PROBE, cost=lambda stack: 1.0, witness=lambda at: None, journal=(), limit=20_000):
    search, trials = Search(plan, probe), list(journal)
    for trial in trials:
        search.tell(trial)
    while not isinstance(stack := search.ask(cost), Done):
        assert not plan.excluded(stack)
        assert len(trials) < limit
        at = Numbers(plan, stack)
        trials.append(trial_of(len(trials) + 1, stack, fault(at), probe, witness(at)))
        search.tell(trials[-1])
    return Run(plan, trials, stack, attribute(plan, probe, trials))


def flaky(fault, rate, seed, stray=0.0):
    chance = random.Random(seed).random
    return lambda at: chance() < (rate if fault(at) else stray)


def drifting(level, seed, noise=0.05, drift=0.01):
    """Measures `level(at)` with noise, on a machine whose speed wanders by `drift` a trial and has a slow trend."""
    source = random.Random(seed)
    trend, load = source.uniform(-drift, drift), 1.0

    def measure(at):
        nonlocal load
        load *= 1 + trend + source.gauss(0, drift)
        return level(at) * load * source.lognormvariate(0, noise)

    return measure


def with_outliers(measure, seed, rate=0.15, size=2.0):
    chance = random.Random(f"outliers {seed}").random
    return lambda at: measure(at) * (size if chance() < rate else 1.0)


def throttled(measure, trials, ratio=1.6):
    """`trials` is the range of those that are slower, counted from 1."""
    clock = itertools.count(1)
    return lambda at: measure(at) * (ratio if next(clock) in trials else 1.0)


def from_trial(first, before, after):
    """Ends as `before` does until trial number `first`, and as `after` does from then on."""
    clock = itertools.count(1)
    return lambda at: (before if next(clock) < first else after)(at)


def bursts(seed, length, gap, otherwise=lambda at: False):
    """Every stack fails for `length` trials on average, with `gap` trials on average between two bursts."""
    chance = random.Random(seed).random
    failing = chance() < length / (length + gap)

    def fault(at):
        nonlocal failing
        failing = chance() >= 1 / length if failing else chance() < 1 / gap
        return failing or otherwise(at)

    return fault


def raises(error):
    """How a Python program ends."""
    return Observation(exit_code=1, stderr=f'Traceback (most recent call last):\n  File "p.py", line 1\n{error}\n')


def upgrade(count, requirements, seed, releases=2):
    """A plan of `count` changed packages in shuffled order. A new release may need a new one of a package below it,
    an old one may cap it, and one requirement in thirty is exact."""
    source = random.Random(seed)
    names = [f"pip.p{number}" for number in range(count)]
    values = tuple(Value(str(number)) for number in range(releases))
    old, new = ("0",), tuple(value.name for value in values[1:])
    constraints = []
    for number in range(requirements):
        needed, needing = (names[it] for it in sorted(source.sample(range(count), 2)))
        constraints.append(Constraint({needing: new, needed: old}, needing, f"{needing} needs a newer {needed}"))
        if number % 30 == 29:
            constraints.append(Constraint({needing: old, needed: new}, needing, f"{needing} needs the old {needed}"))
    source.shuffle(names)
    factors = [Factor(name, "package", values, shared=True) for name in names]
    return plan_of(factors, environment=Environment(), constraints=tuple(constraints))


def movable(plan, seed):
    """A package that some allowed stack can change alone."""
    space = Space(plan)
    moves = space.rules.order(space.baseline, space.candidate, range(len(space.factors)))
    return space.factors[random.Random(seed).choice([move for move in moves if len(move) == 1])[0]].name
