"""What a plan will take, before any of it is run."""

from dataclasses import dataclass
from pathlib import Path

from bisect_env import search
from bisect_env.model.plan import Factor, Plan, Value
from bisect_env.model.source import GitSource, ImageSource, PathSource
from bisect_env.sources import Sources
from bisect_env.sources.provided_elsewhere import provided_elsewhere

PACKAGES = "package"  # in place of a factor, for those of an environment


@dataclass(frozen=True)
class PlannedDownload:
    """The most that one factor downloads for a steady fault with one cause."""

    factor: str
    count: int
    of: int
    size: int | None  # bytes, judged by the largest of the values that were looked at

    def __str__(self) -> str:
        if self.factor == PACKAGES:
            return f"{self.count} {self.factor}{'s' * (self.count > 1)}, unless they are cached"
        size = "size unknown" if self.size is None else f"about {self.size / 1e6:,.0f} MB"
        return f"{self.factor} ({f'up to {self.count} of {self.of} values' if self.of > 1 else 'one value'}, {size})"


def trials(plan: Plan) -> dict[str, int]:
    """For each probe, the trials to expect."""
    return {probe.name: search.estimate(plan, probe).trials for probe in plan.probes}


def downloads(plan: Plan, cache: Path) -> list[PlannedDownload]:
    sources = Sources(plan.known, cache)
    estimates = [search.estimate(plan, probe).values for probe in plan.probes]

    def visited(factor: Factor) -> int:
        return visited(plan.factor(factor.follows)) if factor.follows else max(e.get(factor.name, 1) for e in estimates)

    def planned(factor: Factor) -> PlannedDownload | None:
        local = PathSource | GitSource | ImageSource
        remote = [value for value in factor.values if value.source and not isinstance(value.source, local)]
        without = provided_elsewhere(plan, factor.name)
        missing = [value for value in remote if not sources.has(factor.name, value, without)]
        if not (count := min(visited(factor), len(missing))):
            return None
        # Only the ends are asked, since a run that finds them cached may have no network.
        ends = [it for it in remote if it.name in (plan.baseline[factor.name], plan.candidate[factor.name])]
        sizes = list(filter(None, sources.each(lambda value: size_of(sources, factor.name, value, without), ends)))
        return PlannedDownload(factor.name, count, len(remote), count * max(sizes) if sizes else None)

    layered = [factor for factor in plan.factors if any(value.source for value in factor.values)]
    return [*filter(None, sources.each(planned, layered)), *_packages(plan)]


def _packages(plan: Plan) -> list[PlannedDownload]:
    """Those of the two ends that are installed nowhere."""
    ends = (it for end in (plan.baseline, plan.candidate) for name in end for it in plan.value(end, name).packages)
    count = (
        len({it for it in (*ends, *plan.environment.held) if not (it.origin or it.editable)}) if plan.environment else 0
    )
    return [PlannedDownload(PACKAGES, count, count, None)] if count else []


def size_of(sources: Sources, component: str, value: Value, without: frozenset[str]) -> int | None:
    if sources.has(component, value, without):
        return sum(artifact.size or 0 for artifact in sources.layer(component, value, without).artifacts)
    return sources.download_size(component, value, without)
