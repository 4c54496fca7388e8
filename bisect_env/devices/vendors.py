"""The back end of each vendor."""

from bisect_env.devices import virtual
from bisect_env.devices.amd import Amd
from bisect_env.devices.backend import Backend, FailedTrial
from bisect_env.devices.intel import Intel
from bisect_env.devices.nvidia import Nvidia
from bisect_env.devices.wsl import Wsl
from bisect_env.model.trial import Obstacle

BY_ID: dict[str, Backend] = {"0x8086": Intel(), "0x10de": Nvidia(), "0x1002": Amd(), Wsl.vendor_id: Wsl()}
_OTHER = Backend()


def backend(vendor_id: str) -> Backend:
    return BY_ID.get(vendor_id, _OTHER)


def mismatch(failed: FailedTrial) -> Obstacle | None:
    of_vendors = (each.mismatch(failed) for each in BY_ID.values())
    return next(filter(None, of_vendors), None) or virtual.mesa_mismatch(failed)
