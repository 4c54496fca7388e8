"""Which trials may be compared, and what else changed between them."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from bisect_env.model.device import NVIDIA_DRIVER
from bisect_env.model.plan import DEVICE, IMAGE, KERNEL_DRIVER, PYTHON, Plan
from bisect_env.model.source import GitSource
from bisect_env.model.trial import BUILD, Library, Trial

_SHOWN = 12  # one-sided libraries of one owner that are named one by one


@dataclass(frozen=True, slots=True)
class _Entry:
    name: str
    setting: Hashable  # the values of whatever owns it: under one setting it may never change
    value: str
    owner: str | None = None


def _entries(plan: Plan, trial: Trial) -> Iterator[_Entry]:
    witness, stack = trial.witness, trial.stack
    image, device, driver = stack.get(IMAGE), stack.get(DEVICE), stack.get(KERNEL_DRIVER)
    # Firmware and module parameters are what a user changes by hand, so any host.NAME factor may own them.
    by_hand = (driver, device, *(stack[factor.name] for factor in plan.factors if factor.kind == "host"))
    build = witness.build_key or stack
    # A layer leaves out the components that have one of their own, so its bytes depend on which those are.
    layered = frozenset(witness.layers)

    def version(name: str) -> Hashable:
        """A layer from git is built in the image, and with no layer a component is the image's own."""
        fetched = name in layered and not isinstance(plan.value(stack, name).source, GitSource)
        return stack.get(name), layered if name in layered else None, None if fetched else (image, stack.get(PYTHON))

    plain: list[tuple[str, Hashable, str | None]] = [
        ("the host", (), witness.host),
        ("the probe's inputs", (), witness.inputs),
        ("the GPU", device, witness.gpu),
        ("the kernel", driver, witness.kernel),
        ("the kernel module", (driver, device), witness.module),
        ("the firmware", by_hand, witness.firmware),
        ("the image", image, witness.image),
        ("glibc", image, witness.glibc),
        ("the probe's build", build, witness.build),
        *((f"the module parameter {name}", by_hand, value) for name, value in witness.parameters.items()),
        *((f"the check of {name}", stack.get(name), value) for name, value in witness.checks.items()),
        *((f"the layer of {name}", version(name), it.digest) for name, it in witness.layers.items()),
    ]
    yield from (_Entry(name, setting, value) for name, setting, value in plain if value)

    settings: dict[str, Hashable] = {IMAGE: image, DEVICE: (device, image), KERNEL_DRIVER: driver, BUILD: build}
    for library in witness.libraries:
        if not library.scratch:
            if library.owner not in settings:
                settings[library.owner] = version(library.owner)
            yield _Entry(library.path, settings[library.owner], library.sha256, library.owner)


class Holdings:
    """What every witness entry was when first seen under each setting of its owner.

    Trials that agree with this agree with each other, so any two of them that differ in one factor have equal
    entries wherever that factor is not the owner.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._first: dict[Hashable, tuple[str, int]] = {}

    def admit(self, trial: Trial) -> str | None:
        """Takes the trial's entries in, or says which held one changed."""
        new: dict[Hashable, tuple[str, int]] = {}
        for entry in _entries(self._plan, trial):
            key = (entry.name, entry.owner, entry.setting)
            value, first = self._first.get(key) or new.setdefault(key, (entry.value, trial.id))
            if value == entry.value:
                continue
            if entry.owner:
                return (
                    f"a held file changed its bytes: {entry.name} (sha256 {value[:12]}) in trial {first}, "
                    f"but {entry.name} (sha256 {entry.value[:12]}) here"
                )
            return f"{entry.name} changed, though no factor moved it: {value} in trial {first}, but {entry.value} here"
        self._first.update(new)
        return None


def flaw(plan: Plan, one: Trial, other: Trial) -> str | None:
    """Why two admitted trials cannot show that the factors in which they differ decide anything."""
    changed = one.stack.differences(other.stack)
    if all(unreached(plan, name, one, other) for name in changed):
        what = "left the build identical" if plan.factor(changed[0]).kind == "build" else "has equal layers there"
        return f"{changed[0]} {what}, so the change never reached the probe"
    if replaced := sorted(one.witness.replaced.keys() ^ other.witness.replaced.keys()):
        versions = (one.witness.replaced | other.witness.replaced)[replaced[0]]
        return f"only one value of {changed[0]} needs another {replaced[0]} than the probe's Python has ({versions})"
    if _environment_differs(plan, changed, one, other) or IMAGE in changed or PYTHON in changed:
        return None  # each may rightly point the loader at another copy
    for mine, theirs in _substitutes(one, other):
        if mine.owner == theirs.owner and mine.owner not in (*changed, BUILD):
            return f"trial {one.id} loaded {mine.path} and trial {other.id} loaded {theirs.path}, which has other bytes"
    return None


def unreached(plan: Plan, name: str, one: Trial, other: Trial) -> bool:
    """Whether the two values of a factor gave the probe the very same bytes."""
    if plan.factor(name).kind == "build":
        return one.witness.build == other.witness.build
    mine, theirs = one.witness.layers.get(name), other.witness.layers.get(name)
    equal = mine is not None and theirs is not None and mine.digest == theirs.digest
    return equal and not _environment_differs(plan, (name,), one, other)


def _environment_differs(plan: Plan, names: tuple[str, ...], one: Trial, other: Trial) -> bool:
    return any(
        plan.factor(name).kind == "env" or plan.value(one.stack, name).env != plan.value(other.stack, name).env
        for name in names
    )


def _only_in(one: Trial, other: Trial) -> list[Library]:
    there = {(library.path, library.owner) for library in other.witness.libraries}
    return [it for it in one.witness.libraries if not it.scratch and (it.path, it.owner) not in there]


def _file_name(library: Library) -> str:
    return PurePosixPath(library.path).name


def _substitutes(one: Trial, other: Trial) -> Iterator[tuple[Library, Library]]:
    """Libraries of one name and different bytes, each loaded in place of the other."""
    theirs = {_file_name(library): library for library in _only_in(other, one)}
    for mine in _only_in(one, other):
        if (match := theirs.get(_file_name(mine))) and match.sha256 != mine.sha256:
            yield mine, match


def co_changes(plan: Plan, factor: str, first: Trial, second: Trial) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """What had to change with `factor` from the first trial to the second: as names, and in words."""
    changed = first.stack.differences(second.stack)
    old, new = first.witness, second.witness
    moves = _moved_along(factor, first, second) | _members(plan, factor, first, second)
    names = list(moves)
    words = [f"{name} {before or 'absent'} -> {after or 'absent'}" for name, (before, after) in moves.items()]

    if old.build != new.build and plan.factor(factor).kind != "build":
        names.append("probe binary")
        words.append(", ".join(["probe rebuilt", *_new_sonames(changed, first, second)]))
    if plan.factor(factor).kind in ("host", "kernel-driver") and old.firmware != new.firmware:
        words.append(f"firmware {old.firmware or 'unknown'} -> {new.firmware or 'unknown'}")
        names.append("firmware")
    for name in {**old.parameters, **new.parameters} if old.module == new.module else ():
        is_the_change = (factor, name) == (NVIDIA_DRIVER, "version")
        if old.parameters.get(name) != new.parameters.get(name) and not is_the_change:
            words.append(f"module parameter {name} {old.parameters.get(name)} -> {new.parameters.get(name)}")
    if plan.factor(factor).kind == "env":
        words += [f"{theirs.path} loaded in place of {mine.path}" for mine, theirs in _substitutes(first, second)]
    return tuple(names), tuple(words)


def _moved_along(factor: str, first: Trial, second: Trial) -> dict[str, tuple[str | None, str | None]]:
    """The followers, and the parts of the layers, each with its two versions."""
    changed, old, new = first.stack.differences(second.stack), first.witness, second.witness
    moves = {name: (first.stack[name], second.stack[name]) for name in changed if name != factor}
    # A layer that comes or goes as a whole is named already, and so is a part that is a factor too.
    for name in (name for name in changed if name in old.layers and name in new.layers):
        before, after = old.layers[name].parts, new.layers[name].parts
        moves |= {part: (before.get(part), after.get(part)) for part in {**before, **after} if part not in changed}
    return {name: pair for name, pair in moves.items() if pair[0] != pair[1]}


def _members(plan: Plan, factor: str, first: Trial, second: Trial) -> dict[str, tuple[str | None, str | None]]:
    """The packages that move as one with the package that names a factor."""
    old, new = (
        {it.name: it.version for it in plan.value(trial.stack, factor).packages[1:]} for trial in (first, second)
    )
    return {name: (old.get(name), new.get(name)) for name in old | new if old.get(name) != new.get(name)}


def _new_sonames(owners: tuple[str, ...], first: Trial, second: Trial) -> list[str]:
    def majors(trial: Trial) -> dict[str, str]:
        names = (_file_name(it).partition(".so.") for it in trial.witness.libraries if it.owner in owners)
        return {stem: version.partition(".")[0] for stem, _, version in names if version}

    old, new = majors(first), majors(second)
    return [f"{stem}.so.{old[stem]} -> .so.{new[stem]}" for stem in old if new.get(stem, old[stem]) != old[stem]]


def one_sided(passing: Trial, failing: Trial) -> tuple[str, ...]:
    """The witness entries that only one trial of a pair has, leaving out those that merely changed their name."""
    changed = passing.stack.differences(failing.stack)
    said = []
    for side, one, other in (("passing", passing, failing), ("failing", failing, passing)):
        renamed = {_file_name(it).partition(".so")[0] for it in other.witness.libraries if it.owner in changed}
        by_owner: dict[str, list[str]] = {}
        for it in _only_in(one, other):
            if it.owner not in changed or _file_name(it).partition(".so")[0] not in renamed:
                by_owner.setdefault(it.owner, []).append(it.path)
        for owner, paths in by_owner.items():
            more = f" and {len(paths) - _SHOWN} more" if len(paths) > _SHOWN else ""
            said.append(f"only the {side} trial loaded {', '.join(paths[:_SHOWN])}{more} ({owner})")
        for name in ("gpu", "module", "firmware"):
            if (value := getattr(one.witness, name)) and not getattr(other.witness, name):
                said.append(f"only the {side} trial had {name} {value}")
    return tuple(said)
