"""Turns versions that someone had into values that their source publishes."""

from contextlib import suppress
from dataclasses import dataclass

from bisect_env import catalog, elf
from bisect_env.errors import InputError, MachineError
from bisect_env.installed import refines
from bisect_env.inventory.draft import Node, Range
from bisect_env.layers import Store


@dataclass(frozen=True)
class Choice:
    """A published value, and in words how it stands to the version that was asked for."""

    value: str
    remark: str | None = None


@dataclass(frozen=True)
class Span:
    values: Node
    reversed: bool  # the first end is the last value, so the matrix must name its ends
    count: int


def versions(store: Store, component: str) -> list[str]:
    """The numbered releases, oldest first. Without a network, those that the catalog records."""
    try:
        found = store.versions(component, None)
    except (InputError, MachineError):
        found = sorted(catalog.recorded_versions(component), key=elf.numbers)
    known = catalog.COMPONENTS[component]
    return [version for version in found if known.origin(version).series is None]


def choose(store: Store, component: str, version: str) -> Choice | None:
    """The release itself, the newest that a partial version covers, or else the nearest. None if none is known."""
    known = versions(store, component)
    if catalog.COMPONENTS[component].origin(version).series:
        with suppress(InputError, MachineError):
            return Choice(store.resolve(component, None, version).name or version)
        return None
    if version in known:
        return Choice(version)
    if covered := [one for one in known if refines(one, version)]:
        return Choice(covered[-1], f"inferred: {covered[-1]} is the newest release of {version}")
    if not known:
        return Choice(version, "not checked, since its source did not answer")
    # Distributions build tags that the vendor never packaged, and sources drop old releases.
    wanted = elf.numbers(version)

    def distance(one: str) -> list[int]:
        return [abs(x - y) for x, y in zip((*elf.numbers(one), 0, 0, 0), (*wanted, 0, 0, 0)[:4], strict=False)]

    nearest = min(reversed(known), key=distance)
    return Choice(nearest, f"inferred: {version} is not published, and {nearest} is the nearest release")


def span(store: Store, component: str, first: str, last: str) -> Span:
    """Two values with the published ones between them, oldest first."""
    if first == last:
        return Span(first, False, 1)
    known = versions(store, component)
    if first not in known or last not in known:
        return Span([first, last], False, 2)
    low, high = sorted((known.index(first), known.index(last)))
    values = Range(f"{known[low]}..{known[high]}") if high - low > 1 else [known[low], known[high]]
    return Span(values, known[low] != first, high - low + 1)
