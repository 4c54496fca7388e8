"""A command, with the flags that describe it, as the probe of a matrix."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from bisect_env.errors import InputError
from bisect_env.matrix import probes, schema
from bisect_env.matrix.spec import Matrix, ProbeSpec
from bisect_env.matrix.text import Section, text
from bisect_env.matrix.text import Sequence as Listed
from bisect_env.model.probe import Metric

_STARTERS = re.compile(r"python[\d.]*|(?:ba|da|z)?sh|env|uv|run|poetry|time|-.*|\w+=.*")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_FLAG = {"fails_with", "must_print", "must_not_print", "same_output", "metric", "timeout", "flaky"}


def line(words: Sequence[str]) -> str:
    """One word is a shell's command line. Of several, each stays one word, and those in front may set variables."""
    if len(words) == 1:
        return words[0]
    count = next((index for index, word in enumerate(words) if not _ASSIGNMENT.match(word)), len(words))
    settings = (f"{name}={shlex.quote(value)}" for name, _, value in (it.partition("=") for it in words[:count]))
    return " ".join([*settings, shlex.join(words[count:])])


def name_of(words: Sequence[str]) -> str:
    """`train` for `python train.py --epochs 1`. Only a program's name will do: an argument may be a secret."""
    for word in words[0].split() if len(words) == 1 else words:
        if word == "-c":
            break
        if not _STARTERS.fullmatch(PurePath(word).name) and not _ASSIGNMENT.match(word):
            stem = PurePath(word).stem
            return stem if re.fullmatch(r"\w[\w.-]{0,39}", stem, re.ASCII) else "command"
    return "command"


def with_command(matrix: Matrix | None, words: Sequence[str], folder: Path) -> Matrix:
    """The command takes the place of the probes. It starts in `folder`, with the shell's variables and home."""
    if not line(words).strip():
        raise InputError("the command after -- is empty")
    name = name_of(words)
    probe = ProbeSpec(fields={"name": name, "run": line(words)})
    given = matrix or Matrix(name=name)
    between = tuple(from_folder(given.folder, it, folder) for it in given.between)
    return replace(given, probes=(probe,), folder=folder, file=None, text="", between=between, inherit=True, home=True)


def from_folder(folder: Path, environment: str, other: Path) -> str:
    """The name of an environment that was typed in `folder`, for a matrix whose paths start at `other`."""
    is_path = folder != other and environment != "here" and (folder / environment).exists()
    return str(folder / environment) if is_path else environment


def with_flags(matrix: Matrix, flags: Mapping[str, Any], better: str | None) -> Matrix:
    """Each of `flags` is a probe's key, as typed. They hold for every probe."""
    given = {key: value for key, value in flags.items() if value and key in _FLAG}
    if not (given or better):
        return matrix
    fields = _checked(given, matrix.folder)

    def flagged(spec: ProbeSpec) -> ProbeSpec:
        merged = spec.fields | fields
        if better:
            if not isinstance(merged.get("metric"), Metric):
                raise InputError("--better needs --metric")
            merged["metric"] = replace(merged["metric"], better=better)
        return replace(spec, fields=merged)

    return replace(matrix, probes=tuple(map(flagged, matrix.probes)), file=None, text="")


def _checked(given: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Read as a matrix is, so that a flag takes just what its key does."""
    entry = Section(run="true")
    for key, value in given.items():
        where = f"--{key.replace('_', '-')}"
        node: Any = text("true" if value is True else str(value), where)
        if isinstance(value, list):
            node = Listed(text(it, where) for it in value)
            node.where = where
        entry[text(key, where)] = {"time": node} if key == "metric" and value in ("wall", "cpu") else node
    fields = probes.probe(schema.check(Section(probes=[entry])).probes[0], folder, None).fields
    return {key: value for key, value in fields.items() if key != "run"}
