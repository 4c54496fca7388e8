"""The kernel side of a trial: what the witness records of it, and what it logs about GPUs."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bisect_env.devices import messages, sysroot, vendors
from bisect_env.devices.discovery import current
from bisect_env.model.description import Descriptions
from bisect_env.model.device import Device, Gpu
from bisect_env.model.launch import Kernel

_ABOUT_GPUS = re.compile(r"\[drm[]:]|^(?:xe|i915|amdgpu|nouveau|nvidia\S*|NVRM|DMAR|AMD-Vi)[ :]|\[(?:xe|i915)]|dxgk")
_MOST_LINES = 60


def observe(known: Descriptions, device: Device) -> tuple[str | None, Kernel]:
    """The witness's `gpu`, and the kernel under it at this moment."""
    release = os.uname().release
    if device.kind == "virtual" and (model := known.gpu_model(device.pci_id)):
        return f"virtual {model.title} ({device.pci_id})", Kernel(release)
    if device.kind != "real":
        return device.name if device.kind == "virtio" else None, Kernel(release)
    gpus = [current(gpu) for gpu in device.gpus]
    modules = list(dict.fromkeys(gpu.driver for gpu in gpus if gpu.driver))
    firmware = " + ".join(gpu.firmware for gpu in gpus if gpu.firmware)
    named = " + ".join(f"{gpu.name} ({gpu.pci_id}) at {gpu.address}" for gpu in gpus)
    return named, Kernel(release, "+".join(modules) or None, _parameters(modules), firmware or None)


def driver_versions(gpus: Iterable[Gpu]) -> dict[str, str]:
    """Of the drivers that are released apart from the kernel, whether or not a program loads their libraries."""
    return {name: version for gpu in gpus for name, version in vendors.backend(gpu.vendor_id).versions(gpu).items()}


def _parameters(modules: list[str]) -> dict[str, str]:
    return {
        file.name if len(modules) == 1 else f"{module}.{file.name}": value
        for module in modules
        for pattern in ("version", "parameters/*")
        for file in sysroot.listing(sysroot.path(f"/sys/module/{module}"), pattern)
        if (value := sysroot.read(file)) is not None
    }


@dataclass(frozen=True)
class KernelLog:
    _messages: messages.Messages

    def lines(self) -> tuple[str, ...]:
        """The first lines name the fault, and the last say how it ended."""
        lines = [line for line in self._messages.all() if _ABOUT_GPUS.search(line)]
        if (extra := len(lines) - _MOST_LINES) > 0:
            lines[_MOST_LINES // 2 : -_MOST_LINES // 2] = [f"[{extra} more lines]"]
        return tuple(lines)


@contextmanager
def kernel_log() -> Iterator[KernelLog]:
    """Gives the lines about GPUs that the kernel logs from now on; none where the log is closed to this user."""
    with messages.listen(from_boot=False) as log:
        yield KernelLog(log)
