"""Reads and writes a matrix. It looks nothing up: that is the plan's work."""

import re
from pathlib import Path
from typing import Any

from bisect_env import files
from bisect_env.errors import InputError, did_you_mean
from bisect_env.matrix import factors, probes, schema
from bisect_env.matrix.spec import FactorSpec, Matrix
from bisect_env.matrix.text import Section, mistake, read
from bisect_env.matrix.writing import dump
from bisect_env.model.plan import Container

__all__ = ["dump", "json_schema", "load", "parse"]

MAX_BYTES = 4 * 2**20
MAX_FACTORS = 5000
MAX_PROBES = 256
_RESERVED = ("BUILD_DIR", "PROBE_DIR", "HOME", "TMPDIR", "PATH")


def load(path: Path, *, partial: bool = False) -> Matrix:
    """A `partial` matrix may leave out its factors and probes."""
    return parse(files.read_text(path, MAX_BYTES, "matrix"), path, partial=partial)


def parse(text: str, path: Path, *, partial: bool = False) -> Matrix:
    """`path` names the matrix in errors, and relative paths start at its folder. It need not exist."""
    tree = read(text, str(path))
    if not isinstance(tree, Section):
        raise InputError(
            f"{path}:1:1: a matrix is a mapping with the keys 'factors' and 'probes'", "`bisect-env init` writes one."
        )
    document = _checked(tree, partial=partial)
    path = path.parent.resolve() / path.name
    folder = factors.absolute(document.folder, path.parent).resolve() if document.folder else path.parent
    if not (document.folder is None or folder.is_dir()):
        raise mistake(document.folder, f"there is no folder {folder}")
    specs = _factors(document, folder)
    known = None if document.between else specs  # two environments bring factors that are not known yet
    for variable in document.data:
        if variable in _RESERVED or f"env.{variable}" in specs:
            raise mistake(variable, f"the variable {variable} is taken", "Give this data another name.")
    shape = document.container
    return Matrix(
        name=str(document.name or path.stem),
        folder=folder,
        file=path,
        text=text,
        factors=tuple(specs.values()),
        probes=tuple(probes.probe(given, folder, document.flaky) for given in document.probes),
        baseline=_by_factor(document.baseline, known),
        candidate=_by_factor(document.candidate, known),
        exclude=tuple(
            {name: tuple(values) for name, values in _by_factor(rule, known).items()} for rule in document.exclude
        ),
        data={variable: factors.absolute(given, folder) for variable, given in document.data.items()},
        container=Container(_packages(shape.packages), shape.shm, shape.memory, shape.network, shape.multiprocess),
        inherit=document.inherit,
        between=tuple(document.between),
        home=document.home,
        suspects=tuple(_by_factor(it, known) for it in document.suspects),
        fix=document.fix,
    )


def _checked(tree: Section, *, partial: bool) -> schema.Document:
    stated = tree.get("format")
    if isinstance(stated, str) and stated != str(schema.FORMAT):
        message = f"this release reads matrices of format {schema.FORMAT}, not '{stated}'"
        raise mistake(stated, message, "Upgrade bisect-env.")
    document = schema.check(tree)
    for key, entries, limit in (("factors", document.factors, MAX_FACTORS), ("probes", document.probes, MAX_PROBES)):
        if not (entries or partial or (key == "factors" and document.between)):
            raise mistake(tree.get(key, tree), f"the matrix has no {key}", f"List at least one under '{key}'.")
        if len(entries) > limit:
            raise mistake(tree[key], f"more than the limit of {limit} {key}")
    if document.between and len(document.between) != 2:
        raise mistake(tree["between"], "'between' takes two environments", "Write between: [GOOD, BAD].")
    if document.name and (len(document.name) > 100 or re.search(r"[/\x00-\x1f]|^\.\.?$", document.name)):
        raise mistake(document.name, "the name becomes a folder's, so it must be short and hold no '/'")
    return document


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema.Document.model_json_schema()}


def _factors(document: schema.Document, folder: Path) -> dict[str, FactorSpec]:
    specs: dict[str, FactorSpec] = {}
    for key, given in document.factors.items():
        spec = factors.factor(key, given, folder)
        if spec.name in specs:
            raise mistake(key, f"the factor '{spec.name}' is repeated, here as '{key}'", "Keep one of the two.")
        specs[spec.name] = spec
    for spec in specs.values():
        chain = [spec.name]
        while leader := specs[chain[-1]].follows:
            if leader in chain:
                raise mistake(leader, f"factors follow each other in a circle: {' -> '.join([*chain, leader])}")
            chain.append(_known(leader, specs))
    return specs


def _known(name: str, specs: dict[str, FactorSpec] | None) -> str:
    known = factors.canonical(name)
    if specs is not None and known not in specs:
        raise mistake(name, f"the matrix has no factor '{name}'", did_you_mean(name, specs))
    return known


def _by_factor(given: dict[str, Any], specs: dict[str, FactorSpec] | None) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in given.items():
        if (known := _known(name, specs)) in found:
            raise mistake(name, f"the factor '{known}' is repeated, here as '{name}'", "Keep one of the two.")
        found[known] = value
    return found


def _packages(names: list[str]) -> tuple[str, ...]:
    for name in names:
        if not re.fullmatch(r"[A-Za-z0-9][\w.+:=~/-]*", name, re.ASCII):
            raise mistake(name, f"'{name}' is not the name of a package")
    return tuple(map(str, names))
