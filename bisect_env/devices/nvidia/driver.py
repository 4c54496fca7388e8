"""The files and the version of the NVIDIA driver that this machine has installed."""

import os
import re
import shutil
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

from bisect_env import process
from bisect_env.devices import sysroot
from bisect_env.errors import MachineError

CONTROL = "/dev/nvidiactl"
VULKAN = "libGLX_nvidia.so.0"
_CUDA = "libcuda.so.1"
_CONTAINER_FOLDER = "/usr/local/nvidia"  # where cloud machines mount the driver
_FOR_CUDA = r"libcuda|libcudadebugger|libnvidia-(ml|ptxjitcompiler|nvvm\d*|opencl|gpucomp|fatbinaryloader)"
_FOR_VULKAN = r"lib(GLX|EGL)_nvidia|libnvidia-(glcore|eglcore|glsi|glvkspirv|tls|allocator|rtcore|cbl|present)"
_NEEDED = re.compile(rf"({_FOR_CUDA}|{_FOR_VULKAN})\.so[.\d]*")
_OTHERS = re.compile(r"(libnvidia-[\w-]+|lib\w+_nvidia|libnvcuvid|libnvoptix)\.so[.\d]*|nvidia-(smi|modprobe)")
_VERSION = re.compile(r"\b\d{3,}\.\d+(?:\.\d+)?\b")


def owns(path: str) -> bool:
    """Whether a library or program comes with the driver, and so changes with it."""
    name = Path(path).name
    return bool(_NEEDED.fullmatch(name) or _OTHERS.fullmatch(name))


def version() -> str | None:
    """Of the module that is loaded, which after an upgrade is the old one until the next boot."""
    for file in ("/sys/module/nvidia/version", "/proc/driver/nvidia/version"):
        if found := _VERSION.search(sysroot.read(sysroot.path(file)) or ""):
            return found[0]
    program = _nvidia_smi()
    reachable = sysroot.path(CONTROL).exists() or sysroot.path("/dev/dxg").exists()
    return _version_from(program) if program and reachable else None


@cache
def _version_from(program: str) -> str | None:
    """A sandbox and WSL have neither file. Their driver cannot change under a running process."""
    found = _VERSION.search(_ask(program).findtext("driver_version", ""))
    return found[0] if found else None


def gpu_entries() -> list[ElementTree.Element]:
    """What nvidia-smi tells of each GPU that this user can reach."""
    program = _nvidia_smi()
    return _ask(program).findall("gpu") if program and sysroot.path(CONTROL).exists() else []


def _nvidia_smi() -> str | None:
    return shutil.which("nvidia-smi") or shutil.which("nvidia-smi", path=f"{_CONTAINER_FOLDER}/bin:/usr/lib/wsl/lib")


def _ask(program: str) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(process.run([program, "--query", "--xml-format"], timeout=60).stdout)
    except (MachineError, ElementTree.ParseError):
        return ElementTree.Element("empty")


def libraries() -> dict[str, Path]:
    """Those that CUDA and Vulkan load, by the names under which they are asked for."""
    folders = [Path(folder) for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]
    if ldconfig := shutil.which("ldconfig") or shutil.which("ldconfig", path="/sbin:/usr/sbin"):
        listed = process.run([ldconfig, "-p"], check=False).stdout
        folders += [Path(file).parent for file in re.findall(rf"{_CUDA} \(.*x86-64.*\) => (.+)", listed)]
    folders.append(Path(_CONTAINER_FOLDER, "lib64"))
    for folder in folders:
        # The CUDA toolkit's `stubs` are for linking only.
        if folder.name != "stubs" and (folder / _CUDA).is_file():
            beside = (*sysroot.listing((folder / _CUDA).resolve().parent), *sysroot.listing(folder))
            return {file.name: file.resolve() for file in beside if _NEEDED.fullmatch(file.name) and file.is_file()}
    raise MachineError(
        f"the NVIDIA driver's {_CUDA} is not on this machine",
        "Install the driver's compute libraries, or put their folder on LD_LIBRARY_PATH.",
    )
