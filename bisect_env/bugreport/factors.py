"""Writes stretches of releases, and the switches that a report sets, as factors, ends and suspects."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bisect_env.bugreport import stretches, vendors
from bisect_env.bugreport.pasted import Reading, subjects
from bisect_env.bugreport.pasted.claim import RUNTIME, SWITCH, Claim
from bisect_env.bugreport.stretches import Stretch
from bisect_env.compare.published import age
from bisect_env.matrix.spec import FactorSpec, Matrix, ValueSpec
from bisect_env.model.plan import Kind
from bisect_env.versions import ABOUT, LATEST, OLDEST, is_pre_release, refines

Values = dict[str, str | None]
_MOST_SUSPECTS = 40


def name(stretch: Stretch) -> str:
    return f"pip.{stretch.key}" if stretch.key in subjects.APPLICATIONS else subjects.component_of(stretch.key)


def _is_unlisted(version: str) -> bool:
    """A nightly build lies in no range of releases, so it is named in full."""
    return version.startswith("nightly") or is_pre_release(version)


def _spelled(stretch: Stretch, version: str) -> str:
    if _is_unlisted(version):
        return version + stretch.build
    return version if version in (OLDEST, LATEST) else ABOUT + version


def _span(first: str, last: str) -> ValueSpec:
    return ValueSpec(f"{first}..{last}", (first, last))


def _range(stretch: Stretch, releases: Sequence[str], *, to_the_newest: bool) -> ValueSpec:
    first = stretch.start if refines(releases[0], stretch.start) else releases[0]
    last = next(it for it in releases if refines(releases[-1], it))
    return _span(ABOUT + first, LATEST if to_the_newest else ABOUT + last)


def _only_unlisted(stretch: Stretch) -> tuple[ValueSpec, ...]:
    names = [_spelled(stretch, version) for version in stretch.ordered]
    if stretch.key == "libsycl" and len(names) > 1:  # its nightly builds are a series
        return (_span(names[0], names[-1]),)
    return tuple(map(ValueSpec, names if len(names) > 1 else [*names, LATEST]))


def _values(stretch: Stretch) -> tuple[ValueSpec, ...]:
    if stretch.held:
        return (ValueSpec(_spelled(stretch, stretch.own)),)
    unlisted = list(filter(_is_unlisted, stretch.ordered))
    releases = [it for it in stretch.ordered if it not in unlisted]
    if not releases:
        return _only_unlisted(stretch)
    before = [ValueSpec(_spelled(stretch, it)) for it in unlisted if age(it) < age(releases[0])]
    after = [ValueSpec(_spelled(stretch, it)) for it in unlisted if age(it) > age(releases[0])]
    return (*before, _range(stretch, releases, to_the_newest=stretch.reaches or bool(after)), *after)


def _factor(stretch: Stretch) -> FactorSpec:
    comments = [stretch.versions[version] for version in stretch.ordered]
    is_package = stretch.key in subjects.APPLICATIONS
    if not stretch.active:
        comments.append("Switch this on to vary it too.")
    elif stretch.held:
        comments.append("held, so it cannot be cleared")
    elif stretch.reaches:
        comments.append("inferred: from before that to the newest release, as the change may lie on either side")
    if is_package and (stretch.build or any(map(_is_unlisted, stretch.versions))):
        comments.append("Such builds come from the project's own index. Name it in PIP_INDEX_URL.")
    kind: Kind = "package" if is_package else "component"
    return FactorSpec(name(stretch), kind, _values(stretch), comments=tuple(comments), active=stretch.active)


def _stack(varied: Sequence[Stretch], versions: Sequence[str | None]) -> Values:
    return {name(it): _spelled(it, version) for it, version in zip(varied, versions, strict=True) if version}


def _with_pins(stretch: Stretch, version: str, varied: Sequence[Stretch]) -> Values:
    """A release of compute-runtime is tried with what it was built with, and JAX with its jaxlib."""
    found: Values = {name(stretch): _spelled(stretch, version)}
    for other in varied:
        if stretch.key == RUNTIME and other.key in stretches.FOLLOWERS and (pin := stretches.pin(version, other.key)):
            found[name(other)] = ABOUT + pin
        elif {stretch.key, other.key} == {"jax", "jaxlib"}:
            found[name(other)] = _spelled(other, version)
    return found


def _series_starts(stretch: Stretch) -> Iterator[Values]:
    """A partial version stands for its newest release, in which the bug may be mended again."""
    for version in stretch.versions:
        may_fail = version != stretch.good or version == stretch.bad
        if version.count(".") == 1 and may_fail and stretch.key != RUNTIME:
            yield {name(stretch): f"{ABOUT}{version}.0"}


def _suspects(varied: Sequence[Stretch]) -> Iterator[Values]:
    """The reporter's stacks, the two ends of all stretches, and then each version alone."""
    yield _stack(varied, [it.own for it in varied])
    yield _stack(varied, [it.good or it.own for it in varied])
    wide = [it for it in varied if it.reaches or stretches.is_sparse(it)]
    yield from (_stack(wide, [end] * len(wide)) for end in (OLDEST, LATEST))
    for stretch in varied:
        yield from (_with_pins(stretch, version, varied) for version in stretch.versions)
    for stretch in varied:
        yield from _series_starts(stretch)


def _switches(reading: Reading, stack: str | None) -> dict[str, list[Claim]]:
    found: dict[str, dict[str, Claim]] = {}
    for claim in reading.claims:
        if claim.key.startswith(SWITCH) and (stack is None or vendors.belongs(reading, claim.key, stack)):
            found.setdefault(claim.key, {}).setdefault(claim.value, claim)
    return {key: list(claims.values()) for key, claims in found.items()}


def _new(suspects: Sequence[Values], baseline: Values, candidate: Values) -> tuple[Values, ...]:
    """Each as its differences from the baseline, less those that are an end or came before."""
    found: list[Values] = []
    for suspect in suspects:
        changes = {factor: value for factor, value in suspect.items() if value != baseline[factor]}
        if changes and changes not in found and baseline | changes != candidate:
            found.append(changes)
    return tuple(found[:_MOST_SUSPECTS])


def _with_switch(made: Matrix, key: str, claims: Sequence[Claim], failing: Values) -> Matrix:
    """The baseline has it if it is said to help, and else the candidate. The failing stack is tried with each value."""
    values = (None, *(claim.value for claim in claims))
    comments = tuple(f"{claim.value}, from line {claim.line}" for claim in claims)
    return replace(
        made,
        factors=(*made.factors, FactorSpec.listing(key, "env", *values, comments=comments)),
        baseline=made.baseline | {key: next((it.value for it in claims if it.side == "good"), None)},
        candidate=made.candidate | {key: next((it.value for it in claims if it.side != "good"), None)},
        suspects=(*made.suspects, *(failing | {key: value} for value in values)),
    )


def matrix(reading: Reading, found: Sequence[Stretch], stack: str | None) -> Matrix:
    varied = [it for it in found if it.active and not it.held]
    failing, *others = _suspects(varied)
    made = Matrix(
        tuple(map(_factor, found)),
        baseline=_stack(varied, [it.baseline for it in varied]),
        candidate=_stack(varied, [it.candidate for it in varied]),
        suspects=(failing,),
    )
    for key, claims in _switches(reading, stack).items():
        made = _with_switch(made, key, claims, failing)
    return replace(
        made,
        baseline={factor: value for factor, value in made.baseline.items() if value not in (OLDEST, None)},
        candidate={factor: value for factor, value in made.candidate.items() if value != LATEST},
        suspects=_new([*made.suspects, *others], made.baseline, made.candidate),
    )
