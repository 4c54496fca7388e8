"""AMD's GPUs, real and virtual."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from bisect_env.devices import sysroot, virtual
from bisect_env.devices.backend import Backend, StackDrivers
from bisect_env.errors import MachineError
from bisect_env.model.description import GpuModel
from bisect_env.model.device import Attachment, Device, Gpu

_ROCM_NODE = "/dev/kfd"
# In the order in which amdgpu_info.c reads them.
_HARDWARE = (
    *("family", "chip_revision", "external_revision", "shader_engines", "arrays_per_engine", "render_backends"),
    *("vgprs", "clock_mhz", "memory_mib", "memory_mhz", "bus_bits", "l2_blocks", "l2_kib", "l3_mib", "address_config"),
    *("me_firmware", "pfp_firmware", "mec_firmware", "firmware_features"),
)


class Amd(Backend):
    name = "AMD"
    classes = ("0x03", "0x12")  # Instinct GPUs are accelerators, as are other vendors' NPUs
    shared_nodes = (_ROCM_NODE,)

    def limits(self, gpu: Gpu) -> Iterator[MachineError]:
        if gpu.driver == "amdgpu" and not sysroot.path(_ROCM_NODE).exists():
            yield MachineError(
                f"{_ROCM_NODE} is missing, so ROCm finds no GPU. Vulkan does not need it",
                f"In a container, pass it in with --device {_ROCM_NODE}. Otherwise see `sudo dmesg | grep kfd`.",
            )

    def attach(self, gpus: Sequence[Gpu], base: str, cache: Path, *, contained: bool) -> Attachment:
        """ROCm counts only the GPUs whose render nodes it can open, which are the chosen ones.

        Without a list of its own, HIP would follow the one that hides NVIDIA's GPUs on the host.
        """
        if contained or not gpus:
            return Attachment()
        return Attachment(env={"HIP_VISIBLE_DEVICES": ",".join(map(str, range(len(gpus))))})

    def stand_in(
        self, device: Device, model: GpuModel, base: str, cache: Path, module: str | None, drivers: StackDrivers
    ) -> Attachment:
        """Also with no driver in the stack, since it is the stand-in that notices ROCm's search for a GPU."""
        hardware = "".join(f"{int(model.facts[column], 0)} " for column in _HARDWARE)
        kernel = virtual.kernel_driver(device, model, base, cache, module)
        return kernel + Attachment(env={"BISECT_ENV_VIRTUAL_RADEON": hardware})
