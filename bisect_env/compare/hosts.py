"""The differences of two stacks that are not both images, as factors. Components come from their usual sources."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bisect_env.catalog.gpus import gpu
from bisect_env.compare import published, variables
from bisect_env.environments import Difference, Snapshot, secrets_of
from bisect_env.matrix.spec import FactorSpec, Matrix
from bisect_env.model.plan import DEVICE, KERNEL_DRIVER
from bisect_env.model.source import PathSource
from bisect_env.sources import Sources

_MOST_NAMED = 12


def separated(a: Snapshot, b: Snapshot, found: Sequence[Difference], sources: Sources) -> Matrix:
    factors, baseline, candidate = [], {}, {}
    for name, component in sources.known.components.items():
        if not component.build_only and (a.installed.used(name) or b.installed.used(name)):
            factor, ends = _released(sources, name, (a, b))
            factors.append(factor)
            if ends:
                baseline[name], candidate[name] = ends
    factors += _hardware((a, b), found)
    factors += [_variable(it, a, b) for it in found if it.kind == "env"]
    return Matrix(tuple(factors), baseline=baseline, candidate=candidate, comments=_not_varied(found))


def _not_varied(found: Sequence[Difference]) -> tuple[str, ...]:
    left = [it.name for it in found if it.kind not in ("component", "env") and not it.name.startswith("device")]
    more = f" and {len(left) - _MOST_NAMED} more" if len(left) > _MOST_NAMED else ""
    said = f"These differ too, and this matrix does not vary them: {', '.join(left[:_MOST_NAMED])}{more}."
    return (said,) if left else ()


def _variable(difference: Difference, a: Snapshot, b: Snapshot) -> FactorSpec:
    name = difference.name
    factor = variables.factor(name, difference.a, difference.b, secrets_of(a, b))
    if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and not variables.says_where(name):
        return factor
    return replace(factor, comments=(f"{name} differs, but it would win over the layers.",), active=False)


def _released(sources: Sources, name: str, sides: Sequence[Snapshot]) -> tuple[FactorSpec, list[str | None]]:
    """A component by version; and its two ends, when they are not its first and last value."""
    copies = [side.installed.used(name) for side in sides]
    choices = [published.choose(sources, name, copy.version) if copy and copy.version else None for copy in copies]
    first, last = (choice.value if choice else None for choice in choices)
    same_bytes = len({frozenset(copy.libraries.values()) if copy else None for copy in copies}) == 1
    if choices.count(None) > copies.count(None) or (first == last and not same_bytes):
        return _to_copy_here(name), []
    remarks = tuple(dict.fromkeys(choice.remark for choice in choices if choice and choice.remark))
    if first is None or last is None:
        return FactorSpec.listing(name, "component", first, last, comments=remarks), []
    span = published.span(sources, name, first, last)
    return FactorSpec(name, "component", span.values, comments=remarks), [first, last] if span.backwards else []


def _to_copy_here(name: str) -> FactorSpec:
    why = f"No published release stands for each side's {name}. Copy the two here as folders, then switch this on."
    factor = FactorSpec.listing(name, "component", "a", "b", comments=(why,))
    return replace(factor, source=PathSource(f"{name}/{{version}}"), active=False)


def _hardware(sides: Sequence[Snapshot], found: Sequence[Difference]) -> list[FactorSpec]:
    differing = {difference.name: difference for difference in found if difference.kind == "machine"}
    ids = [{one.pci_id for one in side.machine.gpus if gpu(one.pci_id)} if side.machine else set() for side in sides]
    factors = []
    if DEVICE in differing and len(ids[0]) == len(ids[1]) == 1 and ids[0] != ids[1]:
        why = "The GPUs differ. Virtual ones answer queries and compile, but run nothing; real ones go by PCI address."
        factors.append(FactorSpec.listing(DEVICE, DEVICE, *(f"virtual:{min(side)}" for side in ids), comments=(why,)))
    if release := differing.get("kernel release"):
        why = "The kernels differ. Switch this on once both are installed here, or give it a source."
        kernels = FactorSpec.listing(KERNEL_DRIVER, KERNEL_DRIVER, release.a, release.b, comments=(why,))
        factors.append(replace(kernels, active=False))
    if (driver := differing.get("nvidia-driver")) and driver.a and driver.b:
        why = "NVIDIA's drivers differ. With this switched on, the run pauses for you to install each."
        factors.append(
            replace(FactorSpec.listing("nvidia-driver", "host", driver.a, driver.b, comments=(why,)), active=False)
        )
    return factors
