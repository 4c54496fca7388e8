"""What a launch needs in order to reach a device."""

from collections.abc import Mapping
from pathlib import Path

from bisect_env.devices import libraries, real, vendors, vulkan
from bisect_env.devices.backend import StackDrivers
from bisect_env.errors import InputError
from bisect_env.model.description import Descriptions
from bisect_env.model.device import Attachment, Device
from bisect_env.model.layer import Layer


def attach(
    known: Descriptions,
    device: Device,
    *,
    base: str,
    cache: Path,
    layers: Mapping[str, Layer],
    module: str | None = None,
    contained: bool,
    system_driver: bool = False,
) -> Attachment:
    """`base` is a folder as the trial sees it, for the mounts. With `system_driver` the image's driver serves."""
    drivers = [layer for name, layer in layers.items() if known.is_gpu_driver(name)]
    named = {"BISECT_ENV_DEVICE": device.name} | ({"BISECT_ENV_PCI_ID": device.pci_id} if device.pci_id else {})
    attachment = Attachment(env=named | known.device_env.get(device.kind, {}))
    if device.kind == "real":
        attachment += real.attach(device, base, cache, contained=contained)
    elif device.kind == "virtual":
        brought = StackDrivers(
            compute=system_driver or any(vulkan.INTERFACE not in layer.drivers for layer in drivers),
            vulkan=system_driver or any(vulkan.INTERFACE in layer.drivers for layer in layers.values()),
        )
        attachment += _virtual(known, device, base, cache, module, brought)
    else:
        return attachment
    if "opencl" in attachment.drivers or any("opencl" in layer.drivers for layer in drivers):
        loader = libraries.opencl_loader(base, cache)
        attachment += Attachment(mounts=(loader,), library_dirs=(loader.target,))
    # A probe built with AddressSanitizer would refuse to start behind a preloaded library.
    return attachment + Attachment(env={"ASAN_OPTIONS": "verify_asan_link_order=0"} if attachment.preload else {})


def _virtual(
    known: Descriptions, device: Device, base: str, cache: Path, module: str | None, drivers: StackDrivers
) -> Attachment:
    model = known.gpu_model(device.pci_id)
    if model is None:
        raise InputError(f"unknown virtual GPU '{device.name}'")
    attachment = vendors.backend(model.vendor_id).stand_in(device, model, base, cache, module, drivers)
    if drivers.vulkan:
        return attachment + vulkan.only_of_vendor(known, model.vendor_id)
    return attachment + vulkan.refused(f"Vulkan reaches {device.name} through Mesa: add the factor mesa", base, cache)
