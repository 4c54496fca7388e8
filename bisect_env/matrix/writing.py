"""Writes a matrix as a file that reads back as the same matrix. Any text stays one scalar or one comment."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bisect_env.matrix.spec import FactorSpec, Matrix, ProbeSpec, ValueSpec
from bisect_env.model.source import Source
from bisect_env.versions import LATEST, OLDEST

_BARE = re.compile(r"[A-Za-z0-9_/][\w.+/@-]*(?::[\w.+/@-]+)*", re.ASCII)
_WIDTH = 118


class _Range(str):
    """`A..B`, which is a range only without quotes."""


def dump(matrix: Matrix) -> str:
    folder = matrix.folder
    lines = [*_comments(matrix.comments), "format: 1", *_entries({"name": matrix.name, "between": matrix.between})]
    if any(spec.active for spec in matrix.factors) or not matrix.between:
        lines.append("factors:")
    elif matrix.factors:
        lines.append("# factors:")
    for spec in matrix.factors:
        start = "  " if spec.active else "  # "
        lines += [*_comments(spec.comments, "  "), *(start + line for line in _entry(spec.name, _factor(spec, folder)))]
    lines += _entries(
        {
            "baseline": matrix.baseline,
            "candidate": matrix.candidate,
            "exclude": matrix.exclude,
            "suspects": matrix.suspects,
            "inherit": matrix.inherit,
            "home": matrix.home,
            "data": {variable: _relative(path, folder) for variable, path in matrix.data.items()},
            "container": _given(asdict(matrix.container)),
        }
    )
    lines += [] if matrix.fix else ["fix: false"]
    lines += _comments([text for spec in matrix.probes for text in spec.comments])
    return "\n".join([*lines, *_entries({"probes": [_probe(spec, folder) for spec in matrix.probes]})]) + "\n"


def _given(entries: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if value}


def _relative(path: str | Path, folder: Path) -> str:
    return str(Path(path).relative_to(folder) if Path(path).is_relative_to(folder) else path)


def _factor(spec: FactorSpec, folder: Path) -> Any:
    values = [_value(value, folder) for value in spec.chosen or spec.values]
    source = spec.source and _source(spec.source, folder)
    more = _given({"source": source, "follows": spec.follows, "check": spec.check, "beneath": spec.beneath})
    if more or any(isinstance(value, dict) for value in values):
        return more | _given({"values": values})
    return values[0] if len(values) == 1 and values[0] is not None else values


def _value(spec: ValueSpec, folder: Path) -> Any:
    name = spec.name
    if spec.span:
        first, last = spec.span
        name = _Range(f"{first}.." if last == LATEST else f"{'' if first == OLDEST else first}..{last}")
    source = spec.source and _source(spec.source, folder)
    dockerfile = spec.dockerfile and _relative(spec.dockerfile, folder)
    more = _given({"source": source, "env": spec.env, "dockerfile": dockerfile})
    return {"name": name, **more} if more else name


def _source(source: Source, folder: Path) -> dict[str, Any]:
    fields = _given(asdict(source))
    kind = fields.pop("kind")
    if kind == "path":
        return {kind: _relative(fields[kind], folder)}
    return fields if kind == "image" else {kind: fields}


def _probe(spec: ProbeSpec, folder: Path) -> Any:
    fields = dict(spec.fields)
    if "inputs" in fields:
        fields["inputs"] = [_relative(path, folder) for path in fields["inputs"]]
    if "timeout" in fields:
        fields["timeout"] = f"{fields['timeout']:.10g}s"
    if "flaky" in fields:
        fields["flaky"] = _percent(fields["flaky"])
    if "metric" in fields:
        fields["metric"] = _given(asdict(fields["metric"])) | {"tolerance": _percent(fields["metric"].tolerance)}
    if "same_output" in fields:
        fields["same_output"] = asdict(fields["same_output"])
    return _given({"use": spec.use, "with": spec.options}) | fields if fields or spec.options else spec.use


def _percent(fraction: float) -> str:
    return f"{fraction * 100:.10g}%"


def visible(text: str) -> str:
    """`text` on one line, with what a terminal or YAML would act on spelled out."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _flow(node: Any) -> str:
    if isinstance(node, str):
        is_range = isinstance(node, _Range) and _BARE.fullmatch(node.lstrip("~.").replace("..~", ".."))
        if is_range or (_BARE.fullmatch(node) and node.lower() != "null" and ".." not in node):
            return node
        return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in json.dumps(node, ensure_ascii=False))
    if isinstance(node, Mapping):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(value)}" for key, value in node.items()) + "}"
    if isinstance(node, Sequence):
        return "[" + ", ".join(map(_flow, node)) + "]"
    return json.dumps(node)


def _entries(entries: Mapping[str, Any]) -> list[str]:
    return [line for key, value in _given(entries).items() for line in _entry(key, value)]


def _entry(key: str, node: Any) -> list[str]:
    """On one line if that is short enough."""
    line = f"{_flow(key)}: {_flow(node)}"
    if len(line) <= _WIDTH - 6 or isinstance(node, str):
        return [line]
    if isinstance(node, Mapping):
        return [f"{_flow(key)}:", *(f"  {inner}" for pair in node.items() for inner in _entry(*pair))]
    return [f"{_flow(key)}:", *(f"  - {_flow(item)}" for item in node)]


def _comments(texts: Sequence[str], indent: str = "") -> Iterator[str]:
    start = f"{indent}# "
    for text in texts:
        more = start + ("  " if text.startswith("- ") else "")
        wrapper = textwrap.TextWrapper(_WIDTH, start, more, break_long_words=False, break_on_hyphens=False)
        yield from wrapper.wrap(visible(text)) or ["#"]
