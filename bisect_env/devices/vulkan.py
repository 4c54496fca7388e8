"""Keeps a Vulkan program from running on another device than the trial's."""

import json
from pathlib import Path

from bisect_env import files
from bisect_env.devices import libraries
from bisect_env.model.description import Descriptions
from bisect_env.model.device import Attachment

INTERFACE = "vulkan"
_MANIFEST = "no-vulkan.json"


def only_of_vendor(known: Descriptions, vendor_id: str) -> Attachment:
    """Among the drivers that an image has installed, of which lavapipe would run what a virtual GPU cannot."""
    interface = known.interfaces.get(INTERFACE)
    if not (interface and interface.select and vendor_id in interface.for_device):
        return Attachment()
    return Attachment(env={interface.select: f"*{interface.for_device[vendor_id]}*"})


def refused(reason: str, base: str, cache: Path) -> Attachment:
    """A program that starts Vulkan is untestable. It has a manifest of its own, for a stack that tells no loader."""
    mount, library = libraries.no_vulkan(base, cache)
    if not (mount.source / _MANIFEST).exists():
        driver = {"api_version": "1.3.0", "library_path": f"./{Path(library).name}"}
        files.write(mount.source / _MANIFEST, json.dumps({"file_format_version": "1.0.0", "ICD": driver}), 0o644)
    manifests = dict.fromkeys(("VK_DRIVER_FILES", "VK_ICD_FILENAMES"), f"{mount.target}/{_MANIFEST}")
    return Attachment(
        mounts=(mount,), env={"BISECT_ENV_NO_VULKAN": reason, **manifests}, drivers={INTERFACE: (library,)}
    )
