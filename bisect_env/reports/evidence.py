"""A finding's trials, indexed once for the questions that the formats ask of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

from bisect_env import requirements
from bisect_env.model.plan import Factor, Plan
from bisect_env.model.report import Change, Finding, Judged, Outcome
from bisect_env.model.source import GitSource
from bisect_env.model.stack import Stack

_MOST_FACTORS = 16
_VERSION = re.compile(r"(\D*)(\d{1,18}(?:[.-]\d{1,18})*)(?![\w.])")


def ranks(factor: Factor) -> dict[str | None, int]:
    """The place of each value from oldest to newest, if the values are versions that the matrix lists in order.

    Lists are never sorted, so "up to" and "from" are true only of values that stand in an order anyway.
    """
    if factor.kind == "package":
        return _ranks_of_package(factor)
    if factor.kind not in ("component", "kernel-driver", "host"):
        return {}
    versions = {
        value.name: match
        for value in factor.values
        if not isinstance(value.source, GitSource) and (match := _VERSION.match(value.name or ""))
    }
    if len({match[1] for match in versions.values()}) != 1:
        return {}
    keys = [tuple(map(int, re.findall(r"\d+", match[2]))) for match in versions.values()]
    if keys[0] < keys[-1] and all(a <= b for a, b in pairwise(keys)):
        return {name: place for place, name in enumerate(versions)}
    if keys[0] > keys[-1] and all(a >= b for a, b in pairwise(keys)):
        return {name: -place for place, name in enumerate(versions)}
    return {}


def _ranks_of_package(factor: Factor) -> dict[str | None, int]:
    releases = {it.name: requirements.order(it.packages[0]) for it in factor.values if it.packages}
    in_order = all(one < other for one, other in pairwise(releases.values()))
    return {name: place for place, name in enumerate(releases)} if in_order else {}


@dataclass(frozen=True)
class Evidence:
    finding: Finding
    plan: Plan

    @cached_property
    def by_id(self) -> dict[int, Judged]:
        return {judged.trial.id: judged for judged in self.finding.trials}

    @cached_property
    def by_stack(self) -> dict[Stack, list[Judged]]:
        groups: dict[Stack, list[Judged]] = {}
        for judged in self.finding.trials:
            groups.setdefault(judged.trial.stack, []).append(judged)
        return groups

    @cached_property
    def changes(self) -> tuple[Change, ...]:
        return tuple(change for cause in self.finding.causes for change in cause.changes)

    @cached_property
    def row_numbers(self) -> dict[tuple[str | None, Stack], int]:
        """Where the table first shows a factor moved to a stack."""
        return {(row.changed, row.stack): number for number, row in reversed(list(enumerate(self.finding.rows)))}

    def pair(self, change: Change) -> tuple[Judged, Judged]:
        """The passing and the failing trial."""
        return self.by_id[change.pair[0]], self.by_id[change.pair[1]]

    def ends(self) -> tuple[Judged | None, Judged | None]:
        """A trial of the baseline and one of the candidate, each with its end's outcome where there is one."""
        found = []
        for stack, outcome in (
            (self.plan.baseline, self.finding.baseline),
            (self.plan.candidate, self.finding.candidate),
        ):
            trials = self.by_stack.get(stack, [])
            found.append(next((each for each in trials if each.outcome == outcome), trials[0] if trials else None))
        return found[0], found[1]

    def moved(self, one: Stack, other: Stack) -> tuple[str, ...]:
        """The factors that differ, less those that only followed."""
        return tuple(name for name in one.differences(other) if self.plan.factor(name).follows is None)

    @cached_property
    def free(self) -> tuple[str, ...]:
        """Of the differences of two environments, only those that have a part in the answer."""
        return tuple(it.name for it in self.plan.factors if it.free and (not it.shared or it.name in self.deciding))

    @cached_property
    def shared(self) -> tuple[str, ...]:
        """The other differences."""
        return tuple(it.name for it in self.plan.factors if it.shared and it.name not in self.free)

    @cached_property
    def deciding(self) -> frozenset[str]:
        """The causes, and the factors that are tied."""
        return frozenset({*(change.factor for change in self.changes), *chain(*self.finding.tied)})

    @cached_property
    def crowded(self) -> bool:
        """Whether a line for each factor would push the answer off the screen."""
        return sum(factor.free for factor in self.plan.factors) > _MOST_FACTORS

    def label(self, stack: Stack) -> tuple[str, ...]:
        """The factors by which to tell a stack: all that can move if they are few, else those off the baseline."""
        return self.free if len(self.free) <= 5 and not self.shared else self.moved(self.plan.baseline, stack)

    def along(self, factor: str, through: Stack) -> Iterator[tuple[str | None, list[Judged]]]:
        """Each value of `factor` with its trials, while all else stays as in `through`."""
        for value in self.plan.factor(factor).values:
            yield value.name, self.at(through, factor, value.name)

    def at(self, through: Stack, factor: str, value: str | None) -> list[Judged]:
        if (factor, value) not in self.tried:
            return []
        return self.by_stack.get(self.plan.moved(through, {factor: value}), [])

    @cached_property
    def tried(self) -> dict[tuple[str, str | None], set[Outcome]]:
        """Each factor and value that some trial had, with how those trials came out."""
        found: dict[tuple[str, str | None], set[Outcome]] = {}
        for stack, trials in self.by_stack.items():
            outcomes = {judged.outcome for judged in trials}
            for entry in stack.items():
                found.setdefault(entry, set()).update(outcomes)
        return found

    def why_untestable(self, factor: str, value: str | None, near: Stack) -> str | None:
        """The reason that a trial gave, best one that differs from `near` in this factor alone."""
        if broken := self.plan.broken(self.plan.moved(near, {factor: value})):
            return broken.reason
        trials = self.at(near, factor, value) or (
            judged for stack, group in self.by_stack.items() if stack[factor] == value for judged in group
        )
        return next((judged.reason for judged in trials if judged.outcome == "untestable"), None)
