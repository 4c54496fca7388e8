"""Intel's GPUs, real and virtual."""

from pathlib import Path

from bisect_env.devices import libraries, virtual
from bisect_env.devices.backend import Backend, FailedTrial, StackDrivers
from bisect_env.devices.intel import driver_check, firmware
from bisect_env.model.description import GpuModel
from bisect_env.model.device import Attachment, Device
from bisect_env.model.trial import Obstacle


class Intel(Backend):
    name = "Intel"
    modules = ("i915", "xe")
    needs_large_bar = True

    def firmware(self, address: str) -> str | None:
        return firmware.version(address)

    def stand_in(
        self, device: Device, model: GpuModel, base: str, cache: Path, module: str | None, drivers: StackDrivers
    ) -> Attachment:
        """It stands in for as little as it can: the kernel beneath the stack's drivers, and OpenCL if none has it."""
        if drivers.compute:
            # As on the real GPU, libsycl takes Level Zero where the stack has a loader that works, and else OpenCL.
            kernel = virtual.kernel_driver(device, model, base, cache, module)
            return kernel + Attachment(env={"ONEAPI_DEVICE_SELECTOR": "*:gpu"})
        mount, library = libraries.opencl_driver(base, cache)
        env = virtual.environment(device, model, "opencl") | {"ONEAPI_DEVICE_SELECTOR": "opencl:gpu"}
        opencl = Attachment(mounts=(mount,), env=env, drivers={"opencl": (library,)})
        return opencl + virtual.kernel_driver(device, model, base, cache, module) if drivers.vulkan else opencl

    def mismatch(self, failed: FailedTrial) -> Obstacle | None:
        return driver_check.mismatch(failed)
