"""A snapshot: the stack of this host, a Python environment or an image, fit to be stored and posted."""

import importlib.util
import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from bisect_env import catalog, devices, engine, files, installed, process
from bisect_env.devices.kernel import driver_versions, observe
from bisect_env.environments import anonymous
from bisect_env.environments.snapshot_schema import SNAPSHOT
from bisect_env.errors import InputError, MachineError
from bisect_env.installed import Installation, prefix
from bisect_env.judge.output import any_of
from bisect_env.model.device import Gpu
from bisect_env.model.events import OnEvent, ignore
from bisect_env.model.package import Package
from bisect_env.redact import MASK, Secrets, redact

FORMAT = 1
LISTED = "/environment"  # the prefix of packages that a file lists
_LIMIT = 512 * 2**20
_MARK_LENGTH = 20  # tells files apart at a third of the size; the components' libraries keep their whole hashes
_ASK_DPCTL = """
import dpctl, json
print(json.dumps([
    {"backend": d.backend.name, "type": d.device_type.name, "name": d.name, "driver": d.driver_version,
     "aspects": sorted(n[11:] for n in dir(d) if n.startswith("has_aspect_") and getattr(d, n))}
    for d in dpctl.get_devices()]))
"""


@dataclass(frozen=True)
class SyclDevice:
    """A device as dpctl sees it."""

    backend: str
    type: str
    name: str
    driver: str
    aspects: tuple[str, ...] = ()


@dataclass(frozen=True)
class Machine:
    """What lies under user space, and so is in no image."""

    kernel: str
    gpus: tuple[Gpu, ...] = ()
    parameters: dict[str, str] = field(default_factory=dict)  # of the kernel driver
    sycl_devices: tuple[SyclDevice, ...] | None = None  # None without a dpctl that answers
    drivers: dict[str, str] | None = None  # the versions of those like NVIDIA's; None in snapshots that did not ask


@dataclass(frozen=True)
class Start:
    """How the engine starts an image when it is told nothing else."""

    entry_point: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    user: str = ""
    working_folder: str = ""
    architecture: str = ""

    def masked(self, secrets: Secrets) -> "Start":
        hidden = secrets.hidden(shlex.join((*self.entry_point, *self.command)))  # such as the word after --token

        def shown(words: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(MASK if word in hidden else secrets.mask(word, words=False) for word in words)

        return replace(self, entry_point=shown(self.entry_point), command=shown(self.command))


@dataclass(frozen=True)
class Python:
    """The environment that `python3` starts."""

    version: str
    prefix: str  # that its packages have


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    format: int = FORMAT
    kind: Literal["host", "python", "image"]
    image: str | None = None
    image_id: str | None = None
    machine: Machine | None = None
    start: Start | None = None  # None for a host, and in snapshots that did not record it
    python: Python | None = None  # None for an image, and in snapshots that did not record it
    installed: Installation


_JSON = TypeAdapter(Snapshot)


def secrets_of(*snapshots: Snapshot) -> Secrets:
    """Those in their variables, entry points and commands."""
    variables = (entry for it in snapshots for entry in it.installed.env.items())
    commands = [(*it.start.entry_point, *it.start.command) for it in snapshots if it.start]
    return Secrets(variables, texts=[text for words in commands for text in (shlex.join(words), *words)])


def masked_value(name: str, value: str, secrets: Secrets) -> str:
    """A variable's value as it may be shown. One with a harmless name may hold another's secret."""
    return secrets.mask(anonymous.variable(name, value), words=False)


def of_image(name: str, cache: Path, on_event: OnEvent = ignore) -> Snapshot:
    """With real paths and values: pass it through `public` before it is stored."""
    with engine.connect() as client:
        image = engine.inspect(client, name)
        found = installed.in_image(catalog.load(), client, image, cache, on_event)
        with engine.errors(f"looking up the image {name}"):
            start = _start(client, image.id)
    return Snapshot(kind="image", image=name, image_id=image.id, start=start, installed=found)


def _start(client: Any, image_id: str) -> Start:
    described = client.inspect_image(image_id)
    config = described.get("Config") or {}
    entry_point = tuple(config.get("Entrypoint") or ())
    return Start(
        entry_point=() if entry_point == ("",) else entry_point,
        command=tuple(config.get("Cmd") or ()),
        user=config.get("User") or "",
        working_folder=config.get("WorkingDir") or "",
        architecture=described.get("Architecture") or "",
    )


def _sycl_devices(found: Installation) -> tuple[SyclDevice, ...] | None:
    """Asked in a process of its own, since a broken driver may crash or hang whoever loads it."""
    copy = found.used("dpctl")
    pythons = [f"{copy.prefix}/bin/python3"] if copy else []
    for python in pythons + ([sys.executable] if importlib.util.find_spec("dpctl") else []):
        with suppress(MachineError, ValidationError):
            answer = process.run([python, "-c", _ASK_DPCTL], timeout=60).stdout.strip().rpartition("\n")[2]
            return TypeAdapter(tuple[SyclDevice, ...]).validate_json(answer)
    return None


def _environment(python: Path) -> str:
    folder = python.absolute()
    folder = folder if folder.is_dir() else folder.parent.parent  # not resolved: the interpreter links out of it
    if not python.exists() or not any((folder / "bin" / name).exists() for name in ("python3", "python")):
        raise InputError(f"{python} is no Python environment", "Give the environment's folder or its bin/python.")
    return str(folder)


def _parameters(gpus: tuple[Gpu, ...]) -> dict[str, str]:
    found: dict[str, str] = {}
    for gpu in gpus:
        with suppress(InputError, MachineError):
            kernel = observe(catalog.load(), devices.resolve(gpu.address))[1]
            found |= {f"{kernel.module}.{name}": value for name, value in kernel.parameters.items()}
    return found


def of_host(python: Path | None = None) -> Snapshot:
    """This host as the present environment sees it, or as a program in the Python environment `python` does."""
    known = catalog.load()
    found = installed.on_host(known, os.environ, _environment(python) if python else None)
    patterns = [*known.recorded, *(pattern for switch, pattern in known.recorded_with.items() if switch in found.env)]
    relevant = {name: value for name, value in sorted(found.env.items()) if re.fullmatch(any_of(patterns), name)}
    gpus = tuple(devices.discover())
    machine = Machine(os.uname().release, gpus, _parameters(gpus), _sycl_devices(found), driver_versions(gpus))
    snapshot = Snapshot(kind="python" if python else "host", machine=machine, installed=replace(found, env=relevant))
    return _anonymous(replace(snapshot, python=_python(found, python)), this_host=True)


def _python(found: Installation, given: Path | None) -> Python | None:
    program = prefix.interpreter_in(Path(_environment(given))) if given else shutil.which("python3")
    with suppress(InputError):
        if program:
            own = prefix.read(str(program))
            places = {it.prefix for it in found.packages.values() if it.manager in ("pip", "conda")}
            place = next((it for site in own.sites for it in places if site.startswith(f"{it}/lib")), own.path)
            return Python(own.python.version, place) if own.python else None
    return None


def of_packages(packages: Iterable[Package], python: str | None) -> Snapshot:
    """Of an environment that is only a list."""
    listed = (
        installed.Package(
            "pip" if it.manager == "pip" else "conda",
            it.name,
            it.version or redact(it.url or ""),
            LISTED,
            build=it.build,
        )
        for it in packages
    )
    found = Installation(packages={package.key: package for package in listed}, whole=False)
    return Snapshot(kind="python", python=Python(python, LISTED) if python else None, installed=found)


def _anonymous(snapshot: Snapshot, this_host: bool) -> Snapshot:
    rename, found, secrets = anonymous.renamer(this_host), snapshot.installed, secrets_of(snapshot)

    def marks(marked: dict[str, str]) -> dict[str, str]:
        return {
            rename(path): rename(mark) if mark.startswith(installed.LINK) else mark[:_MARK_LENGTH]
            for path, mark in marked.items()
        }

    moved = {
        key: replace(it, prefix=rename(it.prefix), files=marks(it.files), needs=(), provides=(), source="")
        for key, it in found.packages.items()
    }
    components = {
        name: tuple(
            replace(
                copy,
                prefix=rename(copy.prefix),
                packages=tuple(moved[key].key for key in copy.packages),
                libraries={rename(path): sha256 for path, sha256 in copy.libraries.items()},
                links={rename(path): rename(target) for path, target in copy.links.items()},
            )
            for copy in copies
        )
        for name, copies in found.components.items()
    }
    found = replace(
        found,
        env={name: rename(masked_value(name, value, secrets)) for name, value in found.env.items()},
        components=components,
        packages={package.key: package for package in moved.values()},
        unowned=marks({path: MASK if anonymous.secret_file(path) else mark for path, mark in found.unowned.items()}),
    )
    python = snapshot.python and replace(snapshot.python, prefix=rename(snapshot.python.prefix))
    return replace(snapshot, start=snapshot.start and snapshot.start.masked(secrets), python=python, installed=found)


def public(snapshot: Snapshot) -> Snapshot:
    """The snapshot with no host name, user name or secret. Doing it twice changes nothing."""
    return _anonymous(snapshot, this_host=False)


def dump(snapshot: Snapshot) -> str:
    left_out: Any = {"installed": {"packages": {"__all__": {"needs", "provides", "source"}}}}
    data = _JSON.dump_python(public(snapshot), mode="json", exclude=left_out)
    return json.dumps(SNAPSHOT.to_disk(data), indent=1) + "\n"


def load(path: Path) -> Snapshot:
    return parse(files.read_text(path, _LIMIT, "snapshot"), str(path))


def parse(text: str, path: str) -> Snapshot:
    tip = "Write one with `bisect-env snapshot > FILE`."
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is no snapshot: it is not JSON ({error})", tip) from error
    number = data.get("format") if isinstance(data, dict) else None
    if not isinstance(number, int):
        raise InputError(f"{path} is no snapshot: it has no format number", tip)
    if number > FORMAT:
        raise InputError(f"{path} has format {number}, and this release reads up to {FORMAT}", "Upgrade bisect-env.")
    try:
        snapshot = _JSON.validate_python(SNAPSHOT.from_disk(data))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path} is no snapshot: {'.'.join(map(str, first['loc']))}: {first['msg']}", tip) from error
    named = {key for copies in snapshot.installed.components.values() for copy in copies for key in copy.packages}
    if missing := named - snapshot.installed.packages.keys():
        raise InputError(f"{path} is damaged: it lacks the package {min(missing)!r}", tip)
    return snapshot
