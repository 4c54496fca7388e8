"""Follows the loaders' own searches through a tree, to tell which files a program would get."""

import posixpath
import re
import struct
from collections.abc import Collection, Iterable, Iterator, Mapping

from bisect_env.installed.tree import Tree, real, text

PYTHON = "Python environment"
WAYS = (
    "LD_PRELOAD", "ZE_ENABLE_ALT_DRIVERS", "LD_LIBRARY_PATH", "ld.so.cache", "system folders", "OpenCL vendors", "PATH",
    PYTHON,
)  # fmt: skip
_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
DEFAULT_LIBRARIES = ("/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/lib64", "/usr/lib64", "/lib", "/usr/lib")
_CACHE_MAGIC = b"glibc-ld.so.cache1.1"
_X86_64 = 0x0303


def listed(env: Mapping[str, str], name: str) -> list[str]:
    """The absolute paths in a variable."""
    value = env.get(name, _DEFAULT_PATH if name == "PATH" else "")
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


def _first(tree: Tree, folders: Iterable[str], name: str) -> str | None:
    return next((path for folder in folders if tree.has(path := real(tree, f"{folder}/{name}"))), None)


def python_prefix(tree: Tree, env: Mapping[str, str]) -> str | None:
    """The environment of the first Python on PATH. Its interpreter is often a link that leads out of it."""
    for folder in listed(env, "PATH"):
        if _first(tree, [folder], "python3") or _first(tree, [folder], "python"):
            return real(tree, posixpath.dirname(folder.rstrip("/")))
    return None


def opencl_drivers(tree: Tree, env: Mapping[str, str]) -> list[str]:
    """The libraries that the OpenCL loader is told of, as paths or bare names."""
    vendors = real(tree, env.get("OCL_ICD_VENDORS") or "/etc/OpenCL/vendors")
    entries = [path for path in tree.paths if path.endswith(".icd") and vendors in (path, posixpath.dirname(path))]
    names = [*env.get("OCL_ICD_FILENAMES", "").split(":"), *(text(tree, path).strip() for path in entries)]
    return [name for name in names if name]


def _library(tree: Tree, env: Mapping[str, str], cache: Mapping[str, str], name: str) -> tuple[str, str] | None:
    places = {
        "LD_LIBRARY_PATH": listed(env, "LD_LIBRARY_PATH"),
        "ld.so.cache": [posixpath.dirname(cache[name])] if name in cache else [],
        "system folders": DEFAULT_LIBRARIES,
    }
    return next(((way, path) for way, folders in places.items() if (path := _first(tree, folders, name))), None)


def _hits(tree: Tree, env: Mapping[str, str], paths: Collection[str]) -> Iterator[tuple[str, str]]:
    names = {posixpath.basename(path) for path in paths}
    cache = cached_libraries(tree.content("/etc/ld.so.cache"))
    for variable in ("LD_PRELOAD", "ZE_ENABLE_ALT_DRIVERS"):
        yield from ((variable, real(tree, path)) for path in listed(env, variable))
    # A program asks for a SONAME. Were `libigc.so.2.40.14` looked up too, a hidden copy would seem to load.
    sonames = [name for name in names if re.search(r"\.so\.\d+$", name)]
    versioned = {name.rpartition(".")[0] for name in sonames}
    sonames += [name for name in names if name.endswith(".so") and name not in versioned]
    forced = {posixpath.basename(path).partition(".so")[0] for path in listed(env, "LD_PRELOAD")}
    if listed(env, "ZE_ENABLE_ALT_DRIVERS"):
        forced |= {"libze_intel_gpu", "libze_intel_gpu_legacy1"}
    drivers = opencl_drivers(tree, env)
    forced |= {posixpath.basename(driver).partition(".so")[0] for driver in drivers}
    yield from filter(None, (_library(tree, env, cache, n) for n in sonames if n.partition(".so")[0] not in forced))
    for driver in drivers:
        if driver.startswith("/"):
            yield "OpenCL vendors", real(tree, driver)
        elif hit := _library(tree, env, cache, driver):
            yield "OpenCL vendors", hit[1]
    yield from (("PATH", path) for name in names if (path := _first(tree, listed(env, "PATH"), name)))
    # Wheels carry an RPATH to their environment's lib folder. The system's Python has its wheels in /usr/local.
    if prefix := python_prefix(tree, env):
        folder = "/usr/local/lib" if prefix in ("/usr", "/") else f"{prefix}/lib"
        yield from ((PYTHON, real(tree, path)) for path in paths if path.startswith(f"{folder}/python"))
        if any(path.endswith(".dist-info/METADATA") and path.startswith(f"{folder}/") for path in tree.paths):
            yield from ((PYTHON, path) for name in sonames if (path := _first(tree, [folder], name)))


def found(tree: Tree, env: Mapping[str, str], paths: Collection[str]) -> dict[str, list[str]]:
    """Each file at which the search for a name among `paths` ends, to the searches that end there."""
    ways: dict[str, list[str]] = {}
    for way, path in _hits(tree, env, paths):
        ways.setdefault(path, []).append(way)
    return ways
