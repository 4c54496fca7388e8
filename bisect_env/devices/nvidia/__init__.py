"""NVIDIA's own driver, which has its own nodes, and libraries that must be the kernel module's very version."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree

from bisect_env import process
from bisect_env.devices import sysroot, vulkan
from bisect_env.devices.backend import Backend
from bisect_env.devices.nvidia import driver
from bisect_env.errors import MachineError
from bisect_env.model.device import NVIDIA_DRIVER, Attachment, Gpu
from bisect_env.model.launch import Mount

VENDOR = "0x10de"
DRIVER = "nvidia"
_UVM = "/dev/nvidia-uvm"
_MODPROBE = "nvidia-modprobe"


class Nvidia(Backend):
    """A GPU that another driver has, such as nouveau, is like any other."""

    name = "NVIDIA"

    def corrected(self, found: dict[str, Gpu]) -> dict[str, Gpu]:
        """In a sandbox, sysfs may lack a GPU that works, or show ones that are out of reach."""
        usable = _gpus()
        if not usable:
            return found
        sizes = {address: gpu.bar_size for address, gpu in found.items()}
        others = {address: gpu for address, gpu in found.items() if gpu.driver != DRIVER}
        return others | {gpu.address: replace(gpu, bar_size=sizes.get(gpu.address)) for gpu in usable}

    def nodes(self, gpu: Gpu) -> list[str]:
        return _nodes(gpu) if gpu.driver == DRIVER else super().nodes(gpu)

    def needs_render_node(self, gpu: Gpu) -> bool:
        return gpu.driver != DRIVER

    def obstacle(self, gpu: Gpu, *, as_this_user: bool) -> MachineError | None:
        # libcuda makes the node by itself when it runs as root, outside a container.
        makes_it = as_this_user and os.geteuid() == 0
        return _no_uvm() if gpu.driver == DRIVER and _lacks_uvm() and not makes_it else None

    def versions(self, gpu: Gpu) -> dict[str, str]:
        return versions() if gpu.driver == DRIVER else {}

    def limits(self, gpu: Gpu) -> Iterator[MachineError]:
        if gpu.driver != DRIVER:
            return
        try:
            found = driver.libraries()
        except MachineError as error:
            yield error
            return
        if driver.VULKAN not in found:
            yield MachineError(
                f"the NVIDIA driver's {driver.VULKAN} is not on this machine, so Vulkan finds no GPU",
                "Install libnvidia-gl (Ubuntu) or nvidia-vulkan-icd (Debian) in the driver's version. "
                "In a container, add `graphics` to NVIDIA_DRIVER_CAPABILITIES.",
            )

    def attach(self, gpus: Sequence[Gpu], base: str, cache: Path, *, contained: bool) -> Attachment:
        uuids = [gpu.uuid for gpu in gpus if gpu.driver == DRIVER]
        if not uuids:
            # Under WSL, CUDA reaches its GPUs through the node of Windows.
            shown = contained or sysroot.path("/dev/dxg").exists()
            return Attachment(env={} if shown else {"CUDA_VISIBLE_DEVICES": ""})
        if contained:
            _make_uvm()
        libraries = driver.libraries()
        cuda = Attachment(
            mounts=tuple(Mount(file, f"{base}/nvidia/{name}") for name, file in libraries.items()),
            env={"CUDA_VISIBLE_DEVICES": ",".join(map(str, uuids))} if all(uuids) else {},
            library_dirs=(f"{base}/nvidia",),
        )
        if driver.VULKAN not in libraries:
            reason = f"this machine lacks {driver.VULKAN}, NVIDIA's Vulkan driver: install it, or use `device: cpu`"
            return cuda + vulkan.refused(reason, base, cache)
        if not contained and _has_more_than(len(uuids)):
            reason = "on the host, Vulkan cannot be kept to one of several NVIDIA GPUs: use an image"
            return cuda + vulkan.refused(reason, base, cache)
        return cuda + Attachment(drivers={vulkan.INTERFACE: (f"{base}/nvidia/{driver.VULKAN}",)})


def versions() -> dict[str, str]:
    found = driver.version()
    return {NVIDIA_DRIVER: found} if found else {}


def _gpus() -> list[Gpu]:
    """Those that this user can reach, as nvidia-smi tells."""
    return [_gpu(entry, index) for index, entry in enumerate(driver.gpu_entries())]


@lru_cache
def _gpu_count(_nodes: tuple[Path, ...]) -> int:
    """Asked once for a set of nodes, of which a sandbox may show more than work."""
    return len(driver.gpu_entries())


def _has_more_than(count: int) -> bool:
    nodes = tuple(sysroot.listing(sysroot.path("/dev"), "nvidia[0-9]*"))
    return len(nodes) > count and _gpu_count(nodes) > count


def _gpu(entry: ElementTree.Element, index: int) -> Gpu:
    def field(name: str, pattern: str = r"(?!N/A)(.+)") -> str | None:
        match = re.fullmatch(pattern, entry.findtext(name, "").strip(), re.IGNORECASE)
        return match[1] if match else None

    address = field("pci/pci_bus_id", r"(?:0000)?(\w{4}:\w\w:\w\w\.\d)") or f"0000:00:{index:02x}.0"
    pci_id = field("pci/pci_device_id", r"(?:0x)?(\w{4})10de") or "0000"
    node = f"/dev/nvidia{field('minor_number')}"
    return Gpu(
        address=address.lower(),
        vendor_id=VENDOR,
        pci_id=f"0x{pci_id.lower()}",
        name=field("product_name") or "NVIDIA GPU",
        driver=DRIVER,
        render_node=node if sysroot.path(node).exists() else None,
        firmware=field("vbios_version"),
        uuid=field("uuid"),
    )


def _nodes(gpu: Gpu) -> list[str]:
    """Where a sandbox numbers its nodes anew, all of them: CUDA_VISIBLE_DEVICES then does the choosing."""
    every = [f"/dev/{node.name}" for node in sysroot.listing(sysroot.path("/dev"), "nvidia[0-9]*")]
    own = [gpu.render_node] if gpu.render_node in every else every
    shared = (driver.CONTROL, _UVM, f"{_UVM}-tools", "/dev/nvidia-modeset")
    return [node for node in (*own, *shared) if node and sysroot.path(node).exists()]


def _lacks_uvm() -> bool:
    """Whether the node that CUDA needs is missing for good. After a boot it exists only once something has made it."""
    return not (sysroot.path(_UVM).exists() or shutil.which(_MODPROBE))


def _make_uvm() -> None:
    """With the driver's own setuid helper, as libcuda does on first use. Inside a container it could not."""
    if not sysroot.path(_UVM).exists():
        process.run([_MODPROBE, "-u", "-c=0"], timeout=60, check=False)
    if not sysroot.path(_UVM).exists():
        raise _no_uvm()


def _no_uvm() -> MachineError:
    return MachineError(
        f"{_UVM} is missing, and CUDA finds no GPU without it",
        f"Run `sudo apt install {_MODPROBE}`, then `sudo {_MODPROBE} -u -c=0`. In a container, pass it in with --gpus.",
    )
