"""Vendor data: where components come from and how they are wired. It never says which version has a bug.

Each vendor has one TOML file. Its keys are the fields of `Descriptions`, and may name tables that lie beside it.
"""

import csv
import os
import re
import tomllib
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from bisect_env import files
from bisect_env.errors import InputError
from bisect_env.model.description import Descriptions, Origin

OWN_FOLDER = "BISECT_ENV_CATALOG"  # names a folder with further files
_LARGEST = 2**22
_CHECKED = TypeAdapter(tuple[Descriptions], config=ConfigDict(extra="forbid"))


def load() -> Descriptions:
    return _load(os.environ.get(OWN_FOLDER) or None)


def canonical(name: str) -> str | None:
    """The catalog's name for a component as people write it: `NEO` and `compute_runtime` are `compute-runtime`."""
    spelled = re.sub(r"[\s_]+", "-", name.strip().lower())
    return next((it.name for it in load().components.values() if spelled in (it.name, *it.aliases)), None)


@cache
def _load(own_folder: str | None) -> Descriptions:
    if own_folder and not Path(own_folder).is_dir():
        raise InputError(f"{OWN_FOLDER} names {own_folder}, which is no folder")
    folders = [Path(__file__).parent, *([Path(own_folder)] if own_folder else [])]
    merged: dict[str, Any] = {}
    for path in (path for folder in folders for path in sorted(folder.glob("*.toml"))):
        try:
            merged = _joined(merged, _vendor(path))
            (known,) = _CHECKED.validate_python([merged])
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{path}: {'.'.join(map(str, first['loc'][1:]))}: {first['msg']}") from error
        except (tomllib.TOMLDecodeError, LookupError, TypeError, AttributeError, ValueError) as error:
            raise InputError(f"{path} is no file of the catalog: {error}") from error
    return known


def _joined(earlier: Any, later: Any) -> Any:
    if isinstance(earlier, dict) and isinstance(later, dict):
        return earlier | {key: _joined(earlier.get(key), value) for key, value in later.items()}
    return earlier + later if isinstance(earlier, list) else later


def _vendor(path: Path) -> dict[str, Any]:
    """A file's data in the shape of `Descriptions`."""
    data = tomllib.loads(files.read_text(path, _LARGEST, "file of the catalog"))
    shared = {"vendor": path.stem, **data.pop("every_component", {})}
    components = data.get("components", {}).items()
    data["components"] = {name: _component(name, shared | entry, path.parent) for name, entry in components}
    if gpus := data.get("gpus"):
        data["gpus"] = [_gpu(gpus["vendor_id"], row) for row in _table(path.parent / gpus["table"])]
    return data


def _component(name: str, entry: dict[str, Any], folder: Path) -> dict[str, Any]:
    entry["origins"] = [origin for source in entry.pop("sources") for origin in _origins(source)]
    if "tags" in entry:
        rows = _table(folder / entry["tags"])
        entry["tags"] = {row[name]: {key: pin for key, pin in row.items() if pin and key != name} for row in rows}
    return {"name": name, **entry}


def _origins(entry: dict[str, Any]) -> list[dict[str, Any]]:
    """One, or one for each of its `suites`. Old releases are what is wanted, so a mirror that lags may serve."""
    suites = [{"suite": suite, "allow_expired": True} for suite in entry.pop("suites", ())]
    (kind,) = entry.keys() - {field.name for field in fields(Origin)}
    source = {"kind": kind, **entry.pop(kind)}
    return [{"source": source | suite, **entry} for suite in suites or [{}]]


def _gpu(vendor_id: str, row: dict[str, str]) -> dict[str, Any]:
    name, *aliases = row.pop("names").split(",")
    lists = {key: row.pop(key).split(",") for key in ("pci_ids", "drivers")}
    plain = {key: row.pop(key) for key in ("title", "discrete")}
    return {"vendor_id": vendor_id, "name": name, "aliases": aliases, **lists, **plain, "facts": row}


def _table(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(files.read_text(path, _LARGEST, "table").splitlines(), delimiter="\t"))
