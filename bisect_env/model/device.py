"""GPUs, real or virtual, and the kernel under them."""

from dataclasses import dataclass, field
from typing import Literal

from bisect_env.model.launch import Mount

NVIDIA_DRIVER = "nvidia-driver"  # a factor that only the user can change, and whose check is built in


@dataclass(frozen=True)
class Gpu:
    """A real GPU. Its address identifies it; node numbers change when a driver is bound anew."""

    address: str  # 0000:03:00.0
    vendor_id: str  # 0x8086
    pci_id: str  # 0xe223
    name: str
    driver: str | None = None
    render_node: str | None = None
    bar_size: int | None = None  # bytes, the largest
    firmware: str | None = None
    uuid: str | None = None  # where the driver chooses GPUs by one


@dataclass(frozen=True)
class Device:
    """A resolved value of the factor `device`."""

    name: str  # as a stack shows it: virtual:b70, cpu, none, 0000:03:00.0, virtio-gpu
    kind: Literal["none", "cpu", "virtual", "real", "virtio"]
    gpus: tuple[Gpu, ...] = ()
    pci_id: str | None = None
    drivers: tuple[str, ...] = ()  # the kernel modules that can drive it, the usual one first
    cannot_show: str | None = None  # set for a virtual GPU


@dataclass(frozen=True)
class Attachment:
    """What a launch needs in order to reach a device. Paths are as the trial sees them."""

    mounts: tuple[Mount, ...] = ()
    env: dict[str, str] = field(default_factory=dict)  # defaults: the layers and the matrix win over them
    preload: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()
    groups: tuple[int, ...] = ()
    library_dirs: tuple[str, ...] = ()  # searched after the layers
    drivers: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by interface: the trial's only ones

    def __add__(self, other: "Attachment") -> "Attachment":
        return Attachment(
            self.mounts + other.mounts,
            self.env | other.env,
            self.preload + other.preload,
            self.nodes + other.nodes,
            self.groups + other.groups,
            self.library_dirs + other.library_dirs,
            self.drivers | other.drivers,
        )
