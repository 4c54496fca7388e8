"""Readers for vulkaninfo, rocminfo and nvidia-smi, and for the version that Intel's driver for CPUs prints."""

import re
from collections.abc import Iterator, Sequence

from bisect_env.bugreport.pasted import hardware, subjects
from bisect_env.bugreport.pasted.claim import CUDA, MODULE, OPENCL_CPU, PCI_ID, VENDOR, Claim, Passage, Weight
from bisect_env.bugreport.pasted.lines import filled
from bisect_env.model.device import NVIDIA_DRIVER

_VULKAN_FIELD = re.compile(r"\s*(\w+(?:Version|ID|Type|Name|Info))\s+= (.*)")
_ROCM_FIELD = re.compile(r"\s*(Name|Marketing Name|Vendor Name|Chip ID|Runtime(?: Ext)? Version):\s{2,}(.*)")


def _version(key: str, spelled: str, line: int, weight: Weight = Weight.LOADED) -> list[Claim]:
    value = subjects.release(key, spelled)
    return [Claim(key, value, line, weight)] if value else []


def _named(text: str, line: int) -> list[Claim]:
    found = hardware.find(text)
    return [Claim(key, value, line, Weight.LOADED) for key, value, *_ in found if key not in (MODULE, PCI_ID)]


def _of_vulkan(name: str, value: str, vendor: str | None, line: int) -> list[Claim]:
    """`apiVersion` is the API's level, and each vendor packs `driverVersion` its own way."""
    if name == "driverInfo":
        mesa = re.search(r"Mesa (\S+)", value)
        return _version("mesa", mesa[1], line) if mesa else _version(NVIDIA_DRIVER, value.removeprefix("NVIDIA "), line)
    if name == "deviceID" and vendor and re.fullmatch(r"0x[\da-f]{1,4}", value, re.ASCII):
        return [Claim(PCI_ID, f"0x{int(value, 16):04x}", line, Weight.LOADED)]
    if name == "vendorID" and vendor:
        return [Claim(VENDOR, vendor, line, Weight.LOADED)]
    return _named(value, line) if name == "deviceName" else []


def vulkaninfo(lines: Sequence[str]) -> Iterator[Passage]:
    vendor = None
    for number, line in filled(lines):
        if field := _VULKAN_FIELD.fullmatch(line):
            vendor = hardware.VENDOR_IDS.get(field[2].lower()) if field[1] == "vendorID" else vendor
            yield Passage(number, number, tuple(_of_vulkan(field[1], field[2], vendor, number)))
        elif loader := re.fullmatch(r"\s*Vulkan Instance Version: (\S+)", line):
            yield Passage(number, number, tuple(_version("vulkan-loader", loader[1], number)))
        elif re.match(r"\s*VK_(?:LAYER|KHR|EXT)_\w+ .*(?:revision|version) \d+:?$", line):
            yield Passage(number, number)


def rocminfo(lines: Sequence[str]) -> Iterator[Passage]:
    """It tells no version of ROCm: those that it has are of HSA and of the kernel's module. A CPU's chip is 0."""
    for number, line in filled(lines):
        field = _ROCM_FIELD.fullmatch(line)
        if field and not re.search(r"\d\.\d+\.\d|20\d\d\.\d", field[2]):
            chip = re.fullmatch(r"[1-9]\d*\(0x([\da-f]{4})\)", field[2], re.ASCII)
            claims = [Claim(PCI_ID, f"0x{chip[1]}", number, Weight.LOADED)] if chip else _named(field[2], number)
            yield Passage(number, number, tuple(claims))
        elif re.match(r"\s*ROCk module .*is loaded", line):
            yield Passage(number, number, (Claim(VENDOR, "amd", number, Weight.LOADED),))


def nvidia_smi(lines: Sequence[str]) -> Iterator[Passage]:
    """Its CUDA is the newest that the driver can serve, and need not be installed."""
    for number, line in filled(lines):
        if tool := re.search(r"NVIDIA-SMI (\d\S+)", line):
            driver = re.search(r"(?:Driver|KMD) Version: (\S+)", line) or tool
            cuda = re.search(r"CUDA (?:UMD )?Version: (\S+)", line)
            claims = _version(NVIDIA_DRIVER, driver[1], number)
            claims += _version(CUDA, cuda[1], number, Weight.INDIRECT) if cuda else []
            yield Passage(number, number, (*claims, Claim(VENDOR, "nvidia", number, Weight.LOADED)))


def cpu_driver(lines: Sequence[str]) -> Iterator[Claim]:
    """Any tool may print it, so the lines stay for the other readers. The FPGA's emulator has such a version too."""
    for number, line in filled(lines):
        for match in subjects.CPU_DRIVER.finditer(line) if "FPGA" not in line else ():
            yield from _version(OPENCL_CPU, match[0], number, Weight.INDIRECT)
