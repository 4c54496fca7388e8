"""Drops what a report shows and does not use: the track for older GPUs, and the CPU's driver in a list of devices."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bisect_env import catalog
from bisect_env.bugreport.pasted.claim import GPU, GPU_KIND, OPENCL_CPU, PCI_ID, RUNTIME, VENDOR, Claim, Weight
from bisect_env.versions import numbers

_FIRST_WITH_IGC_2 = (24, 45)
_SIGNS_OF_A_GPU = (RUNTIME, GPU, GPU_KIND, PCI_ID, VENDOR)
_ON_THE_CPU = re.compile(r"(?i)\bcpu (?:device|runtime|backend)|\bopencl cpu\b|=\W?opencl:cpu")


def _is_legacy(claim: Claim) -> bool:
    """One that a sentence judges, a form is filled with or a tool loaded is in use, whichever its track."""
    if claim.weight in (Weight.JUDGED, Weight.LABELLED, Weight.LOADED, Weight.BOUNDARY):
        return False
    if claim.key == "igc":
        return claim.value.startswith("1.")
    tags = catalog.load().components[RUNTIME].legacy_tags or ""
    return claim.key == RUNTIME and (claim.weight == Weight.INDIRECT or bool(re.fullmatch(tags, claim.value)))


def _superseded(claims: Sequence[Claim]) -> list[Claim]:
    """Of one side's claims."""
    current = [claim for claim in claims if not _is_legacy(claim)]
    if any(claim.key == RUNTIME and numbers(claim.value) < _FIRST_WITH_IGC_2 for claim in current):
        return []
    keys = {claim.key for claim in current}
    return [claim for claim in claims if RUNTIME in keys and claim.key in keys and _is_legacy(claim)]


def without_legacy(claims: Sequence[Claim]) -> tuple[list[Claim], list[str]]:
    """Both tracks are often installed side by side. The second result says what was left out."""
    sides = {claim.side for claim in claims}
    old = {it for side in sides for it in _superseded([claim for claim in claims if claim.side == side])}
    lines = ", ".join(map(str, sorted({claim.line for claim in old})[:6]))
    remarks = [f"The legacy packages for older GPUs (line {lines}) are left out, as the report has the current ones."]
    return [claim for claim in claims if claim not in old], remarks if old else []


def without_idle_cpu(claims: Sequence[Claim], words: Sequence[str]) -> list[Claim]:
    """The CPU's driver comes with oneAPI. It counts where there is no GPU, or where the text is about it."""
    of_cpu = [claim for claim in claims if claim.key == OPENCL_CPU]
    has_gpu = any(claim.key in _SIGNS_OF_A_GPU for claim in claims)
    if any(it.weight in (Weight.MENTIONED, Weight.JUDGED) for it in of_cpu) or not (of_cpu and has_gpu):
        return list(claims)
    if any(_ON_THE_CPU.search(line) and "works" not in line for line in words):
        return [replace(it, weight=Weight.MENTIONED) if it.key == OPENCL_CPU else it for it in claims]
    return [claim for claim in claims if claim.key != OPENCL_CPU]
