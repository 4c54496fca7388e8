"""The plan's probes: built-in ones looked up, and each given a name of its own."""

import itertools
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bisect_env import catalog, probes
from bisect_env.matrix.spec import Matrix, ProbeSpec
from bisect_env.matrix.text import mistake
from bisect_env.model.plan import DEVICE
from bisect_env.model.probe import Probe
from bisect_env.plan.values import located

_SCRIPT_LIMIT = 2**20


def resolve(matrix: Matrix) -> tuple[Probe, ...]:
    taken: set[str] = set()
    for name in filter(None, (spec.fields.get("name") for spec in matrix.probes)):
        if name in taken:
            raise mistake(name, f"two probes are named '{name}'", "Give each its own name.")
        taken.add(name)
    found, named = [], _named(matrix)
    for spec in matrix.probes:
        probe = _probe(spec, matrix.folder, named)
        if "name" not in spec.fields:
            names = itertools.chain([probe.name], (f"{probe.name}-{number}" for number in itertools.count(2)))
            probe = replace(probe, name=next(name for name in names if name not in taken))
            taken.add(probe.name)
        found.append(replace(probe, name=str(probe.name)))
    return tuple(found)


def _named(matrix: Matrix) -> probes.Named:
    values = {str(spec.name): spec.chosen or spec.values for spec in matrix.factors}
    return probes.Named(
        factors=frozenset(values),
        varied=frozenset(name for name, listed in values.items() if len(listed) != 1 or listed[0].span),
        devices=tuple(str(value.name) for value in values.get(DEVICE, ())),
    )


def _probe(spec: ProbeSpec, folder: Path, named: probes.Named) -> Probe:
    if spec.use is None:
        probe = Probe(**{"name": "probe", **spec.fields})
        tools = catalog.load().components.values()
        needs = (tool.name for tool in tools if any(_mentions(probe, name, folder) for name in tool.variables))
        return replace(probe, needs=tuple(needs))
    with located(spec.use):
        options = {str(key): value for key, value in spec.options.items()}
        builtin = probes.builtin(str(spec.use), options, folder, named)
    return replace(builtin, **spec.fields)


def _mentions(probe: Probe, word: str, folder: Path) -> bool:
    """Whether the probe's commands, or a script or makefile that they start, hold `word`."""
    commands = f"{probe.build or ''} {probe.run}"
    named = re.findall(r"[\w./+-]{1,255}", commands)
    for name in {*named, *(("Makefile", "CMakeLists.txt") if {"make", "cmake"} & set(named) else ())}:
        with suppress(OSError):
            file = folder / name
            if file.is_file() and file.stat().st_size < _SCRIPT_LIMIT and word.encode() in file.read_bytes():
                return True
    return word in commands
