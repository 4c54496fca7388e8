"""The file of --accept: regressions that may pass the gate, each with its reason and its last day."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from bisect_env import files
from bisect_env.errors import InputError, did_you_mean
from bisect_env.matrix import factors, text
from bisect_env.matrix.text import mistake
from bisect_env.model.grid import Grid, GridCell, GridRow, Waiver

_LIMIT = 2**20
_REQUIRED = ("probe", "reason", "until")
_KEYS = (*_REQUIRED, "device", "host", "cause")
_SHAPE = "Write a list of entries such as {probe: matrix-aspect, reason: WHY, until: 2030-01-31}."


def load(path: Path) -> tuple[Waiver, ...]:
    entries = text.read(files.read_text(path, _LIMIT, "file of waivers"), str(path))
    if entries is None:
        return ()
    if not isinstance(entries, list):
        raise InputError(f"{path}: the file of waivers is not a list", _SHAPE)
    return tuple(_waiver(entry, entries) for entry in entries)


def _waiver(entry: Any, entries: object) -> Waiver:
    if not isinstance(entry, dict):
        raise mistake(entry or entries, "a waiver is a mapping", _SHAPE)
    for key, value in entry.items():
        if key not in _KEYS:
            raise mistake(key, f"unknown key '{key}'", did_you_mean(key, _KEYS))
        items = value if key == "cause" and isinstance(value, list) and value else [value]
        if not all(isinstance(item, str) and item.strip() for item in items):
            raise mistake(key, f"'{key}' must be text, and not empty")
    if missing := [key for key in _REQUIRED if key not in entry]:
        raise mistake(entry, f"a waiver needs the key '{missing[0]}'", _SHAPE)
    try:
        until = date.fromisoformat(entry["until"])
    except ValueError as error:
        raise mistake(entry["until"], f"'{entry['until']}' is not a date", "Write it as 2030-01-31.") from error
    causes = entry.get("cause", [])
    return Waiver(
        str(entry["probe"]),
        str(entry["reason"]),
        until,
        device=str(entry["device"]) if "device" in entry else None,
        host=str(entry["host"]) if "host" in entry else None,
        cause=tuple(str(factors.canonical(name)) for name in (causes if isinstance(causes, list) else [causes])),
    )


def _covers(waiver: Waiver, row: GridRow, cell: GridCell) -> bool:
    def fits(pattern: str | None, *names: str) -> bool:
        return pattern is None or any(fnmatchcase(name.lower(), pattern.lower()) for name in names)

    blamed = not waiver.cause or (bool(cell.causes) and set(cell.causes) <= set(waiver.cause))
    placed = fits(waiver.device, cell.device, row.title) and fits(waiver.host, cell.host)
    return cell.result == "regression" and fits(waiver.probe, cell.probe) and placed and blamed


def apply(grid: Grid, waivers: Sequence[Waiver], today: date) -> Grid:
    """Only a regression can be waived: what was not tested stays so."""
    used: set[Waiver] = set()

    def judged(row: GridRow, cell: GridCell) -> GridCell:
        covering = [waiver for waiver in waivers if _covers(waiver, row, cell)]
        used.update(covering)
        if (latest := max(covering, key=lambda waiver: waiver.until, default=None)) is None:
            return cell
        return replace(cell, waiver=latest, result="accepted" if today <= latest.until else "regression")

    rows = tuple(replace(row, cells=tuple(judged(row, cell) for cell in row.cells)) for row in grid.rows)
    idle = (f"The waiver for {it.probe} ({it.reason}) covers no regression." for it in waivers if it not in used)
    return replace(grid, rows=rows, notes=(*grid.notes, *idle))
