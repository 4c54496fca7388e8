"""Builds the C libraries that trials load. Each comes as a mount under `base`, and its path as the trial sees it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from bisect_env import native
from bisect_env.model.launch import Mount

_HERE = Path(__file__).parent
_HEADERS = (*sorted(_HERE.glob("*.h")), native.FREESTANDING_HEADER)
# Before glibc 2.34, dlsym and the threads had libraries of their own.
_OLD_GLIBC = ("-Wl,--no-as-needed", "-l:libdl.so.2", "-l:libpthread.so.0")
_PRIVATE = ("-fvisibility=hidden", "-fno-strict-aliasing", "-Wl,-Bsymbolic")


def _build(base: str, cache: Path, name: str, units: Sequence[str], flags: Sequence[str]) -> tuple[Mount, str]:
    sources = [*(_HERE / unit for unit in units), *_HEADERS]
    library = native.build(cache, name, sources, (*native.SHARED, f"-Wl,-soname,{name}", *flags))
    folder = f"{base}/{Path(units[0]).stem.replace('_', '-')}"
    return Mount(library.parent, folder), f"{folder}/{name}"


def opencl_driver(base: str, cache: Path) -> tuple[Mount, str]:
    return _build(base, cache, "libbisect-env-opencl.so", ("opencl_driver.c", "stand_in.c"), _PRIVATE)


def kernel_driver(base: str, cache: Path) -> tuple[Mount, str]:
    shared = ("listing.c", "memory.c", "sync.c", "engines.c", "stall.c", "nodes.c", "stand_in.c")
    units = ("kernel_driver.c", "xe.c", "i915.c", "amdgpu.c", "amdgpu_info.c", *shared)
    return _build(base, cache, "libbisect-env-kernel-driver.so", units, (*_PRIVATE, *_OLD_GLIBC))


def no_vulkan(base: str, cache: Path) -> tuple[Mount, str]:
    return _build(base, cache, "libbisect-env-no-vulkan.so", ("no_vulkan.c", "stand_in.c"), _PRIVATE)


def node_filter(base: str, cache: Path) -> tuple[Mount, str]:
    return _build(base, cache, "libbisect-env-nodes.so", ("nodes.c",), (*_PRIVATE, *_OLD_GLIBC))


def driver_check(base: str, cache: Path) -> tuple[Mount, str]:
    return _build(base, cache, "libbisect-env-driver-check.so", ("driver_check.c",), (*_PRIVATE, *_OLD_GLIBC))


def vulkan_check(base: str, cache: Path) -> tuple[Mount, str]:
    return _build(base, cache, "libbisect-env-vulkan-check.so", ("vulkan_check.c",), (*_PRIVATE, *_OLD_GLIBC))


def opencl_loader(base: str, cache: Path) -> Mount:
    """A library folder, for `-lOpenCL` too."""
    units = ("opencl_loader.c", "opencl_loader.map")
    flags = (f"-Wl,--version-script={_HERE / units[1]}", *_OLD_GLIBC)
    mount, library = _build(base, cache, "libOpenCL.so.1", units, flags)
    with suppress(FileExistsError):
        (mount.source / "libOpenCL.so").symlink_to(Path(library).name)
    return mount
