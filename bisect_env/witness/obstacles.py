"""Observed beats declared: finds, within one trial, the reasons why its result says nothing about its stack."""

import functools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from bisect_env import elf
from bisect_env.judge.output import INCOMPATIBLE_MIX, any_of
from bisect_env.model.description import Component, Descriptions
from bisect_env.model.launch import Observation
from bisect_env.model.layer import Layer
from bisect_env.model.plan import GLIBC, IMAGE
from bisect_env.model.trial import Obstacle
from bisect_env.public_images import image_for_glibc
from bisect_env.versions import version_key
from bisect_env.witness.owners import Seen, named
from bisect_env.witness.trace import Miss, Trace

_TOO_OLD = re.compile(r"version `((?:GLIBC|GLIBCXX|CXXABI|GCC)_[\w.]+)' not found \(required by ([^)\n]+)\)")
_EXECUTES = "\1"  # as in stand_in.h
_NO_ROOM = "cannot allocate memory in static TLS block"


def too_new(layers: Mapping[str, Layer], glibc: str | None) -> Obstacle | None:
    """A layer that the image's glibc cannot load. This is known before any trial."""
    glibc = layers[GLIBC].version if GLIBC in layers else glibc
    for name, layer in layers.items():
        if reason := glibc_shortfall(f"{name} {layer.version}", layer.glibc, glibc):
            return Obstacle(reason, (name, IMAGE))
    return None


def glibc_shortfall(what: str, needed: str | None, present: str | None) -> str | None:
    if not (needed and present) or version_key(needed) <= version_key(present):
        return None
    return f"{what} needs glibc {needed} and the stack has {present}; use `image: {image_for_glibc(needed)}`"


def find(
    known: Descriptions,
    seen: tuple[Seen, ...],
    trace: Trace,
    layers: Mapping[str, Layer],
    absent: tuple[Component, ...],
    observation: Observation,
) -> Obstacle | None:
    """`layers` are in search order; `absent` are the components set to null."""
    failed = observation.exit_code != 0
    output = f"{observation.stdout}\n{observation.stderr}" if failed else ""
    reasons = (
        *_strays(known, seen, layers, absent),
        *_unmet(known, seen, trace.misses, layers, output if failed else None),
        *_confessed(known, seen, layers, output),
        *([_refused(trace.refusal)] if trace.refusal else ()),
    )
    return reasons[0] if reasons else None


def _refused(reason: str) -> Obstacle:
    return Obstacle(reason.removeprefix(_EXECUTES), needs_execution=reason.startswith(_EXECUTES))


def _strays(
    known: Descriptions, seen: tuple[Seen, ...], layers: Mapping[str, Layer], absent: tuple[Component, ...]
) -> Iterator[Obstacle]:
    order = list(layers)
    for entry in seen:
        owner = entry.library.owner
        for name, layer in layers.items():
            # A description tells own libraries from support libraries. For any other component, one that an earlier
            # layer carries too is a support library.
            shared = name not in known.components and owner in order[: order.index(name)]
            if owner != name and not shared and entry.matches(layer.own):
                yield Obstacle(
                    f"loaded {entry.shown} in place of {name} {layer.version}'s {_counterpart(entry, layer)}",
                    (name, owner) if owner in layers else (),
                )
        for component in absent:
            if entry.matches(component.own):
                yield Obstacle(f"loaded {entry.shown} although {component.name} is null", (component.name,))


def _counterpart(entry: Seen, layer: Layer) -> Path:
    paths = (*layer.links, *layer.files)
    family = elf.family(entry.load.name) or entry.load.name
    alike = [path for path in paths if (elf.family(Path(path).name) or Path(path).name) == family]
    return layer.folder / min(alike, key=lambda path: (Path(path).name != entry.load.name, -len(path)), default="")


def _unmet(
    known: Descriptions,
    seen: tuple[Seen, ...],
    misses: tuple[Miss, ...],
    layers: Mapping[str, Layer],
    failure: str | None,
) -> Iterator[Obstacle]:
    """Runtimes look for many libraries that they can do without, so only some misses are a mix that cannot run."""
    askers = {entry.load.path: entry for entry in seen if entry.library.owner in layers}
    loaded = {elf.family(entry.load.name) for entry in seen}
    for miss in misses:
        asker = askers.get(miss.asker)
        if asker is None or asker.file is None or asker.matches(layers[asker.library.owner].optional):
            continue
        name, lacking = asker.library.owner, elf.family(miss.name) not in loaded
        if lacking and (obstacle := _other_soname(name, miss.name, layers)):
            yield obstacle
        elif miss.name in _needed(asker.file, asker.library.sha256):
            if asker.load.program or asker.matches(layers[name].own) or miss.name in (failure or ""):
                yield Obstacle(f"{name} needs {miss.name} (for {asker.load.name}), which the stack lacks")
        elif failure is not None and lacking:
            yield from _without_follower(known, name, miss.name, layers)


def _other_soname(asker: str, library: str, layers: Mapping[str, Layer]) -> Obstacle | None:
    holder = next((name for name in layers if name != asker and named(library, layers[name].own)), None)
    offered = _sonames(layers[holder], elf.family(library)) if holder else []
    if not holder or not offered or library in offered:
        return None
    return Obstacle(f"{asker} needs {library}, and {holder} {layers[holder].version} has {offered[0]}", (asker, holder))


def _without_follower(known: Descriptions, asker: str, library: str, layers: Mapping[str, Layer]) -> Iterator[Obstacle]:
    for part in known.components.values():
        if part.follows == asker and part.name not in layers and named(library, part.own):
            yield Obstacle(f"{asker} needs {library}, and the stack has no {part.name} with it", (asker, part.name))


def _sonames(layer: Layer, family: str | None) -> list[str]:
    """The names under which a layer offers a library, its SONAME first."""
    names = {path.rpartition("/")[2] for path in (*layer.files, *layer.links) if f"{family}.so" in path}
    return sorted((name for name in names if elf.family(name) == family), key=lambda n: (n.endswith(".so"), len(n), n))


@functools.lru_cache(maxsize=1024)
def _needed(file: Path, sha256: str) -> tuple[str, ...]:
    header = elf.read(file) if sha256 else None
    return header.needed if header else ()


def _confessed(
    known: Descriptions, seen: tuple[Seen, ...], layers: Mapping[str, Layer], output: str
) -> Iterator[Obstacle]:
    """What only a failed trial's output tells."""
    for match in _TOO_OLD.finditer(output) if "' not found" in output else ():
        name = match[2].rpartition("/")[2]
        for owner in {entry.library.owner for entry in seen if entry.load.name == name} & layers.keys():
            yield Obstacle(f"{owner} {layers[owner].version} needs {match[1]}, which the image lacks", (owner, IMAGE))
    if known.among(layers) and (found := re.search(any_of(known.messages.get(INCOMPATIBLE_MIX, ())), output)):
        yield Obstacle(f"the components do not fit each other: {found[0]}")
    if _NO_ROOM in output:
        yield Obstacle(
            f"the loader says '{_NO_ROOM}', which being witnessed can bring about; "
            "set env.GLIBC_TUNABLES to glibc.rtld.optional_static_tls=1000000"
        )
