"""The things whose versions a report tells: what people call each, and what its versions look like.

No name needs to be exact, since a number must also have the shape of what it is said to be.
"""

import re
from dataclasses import dataclass
from functools import cache

from bisect_env import catalog, installed
from bisect_env.bugreport.pasted.claim import CUDA, KERNEL, OPENCL_CPU, ROCM, RUNTIME
from bisect_env.model.device import NVIDIA_DRIVER

APPLICATIONS = ("torch", "jax", "jaxlib")
# The components that a CUDA toolkit brings, and that share the first two numbers of its version.
TOOLKIT = ("nvrtc", "ptxas", "cuda-runtime", "nvjitlink", "cublas")


@dataclass(frozen=True)
class _Subject:
    names: str
    form: str | None = None  # a regular expression for its versions; None leaves that to the catalog


_LEVEL_ZERO = r"(?:oneapi[ -])?(?:level[ _-]?zero|l0|ze)"
_OF_CUDA = r"1[0-4]\.\d(?:\.\d{1,3})?"
_OF_ONEAPI = r"20[23]\d\.\d(?:\.\d)?"
_EARLY = r"(?:\.dev\d+|rc\d+|a0)?"
# Where one name begins as another does, the longer comes first.
_SPOKEN = {
    NVIDIA_DRIVER: _Subject(r"(?:nvidia|cuda)(?: gpu| display)?[ -]drivers?", r"[3-7]\d\d(?:\.\d{2,3}(?:\.\d\d)?)?"),
    OPENCL_CPU: _Subject(r"(?:opencl )?cpu (?:opencl )?(?:runtime|rt|driver)|opencl[ :_-]cpu", _OF_ONEAPI),
    "vulkan-loader": _Subject(r"vulkan[ -](?:loader|instance|sdk)|libvulkan"),
    "mesa": _Subject(r"mesa(?:3d)?|radv|anv|lavapipe|llvmpipe|nvk", r"(?:1[7-9]|[23]\d)(?:\.[0-3](?:\.\d{1,2})?)?"),
    ROCM: _Subject(r"rocm|hip(?:rtc|cc)?(?: runtime| sdk)?", r"(?:10|[1-9])\.1?\d(?:\.\d{1,2}(?!\d))?|[4-9]"),
    "nvrtc": _Subject(r"(?:cuda[ -]|lib)?nvrtc", _OF_CUDA),
    "ptxas": _Subject(r"ptxas", _OF_CUDA),
    "nvjitlink": _Subject(r"(?:lib)?nvjitlink", _OF_CUDA),
    "cuda-runtime": _Subject(r"(?:lib)?cudart", _OF_CUDA),
    "cublas": _Subject(r"(?:lib)?cublas(?:lt)?", r"1[0-4]\.\d{1,2}(?:\.\d+){0,2}"),
    "cudnn": _Subject(r"(?:lib)?cudnn", r"[7-9]\.\d{1,2}(?:\.\d+){0,2}"),
    "nccl": _Subject(r"(?:lib)?nccl", r"2\.\d{1,2}(?:\.\d+)?"),
    CUDA: _Subject(r"cuda(?:[ -]?(?:toolkit|runtime|compilation tools))?|ctk|nvcc", rf"{_OF_CUDA}|1[0-4]"),
    RUNTIME: _Subject(
        rf"(?:graphics )?compute[ _-]?runtimes?|neo|i?cr|umd|ocloc|(?:{_LEVEL_ZERO}|opencl|gpu|graphics|compute)"
        r"[ -](?:gpu )?(?:drivers?|runtime|icd|rt)|drivers?|runtime"
    ),
    "level-zero": _Subject(rf"{_LEVEL_ZERO}(?:[ _-]loader)?|libze(?:_loader)?|loader"),
    "igc": _Subject(r"(?:lib)?igc|graphics[ -]compiler"),
    "gmmlib": _Subject(r"(?:lib)?(?:igd)?gmm(?:lib)?"),
    "libsycl": _Subject(
        r"libsycl|(?:sycl|dpc\+\+|dpcpp)(?:/c\+\+)?(?:[ -](?:runtime|compiler|rt))?|icp?x|intelllvm|intel/llvm"
        r"|one ?api(?: (?:base|hpc|deep learning essentials))?(?: ?(?:tool)?kit)?|base ?(?:tool)?kit|compiler"
    ),
    "onemkl": _Subject(r"(?:one)?mkl", _OF_ONEAPI),
    "onednn": _Subject(r"onednn|dnnl", _OF_ONEAPI),
    "dpctl": _Subject(r"dpctl", r"0\.\d{1,2}(?:\.\d+)?"),
    "torch": _Subject(r"(?:py|lib)?torch", rf"[12]\.1?\d(?:\.\d{{1,2}})?{_EARLY}"),
    "jaxlib": _Subject(r"jaxlib", rf"0\.[1-9]\d?(?:\.\d+)?{_EARLY}"),
    "jax": _Subject(r"jax", rf"0\.[1-9]\d?(?:\.\d+)?{_EARLY}"),
    KERNEL: _Subject(r"(?:linux[ -])?kernels?|linux|uname(?: -r)?"),
}
_KEY_OF = {"hip": ROCM, "sycl-compiler": "libsycl"}
_KERNEL = re.compile(r"[3-9]\.\d{1,2}(?:\.\d{1,3}){0,2}(?:[-+_~][\w.+~-]*)?")
_BUILD = re.compile(r"\+(?:xpu|cpu|cu\d{2,3}|rocm\d\.\d(?:\.\d)?)(?![\w.])")
# The CPU's driver calls itself YEAR.LLVM.MONTH.0.DAY. By LLVM: the month from which each release was built.
CPU_DRIVER = re.compile(r"(?<![\w.])(20\d\d)\.(\d\d)\.(\d{1,2})\.0\.\d\d(?!\d)")
_CPU_RELEASES = {
    13: {(2021, 9): "2022.0", (2022, 1): "2022.1"},
    14: {(2022, 1): "2022.2"},
    15: {(2022, 9): "2023.0", (2023, 1): "2023.1"},
    16: {(2023, 1): "2023.2", (2023, 9): "2024.0"},
    17: {(2024, 1): "2024.1"},
    18: {(2024, 1): "2024.2", (2024, 9): "2025.0"},
    19: {(2025, 1): "2025.1"},
    20: {(2025, 1): "2025.2", (2025, 9): "2025.3"},
    21: {(2026, 1): "2026.0", (2026, 6): "2026.1"},
}


def key_of(component: str) -> str:
    return _KEY_OF.get(component, component)


def component_of(key: str) -> str:
    return "hip" if key == ROCM else key


@cache
def _subjects() -> dict[str, _Subject]:
    """Any further component of the catalog goes by its name and aliases."""
    others = (it for it in catalog.load().components.values() if key_of(it.name) not in _SPOKEN)
    return {it.name: _Subject("|".join(map(re.escape, (it.name, *it.aliases)))) for it in others} | _SPOKEN


def names() -> dict[str, str]:
    return {key: subject.names for key, subject in _subjects().items()}


def is_software(key: str) -> bool:
    return key != KERNEL and key in _subjects()


def release(key: str, spelled: str) -> str | None:
    """Without epoch, `v`, `+build` or a distribution's suffix. None when it cannot be a version of `key`."""
    if key == KERNEL:
        return spelled if _KERNEL.fullmatch(spelled) else None
    if key == OPENCL_CPU and CPU_DRIVER.match(spelled):
        return _cpu_release(spelled)
    form = _subjects()[key].form
    if form is None:
        return installed.release(catalog.load().components[key], spelled)
    found = re.match(rf"(?:\d+:)?[vV]?((?:{form}))(?!\d)", spelled, re.ASCII)
    cut_short = found and "." not in found[1] and re.match(r"\.\d", spelled[found.end() :])
    return found[1] if found and not cut_short else None


def _cpu_release(spelled: str) -> str | None:
    year, llvm, month = map(int, spelled.split(".")[:3])
    begun = [name for start, name in _CPU_RELEASES.get(llvm, {}).items() if start <= (year, month)]
    return begun[-1] if begun else None


def unpacked(key: str, number: int) -> str | None:
    """CUDA's libraries tell their version as one number: 120304 is cuBLAS 12.3.4, and 12080 is CUDA 12.8."""
    if key == CUDA:
        return release(key, f"{number // 1000}.{number % 1000 // 10}")
    major = 10_000 if number >= 10_000 else 1000
    return release(key, f"{number // major}.{number % major // 100}.{number % 100}")


def build(key: str, spelled: str) -> str:
    found = _BUILD.search(spelled) if key in APPLICATIONS else None
    return found[0] if found else ""


def releases_of_file(path: str) -> list[tuple[str, str]]:
    """What a library's name tells. A folder of oneAPI is left out, as it says nothing of which component lies in it."""
    components = catalog.load().components.values()
    found = [(key_of(it.name), installed.release_of_file(it, path)) for it in components if "oneapi/" not in path]
    return [(key, value) for key, value in found if value]


def runtime_of_build(number: int) -> str | None:
    return installed.release_of_build(catalog.load().components[RUNTIME], number)
