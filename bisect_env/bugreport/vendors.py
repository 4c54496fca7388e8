"""Whose GPU a report is about, and so which of the things that it mentions belong in its matrix."""

from collections import Counter

from bisect_env import catalog
from bisect_env.bugreport.pasted import Reading, subjects
from bisect_env.bugreport.pasted.claim import (
    CUDA,
    GPU,
    GPU_KIND,
    MODULE,
    OPENCL_CPU,
    PCI_ID,
    ROCM,
    RUNTIME,
    SOFTWARE,
    SWITCH,
    VENDOR,
    Claim,
    Weight,
)
from bisect_env.bugreport.pasted.hardware import VENDOR_IDS
from bisect_env.catalog.gpus import gpu
from bisect_env.model.device import NVIDIA_DRIVER

INTEL, AMD, NVIDIA, VULKAN = "intel", "amd", "nvidia", "vulkan"
# Nobody has these without that vendor's device. A toolkit or a runtime may be there for another's.
_SIGNS = {**dict.fromkeys((RUNTIME, "igc", "gmmlib", MODULE), INTEL), ROCM: AMD, NVIDIA_DRIVER: NVIDIA}
_BUILDS = {"+xpu": INTEL, "+rocm": AMD, "+cu": NVIDIA}


def owner(key: str) -> str | None:
    """The vendor of a component or a switch, as the catalog has it. An application has none."""
    known = catalog.load()
    if key in (CUDA, NVIDIA_DRIVER):
        return NVIDIA
    if key.startswith(SWITCH):
        variable = key.removeprefix(SWITCH)
        notable = (name for name, it in known.notable.items() if variable in it.switches)
        key = next((name for name, it in known.components.items() if variable in it.switches), next(notable, ""))
        return owner(key)
    component = known.components.get(subjects.component_of(key))
    return component.vendor if component else None


def of_device(claim: Claim) -> str | None:
    """The vendor of the device that a claim shows to be there."""
    if claim.key == VENDOR:
        return claim.value
    if claim.key in (GPU, GPU_KIND, PCI_ID):
        model = gpu(claim.value)
        return VENDOR_IDS.get(model.vendor_id) if model else None
    return _SIGNS.get(claim.key) or next((it for start, it in _BUILDS.items() if claim.build.startswith(start)), None)


def _say(claim: Claim) -> int:
    """What the reporter writes counts before what a tool lists. Other people's devices and working ones count least."""
    return 1 if claim.side in ("untried", "good") or claim.weight == Weight.INDIRECT else 4 if claim.written else 2


def _devices(reading: Reading) -> Counter[str]:
    best: dict[tuple[str, str], int] = {}
    for claim in reading.claims:
        if vendor := of_device(claim):
            best[vendor, claim.key] = max(best.get((vendor, claim.key), 0), _say(claim))
    found = Counter[str]()
    for (vendor, _), say in best.items():
        found[vendor] = max(found[vendor], say)
    return found


def _software(reading: Reading) -> Counter[str]:
    """Two versions of one thing count most."""
    found = Counter[str]()
    for key in dict.fromkeys((*reading.named, *(claim.key for claim in reading.claims))):
        claims = [claim for claim in reading.claims if claim.key == key]
        compared = len({it.value for it in claims if it.weight != Weight.INDIRECT}) > 1
        say = max(map(_say, claims), default=0) + (key in reading.named) + 8 * compared + 8 * reading.differs(key)
        if vendor := owner(key):
            found[vendor] = max(found[vendor], say)
    return found


def choose(reading: Reading) -> tuple[str | None, str | None]:
    """The vendor of the device, and that of the software: the same one's, or Vulkan's, which serves any."""
    devices, software = _devices(reading), _software(reading)
    on_cpu = devices.pop(SOFTWARE, 0)
    if any(claim.key == OPENCL_CPU for claim in reading.claims):
        return SOFTWARE, INTEL
    possible = [it for it in software if not devices or it in (*devices, VULKAN)]
    stack = max(possible, key=lambda it: (software[it], devices[it]), default=None)
    if stack not in (VULKAN, None):
        return stack, stack
    device = max(devices, key=devices.__getitem__, default=None)
    # vulkaninfo lists lavapipe beside every GPU.
    if on_cpu > (devices[device] if device else 0) or (on_cpu == 4 and stack == VULKAN):
        return SOFTWARE, VULKAN
    return device, stack or device


def belongs(reading: Reading, key: str, stack: str | None) -> bool:
    """Beside a vendor's own stack, Vulkan's parts come in only where the report compares their versions."""
    vendor = owner(key)
    return vendor in (None, stack) or (vendor == VULKAN and reading.differs(key))
