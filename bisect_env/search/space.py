"""A plan's stacks as points: one position for each factor that the search can move."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import compress
from operator import ne

from bisect_env.model.plan import Factor, Plan
from bisect_env.model.stack import Stack
from bisect_env.search.rules import Point as Point
from bisect_env.search.rules import Rule, Rules


def moved(point: Point, axis: int, position: int) -> Point:
    return (*point[:axis], position, *point[axis + 1 :])


def blend(point: Point, other: Point, axes: Iterable[int]) -> Point:
    """`point`, with the positions of `other` on `axes`."""
    positions = list(point)
    for axis in axes:
        positions[axis] = other[axis]
    return tuple(positions)


def apart(one: Point, other: Point) -> tuple[int, ...]:
    """The axes on which two points differ."""
    return tuple(compress(range(len(one)), map(ne, one, other)))


def span(start: int, stop: int) -> range:
    """From `start` to `stop` inclusive, in either direction."""
    return range(start, stop + 1) if start <= stop else range(start, stop - 1, -1)


class Space:
    """An axis is the index of a free factor. Held factors and followers need none."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.factors = tuple(factor for factor in plan.factors if factor.free)
        self.axes = {factor.name: axis for axis, factor in enumerate(self.factors)}
        # Moving one of these means a boot, a rebind or a visit from the user, every time.
        self.slow = tuple(axis for axis, factor in enumerate(self.factors) if factor.kind in ("host", "kernel-driver"))
        self.shared = frozenset(axis for axis, factor in enumerate(self.factors) if factor.shared)
        self.baseline = self.point(plan.baseline)
        self.candidate = self.point(plan.candidate)
        self.suspects = [self.point(plan.moved(plan.baseline, changes)) for changes in plan.suspects]
        self._repeats: dict[int, bool] = {}
        self._followers: dict[str, list[Factor]] = {}
        for factor in plan.factors:
            if factor.follows:
                self._followers.setdefault(self.leader(factor).name, []).append(factor)
        rules = [*map(self._compile, plan.exclude), *(self._compile(it.rule, it.by) for it in plan.constraints)]
        self.rules = Rules([rule for rule in rules if rule is not None], [len(it.values) for it in self.factors])

    def point(self, stack: Stack) -> Point:
        return tuple(factor.position(stack[factor.name]) for factor in self.factors)

    def stack(self, point: Point) -> Stack:
        changes = {factor.name: factor.values[at].name for factor, at in zip(self.factors, point, strict=True)}
        return self.plan.moved(self.plan.baseline, changes)

    def name(self, axis: int, position: int) -> str | None:
        return self.factors[axis].values[position].name

    def leader(self, factor: Factor) -> Factor:
        """The factor that decides this one's value: itself, unless it follows."""
        return factor if factor.follows is None else self.leader(self.plan.factor(factor.follows))

    def followers(self, leader: Factor) -> list[Factor]:
        return self._followers.get(leader.name, [])

    def excluded(self, point: Point) -> bool:
        return self.rules.forbid(point)

    def are_packages(self, axes: Iterable[int]) -> bool:
        return all(self.factors[axis].kind in ("package", "python") for axis in axes)

    def identical(self, axis: int, one: int, other: int) -> bool:
        """Whether two values are known, without trying them, to put the same bytes in a stack."""
        return self._content(axis, one) == self._content(axis, other)

    def may_repeat(self, axis: int) -> bool:
        """Whether any two values of a factor are `identical`."""
        if axis not in self._repeats:
            size = len(self.factors[axis].values)
            self._repeats[axis] = len({self._content(axis, position) for position in range(size)}) < size
        return self._repeats[axis]

    def _content(self, axis: int, position: int) -> Hashable:
        group = (self.factors[axis], *self.followers(self.factors[axis]))
        return tuple(_content(member, self._name_at(member, position)) for member in group)

    def rows(self, start: Point, axes: Iterable[int]) -> Iterator[tuple[int, Point]]:
        """Each of `axes` changed alone: to its farthest value, and to the other end's where that is not the same."""
        for axis in (axis for axis in axes if axis not in self.shared):
            at, last = start[axis], len(self.factors[axis].values) - 1
            ends = (self.baseline[axis], self.candidate[axis])
            targets = [0 if at > last - at else last, *(ends if at in ends else ())]
            yield from ((axis, moved(start, axis, target)) for target in dict.fromkeys(targets) if target != at)

    def _name_at(self, factor: Factor, position: int) -> str | None:
        """The value of `factor` when its leader is at `position`."""
        if factor.follows is None:
            return factor.values[position].name
        above = self.plan.factor(factor.follows)
        return factor.pinned[above.position(self._name_at(above, position))]

    def _compile(self, rule: Mapping[str, tuple[str | None, ...]], by: str | None = None) -> Rule | None:
        """An `exclude` entry as positions on axes, or None when a held value keeps it from ever matching."""
        compiled: dict[int, frozenset[int]] = {}
        for name, values in rule.items():
            factor = self.plan.factor(name)
            leader = self.leader(factor)
            positions = frozenset(at for at in range(len(leader.values)) if self._name_at(factor, at) in values)
            if not positions:
                return None
            if leader.free:
                axis = self.axes[leader.name]
                compiled[axis] = positions & compiled.get(axis, positions)
        return Rule(compiled, self.axes.get(by or ""))


def _content(factor: Factor, name: str | None) -> Hashable:
    value = factor.value(name)
    digest = value.image.id if value.image else value.digest
    return (digest, frozenset(value.env.items())) if digest else name
