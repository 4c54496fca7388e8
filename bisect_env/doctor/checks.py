"""Checks that this machine is ready for trials, and says how to mend what is not."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bisect_env import catalog, devices, elf, engine, installed, native
from bisect_env.devices import vendors
from bisect_env.devices.kernel import driver_versions
from bisect_env.doctor import prerequisites
from bisect_env.errors import MachineError
from bisect_env.model.device import Gpu
from bisect_env.sources import conda
from bisect_env.versions import numbers

_GIB = 2**30
_ROOM_NEEDED = 1 * _GIB  # one libsycl release
_ROOM_WANTED = 10 * _GIB  # a search through libsycl with a driver stack and a SYCL compiler
_SMALL_BAR = 2**28
_LOADER_VARIABLES = ("LD_PRELOAD", "LD_LIBRARY_PATH", "ZE_ENABLE_ALT_DRIVERS", "VK_DRIVER_FILES", "VK_ICD_FILENAMES")


@dataclass(frozen=True)
class Check:
    """A `warning` rules out some matrices, and a `problem` all."""

    subject: str
    state: Literal["ok", "warning", "problem"]
    finding: str
    remedy: str | None = None


def examine(cache: Path) -> Iterator[Check]:
    gpus = devices.discover()
    yield from _engine(gpus)
    yield _compiler()
    yield _conda()
    yield from _gpus(gpus)
    yield _disk(cache)
    yield from _copies()


def _warning(subject: str, error: MachineError) -> Check:
    return Check(subject, "warning", error.message, error.tip)


def _engine(gpus: list[Gpu]) -> list[Check]:
    try:
        with engine.connect() as client:
            found = engine.describe(client)
    except MachineError as error:
        return [_warning("engine", error)]
    warnings = [_warning("engine", error) for error in _engine_limits(found, gpus)]
    return warnings or [Check("engine", "ok", str(found))]


def _engine_limits(found: engine.Engine, gpus: list[Gpu]) -> Iterator[MachineError]:
    if found.snap:
        yield MachineError(
            f"{found} is the snap, whose confinement can refuse a container's start and hides /tmp from it",
            "If no trial starts, replace it: `sudo snap remove docker && sudo apt install docker.io`.",
        )
    if found.lacks_proxy:
        yield prerequisites.no_proxy(found)
    yield from filter(None, (prerequisites.closed_to_engine(found, gpu) for gpu in gpus))
    nodes = [node for gpu in gpus for node in devices.restricted_nodes(gpu)]
    if found.podman and found.rootless and nodes:
        yield MachineError(
            f"{found} is rootless, so a trial may lose the group of a GPU's node",
            f"If trials find no device, run `sudo setfacl -m u:$USER:rw {' '.join(nodes)}`, "
            "or use crun with a Podman newer than 4.3.",
        )


def _compiler() -> Check:
    if native.compiler() is None:
        error = prerequisites.no_compiler()
        return Check("compiler", "problem", error.message, error.tip)
    if (found := shutil.which("g++")) is None:
        return Check("compiler", "warning", "no g++, so probes build only in containers", prerequisites.COMPILER_TIP)
    return Check("compiler", "ok", found)


def _conda() -> Check:
    if client := conda.find_client():
        return Check("conda", "ok", client)
    finding = "no conda client, which sycl-compiler and every other conda source need"
    return Check("conda", "warning", finding, conda.INSTALL_TIP)


def _gpus(gpus: list[Gpu]) -> Iterator[Check]:
    if not gpus:
        remedy = "`device: cpu` and virtual GPUs such as `device: virtual:b70` need none."
        yield Check("GPU", "warning", "no GPU found", remedy)
    for gpu in gpus:
        yield _described(gpu)
        if trouble := devices.obstacle(gpu, as_this_user=True):
            yield _warning("node", trouble)
        elif gpu.render_node:
            yield Check("node", "ok", f"this user can open {gpu.render_node}")
    limits = {error.message: error for gpu in gpus for error in devices.limits(gpu)}
    yield from (_warning("driver", error) for error in limits.values())
    if len(gpus) > 1:
        remedy = f"Name one in each matrix, as in `device: {gpus[-1].address}`."
        yield Check("GPU", "warning", f"there are {len(gpus)} GPUs for `device: auto` to choose from", remedy)


def _described(gpu: Gpu) -> Check:
    bar = gpu.bar_size and f"BAR {gpu.bar_size // 2**20} MiB"
    driver = " ".join(("driver", gpu.driver, *driver_versions([gpu]).values())) if gpu.driver else "no driver"
    details = (gpu.pci_id, driver, gpu.render_node, bar, gpu.firmware)
    finding = f"{gpu.address} {gpu.name} ({', '.join(detail for detail in details if detail)})"
    model = catalog.load().gpu_model(gpu.pci_id, gpu.vendor_id)
    needs_large_bar = model and model.discrete and vendors.backend(gpu.vendor_id).needs_large_bar
    if needs_large_bar and gpu.bar_size and gpu.bar_size <= _SMALL_BAR:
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
    components = installed.on_host(catalog.load(), os.environ).components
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
            major = numbers(Path(path).name.removeprefix(name))[:1]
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
