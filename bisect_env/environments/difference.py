"""Everything that differs between two snapshots."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from bisect_env import catalog
from bisect_env.environments.snapshot import Machine, Snapshot, Start, secrets_of
from bisect_env.installed import Copy, Installation, Package, loaded, moving_with

Kind = Literal["component", "env", "start", "machine", "system", "package", "file"]


@dataclass(frozen=True)
class Difference:
    """`a` and `b` are None where the thing is absent."""

    kind: Kind
    name: str
    a: str | None
    b: str | None
    note: str = ""


def _origin(found: Installation, copy: Copy) -> str:
    manager = found.packages[copy.packages[0]].manager if copy.packages else "no package"
    return f"{manager} in {copy.prefix}"


def _version(copy: Copy) -> str:
    return copy.version or f"unknown version ({min(copy.libraries.values(), default='')[:8]})"


def _bytes(copies: tuple[Copy, ...]) -> list[set[str]]:
    return [set(copy.libraries.values()) for copy in copies]


def _pins(found: Installation, keys: set[str]) -> dict[str, str]:
    return {found.packages[key].name: found.packages[key].version for key in keys}


def _component(a: Installation, b: Installation, name: str) -> Difference | None:
    old, new = loaded(a, name), loaded(b, name)
    versions = [" and ".join(_version(copy) for copy in copies) or None for copies in (old, new)]
    if _bytes(old) == _bytes(new) and [copy.version for copy in old] == [copy.version for copy in new]:
        return None
    notes = []
    if versions[0] == versions[1]:
        notes.append("one version, other bytes")
    elif _bytes(old) == _bytes(new):
        notes.append("its libraries are byte-identical")
    if old and new and _origin(a, old[0]) != _origin(b, new[0]):
        notes.append(f"{_origin(a, old[0])} -> {_origin(b, new[0])}")
    known = catalog.load().components[name]
    before, after = _pins(a, moving_with(a, known)), _pins(b, moving_with(b, known))
    for title, part in known.parts.items():
        if (was := before.get(part.package)) and (now := after.get(part.package)) and was != now:
            notes.append(f"with {title} {was} -> {now}")
    return Difference("component", name, versions[0], versions[1], "; ".join(notes))


def _changed(kind: Kind, a: Mapping[str, str | None], b: Mapping[str, str | None]) -> Iterator[Difference]:
    return (Difference(kind, name, a.get(name), b.get(name)) for name in {**a, **b} if a.get(name) != b.get(name))


def _start(start: Start) -> dict[str, str | None]:
    """As a Dockerfile spells each, with the engine's default where the image names none."""
    return {
        "entry point": json.dumps(start.entry_point, ensure_ascii=False) if start.entry_point else None,
        "command": json.dumps(start.command, ensure_ascii=False) if start.command else None,
        "user": start.user or "root",
        "working folder": start.working_folder or "/",
        "architecture": start.architecture,
    }


def _start_changes(first: Snapshot, second: Snapshot) -> Iterator[Difference]:
    """Compared as they are, and shown masked."""
    if first.start and second.start:
        secrets = secrets_of(first, second)
        a, b = (_start(start.masked(secrets)) for start in (first.start, second.start))
        for found in _changed("start", _start(first.start), _start(second.start)):
            yield replace(found, a=a[found.name], b=b[found.name])


def _machine(machine: Machine, with_dpctl: bool) -> dict[str, str | None]:
    gpus = sorted(machine.gpus, key=lambda gpu: gpu.pci_id)
    facts = {
        "device": [f"{gpu.name} ({gpu.pci_id})" for gpu in gpus],
        "kernel release": [machine.kernel],
        "kernel module": [gpu.driver or "none" for gpu in gpus],
        "firmware": [gpu.firmware for gpu in gpus if gpu.firmware],
        "BAR size": [f"{gpu.bar_size // 2**20} MiB" for gpu in gpus if gpu.bar_size],
    }
    for device in (machine.sycl_devices or ()) if with_dpctl else ():
        facts[f"{device.backend} driver of {device.name}"] = [device.driver]
        facts |= {f"{device.backend} {device.type} aspect {aspect}": ["yes"] for aspect in device.aspects}
    return {name: ", ".join(values) or None for name, values in facts.items()} | machine.parameters


def _machine_changes(first: Machine, second: Machine) -> list[Difference]:
    with_dpctl = None not in (first.sycl_devices, second.sycl_devices)
    found = list(_changed("machine", _machine(first, with_dpctl), _machine(second, with_dpctl)))
    if first.drivers is None or second.drivers is None:
        return found
    drivers = list(_changed("machine", first.drivers, second.drivers))
    told = {(it.a, it.b) for it in drivers}  # a module has the version of its driver
    return drivers + [it for it in found if (it.a, it.b) not in told]


def _packages(a: Installation, b: Installation, told: tuple[set[str], set[str]]) -> Iterator[Difference]:
    # A package whose copy loads on one side and is hidden on the other is still compared as a package.
    gone = (told[0] & told[1]) | (told[0] - b.packages.keys()) | (told[1] - a.packages.keys())
    for label, first, second in _counterparts((a.packages, b.packages), gone):
        if (
            first
            and second
            and first.version == second.version
            and first.build
            and second.build not in ("", first.build)
        ):
            yield Difference("package", label, f"{first.version}={first.build}", f"{second.version}={second.build}")
        elif not (first and second and first.version == second.version):
            yield Difference("package", label, first.version if first else None, second.version if second else None)
        elif first.prefix == second.prefix and (a.whole == b.whole or (first.files and second.files)):
            yield from (replace(it, note=f"of {label}") for it in _changed("file", first.files, second.files))


def _counterparts(
    sides: Sequence[Mapping[str, Package]], gone: set[str]
) -> Iterator[tuple[str, Package | None, Package | None]]:
    """Two machines keep their environment in different folders; where a package is in one only, its name is enough."""
    places: dict[tuple[str, str], list[dict[str, Package]]] = {}
    for index, side in enumerate(sides):
        for package in (package for key, package in side.items() if key not in gone):
            places.setdefault((package.manager, package.name), [{}, {}])[index][package.prefix] = package
    for (manager, name), (old, new) in sorted(places.items()):
        if len(old) <= 1 and len(new) <= 1:
            yield f"{name} ({manager})", next(iter(old.values()), None), next(iter(new.values()), None)
        else:
            yield from ((f"{name} ({manager} in {at})", old.get(at), new.get(at)) for at in old | new)


def _unloaded(found: Installation, whole: bool) -> dict[str, str | None]:
    """Copies of no package that nothing finds. Where every file is compared, they are among those."""
    return {
        f"unused copy of {name} in {copy.prefix}": _version(copy)
        for name, copies in found.components.items()
        for copy in copies
        if not whole and not copy.packages and copy not in loaded(found, name)
    }


def differences(first: Snapshot, second: Snapshot) -> tuple[Difference, ...]:
    """Each thing once: a component's packages and files are not listed again. All after `env` is the rest."""
    a, b = first.installed, second.installed
    components = [one for name in catalog.load().components if (one := _component(a, b, name))]
    found = [*components, *_changed("env", a.env, b.env), *_start_changes(first, second)]
    if first.machine and second.machine:
        found += _machine_changes(first.machine, second.machine)
    told = {difference.name for difference in components}
    if first.python and second.python:
        found += _changed("system", {"python": first.python.version}, {"python": second.python.version})
    return (*found, *_system(a, b, told), *_packages_and_files(a, b, told))


def _system(a: Installation, b: Installation, told: set[str]) -> Iterator[Difference]:
    facts = ({"os": side.os, "glibc": side.glibc, **_unloaded(side, a.whole and b.whole)} for side in (a, b))
    yield from _changed("system", *facts)
    for name in sorted((a.components.keys() & b.components.keys()) - told):
        old, new = (", ".join(copy.found_by) if copy else "" for copy in (a.used(name), b.used(name)))
        if bool(old) != bool(new):
            yield Difference("system", f"{name} is found by", old or None, new or None)


def _packages_and_files(a: Installation, b: Installation, told: set[str]) -> list[Difference]:
    """But for those of the components that are `told` already."""
    old, new = ({key for it in catalog.load().among(told) for key in moving_with(side, it)} for side in (a, b))
    copies = [copy for side in (a, b) for name in told for copy in loaded(side, name)]
    paths = {path for copy in copies for path in (*copy.libraries, *copy.links)}
    rest = [*_packages(a, b, (old, new)), *(_changed("file", a.unowned, b.unowned) if a.whole and b.whole else ())]
    changed_files = sorted((it for it in rest if it.kind == "file" and it.name not in paths), key=lambda it: it.name)
    return [it for it in rest if it.kind == "package"] + changed_files
