"""What the virtual GPUs of all vendors share."""

from pathlib import Path

from bisect_env.devices import libraries
from bisect_env.devices.backend import FailedTrial
from bisect_env.errors import Untestable
from bisect_env.model.description import GpuModel
from bisect_env.model.device import Attachment, Device
from bisect_env.model.trial import Obstacle

_MESA_DRIVERS = ("libvulkan_intel.so", "libvulkan_radeon.so")


def kernel_driver(device: Device, model: GpuModel, base: str, cache: Path, module: str | None) -> Attachment:
    """The stand-in for `module`, or for the GPU's usual one."""
    module = module or device.drivers[0]
    if module not in device.drivers:
        raise Untestable(f"{module} cannot drive {device.name}", f"Use {' or '.join(device.drivers)}.")
    mount, library = libraries.kernel_driver(base, cache)
    return Attachment(mounts=(mount,), env=environment(device, model, module), preload=(library,))


def mesa_mismatch(failed: FailedTrial) -> Obstacle | None:
    """A release that wants more of the kernel than the stand-in has must not pass for the one that broke the probe."""
    if not (failed.is_virtual and any(Path(path).name in _MESA_DRIVERS for path in failed.loaded)):
        return None
    if failed.run_check(*libraries.vulkan_check(failed.base, failed.cache), {}).exit_code == 0:
        return None
    return Obstacle("Mesa does not start on this virtual GPU, which may be the stand-in's fault: use a real device")


def environment(device: Device, model: GpuModel, stand_in: str) -> dict[str, str]:
    """As stand_in.h describes it."""
    facts = model.facts
    identity = (int(device.pci_id or model.pci_id, 16), int(facts["revision"], 16), *facts["ip_version"].split("."))
    size = (int(model.discrete), facts["cores"], min(map(int, facts["sub_group_sizes"].split(","))))
    return {
        "BISECT_ENV_VIRTUAL": "1",
        "BISECT_ENV_STAND_IN": stand_in,
        "BISECT_ENV_VIRTUAL_GPU": " ".join(map(str, (*identity, *size, model.title))),
    }
