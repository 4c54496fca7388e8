"""Readers for what package managers print: dpkg, apt, rpm, dnf, zypper, pacman, pip and conda."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product

from bisect_env import catalog
from bisect_env.bugreport.pasted import subjects
from bisect_env.bugreport.pasted.claim import CUDA, ROCM, Claim, Passage, Weight
from bisect_env.bugreport.pasted.lines import filled
from bisect_env.bugreport.pasted.subjects import release
from bisect_env.installed import ECOSYSTEMS
from bisect_env.model.device import NVIDIA_DRIVER

_NAME = r"(?P<name>[A-Za-z][\w.+-]{1,80}?)"
_VERSION = r"(?P<version>(?:\d{1,3}:)?\d[\w.+~^-]{0,80})"
_ARCH = r"(?:amd64|all|i386|arm64|x86_64|noarch|i686)"
_LEAD = r"\s{0,40}(?:[-+*] ?)?"

# The catalog names the packages that hold a component. These only tell its version.
_TELLING = {
    "libsycl": re.compile(
        r"dpcpp-cpp-rt|intel-(?:oneapi-)?(?:base-?(?:tool)?kit|deep-learning-essentials|runtime-dpcpp-cpp)(?:-[\d.]+)?"
    ),
    "igc": re.compile(r"libig(?:c|dfcl)\d?-dev|libigc\d?-tools|intel-igc-(?:core-|opencl-)?devel"),
    "level-zero": re.compile(r"libze-dev|(?:oneapi-)?level-zero-(?:devel|dev|headers)"),
    "gmmlib": re.compile(r"libigdgmm-dev|intel-gmmlib-devel"),
    "mesa": re.compile(r"(?:lib32-)?mesa(?:-dri-drivers|-libgallium|-opencl-icd)?|libgl1-mesa-dri|libglx-mesa0"),
    ROCM: re.compile(r"rocm-(?:core|libs|dev|hip-(?:runtime|sdk|libraries))|rocm-sdk-core|hip-dev"),
    CUDA: re.compile(r"cuda-(?:toolkit(?:-[\d-]+)?|version)|cudatoolkit|nvidia-cuda-toolkit|pytorch-cuda"),
    NVIDIA_DRIVER: re.compile(r"nvidia-(?:driver|utils|open|dkms)(?:-\d{3})?(?:-open|-server)?"),
}
_DPKG_START = re.compile(rf"{_LEAD}(?P<state>[uihrp][ncuiHUFWt])R?\s+[a-z][a-z\d.+-]+")
_DPKG = re.compile(
    rf"{_DPKG_START.pattern.partition('[a-z][')[0]}{_NAME}(?::{_ARCH})?\s+{_VERSION}(?P<arch>\s+{_ARCH}\b)?"
)
_APT = re.compile(rf"{_LEAD}{_NAME}/[\w.,+-]+\s+{_VERSION}\s+{_ARCH}(?:\s+\[(?P<state>[^\]]*)\]?)?\s*")
_INSTALLED = [
    re.compile(pattern)
    for pattern in (
        rf"{_LEAD}{_NAME}-{_VERSION.replace('^-', '^')}-[\w.+~^]{{1,60}}\.{_ARCH}(?:\s.*)?",  # rpm -qa
        rf"{_LEAD}{_NAME}\.{_ARCH}\s+{_VERSION}(?:\s+\S+)?",  # dnf list
        rf"\s*i\+?\s*\|\s*{_NAME}\s*\|\s*package\s*\|\s*{_VERSION}\s*\|.*",  # zypper search -s
        rf"{_LEAD}local/{_NAME}\s+{_VERSION}(?:\s+\(.*\))?",  # pacman -Qs
        rf"{_LEAD}[\w-]+/{_NAME}\s+{_VERSION}.*\[installed\]",  # pacman -Ss
        rf"{_LEAD}(?:\[pip3?\] )?{_NAME}=={_VERSION}",  # pip freeze
        # conda list, pip list, pacman -Q, dpkg-query -W, and the driver's packages in torch's collect_env
        rf"{_LEAD}(?:\[conda\] )?{_NAME}(?::{_ARCH})?:?\s+{_VERSION}(?:\s+(?:[\w.]*_\d+|\d+)(?:\s+\S+)?)?",
        rf"Setting up {_NAME}(?::{_ARCH})? \({_VERSION}\).*",
        rf"{_NAME} is already the newest version \({_VERSION}\)\.?",
    )
]
_UNTELLING = re.compile(
    r"(?:Get|Hit|Ign|Err):\d+ .*|(?:Unpacking|Preparing to unpack|Removing|Collecting|Downloading) \S+[ =].*\d.*"
    r"|\s*(?:Depends|Pre-Depends|Breaks|Conflicts|Replaces|Provides|Requires|Candidate|Depends On)\s*:.*"
    r"|\s*\S+ : (?:Depends|Breaks|Conflicts).*|(?:core|extra|aur|community)[\w-]*/\S+ \d.*"
    # Other packages. An installed kernel need not be the one that runs.
    rf"|\s*[A-Za-z][\w+-]*-\d[\w.+~^]*-[\w.+~^]+\.{_ARCH}(?:\s.*)?|\s*[A-Za-z][\w+-]*\.{_ARCH}\s.*"
    rf"|(?:local/)?linux[a-z-]* [\d.]+\.[a-z]+\d-\d"
)
_STANZA = re.compile(rf"(?:Package|Name)\s*:\s+{_NAME}|(?P<policy>[a-z][\w.+-]{{1,80}}):")
_STANZA_VERSION = re.compile(rf"\s*(?P<field>Version|Installed)\s*:\s+{_VERSION}")


@lru_cache(maxsize=4096)
def component(package: str) -> tuple[str, Weight] | None:
    """The component whose version a package has, and how far that can be believed."""
    name = package.lower()
    if name in (*subjects.APPLICATIONS, "pytorch"):
        return name.removeprefix("py"), Weight.INSTALLED
    for spelling, ecosystem in product((name, name.replace("_", "-")), ECOSYSTEMS.values()):
        found = catalog.load().component_of(ecosystem, spelling)
        if found == "sycl-compiler":
            return "libsycl", Weight.LABELLED
        if found:
            return subjects.key_of(found), Weight.INDIRECT if "legacy" in name else Weight.INSTALLED
    telling = (key for key, pattern in _TELLING.items() if pattern.fullmatch(name.replace("_", "-")))
    return next(((key, Weight.RECIPE) for key in telling), None)


def claims(package: str, version: str, line: int) -> tuple[Claim, ...]:
    key, weight = component(package) or (None, Weight.INDIRECT)
    if key == "level-zero" and not release(key, version):
        key = "compute-runtime"  # older collect_env scripts print the driver under the loader's name
    value = release(key, version) if key else None
    return (Claim(key, value, line, weight, build=subjects.build(key, version)),) if key and value else ()


def _unwrapped(lines: Sequence[str]) -> tuple[re.Match[str], int] | None:
    """A narrow terminal breaks inside a word or in place of a blank. Only one way of joining gives whole columns."""
    for count in range(len(lines)):
        for joints in product(("", " "), repeat=count):
            joined = lines[0] + "".join(joint + line for joint, line in zip(joints, lines[1:], strict=False))
            if (match := _DPKG.match(joined)) and match["arch"]:
                return match, count
    match = _DPKG.match(lines[0])
    cut = len(lines) > 1 and re.match(r"[\d.]", lines[1])
    return (match, 0) if match and not cut else None


def dpkg(lines: Sequence[str]) -> Iterator[Passage]:
    for number, line in filled(lines):
        if _DPKG_START.match(line):
            following = lines[number : number + 3]
            end = next((at for at, text in enumerate(following) if _DPKG_START.match(text)), len(following))
            if found := _unwrapped([line, *following[:end]]):
                match, more = found
                installed = match["state"][1] in "iWt"
                yield Passage(
                    number, number + more, claims(match["name"], match["version"], number) if installed else ()
                )


def apt(lines: Sequence[str]) -> Iterator[Passage]:
    for number, line in filled(lines):
        if match := _APT.fullmatch(line):
            state = match["state"] or ""
            older = re.match(r"upgradable from: *(\S+)", state)
            version = older[1] if older else match["version"] if state.startswith("installed") else ""
            yield Passage(number, number, claims(match["name"], version, number))


def lists(lines: Sequence[str]) -> Iterator[Passage]:
    """One package a line. dnf's `Available Packages`, like apt's downloads, are not installed."""
    offered = False
    for number, line in enumerate(lines, 1):
        offered = bool(line) and (offered or bool(re.match(r"(?i)available (?:packages|upgrades)", line)))
        offered = offered and not re.match(r"(?i)installed packages", line)
        if not 0 < len(line) < 400:
            continue
        matches = filter(None, (pattern.fullmatch(line) for pattern in _INSTALLED))
        if known := next((match for match in matches if component(match["name"])), None):
            yield Passage(number, number, () if offered else claims(known["name"], known["version"], number))
        elif _UNTELLING.fullmatch(line):
            yield Passage(number, number)


def stanzas(lines: Sequence[str]) -> Iterator[Passage]:
    """`dpkg -s`, `pip show`, `pacman -Qi`, `rpm -qi` and `apt policy`: a name, and its version a few lines on."""
    for number, line in filled(lines):
        start = _STANZA.fullmatch(line)
        if not start or not component(name := start["name"] or start["policy"]):
            continue
        for at, text in enumerate(lines[number : number + 12], number + 1):
            if not text or _STANZA.fullmatch(text):
                break
            if (field := _STANZA_VERSION.fullmatch(text)) and bool(start["policy"]) == (field["field"] == "Installed"):
                yield Passage(at, at, claims(name, field["version"], at))
                break
    for number, line in filled(lines):
        if re.fullmatch(rf"\s+(?:\*\*\* )?{_VERSION} -?\d{{1,4}}", line):  # a line of apt policy's version table
            yield Passage(number, number)
