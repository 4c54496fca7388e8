"""Lays wheels out as an installer would, under one prefix, without running anything."""

import configparser
import re
from contextlib import suppress
from pathlib import Path

from bisect_env.store.objects import Objects
from bisect_env.store.tree import File, Tree

_DATA = re.compile(r"[^/]+\.data/(data|scripts|headers|purelib|platlib)/(.+)")
_ENTRY_POINT = re.compile(r"([\w.]+)\s*:\s*([\w.]+)(\s*\[.*\])?")
_SHEBANG = b"#!/usr/bin/env python3"


def scripts_of(objects: Objects, entry_points: File, scratch: Path) -> Tree:
    parser = configparser.ConfigParser(delimiters=("=",), interpolation=None, strict=False)
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    with suppress(configparser.Error):
        parser.read_string(objects.text(entry_points))
    scripts: Tree = {}
    for section in {"console_scripts", "gui_scripts"} & {*parser.sections()}:
        for name, target in parser.items(section):
            if (match := _ENTRY_POINT.fullmatch(target)) and re.fullmatch(r"\w[\w.+-]*", name):
                body = f"\nimport sys\nfrom {match[1]} import {match[2].partition('.')[0]}\nsys.exit({match[2]}())\n"
                scripts[f"bin/{name}"] = objects.add_bytes(_SHEBANG + body.encode(), True, scratch)
    return scripts


def install(objects: Objects, wheel: Tree, site: str, scratch: Path, *, labelled: bool = False) -> Tree:
    """A wheel's files under the prefix; `site` is the folder for Python's packages.

    If it holds no Python, it keeps its metadata only when `labelled`.
    """
    homes = {"data": "", "scripts": "bin/", "headers": "include/", "purelib": f"{site}/", "platlib": f"{site}/"}
    tree: Tree = {}
    metadata: Tree = {}
    for path, entry in wheel.items():
        data = _DATA.fullmatch(path)
        if data and data[1] == "scripts" and isinstance(entry, File) and not entry.elf:
            content = re.sub(rb"\A#!pythonw?\b", _SHEBANG, objects.path(entry).read_bytes())
            entry = objects.add_bytes(content, True, scratch)
        if re.match(r"[^/]+\.dist-info/", path):
            metadata[f"{site}/{path}"] = entry
            if path.endswith(".dist-info/entry_points.txt") and isinstance(entry, File):
                tree |= scripts_of(objects, entry, scratch)
        else:
            tree[homes[data[1]] + data[2] if data else f"{site}/{path}"] = entry
    # A wheel with no Python in it is only a way to ship files, and its label must not make equal files differ.
    return tree | metadata if labelled or any(path.startswith(f"{site}/") for path in tree) else tree
