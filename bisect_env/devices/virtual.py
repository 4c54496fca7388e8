"""A virtual GPU stands in for as little as it can: the kernel driver if the stack has a driver, else the driver too."""

from pathlib import Path

from bisect_env.catalog import gpus as catalog
from bisect_env.devices import libraries
from bisect_env.errors import InputError, Untestable
from bisect_env.model.device import Attachment, Device


def as_driver(device: Device, base: str, cache: Path) -> Attachment:
    mount, driver = libraries.opencl_driver(base, cache)
    return Attachment(mounts=(mount,), env=_environment(device, "opencl", "opencl:gpu"), opencl_drivers=(driver,))


def under_driver(device: Device, base: str, cache: Path, module: str | None) -> Attachment:
    """As on the real GPU, libsycl takes Level Zero where the stack has a loader that works, and else OpenCL."""
    module = module or device.drivers[0]
    if module not in device.drivers:
        raise Untestable(f"{module} cannot drive {device.name}", f"Use {' or '.join(device.drivers)}.")
    mount, library = libraries.kernel_driver(base, cache)
    return Attachment(mounts=(mount,), env=_environment(device, module, "*:gpu"), preload=(library,))


def _environment(device: Device, stand_in: str, selector: str) -> dict[str, str]:
    model = catalog.gpu(device.pci_id or "")
    if model is None:
        raise InputError(f"unknown virtual GPU '{device.name}'")
    ip_version = model.ip_version.split(".")
    numbers = (int(model.pci_id, 16), model.revision, *ip_version, int(model.discrete), model.cores)
    return {
        "BISECT_ENV_VIRTUAL": "1",
        "BISECT_ENV_STAND_IN": stand_in,
        "BISECT_ENV_VIRTUAL_GPU": " ".join(map(str, (*numbers, min(model.sub_group_sizes), model.title))),
        "ONEAPI_DEVICE_SELECTOR": selector,
    }
