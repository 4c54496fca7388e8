"""The default suite: chosen by what the images hold, and with nothing to download or install for its queries."""

import posixpath
from collections.abc import Iterator

from bisect_env import catalog
from bisect_env.compare.pair import ImagePair, Side
from bisect_env.installed import lookup
from bisect_env.matrix.spec import ProbeSpec
from bisect_env.model.device import Device

_FOLDERS = "PROBE_FOLDERS"
_AMD, _NVIDIA = "0x1002", "0x10de"
_SEARCHED_FOR = ("libsycl", "hip", "nvrtc", "cuda-runtime", "ptxas")


def default(pair: ImagePair, device: Device) -> tuple[ProbeSpec, ...]:
    """What only the next image holds is left out, since nothing in production can depend on it."""
    if device.kind == "none":
        return ()
    chosen = tuple(_chosen(pair.current, device)) or tuple(_chosen(pair.next, device))
    return chosen or ((ProbeSpec("cuda-warp"),) if device.drivers == ("nvidia",) else ())


def _asking(name: str, question: str, **options: str) -> ProbeSpec:
    return ProbeSpec("prebuilt", {"ask": question, **options}, {"name": name})


def _holds(side: Side, component: str, beginning: str = "") -> bool:
    return any(posixpath.basename(place).startswith(beginning) for place in side.parts.members(component))


def _vendor(device: Device) -> str | None:
    if device.gpus:
        return device.gpus[0].vendor_id
    model = catalog.load().gpu_model(device.pci_id) if device.pci_id else None
    return model.vendor_id if model else None


def _chosen(side: Side, device: Device) -> Iterator[ProbeSpec]:
    vendor = _vendor(device)
    if device.drivers == ("nvidia",):
        # NVIDIA's Vulkan driver comes from the host. Beside CUDA, a loader is most often a leftover of a video library.
        yield from tuple(_cuda(side)) or _vulkan(side, device)
        return
    if vendor == _AMD:
        yield from _rocm(side, device)
    elif vendor != _NVIDIA:
        yield from _oneapi(side, device)
    driver = catalog.load().interfaces["vulkan"].for_device.get(vendor or device.kind, "")
    if _holds(side, "mesa", f"libvulkan_{driver}"):
        yield from _vulkan(side, device)


def _compiling(compiler: str) -> ProbeSpec:
    return ProbeSpec("compile", {"compiler": compiler}, {"name": compiler})


def _cuda(side: Side) -> Iterator[ProbeSpec]:
    runtime = _holds(side, "cuda-runtime", "libcudart")
    compilers = [name for name in ("nvrtc", "ptxas") if _holds(side, name)]
    if runtime:
        yield _asking("cuda", "cuda")
    yield from map(_compiling, compilers)
    if runtime or compilers:
        yield ProbeSpec("cuda-warp")


def _rocm(side: Side, device: Device) -> Iterator[ProbeSpec]:
    # A virtual Radeon has no /dev/kfd, through which alone HIP finds a GPU.
    if _holds(side, "hip", "libamdhip64") and device.kind != "virtual":
        yield _asking("hip", "hip")
    if _holds(side, "hip", "libhiprtc"):
        yield _compiling("hiprtc")


def _vulkan(side: Side, device: Device) -> Iterator[ProbeSpec]:
    if not _holds(side, "vulkan-loader", "libvulkan.so"):
        return
    yield ProbeSpec("vulkan")
    if device.kind != "cpu":
        yield ProbeSpec("vulkan", {"cooperative-matrix": "any"}, {"name": "cooperative-matrix"})
    yield ProbeSpec("shader", {"run": "false"}, {"name": "pipeline"})
    yield ProbeSpec("shader")


def _oneapi(side: Side, device: Device) -> Iterator[ProbeSpec]:
    on_gpu, sycl = device.kind != "cpu", _holds(side, "libsycl")
    if on_gpu:
        opencl = _holds(side, "compute-runtime", "libigdrcl") and side.parts.offers("libOpenCL.so.1")
    else:
        opencl = sycl or _holds(side, "opencl-cpu")
    if sycl:
        yield from _sycl_queries(side, device)
    if on_gpu and _holds(side, "compute-runtime", "libze_intel_gpu") and _holds(side, "level-zero"):
        yield _asking("level-zero", "level-zero")
    if opencl:
        yield _asking("opencl", "opencl")
    if on_gpu and _holds(side, "compute-runtime", "ocloc"):
        yield ProbeSpec("compile", {"compiler": "ocloc"})
    if opencl:
        yield _asking("kernel", "kernel")
    # It is built in the image. With no headers it cannot be, and then says so where nothing else would execute.
    if _holds(side, "libsycl", "sycl.hpp") or (sycl and not opencl):
        yield ProbeSpec("sub-group")


def _sycl_queries(side: Side, device: Device) -> Iterator[ProbeSpec]:
    yield _asking("device", "sycl")
    if device.kind != "cpu":
        yield _asking("matrix-aspect", "sycl", aspect="ext_intel_matrix")
    # The driver answers these, and a virtual GPU has only the one that the image brings.
    if device.kind != "virtual" or _holds(side, "compute-runtime"):
        yield from (_asking(f"{aspect}-aspect", "sycl", aspect=aspect) for aspect in ("fp16", "fp64"))


def search_folders(pair: ImagePair) -> tuple[dict[str, str], ...]:
    """For each image, where the copies lie that only its own applications find, by an RPATH or a start-up script."""
    current = [folder for name in _SEARCHED_FOR for folder in _hidden_in(pair.current, name)]
    following = [folder for name in _SEARCHED_FOR if not _lost(pair, name) for folder in _hidden_in(pair.next, name)]
    return tuple({_FOLDERS: ":".join(dict.fromkeys(folders))} if folders else {} for folders in (current, following))


def _on_path(side: Side, component: str) -> bool:
    copy = side.installed.used(component)
    return copy is not None and bool(set(copy.found_by) - {lookup.PYTHON})


def _hidden_in(side: Side, component: str) -> list[str]:
    if _on_path(side, component):
        return []
    programs = (path for path in side.parts.members(component).values() if posixpath.basename(path) == component)
    return sorted({posixpath.dirname(path) for path in (*side.libraries(component), *programs)})


def _lost(pair: ImagePair, component: str) -> bool:
    """A copy that stayed where it was and fell off the search path is lost to the programs that relied on that."""
    old, new = (side.installed.used(component) for side in pair.sides)
    return bool(old and new and old.prefix == new.prefix and _on_path(pair.current, component))
