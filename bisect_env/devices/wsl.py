"""Windows shows all of its GPUs to Linux through one node."""

from collections.abc import Sequence
from pathlib import Path

from bisect_env.devices import nvidia, sysroot
from bisect_env.devices.backend import Backend
from bisect_env.model.device import Attachment, Gpu
from bisect_env.model.launch import Mount

ADDRESS = "dxg"
_NODE = "/dev/dxg"
_FOLDER = "/usr/lib/wsl"


class Wsl(Backend):
    vendor_id = "0x1414"

    def corrected(self, found: dict[str, Gpu]) -> dict[str, Gpu]:
        if not sysroot.path(_NODE).exists():
            return found
        return {ADDRESS: Gpu(ADDRESS, self.vendor_id, "0x008e", "Windows GPU through WSL", "dxgkrnl", _NODE)}

    def versions(self, gpu: Gpu) -> dict[str, str]:
        return nvidia.versions()

    def attach(self, gpus: Sequence[Gpu], base: str, cache: Path, *, contained: bool) -> Attachment:
        if not any(gpu.address == ADDRESS for gpu in gpus):
            return Attachment()
        mounts = (Mount(sysroot.path(_FOLDER), _FOLDER),) if contained else ()
        return Attachment(mounts=mounts, library_dirs=(f"{_FOLDER}/lib",))
