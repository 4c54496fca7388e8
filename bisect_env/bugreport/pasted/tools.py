"""Readers for what tools print about a machine, and about Intel's GPUs: sycl-ls, clinfo, lspci, uname and others."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bisect_env.bugreport.pasted import hardware, mentions
from bisect_env.bugreport.pasted.claim import CUDA, GPU, KERNEL, MODULE, PCI_ID, ROCM, Claim, Passage, Weight
from bisect_env.bugreport.pasted.lines import filled
from bisect_env.bugreport.pasted.subjects import release, runtime_of_build
from bisect_env.catalog.gpus import gpu

_RELEASE = r"[2-9]\.\d{1,2}\.\d[\w.+~-]{0,80}"
_DRIVER_BASE = 0x01030000  # Level Zero's numeric driver version is this plus the build
_SYCL_ROW = re.compile(r"\[(?P<backend>[a-z_]+):(?P<type>gpu|cpu|acc|fpga|host)(?::\d+)?\]")
_FIELD = re.compile(r"\s*(Type|Version|Name|Vendor|Driver|UUID|DeviceID|Devices|Aspects|Architecture)\s*: ?(.*)")
_LSPCI = re.compile(r"\s*(?:[\da-f]{4}:)?[\da-f]{2}:[\da-f]{2}\.[0-7] (?P<rest>[A-Z\d].*)")
_DISPLAY = re.compile(r"(?:(?:VGA compatible|Display|3D) controller[^:]*: Intel|03\d\d: (?=8086:))(?P<name>.*)")
_UNAME = [
    re.compile(pattern)
    for pattern in (
        rf"\bLinux \S+ ({_RELEASE}) #",  # uname -a, whose second word is a host name
        rf"\bLinux version ({_RELEASE})",
        rf"\buname_result\(system='Linux'.{{0,200}}? release='({_RELEASE})'",  # in JAX's environment
        rf"\bBOOT_IMAGE=\S*vmlinuz-({_RELEASE})",
        r"^\s*([2-9]\.\d{1,2}\.\d{1,3}(?:\.\d+)?-[\w.+~-]{0,60}[A-Za-z][\w.+~-]{0,40})$",
    )
]


def _driver(text: str, line: int) -> list[Claim]:
    """Another vendor's driver, or the CPU's, is no release of compute-runtime."""
    text = text.strip()
    whole = text.count(".") >= 2
    value = runtime_of_build(int(text) - _DRIVER_BASE) if re.fullmatch(r"[0-9]{8}", text) else None
    value = value or (release("compute-runtime", text) if whole else None)
    return [Claim("compute-runtime", value, line, Weight.LOADED)] if value else []


def _device(text: str, line: int) -> list[Claim]:
    """A product name, or the number by which the driver calls a GPU that it has no name for."""
    return [Claim(key, value, line, Weight.LOADED) for key, value, *_ in hardware.find(text) if key != MODULE]


def _pci_id(number: int, line: int) -> list[Claim]:
    return [Claim(PCI_ID, f"0x{number:04x}", line, Weight.LOADED)] if 0 < number <= 0xFFFF else []


def _line(number: int, *claims: Claim) -> Passage:
    return Passage(number, number, claims)


def llama(lines: Sequence[str]) -> Iterator[Passage]:
    """The last cell is the driver. Early tables lack it, and `Version` is only the API level."""
    for number, line in filled(lines):
        if "|" in line and (row := _SYCL_ROW.search(line)) and line[: row.start()].rstrip().endswith("|"):
            cells = line[row.end() :].strip("| ").split("|")
            gpus = row["type"] == "gpu"
            yield _line(number, *(_device(cells[0], number) + _driver(cells[-1], number) if gpus else ()))


def sycl_ls(lines: Sequence[str]) -> Iterator[Passage]:
    """Both layouts, also wrapped. The last bracket is the driver; the number before it is the GPU's IP version."""
    for number, line in filled(lines):
        if not (row := _SYCL_ROW.search(line)) or not re.search(r"\w, |\(R\)", line[row.end() :]):
            continue
        text, last = line[row.end() :], number
        while not re.search(r"\[\d+\.[^\[\]]*\]", text) and last < min(number + 2, len(lines)):
            if not lines[last] or _SYCL_ROW.search(lines[last]):
                break
            text, last = text + lines[last], last + 1
        driver = re.search(r"\[(\d+\.[^\[\]]*)\]", text)
        claims = _device(text, number) + _driver(driver[1] if driver else "", number)
        yield Passage(number, last if driver else number, tuple(claims) if row["type"] == "gpu" else ())


def _of_field(name: str, seen: dict[str, str], line: int) -> list[Claim]:
    """`DeviceID` is decimal, and CPUs and other vendors' GPUs have one too."""
    value = seen[name]
    if name == "DeviceID" and re.fullmatch(r"[0-9]{1,5}", value):
        intel = "Intel" in seen.get("Vendor", seen.get("Name", "Intel")) and seen.get("Type") == "gpu"
        return _pci_id(int(value), line) if intel or ("Type" not in seen and gpu(hex(int(value)))) else []
    reader = {"Driver": _driver, "Name": _device}.get(name)
    return reader(value, line) if reader and seen.get("Type", "gpu") == "gpu" else []


def sycl_ls_verbose(lines: Sequence[str]) -> Iterator[Passage]:
    seen: dict[str, str] | None = None
    for number, line in enumerate(lines, 1):
        field = _FIELD.fullmatch(line)
        if re.match(r"\s*(?:Platform|Device) \[#?\d+\]", line) or (field and field[1] == "Type"):
            seen = {}
        if field and (seen is not None or field[1] == "DeviceID") and (line[:1].isspace() or " :" in line):
            seen = {**(seen or {}), field[1]: field[2].strip()}
            yield _line(number, *_of_field(field[1], seen, number))
        elif not line:
            seen = None


def clinfo(lines: Sequence[str]) -> Iterator[Passage]:
    for number, line in filled(lines):
        if match := re.fullmatch(
            r"\s*(Driver Version|Device Name|(?:ICD loader|Platform|Device) \w+) {3,}(\S.*)", line
        ):
            reader = {"Driver Version": _driver, "Device Name": _device}.get(match[1])
            if len(re.split(r" {2,}", match[2])) == 1:  # more columns make it a table
                yield _line(number, *(reader(match[2], number) if reader else ()))
        elif match := re.search(r"-- Device #\d+: (.*)", line):
            yield _line(number, *_device(match[1], number))


def _display(text: str, line: int) -> list[Claim]:
    """Intel's by its number where it has one, and other vendors' by name."""
    if not re.match(r"VGA|Display|3D|03\d\d:", text):
        return []
    digits = re.search(r"(?:8086:|\bDevice (?:0x)?)([\da-f]{4})\b", text, re.IGNORECASE)
    if digits and _DISPLAY.match(text):
        return _pci_id(int(digits[1], 16), line)
    return [claim for claim in _device(text, line) if claim.key != PCI_ID]


def lspci(lines: Sequence[str]) -> Iterator[Passage]:
    """Only display devices, and only the driver in use. A `Subsystem` id is the board maker's."""
    display, pci_id = None, None  # `display` stays None while a cut paste has shown no device line
    for number, line in filled(lines):
        if head := _LSPCI.fullmatch(line):
            claims = _display(head["rest"], number)
            models = (gpu(claim.value) for claim in claims if claim.key in (PCI_ID, GPU))
            display, pci_id = bool(_DISPLAY.match(head["rest"])), next((it.pci_id for it in models if it), None)
            yield _line(number, *claims)
        elif used := re.fullmatch(r"\s*Kernel driver in use: *(\S+)", line):
            wanted = used[1] in ("i915", "xe") and display is not False
            yield _line(number, *([Claim(MODULE, used[1], number, Weight.LOADED, pci_id=pci_id)] if wanted else ()))
        elif re.match(r"\s*(?:Subsystem|Kernel modules|DeviceName|Capabilities|Region \d):", line):
            yield _line(number)


def uname(lines: Sequence[str]) -> Iterator[Passage]:
    for number, line in filled(lines):
        asked = number > 1 and re.search(r"\buname +-[a-z]*r[a-z]*$", lines[number - 2])
        match = next(filter(None, (pattern.search(line) for pattern in _UNAME)), None)
        if match := match or (re.match(rf"\s*(?:Linux )?({_RELEASE})(?:\s|$)", line) if asked else None):
            yield _line(number, Claim(KERNEL, match[1], number, Weight.LOADED))


def dmesg(lines: Sequence[str]) -> Iterator[Passage]:
    """A driver's own line shows that it is bound, unless it is declining the GPU. lsmod shows no such thing."""
    for number, line in filled(lines):
        if match := re.search(r"\b(i915|xe) [\da-f]{4}:[\da-f]{2}:[\da-f]{2}\.\d: (\[drm\])?", line):
            yield _line(number, *([Claim(MODULE, match[1], number, Weight.INDIRECT)] if match[2] else ()))
        elif re.fullmatch(r"\w+ +\d{4,9} +\d+(?: [\w,]+)?", line):
            yield _line(number)


def xpu_smi(lines: Sequence[str]) -> Iterator[Passage]:
    """`Driver Version` may be a hash or i915's own, and then tells nothing."""
    for number, line in filled(lines):
        match = re.fullmatch(r"\s*\|\s*\d*\s*\| ([A-Z][\w ()-]{2,40}): ([^|]*)\|", line)
        if not match:
            continue
        name, value, claims = match[1], match[2].strip(), []
        if name == "PCI Device ID" and re.fullmatch(r"0x[\da-fA-F]{1,4}", value, re.ASCII):
            claims = _pci_id(int(value, 16), number)
        elif name == "Kernel Version" and re.fullmatch(_RELEASE, value):
            claims = [Claim(KERNEL, value, number, Weight.LOADED)]
        elif name in ("Driver Version", "Device Name"):
            claims = _device(value, number) if name == "Device Name" else _driver(value, number)
        yield _line(number, *claims)


def _properties(text: str, line: int) -> list[Claim]:
    driver = re.search(r"driver_version='([^']*)'", text)
    identity = re.search(r"\bdevice_id=(0x[\da-fA-F]{1,4}|[0-9]{1,5})\b", text)
    ids = _pci_id(int(identity[1], 16 if "x" in identity[1] else 10), line) if identity else []
    return _driver(driver[1] if driver else "", line) + _device(text, line) + ids


def torch(lines: Sequence[str]) -> Iterator[Passage]:
    """collect_env and its relatives. Its package lines and `OS:` are left to the general readers."""
    for number, line in filled(lines):
        if built := re.match(r"\s*(?:XPU used to build PyTorch|XPU runtime version)\s*: *(20\d\d)(\d\d)(\d\d)$", line):
            version = release("libsycl", ".".join(str(int(part)) for part in built.groups()))
            yield _line(number, *([Claim("libsycl", version, number, Weight.INDIRECT)] if version else ()))
        elif toolkit := re.match(r"\s*(CUDA|ROCM) used to build PyTorch\s*: *(\S+)$", line):
            key = CUDA if toolkit[1] == "CUDA" else ROCM
            version = release(key, toolkit[2])
            yield _line(number, *([Claim(key, version, number, Weight.INDIRECT)] if version else ()))
        elif platform := re.search(rf"\bLinux-({_RELEASE}?)-(?:x86_64-)?with-", line):
            # Python leaves the machine out when the release ends in it, as Fedora's does.
            yield _line(number, Claim(KERNEL, platform[1], number, Weight.LOADED))
        elif "DeviceProperties(" in line:
            yield _line(number, *_properties(line, number))
        elif re.match(r"\s*(?:(?:GCC|Clang|CMake|Libc|Python|MIOpen runtime) version|Model name)\s*:", line):
            found = [m for m in mentions.find(line) if m.key == "libsycl"]
            yield _line(number, *(replace(m.claim(number), weight=Weight.RECIPE) for m in found))
