"""The locked matrix: the exported pair, with every value exact and no path that leads out of the reproducer."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from bisect_env import catalog, engine
from bisect_env.export import packages
from bisect_env.export.pair import TrialPair
from bisect_env.matrix import dump, schema
from bisect_env.matrix.spec import FactorSpec, Matrix, ProbeSpec, ValueSpec
from bisect_env.matrix.text import read
from bisect_env.model.launch import HOST
from bisect_env.model.plan import IMAGE, SYSTEM, Factor, Plan, Value
from bisect_env.model.probe import Probe
from bisect_env.model.source import AptSource, GitSource, ImageSource, PathSource, Source
from bisect_env.prepare.package_fetcher import packages_of
from bisect_env.probes.library import FILE
from bisect_env.redact import MASK, redact

_HEADER = "The two stacks of this reproducer. With bisect-env installed: bisect-env run matrix.yaml"
_KEYS = ("name", "metric", "fails_with", "must_print", "must_not_print", "timeout", "warmup", "same_output", "flaky")


def matrix(
    pair: TrialPair,
    carried: Mapping[tuple[str, str | None], str],
    start: str,
    inputs: Mapping[str, str],
    client: Any = None,
) -> str:
    """`carried` places the values with no public source, `start` the probe, and `inputs` each of its files.

    `client` is the engine, which tells whether a registry has an image.
    """
    plan = pair.evidence.plan
    factors, secrets = [], []  # the receiver's shell supplies the secrets that are held
    between = _between(pair)
    for factor in plan.factors:
        if factor.kind == "package" or (factor.kind == "python" and _is_conda(plan)):
            continue
        if factor.name == IMAGE and between and not between[0].startswith(packages.FOLDER):
            continue
        names = {side.trial.stack[factor.name] for side in pair.sides.values()}
        values = [value for value in factor.values if value.name in names]
        if factor.kind == "env" and len(values) == 1 and values[0].masked:
            secrets.append(factor.variable)
        elif factor.declared or factor.kind != "component" or names - {None, SYSTEM}:
            factors.append(_factor(factor, values, carried, start, client))
    locked = Matrix(
        tuple(factors),
        (_probe(plan, pair.probe, start, inputs),),
        plan.name,
        comments=(_HEADER,),
        inherit=plan.inherit is True or tuple(dict.fromkeys((*plan.inherit, *secrets))),
        data={variable: Path("data", Path(path).name) for variable, path in plan.data.items()},
        container=plan.container,
        between=between,
    )
    if MASK in redact(dump(locked)):
        locked = replace(locked, comments=(_HEADER, f"First put your own value in place of each {MASK}."))
    return redact(dump(locked))


def _between(pair: TrialPair) -> tuple[str, ...]:
    """Packages are not listed one by one: the two lists stand for them, or the two images."""
    plan = pair.evidence.plan
    if plan.environment is None:
        return ()
    images = [plan.value(end, IMAGE) for end in (plan.baseline, plan.candidate)]
    if images[0] == images[1]:
        return tuple(f"{packages.FOLDER}/{side}.txt" for side in pair.sides)
    return tuple(str(it.name) for it in images)


def _is_conda(plan: Plan) -> bool:
    return any(it.manager == "conda" for _, it in packages_of(plan, plan.baseline))


def _factor(
    factor: Factor, values: list[Value], carried: Mapping[tuple[str, str | None], str], start: str, client: Any
) -> FactorSpec:
    if factor.follows and len(values) > 1:
        return FactorSpec(factor.name, factor.kind, follows=factor.follows)
    if factor.kind == "component":
        # A label such as `distro` would drift, so it gives way to its version, unless that is the other value's too.
        exact = len({value.version or value.name for value in values}) == len(values)
        specs = [_value(factor, value, carried.get((factor.name, value.name)), exact=exact) for value in values]
    else:
        specs = [
            _of_the_machine(factor, value, client)
            or _value(factor, value, carried.get((factor.name, value.name)), exact=False)
            for value in values
        ]
    check = factor.check and _within(start, factor.check)
    return FactorSpec(factor.name, factor.kind, tuple(specs), check=check, beneath=factor.beneath)


def _of_the_machine(factor: Factor, value: Value, client: Any) -> ValueSpec | None:
    """An image or a GPU, by a name that holds on the receiver's machine."""
    if value.image and value.image.id != HOST:
        image = engine.published(client, value.image)
        return ValueSpec(image.repo_digest or image.id, env=value.env)
    if value.device and value.device.kind == "real" and not factor.free and len(value.device.gpus) == 1:
        return ValueSpec("auto")
    return None


def _value(factor: Factor, value: Value, folder: str | None, *, exact: bool) -> ValueSpec:
    name, source = value.name, value.source
    if folder and not isinstance(source, ImageSource):
        source = PathSource(folder)
    elif exact and name and source:
        name = value.version or name
    known = catalog.load().components.get(factor.name)
    if known and not known.has_builders and source == known.origin(name or "").source:
        source = None
    env = {} if value.env == {factor.variable: value.name} else value.env
    return ValueSpec(name, source=source and _within_the_reproducer(source), env=env)


def _within_the_reproducer(source: Source) -> Source:
    if isinstance(source, AptSource) and source.keyring:
        source = replace(source, keyring=keyring_place(source.keyring))
    if isinstance(source, GitSource | AptSource) and source.repository and source.repository.startswith("/"):
        source = replace(source, repository=PurePath(source.repository).name)
    return source


def keyring_place(path: str) -> str:
    return f"keyrings/{PurePath(path).name}"


def _within(folder: str, command: str) -> str:
    return f"cd {shlex.quote(folder)} || exit 125\n{command}" if folder else command


def _options(plan: Plan, probe: Probe) -> dict[str, str | list[str]]:
    """A built-in probe's options as typed. The plan has them only as its program reads them."""
    entries = schema.check(read(plan.text, plan.name)).probes if plan.text else []
    typed = entries[plan.probes.index(probe)].options if len(entries) == len(plan.probes) else {}
    return {key.lower(): [*map(str, value)] if isinstance(value, list) else str(value) for key, value in typed.items()}


def _probe(plan: Plan, probe: Probe, start: str, inputs: Mapping[str, str]) -> ProbeSpec:
    defaults = Probe(probe.builtin or "", "")
    fields = {key: getattr(probe, key) for key in _KEYS if getattr(probe, key) != getattr(defaults, key)}
    if probe.builtin:
        options = _options(plan, probe)
        if path := probe.files.get(FILE.variable):
            options[FILE.name] = inputs.get(path, PurePath(path).name)
        return ProbeSpec(probe.builtin, options, fields)
    commands = {key: _within(start, text) for key, text in (("build", probe.build), ("run", probe.run)) if text}
    return ProbeSpec(fields=fields | commands | ({"inputs": (start.partition("/")[0],)} if start else {}))
