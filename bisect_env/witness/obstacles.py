"""Observed beats declared: finds, within one trial, the reasons why its result says nothing about its stack."""

import functools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from bisect_env import catalog, elf
from bisect_env.model.launch import Observation
from bisect_env.model.layer import Layer
from bisect_env.model.plan import IMAGE
from bisect_env.model.trial import Obstacle
from bisect_env.witness.owners import Seen, named
from bisect_env.witness.trace import Miss, Trace

_TOO_OLD = re.compile(r"version `((?:GLIBC|GLIBCXX|CXXABI|GCC)_[\w.]+)' not found \(required by ([^)\n]+)\)")
_NO_ROOM = "cannot allocate memory in static TLS block"


def too_new(layers: Mapping[str, Layer], glibc: str | None) -> Obstacle | None:
    """A layer that the image's glibc cannot load. This is known before any trial."""
    for name, layer in layers.items():
        if reason := glibc_shortfall(f"{name} {layer.version}", layer.glibc, glibc):
            return Obstacle(reason, (name, IMAGE))
    return None


def glibc_shortfall(what: str, needed: str | None, present: str | None) -> str | None:
    if not (needed and present) or elf.numbers(needed) <= elf.numbers(present):
        return None
    return f"{what} needs glibc {needed} and the stack has {present}; use `image: {catalog.image_for_glibc(needed)}`"


def find(
    seen: tuple[Seen, ...],
    trace: Trace,
    layers: Mapping[str, Layer],
    absent: tuple[str, ...],
    observation: Observation,
) -> Obstacle | None:
    """`layers` are in search order; `absent` are the components set to null."""
    failed = observation.exit_code != 0
    output = f"{observation.stdout}\n{observation.stderr}" if failed else ""
    reasons = (
        *_strays(seen, layers, absent),
        *_unmet(seen, trace.misses, layers, output if failed else None),
        *_confessed(seen, layers, output),
        *([Obstacle(trace.refusal)] if trace.refusal else ()),
    )
    return reasons[0] if reasons else None


def _strays(seen: tuple[Seen, ...], layers: Mapping[str, Layer], absent: tuple[str, ...]) -> Iterator[Obstacle]:
    order = list(layers)
    for entry in seen:
        owner = entry.library.owner
        for name, layer in layers.items():
            # The catalog tells own libraries from support libraries. For any other component, one that an earlier
            # layer carries too is a support library.
            shared = name not in catalog.COMPONENTS and owner in order[: order.index(name)]
            if owner != name and not shared and entry.matches(layer.own):
                yield Obstacle(
                    f"loaded {entry.shown} in place of {name} {layer.version}'s {_counterpart(entry, layer)}",
                    (name, owner) if owner in layers else (),
                )
        for name in absent:
            if name in catalog.COMPONENTS and entry.matches(catalog.COMPONENTS[name].own):
                yield Obstacle(f"loaded {entry.shown} although {name} is null", (name,))


def _counterpart(entry: Seen, layer: Layer) -> Path:
    paths = (*layer.links, *layer.files)
    family = elf.family(entry.load.name) or entry.load.name
    alike = [path for path in paths if (elf.family(Path(path).name) or Path(path).name) == family]
    return layer.folder / min(alike, key=lambda path: (Path(path).name != entry.load.name, -len(path)), default="")


def _unmet(
    seen: tuple[Seen, ...], misses: tuple[Miss, ...], layers: Mapping[str, Layer], failure: str | None
) -> Iterator[Obstacle]:
    """Runtimes look for many libraries that they can do without, so only some misses are a mix that cannot run."""
    by_path = {entry.load.path: entry for entry in seen}
    loaded = {elf.family(entry.load.name) for entry in seen}
    for miss in misses:
        asker = by_path.get(miss.asker)
        if not (asker and asker.file and (layer := layers.get(asker.library.owner))) or asker.matches(layer.optional):
            continue
        name, family = asker.library.owner, elf.family(miss.name)
        claim = f"{name} needs {miss.name}"
        holder = next((other for other in layers if other != name and named(miss.name, layers[other].own)), None)
        instead = _sonames(layers[holder], family) if holder and family not in loaded else []
        if holder and instead and miss.name not in instead:
            yield Obstacle(f"{claim}, and {holder} {layers[holder].version} has {instead[0]}", (name, holder))
        elif miss.name in _needed(asker.file, asker.library.sha256):
            if asker.load.program or asker.matches(layer.own) or miss.name in (failure or ""):
                yield Obstacle(f"{claim} (for {asker.load.name}), which the stack lacks")
        elif failure is not None and family not in loaded:
            for part in catalog.COMPONENTS.values():
                if part.follows == name and part.name not in layers and named(miss.name, part.own):
                    yield Obstacle(f"{claim}, and the stack has no {part.name} with it", (name, part.name))


def _sonames(layer: Layer, family: str | None) -> list[str]:
    """The names under which a layer offers a library, its SONAME first."""
    names = {path.rpartition("/")[2] for path in (*layer.files, *layer.links) if f"{family}.so" in path}
    return sorted((name for name in names if elf.family(name) == family), key=lambda n: (n.endswith(".so"), len(n), n))


@functools.lru_cache(maxsize=1024)
def _needed(file: Path, sha256: str) -> tuple[str, ...]:
    header = elf.read(file) if sha256 else None
    return header.needed if header else ()


def _confessed(seen: tuple[Seen, ...], layers: Mapping[str, Layer], output: str) -> Iterator[Obstacle]:
    """What only a failed trial's output tells."""
    for match in _TOO_OLD.finditer(output) if "' not found" in output else ():
        name = match[2].rpartition("/")[2]
        for owner in {entry.library.owner for entry in seen if entry.load.name == name} & layers.keys():
            yield Obstacle(f"{owner} {layers[owner].version} needs {match[1]}, which the image lacks", (owner, IMAGE))
    if layers.keys() & catalog.COMPONENTS.keys() and (found := re.search(catalog.INCOMPATIBLE_MIX, output)):
        yield Obstacle(f"the components do not fit each other: {found[0]}")
    if _NO_ROOM in output:
        yield Obstacle(
            f"the loader says '{_NO_ROOM}', which being witnessed can bring about; "
            "set env.GLIBC_TUNABLES to glibc.rtld.optional_static_tls=1000000"
        )
