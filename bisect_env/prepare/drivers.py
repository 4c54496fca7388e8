"""Tells each loader, such as OpenCL's or Vulkan's, to use the stack's drivers and no others."""

import json
from collections.abc import Mapping
from pathlib import Path

from bisect_env import files
from bisect_env.errors import Untestable
from bisect_env.model.description import Descriptions, Interface
from bisect_env.model.device import Device
from bisect_env.model.launch import Mount
from bisect_env.model.layer import Layer


def words_for(known: Descriptions, interface: Interface, device: Device) -> list[str]:
    """What the names of the device's drivers hold. None are given where any driver will do."""
    model = known.gpu_model(device.pci_id) if device.kind == "virtual" else None
    keys = [gpu.vendor_id for gpu in device.gpus] or [model.vendor_id if model else device.kind]
    return [interface.for_device[key] for key in keys] if interface.for_device.keys() >= set(keys) else []


def of_layers(name: str, layers: Mapping[str, Layer], words: list[str], device: Device) -> dict[str, list[str]]:
    """By factor, its drivers for the device. Any other would serve in place of one that does not know the GPU."""
    offered = {factor: layer.drivers[name] for factor, layer in layers.items() if name in layer.drivers}
    fitting = {
        factor: [path for path in paths if not words or any(word in Path(path).name for word in words)]
        for factor, paths in offered.items()
    }
    if offered and not any(fitting.values()) and device.kind != "none":
        factor = next(iter(offered))
        raise Untestable(f"{factor} {layers[factor].version} has no {name} driver for the device {device.name}")
    return fitting


def name_to_loader(
    env: dict[str, str], interface: Interface, drivers: list[str], target: str, store: Path
) -> list[Mount]:
    """Sets the variables in `env`. Files that the loader reads are kept in `store`, and mounted at `target`."""
    env.pop(interface.more or "", None)
    if interface.form == "list":
        env[interface.variable] = interface.separator.join(drivers)
        return []
    if interface.form == "folder":
        texts = {f"{number}{interface.suffix}": f"{path}\n" for number, path in enumerate(drivers)}
        env[interface.variable] = target
    else:
        names = {Path(path).name.partition(".")[0] + interface.suffix: path for path in drivers}
        texts = {name: interface.manifest.replace("{path}", json.dumps(path)) for name, path in names.items()}
        env[interface.variable] = interface.separator.join(f"{target}/{name}" for name in texts)
    env.pop(interface.select or "", None)
    for variable, setting in interface.env.items():
        if "{drivers}" in setting or variable not in env:
            env[variable] = setting.format(drivers=env[interface.variable], tmp=env["TMPDIR"])
    folder = store / files.digest(texts)[:16]
    if not folder.exists():
        for name, text in texts.items():
            files.write(folder / name, text)
        folder.chmod(0o755)
    return [Mount(folder, target)]
