"""From claims to facts: one value for each key and side, or none where the claims cannot all be true."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from bisect_env.bugreport.pasted.claim import GPU, GPU_KIND, KEYS, MODULE, PCI_ID, SWITCH, VENDOR, Claim, Weight
from bisect_env.bugreport.pasted.subjects import is_software
from bisect_env.catalog.gpus import gpu
from bisect_env.versions import refines, version_key

_SPOKEN = (Weight.JUDGED, Weight.BOUNDARY)
_MOST = 50  # values of one key on one side that are compared with the other side's


@dataclass(frozen=True)
class Fact:
    value: str
    line: int


@dataclass(frozen=True)
class Reading:
    good: dict[str, Fact]
    bad: dict[str, Fact]
    doubts: tuple[str, ...] = ()  # what was left out or chosen, in words
    claims: tuple[Claim, ...] = ()  # all that anybody ties to anything, on whichever side
    named: tuple[str, ...] = ()  # the keys that people write about, with a version or without
    probes: dict[str, int] = field(default_factory=dict)  # built-in ones that fit, best first, to the line that says so
    second_machine: int | None = None  # a line that speaks of one
    error: Fact | None = None  # that it quotes

    def differs(self, key: str) -> bool:
        return key in self.good and key in self.bad and self.good[key].value != self.bad[key].value


def _agree(first: str, second: str) -> bool:
    return refines(first, second) or refines(second, first)


def _fullest(claims: Sequence[Claim]) -> list[Claim]:
    """One claim for each value, less those that another tells more exactly."""
    by_value = dict(list({claim.value: claim for claim in claims[::-1]}.items())[-_MOST:])
    kept = [
        c for value, c in by_value.items() if not any(other != value and refines(other, value) for other in by_value)
    ]
    return sorted(kept, key=lambda claim: claim.line)


def _among(claim: Claim, others: Sequence[Claim]) -> bool:
    return any(other.key == claim.key and _agree(other.value, claim.value) for other in others)


def _told(claims: Sequence[Claim], side: str) -> tuple[list[Claim], set[str]]:
    found = [claim for claim in claims if claim.side == side and is_software(claim.key)][:_MOST]
    return found, {claim.key for claim in found}


def _good_blocks(claims: Sequence[Claim], blocks: Sequence[int]) -> set[int]:
    """A version that both sides may have had tells nothing, so something must be known to differ in it, or nothing."""
    (good, good_keys), (bad, bad_keys) = _told(claims, "good"), _told(claims, "bad")
    telling = good_keys & bad_keys or good_keys
    votes: dict[int, set[bool]] = {}
    for claim in (it for it in claims if it.side is None and it.key in good_keys):
        shows = _among(claim, good) and not _among(claim, bad)
        if not shows or claim.key in telling:
            votes.setdefault(blocks[claim.line - 1], set()).add(shows)
    return {block for block, said in votes.items() if said == {True}}


def place(claims: Sequence[Claim], blocks: Sequence[int]) -> list[Claim]:
    """A paste is the bad side's, unless it shows the good side's version."""
    good = _good_blocks(claims, blocks)
    return [replace(it, side="good") if it.side is None and blocks[it.line - 1] in good else it for it in claims]


def _strongest(claims: Sequence[Claim], contested: bool) -> list[Claim]:
    """When the other side has this key too, what is said to be this side's counts before any loose paste."""

    def rank(claim: Claim) -> tuple[bool, bool, Weight]:
        own = claim.side in ("good", "bad") and claim.weight > Weight.MENTIONED
        return claim.weight == Weight.BOUNDARY, own and (contested or claim.weight != Weight.JUDGED), claim.weight

    top = max(map(rank, claims), default=None)
    return _fullest([claim for claim in claims if rank(claim) == top])


def _refined(chosen: Claim, claims: Sequence[Claim]) -> Fact:
    fuller = _fullest([claim for claim in claims if refines(claim.value, chosen.value)])
    best = fuller[0] if len(fuller) == 1 and fuller[0].value != chosen.value else chosen
    return Fact(best.value, best.line)


def _of_the_named_gpu(found: Sequence[Claim], claims: Sequence[Claim]) -> list[Claim]:
    """A machine may have two GPUs, of which the text names one."""
    names = [claim for claim in claims if claim.key == GPU]
    wanted = {it.value for it in names if it.weight < Weight.INSTALLED} or {it.value for it in names}
    return [claim for claim in found if (model := gpu(claim.value)) and model.name in wanted]


def _narrowed(key: str, found: list[Claim], claims: Sequence[Claim], facts: dict[str, Fact]) -> list[Claim]:
    """What else the report says may tell which of several is meant."""
    if len(found) < 2:
        return found
    judged = {claim.value for claim in claims if claim.weight == Weight.JUDGED}
    meant = [claim for claim in found if claim.value in judged]
    if not meant and key in (PCI_ID, GPU):
        meant = _of_the_named_gpu(found, claims)
    if not meant and key == MODULE:
        meant = _of_its_gpu(claims, facts.get(PCI_ID) or facts.get(GPU))
    return meant or found


def _of_its_gpu(claims: Sequence[Claim], device: Fact | None) -> list[Claim]:
    model = gpu(device.value) if device else None
    return [claim for claim in claims if model and claim.key == MODULE and claim.pci_id in model.pci_ids][:1]


def _nearest(own: Sequence[Claim], others: Sequence[Claim]) -> Claim:
    """Of several versions that are said to work, or to fail, the one beside the other side's; or else the newest."""
    order = sorted({claim.value for claim in (*own, *others)}, key=version_key)
    if not others:
        return next(claim for claim in own if claim.value == order[-1])

    def distance(pair: tuple[Claim, Claim]) -> tuple[int, int]:
        first, second = (order.index(claim.value) for claim in pair)
        return abs(first - second) or len(order), first + second

    return min(product(own, others), key=distance)[0]


def _listed(claims: Sequence[Claim]) -> str:
    return ", ".join(f"{claim.value} (line {claim.line})" for claim in claims[:6])


def _doubt(side: str, key: str, found: Sequence[Claim], own: Sequence[Claim]) -> str | None:
    if len(found) > 1:
        return f"The {side} side has more than one {key}, so none is taken as its own: {_listed(found)}."
    others = _fullest([it for it in own if not _agree(it.value, found[0].value) and it.weight > Weight.RECIPE])
    if others and key != GPU:
        return f"The {side} side's {key} is taken from line {found[0].line}; it also has {_listed(others)}."
    return None


def _by_side(claims: Sequence[Claim]) -> dict[str, list[Claim]]:
    """A report with one environment describes the bad side."""
    stated = [it for it in claims if it.side != "untried" and it.key not in (GPU_KIND, VENDOR)]
    stated = [it for it in stated if not it.key.startswith(SWITCH)]
    good = ("good", "both") if any(claim.side == "good" for claim in stated) else ()
    return {"good": [it for it in stated if it.side in good], "bad": [it for it in stated if it.side != "good"]}


def settle(claims: Sequence[Claim]) -> Reading:
    """`claims` have been placed."""
    sides = _by_side(claims)
    facts: dict[str, dict[str, Fact]] = {"good": {}, "bad": {}}
    doubts = []
    # Later keys are narrowed by earlier ones.
    for key in dict.fromkeys((GPU, PCI_ID, *KEYS, *(claim.key for claim in claims))):
        own = {side: [claim for claim in found if claim.key == key] for side, found in sides.items()}
        best = {it: _narrowed(key, _strongest(own[it], all(own.values())), sides[it], facts[it]) for it in own}
        for side, other in (("good", "bad"), ("bad", "good")):
            if len(best[side]) > 1 and best[side][0].weight in _SPOKEN and (best[other] or is_software(key)):
                best[side] = [_nearest(best[side], best[other])]
            if len(best[side]) == 1:
                facts[side][key] = _refined(best[side][0], own[side])
            doubts.append(_doubt(side, key, best[side], own[side]) if best[side] else None)
    return Reading(facts["good"], facts["bad"], tuple(filter(None, doubts)), tuple(claims))
