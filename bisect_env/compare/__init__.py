"""Two environments, and their differences as the factors of a matrix."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from bisect_env import environments
from bisect_env.compare import between, hosts, images, variables
from bisect_env.compare.ends import Ends
from bisect_env.compare.pair import ImagePair, Side
from bisect_env.environments import Snapshot
from bisect_env.matrix.spec import FactorSpec, Matrix, ProbeSpec
from bisect_env.model.plan import DEVICE, Factor
from bisect_env.sources import Sources

_HEADER = "Written by `bisect-env diff --matrix`. The baseline is the first stack, and the candidate the second."
_DEVICE = FactorSpec.listing(
    DEVICE, DEVICE, "auto", comments=("With no GPU here, name a virtual one, such as virtual:b70.",)
)
_PROBE = ProbeSpec(
    "matrix-aspect",
    comments=("A stand-in. Put the program that tells the two apart here: [{name: repro, run: ./repro.sh}]",),
)
_BROUGHT = "`between` brings these, and narrows the one that decides to its release. A factor here overrides one."


def separating_matrix(ends: Ends, sources: Sources, folder: Path) -> Matrix:
    """The matrix that would separate two environments on one machine, fit to be printed. The first is its baseline."""
    a, b = (end.snapshot for end in ends)
    compared: between.Compared | None
    if a and b and a.image and b.image:
        pair = ImagePair(Side(a), Side(b))
        matrix, compared = _of_images(pair), between.of_images(pair)
    elif a and b and not all(end.packages for end in ends):
        matrix, compared = _of_hosts(a, b, sources), None
    else:
        compared = between.of_ends(ends, sources, folder)
        matrix = compared.others
    if compared and (differing := [it for it in compared.changes.factors.values() if it.shared]):
        listed = listed_differences((it, *compared.changes.ends[it.name]) for it in differing)
        matrix = replace(matrix, factors=(*matrix.factors, *listed), between=tuple(end.name for end in ends))
    device = () if any(spec.name == DEVICE for spec in matrix.factors) else (_DEVICE,)
    return variables.shown(
        replace(matrix, factors=(*matrix.factors, *device), probes=(_PROBE,), comments=(_HEADER, *matrix.comments))
    )


def listed_differences(factors: Iterable[tuple[Factor, str | None, str | None]]) -> list[FactorSpec]:
    """Each with its two ends, as a comment."""
    specs = [replace(FactorSpec.listing(it.name, it.kind, good, bad), active=False) for it, good, bad in factors]
    return [replace(spec, comments=(_BROUGHT,)) for spec in specs[:1]] + specs[1:]


def _of_images(pair: ImagePair) -> Matrix:
    matrix = images.separated(pair, pair.components, pair.variables)
    if skipped := ", ".join(difference.name for difference in pair.differences if difference.kind == "start"):
        return replace(
            matrix, comments=(f"These differ too, and no trial uses them: {skipped}. `validate` tries them.",)
        )
    return matrix


def _of_hosts(a: Snapshot, b: Snapshot, sources: Sources) -> Matrix:
    return hosts.separated(a, b, environments.differences(a, b), sources)
