"""Gives a trial the chosen real GPUs, and no other."""

import os
import platform
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from bisect_env import files
from bisect_env.devices import libraries, sysroot, vendors
from bisect_env.devices.discovery import current
from bisect_env.devices.nodes import withheld
from bisect_env.errors import MachineError
from bisect_env.model.device import Attachment, Device, Gpu
from bisect_env.model.launch import Mount

_VFIO = "vfio-pci"  # a GPU bound to it belongs to a guest, which makes its own nodes


def attach(device: Device, base: str, cache: Path, *, contained: bool) -> Attachment:
    gpus = [gpu for gpu in map(current, device.gpus) if gpu.driver != _VFIO]
    for gpu in gpus:
        # The engine opens a container's nodes, and gives its user their groups.
        if problem := obstacle(gpu, as_this_user=not contained):
            raise problem
    attachment = Attachment()
    for vendor_id, backend in vendors.BY_ID.items():
        chosen = [gpu for gpu in gpus if gpu.vendor_id == vendor_id]
        attachment += backend.attach(chosen, base, cache, contained=contained)
    nodes = list(dict.fromkeys(node for gpu in gpus for node in _nodes(gpu)))
    attachment += _passed_in(nodes)
    if not contained:
        return attachment + _others_hidden(nodes, base, cache)
    links = _links(gpus)
    return attachment + Attachment(mounts=(Mount(_folder_of(links, cache), "/dev/dri/by-path"),) if links else ())


def _passed_in(nodes: list[str]) -> Attachment:
    sources = {node: sysroot.path(node) for node in nodes}
    return Attachment(
        nodes=tuple(node if str(source) == node else f"{source}:{node}" for node, source in sources.items()),
        groups=tuple(sorted({source.stat().st_gid for source in sources.values() if not _open_to_all(source)})),
    )


def _others_hidden(nodes: list[str], base: str, cache: Path) -> Attachment:
    present = {f"/dev/dri/{node.name}" for node in sysroot.listing(sysroot.path("/dev/dri"), "renderD*")}
    if present <= set(nodes):
        return Attachment()
    mount, library = libraries.node_filter(base, cache)
    shown = ":".join(Path(node).name for node in nodes)
    return Attachment(mounts=(mount,), preload=(library,), env={"BISECT_ENV_NODES": f":{shown}:"})


def obstacle(gpu: Gpu, *, as_this_user: bool) -> MachineError | None:
    """Why no trial could reach a GPU. Left to itself, each would fail with "no device"."""
    what, backend = f"{gpu.name} at {gpu.address}", vendors.backend(gpu.vendor_id)
    if backend.needs_render_node(gpu) and gpu.render_node is None:
        return MachineError(
            f"{what} has no render node: " + (f"it is bound to {gpu.driver}" if gpu.driver else "no driver is bound"),
            _driver_tip(),
        )
    needed = _needed_nodes(gpu)
    if not needed or withheld(gpu):
        return MachineError(
            f"the node of {what} is missing from /dev", "In a container, pass it in with --device, or --gpus."
        )
    for node in map(sysroot.path, needed):
        if as_this_user and not os.access(node, os.R_OK | os.W_OK):
            return MachineError(
                f"this user cannot open {node}, the node of {what}",
                f"Join its group with `sudo usermod -aG {_group(node)} $USER`, then log in again.",
            )
    return backend.obstacle(gpu, as_this_user=as_this_user)


def limits(gpu: Gpu) -> list[MachineError]:
    """What keeps some kinds of program from a GPU that others can reach."""
    return list(vendors.backend(gpu.vendor_id).limits(gpu))


def restricted_nodes(gpu: Gpu) -> list[str]:
    """Those that a program needs, and that only their owner or group can open."""
    present = (node for node in _needed_nodes(gpu) if sysroot.path(node).exists())
    return [node for node in present if not _open_to_all(sysroot.path(node))]


def _needed_nodes(gpu: Gpu) -> list[str]:
    return [node for node in _nodes(gpu) if not node.startswith("/dev/dri/card")]


def _driver_tip() -> str:
    tip = "See what `dmesg` says of it. A new GPU needs a new kernel and firmware, or the driver's force_probe."
    with suppress(OSError):
        release = platform.freedesktop_os_release()
        if release.get("ID") == "ubuntu" and "LTS" in release.get("VERSION", ""):
            tip += f" Run `sudo apt install linux-generic-hwe-{release['VERSION_ID']} linux-firmware` and reboot."
    return tip


def _group(node: Path) -> str:
    try:
        return node.group()
    except KeyError:
        return str(node.stat().st_gid)


def _open_to_all(node: Path) -> bool:
    return node.stat().st_mode & 0o006 == 0o006


def _nodes(gpu: Gpu) -> list[str]:
    return vendors.backend(gpu.vendor_id).nodes(gpu)


def _links(gpus: Sequence[Gpu]) -> dict[str, str]:
    """/dev/dri/by-path as udev makes it. NEO learns a GPU's address from it, and oneCCL fails without it."""
    return {
        f"pci-{gpu.address}-{'render' if 'renderD' in node else 'card'}": f"../{Path(node).name}"
        for gpu in gpus
        for node in _nodes(gpu)
        if node.startswith("/dev/dri/")
    }


def _folder_of(links: dict[str, str], cache: Path) -> Path:
    folder = cache / "native" / f"by-path-{files.digest(links)[:24]}"
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o755)
    for name, target in links.items():
        with suppress(FileExistsError):
            (folder / name).symlink_to(target)
    return folder
