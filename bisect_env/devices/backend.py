"""What differs between vendors' GPUs. The base class is right for any GPU that has DRM nodes."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_env.devices import nodes, sysroot
from bisect_env.errors import MachineError, Untestable
from bisect_env.model.description import Descriptions, GpuModel
from bisect_env.model.device import Attachment, Device, Gpu
from bisect_env.model.launch import Launch, Mount, Observation
from bisect_env.model.layer import Layer
from bisect_env.model.trial import Obstacle

_CHECK_SECONDS = 120.0


@dataclass(frozen=True)
class FailedTrial:
    known: Descriptions
    launch: Launch
    layers: Mapping[str, Layer]
    loaded: Collection[str]  # the paths of its libraries, as it saw them
    base: str  # the folder of the tool's mounts, likewise
    cache: Path
    run: Callable[[Launch], Observation]

    @property
    def is_virtual(self) -> bool:
        return "BISECT_ENV_VIRTUAL" in self.launch.env

    def run_check(self, mount: Mount, library: str, env: Mapping[str, str]) -> Observation:
        """Preloads a library that starts a driver into a shell that does nothing else, in the trial's stack."""
        launch = self.launch
        preload = f"{launch.env.get('LD_PRELOAD', '')}:{library}".lstrip(":")
        env = {**launch.env, **env, "LD_PRELOAD": preload}
        return self.run(replace(launch, command=":", env=env, mounts=(*launch.mounts, mount), timeout=_CHECK_SECONDS))


@dataclass(frozen=True)
class StackDrivers:
    """The drivers that a stack brings, beneath which a virtual GPU plays only the kernel."""

    compute: bool  # for OpenCL or Level Zero
    vulkan: bool


class Backend:
    name: str | None = None
    classes: tuple[str, ...] = ("0x03",)  # how the PCI classes of its GPUs begin
    modules: tuple[str, ...] = ()  # that may drive one of its GPUs that has no description
    shared_nodes: tuple[str, ...] = ()  # that a program needs besides its GPU's own
    needs_large_bar = False  # on a discrete GPU

    def corrected(self, found: dict[str, Gpu]) -> dict[str, Gpu]:
        """The machine's GPUs by address, given those that sysfs shows."""
        return found

    def firmware(self, address: str) -> str | None:
        return None

    def nodes(self, gpu: Gpu) -> list[str]:
        wanted = (gpu.render_node, *nodes.drm_nodes(gpu.address), *self.shared_nodes)
        return [node for node in wanted if node and sysroot.path(node).exists()]

    def needs_render_node(self, gpu: Gpu) -> bool:
        return True

    def obstacle(self, gpu: Gpu, *, as_this_user: bool) -> MachineError | None:
        """Why no trial could reach a GPU whose nodes are in order."""
        return None

    def limits(self, gpu: Gpu) -> Iterable[MachineError]:
        """What keeps some kinds of program from a GPU that others can reach."""
        return ()

    def versions(self, gpu: Gpu) -> dict[str, str]:
        """Of a driver that is released apart from the kernel, as it is now, by the name of its factor."""
        return {}

    def attach(self, gpus: Sequence[Gpu], base: str, cache: Path, *, contained: bool) -> Attachment:
        """What a trial needs besides nodes. `gpus` may be none, and the machine's others must then be out of sight."""
        return Attachment()

    def stand_in(
        self, device: Device, model: GpuModel, base: str, cache: Path, module: str | None, drivers: StackDrivers
    ) -> Attachment:
        """A virtual GPU."""
        raise Untestable(f"there is no virtual GPU for {model.title}")

    def mismatch(self, failed: FailedTrial) -> Obstacle | None:
        """Why a failure says nothing of its probe, if the vendor's driver cannot work with the rest of the stack."""
        return None
