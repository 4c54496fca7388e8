"""Reads what `conda env export`, `conda list --export` and `conda list --explicit` print."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from bisect_env.environments import requirements_file
from bisect_env.environments.documents import Document
from bisect_env.environments.inventory import Inventory
from bisect_env.errors import InputError
from bisect_env.matrix.text import Text, mistake
from bisect_env.matrix.text import read as read_yaml
from bisect_env.model.package import Interpreter, Package
from bisect_env.redact import redact

_PIN = re.compile(r"(?:(\S+?)(?:/(?:linux-\w+|noarch))?::)?([\w.+-]+)(?:==?| )(\d[\w.+!]*)(?:[= ]([\w.+]+))?")
_FILE = re.compile(r"((\S+)/[\w-]+/([^/]+)-([^/-]+)-([^/-]+)\.(?:conda|tar\.bz2))(?:#(?:sha256:)?(\w+))?")
_YAML = re.compile(r"^dependencies:", re.MULTILINE)
_LIST = re.compile(r"^(?:@EXPLICIT|[\w.+-]+=\d[\w.+!]*=[\w.+]+)\s*$", re.MULTILINE)


def is_export(text: str) -> bool:
    return bool(_YAML.search(text) or _LIST.search(text))


def read(document: Document, text: str, python: str, folder: Path) -> Inventory:
    if not _YAML.search(text):
        lines = ((f"{document.name}:{number}", line.strip()) for number, line in enumerate(text.split("\n"), 1))
        listed = (_package(line, where) for where, line in lines if line and not line.startswith(("#", "@", "List of")))
        return _with_python(Inventory(document.name, tuple(listed)))
    tree = read_yaml(text, document.name)
    entries = _list(tree, "dependencies")
    conda = [_package(it, it.where) for it in entries if isinstance(it, Text)]
    pip = [(int(it.where.split(":")[-2]), str(it)) for of in entries if isinstance(of, dict) for it in _list(of, "pip")]
    version = next((it.version for it in conda if it.name == "python"), python)
    found = requirements_file.read(document, version, folder, pip)
    channels = tuple(str(it) for it in _list(tree, "channels") if it != "nodefaults")
    return _with_python(replace(found, packages=(*conda, *found.packages), channels=channels))


def _list(tree: Any, key: str) -> list[Any]:
    found = (tree.get(key) or []) if isinstance(tree, dict) else tree
    if not isinstance(found, list) or not all(isinstance(it, str | dict) for it in found):
        raise mistake(found, f"'{key}' is not a list of names")
    return found


def _with_python(inventory: Inventory) -> Inventory:
    version = next((it.version for it in inventory.packages if it.factor == "conda.python"), None)
    return replace(inventory, python=Interpreter(version) if version else None)


def _package(line: str, where: str) -> Package:
    if file := _FILE.fullmatch(line):
        url, channel, name, version, build, digest = file.groups()
        hashes = (digest,) if digest and len(digest) == 64 else ()
        return Package("conda", name, version, build, index=channel, url=url, hashes=hashes)
    pin = _PIN.fullmatch(line)
    if pin is None:
        tip = "Write the environment out with `conda env export` or `conda list --explicit`."
        raise InputError(f"{where}: '{redact(line)[:200]}' is not a pinned conda package", tip)
    if pin[4] == "pypi_0":
        return Package("pip", canonicalize_name(pin[2]), pin[3])
    return Package("conda", str(pin[2]).lower(), str(pin[3]), str(pin[4] or ""), index=pin[1] and str(pin[1]))
