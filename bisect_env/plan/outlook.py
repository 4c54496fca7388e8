"""What a plan will take, before any of it is run."""

from dataclasses import dataclass
from pathlib import Path

from bisect_env import search
from bisect_env.layers import Store
from bisect_env.layers.beside import beside
from bisect_env.model.plan import Factor, Plan
from bisect_env.model.source import GitSource, ImageSource, PathSource


@dataclass(frozen=True)
class Download:
    """The most that one factor downloads for a steady fault with one cause."""

    factor: str
    count: int
    of: int
    size: int | None  # bytes, judged by the largest of the values that were looked at

    def __str__(self) -> str:
        size = "size unknown" if self.size is None else f"about {self.size / 1e6:,.0f} MB"
        return f"{self.factor} ({f'up to {self.count} of {self.of} values' if self.of > 1 else 'one value'}, {size})"


def trials(plan: Plan) -> dict[str, int]:
    """For each probe, the trials to expect."""
    return {probe.name: search.estimate(plan, probe).trials for probe in plan.probes}


def downloads(plan: Plan, cache: Path) -> list[Download]:
    store = Store(cache)
    estimates = [search.estimate(plan, probe).values for probe in plan.probes]

    def visited(factor: Factor) -> int:
        return visited(plan.factor(factor.follows)) if factor.follows else max(e.get(factor.name, 1) for e in estimates)

    found = []
    for factor in plan.factors:
        local = PathSource | GitSource | ImageSource
        remote = [value for value in factor.values if value.source and not isinstance(value.source, local)]
        without = beside(plan, factor.name) if remote else frozenset()
        missing = [value for value in remote if not store.has(factor.name, value, without)]
        if count := min(visited(factor), len(missing)):
            # A range whose ends are cached has been searched before, and may need nothing more, or have no network.
            ends = [it for it in missing if it.name in (plan.baseline[factor.name], plan.candidate[factor.name])]
            sizes = [size for value in ends if (size := store.download_size(factor.name, value, without))]
            found.append(Download(factor.name, count, len(remote), count * max(sizes) if sizes else None))
    return found
