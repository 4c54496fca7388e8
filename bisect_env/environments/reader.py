"""Tells what kind of environment a name stands for, and reads it."""

import os
import shutil
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from bisect_env.environments import conda_export, documents, locks, requirements_file, snapshot
from bisect_env.environments.documents import Document
from bisect_env.environments.inventory import Inventory
from bisect_env.environments.snapshot import Snapshot
from bisect_env.errors import InputError, did_you_mean
from bisect_env.installed import prefix
from bisect_env.model.events import OnEvent
from bisect_env.model.package import Interpreter, Package

HERE = "here"
_LOCKS = ("uv.lock", "pylock.toml", "poetry.lock")
_SUFFIXES = (".txt", ".in", ".lock", ".toml", ".json", ".yml", ".yaml", ".freeze")
_KINDS = (
    "An environment is `here`, a virtual environment or conda prefix, a pinned requirements file, a lock, a conda "
    "export, REV:PATH for such a file in git, a snapshot, or an image."
)


def shell_python() -> str | None:
    return shutil.which("python3") or shutil.which("python")


def locate(name: str, folder: Path) -> Path | Document | str:
    """An interpreter, a file, or the name of an image."""
    if name == HERE:
        if program := shell_python():
            return Path(program).absolute()
        raise InputError("this shell has no python3 on its PATH, so `here` is no environment", _KINDS)
    if not name.strip():
        raise InputError("an empty name is no environment", _KINDS)
    path = Path(os.path.normpath(folder / os.path.expanduser(name)))  # noqa: PTH111 - Path's raises on an unknown user
    if os.path.lexists(path) and (found := _on_disk(path, name)):
        return found
    document = documents.in_git(name, folder)
    if document and ("." in document.path.name or "/" in name) and not document.path.name[0].isdigit():
        return document
    if name.endswith(_SUFFIXES) or name.startswith(("/", ".", "~")):
        raise _missing(name, path)
    return name


def _on_disk(path: Path, name: str) -> Path | Document | None:
    if not path.is_dir():
        return path if path.name.startswith("python") and path.parent.name == "bin" else Document(path, name)
    lock = next((it for it in _LOCKS if (path / it).is_file()), None)
    installed = prefix.interpreter_in(path) or (path if (path / "conda-meta").is_dir() else None)
    return installed or (Document(path / lock, f"{name}/{lock}") if lock else None)


def _missing(name: str, path: Path) -> InputError:
    if path.is_dir():
        return InputError(f"{name} is no environment: it has no bin/python and no lock", _KINDS)
    if ":" in name:
        return InputError(f"there is no file {name}, and git knows no revision {name.rpartition(':')[0]} here", _KINDS)
    beside = [it.name for it in path.parent.glob("*") if it.suffix == path.suffix][:20]
    return InputError(f"there is no file or folder {name}", did_you_mean(path.name, beside) if beside else _KINDS)


def read(name: str, folder: Path, cache_folder: Path, on_event: OnEvent, python: str | None = None) -> Inventory:
    """A file's markers are read for `python`, or else for the shell's."""
    found = locate(name, folder)
    if isinstance(found, str):
        return Inventory(name, snapshot=snapshot.of_image(found, cache_folder, on_event))
    if isinstance(found, Path):
        installed = prefix.read(str(found))
        return Inventory(name, tuple(installed.packages), installed.python, installed.path, installed.of_conda)
    text = found.text()
    if found.path.suffix == ".json" or text.lstrip().startswith("{"):
        return _of_snapshot(name, snapshot.parse(text, found.name))
    python = python or default_python().version
    if locks.is_lock(text):
        inventory = locks.read(found, text, python, cache(lambda: _present(found.path.parent)))
    elif conda_export.is_export(text):
        inventory = conda_export.read(found, text, python, folder)
    else:
        inventory = requirements_file.read(found, python, folder)
    if not inventory.packages:
        raise InputError(f"{found.name} pins no packages", "Write it with `pip freeze`. " + _KINDS)
    return replace(inventory, name=name)


def default_python() -> Interpreter:
    program = shell_python()
    if program is None:
        raise InputError("a file that names no Python takes the shell's python3, and PATH has none")
    return prefix.interpreter(program)


def _present(project: Path) -> dict[str, str]:
    program = prefix.interpreter_in(project / ".venv") or shell_python()
    with suppress(InputError):
        return {it.name: it.version for it in (prefix.read(str(program)).packages if program else ())}
    return {}


def _of_snapshot(name: str, taken: Snapshot) -> Inventory:
    """Its Python environment. Where it does not say which that is, the one with the most packages."""
    packages = [it for it in taken.installed.packages.values() if it.manager in ("pip", "conda")]
    if taken.image or not packages:
        return Inventory(name, snapshot=taken)
    places = [it.prefix for it in packages]
    place = taken.python.prefix if taken.python else max(sorted(set(places)), key=places.count)
    chosen = tuple(
        Package("pip" if it.manager == "pip" else "conda", it.name, it.version, it.build)
        for it in packages
        if it.prefix == place
    )
    return Inventory(name, chosen, Interpreter(taken.python.version) if taken.python else None, snapshot=taken)
