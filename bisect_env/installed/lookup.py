"""Follows the loaders' own searches through a tree, to tell which files a program would get."""

import posixpath
import re
import struct
from collections.abc import Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

from bisect_env.installed.tree import Filesystem, real, text
from bisect_env.model.description import Descriptions, Interface
from bisect_env.model.launch import STANDARD_PATH

PYTHON = "Python environment"
DEFAULT_LIBRARIES = ("/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/lib64", "/usr/lib64", "/lib", "/usr/lib")
_CACHE_MAGIC = b"glibc-ld.so.cache1.1"
_X86_64 = 0x0303


def listed(env: Mapping[str, str], name: str) -> list[str]:
    """The absolute paths in a variable."""
    value = env.get(name, STANDARD_PATH if name == "PATH" else "")
    return [path for path in re.split("[:,; ]" if name == "LD_PRELOAD" else "[:,;]", value) if path.startswith("/")]


def cached_libraries(cache: bytes) -> dict[str, str]:
    """The 64-bit entries of an ld.so.cache. Old files have an older table in front, which is skipped."""
    table = cache[max(cache.find(_CACHE_MAGIC), 0) :]
    if not table.startswith(_CACHE_MAGIC) or len(table) < 48:
        return {}
    count = min(struct.unpack_from("<I", table, 20)[0], (len(table) - 48) // 24)
    found: dict[str, str] = {}
    for flags, *offsets, _, hardware in struct.iter_unpack("<IIIIQ", table[48 : 48 + 24 * count]):
        if flags == _X86_64 and not hardware:
            name, path = (table[at : table.find(b"\0", at)].decode(errors="replace") for at in offsets)
            found.setdefault(name, path)
    return found


def _first(tree: Filesystem, folders: Iterable[str], name: str) -> str | None:
    return next((path for folder in folders if tree.has(path := real(tree, f"{folder}/{name}"))), None)


def python_prefix(tree: Filesystem, env: Mapping[str, str]) -> str | None:
    """The environment of the first Python on PATH. Its interpreter is often a link that leads out of it."""
    for folder in listed(env, "PATH"):
        if _first(tree, [folder], "python3") or _first(tree, [folder], "python"):
            return real(tree, posixpath.dirname(folder.rstrip("/")))
    return None


def named_drivers(interface: Interface, tree: Filesystem, env: Mapping[str, str]) -> list[str]:
    """The libraries that an interface's loader is told of, as paths or bare names."""
    if interface.form == "list":
        return listed(env, interface.variable)
    if interface.form == "manifests":  # these drivers lie on the search path
        return []
    folder = real(tree, env.get(interface.variable) or interface.default_folder or "/")
    entries = [it for it in tree.paths if it.endswith(interface.suffix) and folder in (it, posixpath.dirname(it))]
    names = [*env.get(interface.more or "", "").split(":"), *(text(tree, path).strip() for path in entries)]
    return [name for name in names if name]


def _library(tree: Filesystem, env: Mapping[str, str], cache: Mapping[str, str], name: str) -> tuple[str, str] | None:
    places = {
        "LD_LIBRARY_PATH": listed(env, "LD_LIBRARY_PATH"),
        "ld.so.cache": [posixpath.dirname(cache[name])] if name in cache else [],
        "system folders": DEFAULT_LIBRARIES,
    }
    return next(((way, path) for way, folders in places.items() if (path := _first(tree, folders, name))), None)


def _sonames(names: Collection[str]) -> list[str]:
    """A program asks for a SONAME. Were `libigc.so.2.40.14` looked up too, a hidden copy would seem to load."""
    sonames = [name for name in names if re.search(r"\.so\.\d+$", name)]
    versioned = {name.rpartition(".")[0] for name in sonames}
    return sonames + [name for name in names if name.endswith(".so") and name not in versioned]


def _family(path: str) -> str:
    return posixpath.basename(path).partition(".so")[0]


def _never_searched(known: Descriptions, drivers: Mapping[str, list[str]], env: Mapping[str, str]) -> list[str]:
    """Globs for the libraries that are named outright, or that a list of drivers takes the place of."""
    named = [*listed(env, "LD_PRELOAD"), *(path for paths in drivers.values() for path in paths)]
    lists = [name for name, it in known.interfaces.items() if it.form == "list" and drivers[name]]
    replaced = [glob for it in known.components.values() for name in lists for glob in it.drivers.get(name, ())]
    return list(map(_family, (*named, *replaced)))


def _of_python(tree: Filesystem, env: Mapping[str, str], paths: Collection[str], sonames: list[str]) -> set[str]:
    """Wheels carry an RPATH to their environment's lib folder. The system's Python has its wheels in /usr/local."""
    prefix = python_prefix(tree, env)
    if not prefix:
        return set()
    folder = "/usr/local/lib" if prefix in ("/usr", "/") else f"{prefix}/lib"
    found = {real(tree, path) for path in paths if path.startswith(f"{folder}/python")}
    if any(path.endswith(".dist-info/METADATA") and path.startswith(f"{folder}/") for path in tree.paths):
        found.update(filter(None, (_first(tree, [folder], name) for name in sonames)))
    return found


def found(known: Descriptions, tree: Filesystem, env: Mapping[str, str], paths: Collection[str]) -> dict[str, set[str]]:
    """Each search, the one that wins first, with the files at which it ends for the names among `paths`."""
    names = {posixpath.basename(path) for path in paths}
    sonames, cache = _sonames(names), cached_libraries(tree.content("/etc/ld.so.cache"))
    drivers = {name: named_drivers(interface, tree, env) for name, interface in known.interfaces.items()}

    def of_interfaces(form: str) -> Iterator[tuple[str, set[str]]]:
        for name, interface in known.interfaces.items():
            if interface.form == form:
                by_name = (_library(tree, env, cache, it) for it in drivers[name] if not it.startswith("/"))
                by_path = {real(tree, it) for it in drivers[name] if it.startswith("/")}
                yield interface.title or interface.variable, by_path | {hit[1] for hit in by_name if hit}

    ways = {"LD_PRELOAD": {real(tree, path) for path in listed(env, "LD_PRELOAD")}, **dict(of_interfaces("list"))}
    ways |= {way: set() for way in ("LD_LIBRARY_PATH", "ld.so.cache", "system folders")}
    skipped = _never_searched(known, drivers, env)
    searched = (name for name in sonames if not any(fnmatchcase(_family(name), glob) for glob in skipped))
    for way, path in filter(None, (_library(tree, env, cache, name) for name in searched)):
        ways[way].add(path)
    ways.update(of_interfaces("folder"))
    ways["PATH"] = set(filter(None, (_first(tree, listed(env, "PATH"), name) for name in names)))
    return ways | {PYTHON: _of_python(tree, env, paths, sonames)}
