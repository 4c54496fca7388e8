"""Checks that this machine is ready for trials, and says how to mend what is not."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bisect_env import devices, elf, engine, installed, native
from bisect_env.catalog import gpus as catalog
from bisect_env.errors import MachineError
from bisect_env.model.device import Gpu

_GIB = 2**30
_ROOM_NEEDED = 1 * _GIB  # one libsycl release
_ROOM_WANTED = 10 * _GIB  # a search through libsycl with a driver stack and a SYCL compiler
_SMALL_BAR = 2**28
_LOADER_VARIABLES = ("LD_PRELOAD", "LD_LIBRARY_PATH", "ZE_ENABLE_ALT_DRIVERS")


@dataclass(frozen=True)
class Check:
    """A `warning` rules out some matrices, and a `problem` all."""

    subject: str
    state: Literal["ok", "warning", "problem"]
    finding: str
    remedy: str | None = None


def examine(cache: Path) -> Iterator[Check]:
    gpus = devices.discover()
    yield _engine(gpus)
    yield _compiler()
    yield from _gpus(gpus)
    yield _disk(cache)
    yield from _copies()


def _engine(gpus: list[Gpu]) -> Check:
    try:
        with engine.connect() as client, engine.errors("telling its version"):
            about, options = client.version(), client.info().get("SecurityOptions") or ()
    except MachineError as error:
        socket = Path("/var/run/docker.sock")
        if not os.environ.get("DOCKER_HOST") and socket.exists() and not os.access(socket, os.W_OK):
            remedy = "Run `sudo usermod -aG docker $USER` and log in again, or start Podman's socket."
            return Check("engine", "warning", f"this user cannot open {socket}", remedy)
        return Check("engine", "warning", error.message, error.tip)
    podman = any("podman" in part["Name"].lower() for part in about.get("Components") or ())
    finding = f"{'Podman' if podman else 'Docker'} {about['Version']}"
    if "name=rootless" not in options or not gpus:
        return Check("engine", "ok", finding)
    remedy = "If trials find no device, run `sudo setfacl -m u:$USER:rw /dev/dri/renderD*`"
    remedy += ", or use crun with a Podman newer than 4.3." if podman else ", or set `image: host`."
    return Check("engine", "warning", f"{finding} is rootless, so a trial may lose the group of a GPU's node", remedy)


def _compiler() -> Check:
    remedy = "Install g++: `sudo apt install g++`, or `sudo dnf install gcc-c++`."
    if native.compiler() is None:
        return Check("compiler", "problem", "no g++ or other C compiler to build the witness with", remedy)
    if (found := shutil.which("g++")) is None:
        return Check("compiler", "warning", "no g++, so probes build only in containers", remedy)
    return Check("compiler", "ok", found)


def _gpus(gpus: list[Gpu]) -> Iterator[Check]:
    if not gpus:
        remedy = "`device: cpu` and virtual GPUs such as `device: virtual:b70` need none."
        yield Check("GPU", "warning", "no GPU found", remedy)
    for gpu in gpus:
        yield _described(gpu)
        if trouble := devices.obstacle(gpu, as_this_user=True):
            yield Check("node", "warning", trouble.message, trouble.tip)
        elif gpu.render_node:
            yield Check("node", "ok", f"this user can open {gpu.render_node}")
    if len(gpus) > 1:
        remedy = f"Name one in each matrix, as in `device: {gpus[-1].address}`."
        yield Check("GPU", "warning", f"there are {len(gpus)} GPUs for `device: auto` to choose from", remedy)


def _described(gpu: Gpu) -> Check:
    bar = gpu.bar_size and f"BAR {gpu.bar_size // 2**20} MiB"
    details = (gpu.pci_id, f"driver {gpu.driver}" if gpu.driver else "no driver", gpu.render_node, bar, gpu.firmware)
    finding = f"{gpu.address} {gpu.name} ({', '.join(detail for detail in details if detail)})"
    model = catalog.gpu(gpu.pci_id) if gpu.vendor_id == devices.INTEL else None
    if model and model.discrete and gpu.bar_size and gpu.bar_size <= _SMALL_BAR:
        remedy = "Turn on Resizable BAR and Above 4G Decoding in the firmware's set-up."
        return Check("GPU", "warning", f"{finding} has a small BAR, which compute-runtime may refuse", remedy)
    return Check("GPU", "ok", finding)


def _disk(cache: Path) -> Check:
    elsewhere = "set BISECT_ENV_CACHE to another folder."
    folder = next(folder for folder in (cache, *cache.parents) if os.path.lexists(folder))
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        remedy = f"Make it a folder that this user can write to, or {elsewhere}"
        return Check("disk", "problem", f"cannot write to the cache {cache}: {error.strerror}", remedy)
    if os.statvfs(folder).f_flag & os.ST_NOEXEC:
        remedy = f"Mount it without noexec, or {elsewhere}"
        return Check("disk", "problem", f"no library can load from the cache {cache}", remedy)
    free = shutil.disk_usage(folder).free
    finding = f"{free / _GIB:.1f} GiB free for the cache {cache}"
    if free >= _ROOM_WANTED:
        return Check("disk", "ok", finding)
    remedy = f"Make room (`bisect-env cache` shows what is kept), or {elsewhere}"
    return Check("disk", "problem" if free < _ROOM_NEEDED else "warning", finding, remedy)


def _copies() -> Iterator[Check]:
    """A hidden copy is why a bug report may name a version that never ran."""
    components = installed.on_host(os.environ).components
    shadows = [check for copies in components.values() for check in _shadows(copies)]
    used = [f"{name} {copies[0].version or '?'}" for name, copies in components.items() if copies[0].found_by]
    yield from shadows or [
        Check("libraries", "ok", f"no copy shadows another ({', '.join(used) or 'none would load'})")
    ]


def _shadows(copies: tuple[installed.Copy, ...]) -> Iterator[Check]:
    for hidden in (copy for copy in copies if not copy.found_by):
        for winner in (copy for copy in copies if copy.found_by):
            ours, theirs = _by_soname(winner), _by_soname(hidden)
            differing = (name for name in ours if name in theirs and ours[name][1] != theirs[name][1])
            if name := next(differing, None):
                finding = f"{_shown(winner, ours[name][0])} shadows {_shown(hidden, theirs[name][0])}"
                yield Check("libraries", "warning", finding, _unshadow(winner, ours[name][0]))
                break


def _by_soname(copy: installed.Copy) -> dict[str, tuple[str, str]]:
    """Each library's path and hash. IGC 1 and IGC 2 have no SONAME in common, and so live side by side."""
    found = {}
    for path, sha256 in copy.libraries.items():
        if name := elf.family(Path(path).name):
            major = elf.numbers(Path(path).name.removeprefix(name))[:1]
            found[f"{name}{major}"] = (path, sha256)
    return found


def _shown(copy: installed.Copy, path: str) -> str:
    return f"{copy.component}{f' {copy.version}' if copy.version else ''} at {path}"


def _unshadow(winner: installed.Copy, path: str) -> str:
    if (way := winner.found_by[0]) in _LOADER_VARIABLES:
        return f"If that is not meant, take {Path(path).parent} out of {way}."
    if winner.packages:
        return f"If that is not meant, remove {', '.join(key.partition(':')[2] for key in winner.packages)}."
    return f"If that is not meant, remove the files of {winner.component} from {Path(path).parent} and run ldconfig."
