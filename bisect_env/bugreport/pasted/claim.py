"""What the readers of a report find, before it is weighed."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from bisect_env.model.device import NVIDIA_DRIVER

RUNTIME, OPENCL_CPU, CUDA, ROCM = "compute-runtime", "opencl-cpu", "cuda", "rocm"
KERNEL, MODULE, PCI_ID, OS = "kernel-release", "kernel-module", "pci-id", "os"
# What `--facts` prints. The versions of other components reach only the matrix.
KEYS = (
    *("libsycl", "igc", RUNTIME, "level-zero", "gmmlib", KERNEL, MODULE, PCI_ID, OS),
    *("mesa", ROCM, CUDA, NVIDIA_DRIVER, "nvrtc", OPENCL_CPU, "dpctl", "torch"),
)
GPU = "gpu"  # a product name. It picks the device and chooses among PCI ids, but never stands for one.
GPU_KIND = "gpu-kind"  # a code name or a related product: the catalog's GPU that is most like it
VENDOR = "gpu-vendor"  # whose GPU a name is, as the catalog calls its files; SOFTWARE for a driver that needs none
SOFTWARE = "cpu"
SWITCH = "env."  # before the name of a variable

# `untried` is a version that someone suggests, that another person has, or whose side the words leave open. The matrix
# tries it, but it is never a fact.
Side = Literal["good", "bad", "both", "untried"]
OPPOSITE: dict[Side | None, Side] = {"good": "bad", "bad": "good"}


class Weight(IntEnum):
    """Between two claims that disagree, the heavier is believed."""

    INDIRECT = 0  # what something was built with or could serve, or a line that may be commented out
    MENTIONED = 1
    RECIPE = 2
    JUDGED = 3  # a sentence says that it works or fails
    LABELLED = 4
    INSTALLED = 5
    LOADED = 6  # a tool asked the driver itself
    BOUNDARY = 7  # the last working or first failing version


@dataclass(frozen=True)
class Claim:
    key: str
    value: str
    line: int  # from 1
    weight: Weight
    side: Side | None = None  # None leaves it to the section in which it stands
    pci_id: str | None = None  # for a kernel module: the GPU that it drives
    build: str = ""  # for an application's wheel: a local suffix such as +xpu

    @property
    def written(self) -> bool:
        """Whether a person brought it up, as opposed to pasting it or filling in a form."""
        return self.weight in (Weight.MENTIONED, Weight.JUDGED, Weight.BOUNDARY) or self.side in OPPOSITE


@dataclass(frozen=True)
class Passage:
    """Lines that a reader knows for its form. No later reader sees them, even if they hold no claim."""

    first: int
    last: int
    claims: tuple[Claim, ...] = ()
