"""For each component, the stretch of releases that a report points at. Nothing is looked up, and no side is trusted.

A stretch covers every version that anybody ties to the component. The sides only choose the two that are tried first.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bisect_env import catalog
from bisect_env.bugreport import vendors
from bisect_env.bugreport.pasted import Fact, Reading, subjects
from bisect_env.bugreport.pasted.claim import CUDA, RUNTIME, Claim, Weight
from bisect_env.compare.published import age
from bisect_env.model.device import NVIDIA_DRIVER
from bisect_env.versions import LATEST, OLDEST, numbers, refines

FOLLOWERS = ("igc", "gmmlib")
_BUILT_ON_SYCL = ("dpctl", "onemkl", "onednn")  # each release of these loads only some releases of libsycl
_COME_WITH_OTHERS = (*subjects.APPLICATIONS, "onemkl", "onednn")
_MOST = 24  # versions of one component
_FIRST_BUILD = 20  # CUDA 12.6.3 is an update of the toolkit, and 12.6.77 a build of one of its parts


@dataclass(frozen=True)
class Stretch:
    key: str
    versions: dict[str, str]  # each with the line that it came from, or how it was inferred
    good: str | None = None  # as the report has them
    bad: str | None = None
    written: bool = False  # a person brought it up
    build: str = ""
    # One of `versions`, or OLDEST or LATEST for that end of the stretch.
    baseline: str = OLDEST
    candidate: str = LATEST
    reaches: bool = False  # from before the series of its first version up to the newest release
    active: bool = True

    @property
    def ordered(self) -> list[str]:
        return sorted(self.versions, key=age)

    @property
    def compared(self) -> bool:
        return bool(self.good and self.bad and self.good != self.bad)

    @property
    def in_focus(self) -> bool:
        return self.written or len(self.versions) > 1

    @property
    def own(self) -> str:
        """What the reporter has, or else the first that anybody names."""
        return self.bad or self.good or next(iter(self.versions))

    @property
    def start(self) -> str:
        """It begins just before this. A change comes with a new series, whichever of its fixes the reporter has."""
        first = self.ordered[0]
        if not self.reaches or (self.good and len(self.versions) > 1):
            return first
        return ".".join(first.split(".")[: 3 if first.startswith("1.0.") else 2])

    @property
    def held(self) -> bool:
        return len(self.versions) == 1 and not self.reaches


def _fullest(claims: Sequence[Claim], facts: Sequence[Fact]) -> dict[str, int]:
    """Each version with its first line, less those that another tells more exactly."""
    direct = [it for it in claims if it.weight != Weight.INDIRECT] or claims
    lines = {fact.value: fact.line for fact in facts}
    for claim in sorted(direct, key=lambda it: not it.written):
        if len(lines) < _MOST:
            lines.setdefault(claim.value, claim.line)
    stated = {fact.value for fact in facts}
    vague = {it for it in lines for other in lines if it != other and refines(other, it)} - stated
    return {version: line for version, line in lines.items() if version not in vague}


def _stated(reading: Reading, key: str) -> Stretch:
    claims = [claim for claim in reading.claims if claim.key == key]
    facts = {side: found[key] for side, found in (("good", reading.good), ("bad", reading.bad)) if key in found}
    versions = {}
    for version, line in _fullest(claims, list(facts.values())).items():
        sides = " and ".join(side for side, fact in facts.items() if fact.value == version)
        versions[version] = f"{sides or 'also named'}: {version}, from line {line}"
    good, bad = (facts[side].value if side in facts else None for side in ("good", "bad"))
    build = next((claim.build for claim in claims if claim.build), "")
    return Stretch(key, versions, good, bad, any(claim.written for claim in claims), build)


def _of_part(version: str | None, part: str) -> str | None:
    parts = numbers(version or "")
    is_build = len(parts) > 2 and parts[2] >= _FIRST_BUILD and part != "cublas"
    return version and (version if is_build else ".".join(map(str, parts[:2])))


def _merged(part: Stretch, toolkit: Stretch) -> Stretch:
    told = {str(_of_part(it, part.key)): f"{why}, as the version of CUDA" for it, why in toolkit.versions.items()}
    good, bad = part.good or _of_part(toolkit.good, part.key), part.bad or _of_part(toolkit.bad, part.key)
    return Stretch(part.key, told | part.versions, good, bad, part.written or toolkit.written)


def _with_toolkit(found: dict[str, Stretch], named: Sequence[str]) -> dict[str, Stretch]:
    """CUDA's version goes to those of its parts that the text speaks of, or else to all."""
    toolkit = found.pop(CUDA, None)
    if toolkit is None:
        return found
    spoken_of = [part for part in subjects.TOOLKIT if part in named]
    # Five large layers are not worth it for a CUDA that was only mentioned beside what the report compares.
    wanted = spoken_of or toolkit.compared or not any(it.compared for it in found.values())
    for part in spoken_of or subjects.TOOLKIT:
        if part not in found:
            found[part] = replace(_merged(Stretch(part, {}), toolkit), active=bool(wanted))
        elif wanted and toolkit.in_focus and not found[part].compared:
            found[part] = _merged(found[part], toolkit)
    return found


def _kind_of_source(stretch: Stretch) -> str | None:
    component = catalog.load().components.get(subjects.component_of(stretch.key))
    return component.source.kind if component else None


def is_sparse(stretch: Stretch) -> bool:
    """A distribution builds about one release of a series, which may then be the nearest to both sides' versions."""
    return _kind_of_source(stretch) in ("conda", "apt")


def _with_ends(stretch: Stretch, *, others_compared: bool) -> Stretch:
    good, bad, own = stretch.good, stretch.bad, stretch.own
    if good and bad and stretch.compared and is_sparse(stretch) and numbers(good)[:2] == numbers(bad)[:2]:
        ends = (OLDEST, LATEST) if age(good) < age(bad) else (LATEST, OLDEST)
        return replace(stretch, baseline=ends[0], candidate=ends[1])
    if good and bad and (stretch.compared or others_compared):
        return replace(stretch, baseline=good, candidate=bad)
    if not others_compared:
        return replace(stretch, baseline=OLDEST if stretch.written else own, reaches=True)
    if good:
        return replace(stretch, baseline=good, reaches=True)
    if stretch.written:
        return replace(stretch, candidate=own, reaches=True)
    return replace(stretch, baseline=own, candidate=own)


def pin(runtime: str, follower: str) -> str | None:
    """What the newest tag that `runtime` stands for was built with, or else the last one before it."""
    tags = catalog.load().components[RUNTIME].tags
    earlier = [tag for tag in tags if refines(tag, runtime) or age(tag) < age(runtime)]
    return tags[max(earlier, key=age)].get(follower) if earlier else None


def _runtime_for(follower: str, version: str) -> str:
    tags = catalog.load().components[RUNTIME].tags
    fitting = [
        tag
        for tag, pins in tags.items()
        if follower in pins and (age(pins[follower]) <= age(version) or refines(pins[follower], version))
    ]
    return max(fitting, key=age) if fitting else min(tags, key=age)


def _inferred_runtime(follower: Stretch) -> Stretch:
    """IGC and gmmlib are loaded by compute-runtime alone, so a matrix with either needs one."""
    of = {it: _runtime_for(follower.key, it) for it in follower.versions}
    versions = {tag: f"inferred: the newest built with {follower.key} {it} or an older one" for it, tag in of.items()}
    baseline, candidate = (of.get(end, end) for end in (follower.baseline, follower.candidate))
    good, bad = of.get(follower.good or ""), of.get(follower.bad or "")
    return Stretch(RUNTIME, versions, good, bad, baseline=baseline, candidate=candidate, reaches=follower.reaches)


def _tag_before(version: str) -> str | None:
    known = catalog.load().components[RUNTIME]
    earlier = (tag for tag in known.tags if age(tag) < age(version) and not re.fullmatch(known.legacy_tags or "", tag))
    return max(earlier, key=age, default=None)


def _at_end(follower: Stretch, runtime: Stretch, end: str) -> tuple[str, str | None]:
    """The follower's version at an end of compute-runtime's, and the tag that it was inferred from."""
    own = follower.good if end == runtime.good else follower.own if end == runtime.own else None
    if own or end == LATEST:
        return own or LATEST, None
    tag = _tag_before(runtime.start) if end == OLDEST else end
    pinned = tag and pin(tag, follower.key)
    return (pinned, tag) if pinned else (follower.own, None)


def _in_step(follower: Stretch, runtime: Stretch) -> Stretch:
    """One release of compute-runtime may not load another's IGC, so an end without its own gets the pinned one."""
    if runtime.baseline == runtime.candidate or (follower.good and follower.bad):
        return follower
    ends = [_at_end(follower, runtime, end) for end in (runtime.baseline, runtime.candidate)]
    suspected = [(pin(tag, follower.key), tag) for tag in runtime.versions if tag not in (runtime.good, runtime.own)]
    inferred = {it: f"inferred: what {RUNTIME} {tag} was built with" for it, tag in (*suspected, *ends) if it and tag}
    versions = follower.versions | {it: why for it, why in inferred.items() if it not in follower.versions}
    return replace(follower, versions=versions, baseline=ends[0][0], candidate=ends[1][0], reaches=runtime.reaches)


def _with_runtime(found: dict[str, Stretch]) -> dict[str, Stretch]:
    followers = [found[key] for key in FOLLOWERS if key in found]
    if followers and RUNTIME not in found:
        found = {**found, RUNTIME: _inferred_runtime(followers[0])}
    return found | {it.key: _in_step(it, found[RUNTIME]) for it in followers}


def _is_aside(stretch: Stretch, found: dict[str, Stretch]) -> bool:
    """An application or a large library of which the report only tells the one version that it has."""
    if stretch.key not in _COME_WITH_OTHERS or stretch.compared or (stretch.written and len(stretch.versions) > 1):
        return False
    others = [it for key, it in found.items() if key not in _COME_WITH_OTHERS]
    return any(it.in_focus for it in others) if stretch.written else bool(others)


def _would_not_fit(stretch: Stretch, found: dict[str, Stretch]) -> bool:
    """Whether it only came along, with an application that brings its own or with a libsycl that varies."""
    if stretch.written or stretch.compared:
        return False
    varied = {key for key, it in found.items() if not it.held and not _is_aside(it, found)}
    is_wheel = stretch.key not in subjects.APPLICATIONS and _kind_of_source(stretch) == "pypi"
    if is_wheel and varied.intersection(subjects.APPLICATIONS):
        return True
    return stretch.key in _BUILT_ON_SYCL and stretch.held and "libsycl" in varied


def _stretches(reading: Reading, stack: str | None) -> dict[str, Stretch]:
    keys = dict.fromkeys(it.key for it in reading.claims if subjects.is_software(it.key) and it.key != NVIDIA_DRIVER)
    found = {key: _stated(reading, key) for key in keys if vendors.belongs(reading, key, stack)}
    if "jax" in found and not ("jaxlib" in found and found["jaxlib"].compared):  # they are released together
        found["jaxlib"] = replace(found["jax"], key="jaxlib")
    return _with_toolkit(found, reading.named)


def find(reading: Reading, stack: str | None) -> list[Stretch]:
    """In the catalog's order, and the applications last."""
    found = _stretches(reading, stack)
    compared = {key for key, stretch in found.items() if stretch.compared}
    found = _with_runtime({key: _with_ends(it, others_compared=bool(compared - {key})) for key, it in found.items()})
    off = [it for it in found.values() if _is_aside(it, found) or _would_not_fit(it, found)]
    found |= {it.key: replace(it, active=False) for it in off}
    order = [*map(subjects.key_of, catalog.load().components), *subjects.APPLICATIONS]
    return [found[key] for key in dict.fromkeys(order) if key in found]
