"""The mixes that are never tried, and the ways around them. `exclude` and packages' requirements are alike here."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

Point = tuple[int, ...]
Move = tuple[int, ...]  # axes that can only change together


@dataclass(frozen=True)
class Rule:
    """Forbids the points that have one of these positions on each of these axes."""

    positions: Mapping[int, frozenset[int]]
    by: int | None = None  # the axis of the package that requires something of the others

    def matches(self, point: Sequence[int]) -> bool:
        for axis, positions in self.positions.items():  # noqa: SIM110 - several times faster than `all`
            if point[axis] not in positions:
                return False
        return True


class Rules:
    def __init__(self, rules: Sequence[Rule], sizes: Sequence[int]) -> None:
        self._rules = rules
        self._sizes = sizes
        self._forbidden: dict[Point, bool] = {}
        self._on: dict[int, list[Rule]] = {}
        for rule in rules:
            for axis in rule.positions:
                self._on.setdefault(axis, []).append(rule)
        self._graphs: Any = import_module("networkx") if rules else None  # slow to import, and seldom needed

    def __bool__(self) -> bool:
        return bool(self._rules)

    def forbid(self, point: Point) -> bool:
        if self._rules and point not in self._forbidden:
            self._forbidden[point] = any(rule.matches(point) for rule in self._rules)
        return bool(self._rules) and self._forbidden[point]

    def order(self, low: Point, high: Point, axes: Sequence[int]) -> list[Move]:
        """The moves from `low` to `high`, each after those that it needs, and otherwise in the order of `axes`."""
        ranks = {axis: rank for rank, axis in enumerate(axes)}
        edges = [edge for rule in self._rules if (edge := _before(rule, low, high))]
        if not edges:
            return [(axis,) for axis in axes]
        graph = self._graphs.DiGraph(edges)
        graph.add_nodes_from(axes)
        groups = self._graphs.condensation(graph)
        members = {node: sorted(data["members"], key=ranks.__getitem__) for node, data in groups.nodes.items()}
        nodes = self._graphs.lexicographical_topological_sort(groups, key=lambda node: ranks[members[node][0]])
        return [tuple(members[node]) for node in nodes]

    def roots(self, axes: Collection[int]) -> list[int]:
        """Those of `axes` that no other of them requires. In a circle, all of them."""
        required = {axis for axis in axes for rule in self._on.get(axis, ()) if rule.by != axis and rule.by in axes}
        return [axis for axis in axes if axis not in required] or list(axes)

    def mended(
        self, point: Point, changed: Iterable[int], choices: Callable[[int], Iterable[int]], *, requirers: bool = True
    ) -> Point:
        """An allowed point that keeps the positions on the axes `changed`, or else `point` itself.

        Only what a rule forces is moved, each axis once, and to the first of its `choices` that will do. Without
        `requirers`, a package that requires a moved one stays.
        """
        positions, settled = list(point), list(changed)
        for axis in settled:
            for rule in self._on.get(axis, ()):
                if not rule.matches(positions):
                    continue
                if not (requirers or rule.by in settled) or not self._escape(rule, positions, settled, choices):
                    return point
        return tuple(positions)

    def _escape(
        self, rule: Rule, positions: list[int], settled: list[int], choices: Callable[[int], Iterable[int]]
    ) -> bool:
        for axis in sorted(rule.positions.keys() - settled, key=lambda it: it == rule.by):
            before, fixed = positions[axis], {axis, *settled}
            binding = [rule, *(other for other in self._on[axis] if other.positions.keys() <= fixed)]
            for position in choices(axis):
                positions[axis] = position
                if not any(other.matches(positions) for other in binding):
                    settled.append(axis)
                    return True
            positions[axis] = before
        return False

    def nearest(self, axis: int, position: int) -> list[int]:
        """Every position of an axis, by its distance from one."""
        return sorted(range(self._sizes[axis]), key=lambda other: abs(other - position))


def _before(rule: Rule, low: Point, high: Point) -> tuple[int, int] | None:
    """Two axes such that moving the first no later than the second keeps the way clear of a rule."""
    stays = arrives = None
    for axis, positions in rule.positions.items():
        at_low, at_high = low[axis] in positions, high[axis] in positions
        if not (at_low or at_high):
            return None
        if at_low != at_high:
            stays, arrives = (axis, arrives) if at_low else (stays, axis)
    return None if stays is None or arrives is None else (stays, arrives)
