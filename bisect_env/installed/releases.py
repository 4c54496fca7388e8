"""From the many spellings of a version, in packages, file names and drivers' strings, to the vendor's own."""

import re
from functools import cache

from bisect_env import catalog

_NUMBERS = re.compile(r"(?:\d+:)?[vV]?(\d{1,9}(?:\.\d{1,9}){1,5})(?![\d.]*\d)(?:\+(\d{1,3})(?![\w.]*\w))?", re.ASCII)
_NIGHTLY = re.compile(r"nightly[-_ ]?(20\d\d)-?([01]\d)-?([0-3]\d)", re.ASCII | re.IGNORECASE)
_IN_FILE_NAME = {
    "igc": re.compile(r"libig(?:c|dfcl)\.so\.([2-9]\.\d+\.\d+|1\.0\.\d{4}[\d.]*)"),
    "compute-runtime": re.compile(r"libze_intel_gpu\w*\.so\.(1\.\d+\.\d{5}[\d.]*)"),
    "level-zero": re.compile(r"libze_loader\.so\.(\d+\.\d+\.\d+)"),
    "nvrtc": re.compile(r"libnvrtc\.so\.(\d+\.\d+\.\d+)"),
}
_ONEAPI_FOLDER = re.compile(r"/(?:oneapi|compiler|mkl|dnnl)/(20\d\d\.\d(?:\.\d)?)/")


@cache
def _weeks() -> dict[int, str]:
    """Each build of compute-runtime belongs to one `YY.WW`."""
    return {int(release.version.split(".")[2]): release.version[:5] for release in catalog.runtime_releases()}


def runtime_of_build(build: int) -> str | None:
    return f"{_weeks()[build]}.{build}" if build in _weeks() else None


def _unpadded(base: str, hotfix: str) -> str:
    """Some runtimes print hotfix 5 as 500000, where 1 and 10 look alike: then only the table can tell."""
    digits = hotfix.rstrip("0")
    if len(digits) != 1:
        return digits if len(digits) == 2 else ""
    known = [one for one in (digits, f"{digits}0") if f"{base}.{one}" in catalog.recorded_versions("compute-runtime")]
    return known[0] if len(known) == 1 else ""


def _runtime(parts: list[str], plus: str | None) -> str | None:
    if parts[0] == "1" and len(parts) >= 3:  # the Level Zero driver's: API version, build, hotfix
        base = runtime_of_build(int(parts[2]))
        hotfix = parts[3] if len(parts) > 3 else plus or ""
        if base and len(hotfix) == 6:
            hotfix = _unpadded(base, hotfix)
        return f"{base}.{int(hotfix)}" if base and hotfix.strip("0") else base
    if not (len(parts[0]) == len(parts[1]) == 2 and 18 <= int(parts[0]) <= 39 and 1 <= int(parts[1]) <= 53):
        return None
    if len(parts) > 4 or (len(parts) > 2 and not 10_000 <= int(parts[2]) <= 99_999):
        return None
    return ".".join([*parts[:2], *(str(int(part)) for part in parts[2:])])


def release(component: str, spelled: str) -> str | None:
    """The release that a version string means, without epoch, `v`, `+build` or a distribution's suffix.

    None when the numbers cannot be a release of this component, which tells the loader from the driver, or IGC from
    the oneAPI compiler.
    """
    if component in ("libsycl", "sycl-compiler") and (nightly := _NIGHTLY.match(spelled)):
        return "nightly-" + "-".join(nightly.groups())
    match = _NUMBERS.match(spelled)
    if not match:
        return None
    parts = match[1].split(".")
    major = int(parts[0])
    if component == "compute-runtime":
        return _runtime(parts, match[2])
    if component == "level-zero":
        return ".".join(parts[:3]) if major == 1 and len(parts) >= 3 and int(parts[2]) < 1000 else None
    if component == "igc":
        first_series = parts[:2] == ["1", "0"] and len(parts) in (3, 4)
        return match[1] if first_series else ".".join(parts[:3]) if 2 <= major <= 5 else None
    if component == "gmmlib":
        return match[1] if 18 <= major <= 29 and len(parts) == 3 and int(parts[2]) < 1000 else None
    if component in ("libsycl", "sycl-compiler"):
        # A third part of two digits or more is a date, as in the CPU driver's 2024.18.6.
        return ".".join(parts[:3]) if 2020 <= major <= 2039 and all(len(part) == 1 for part in parts[1:3]) else None
    return match[1]


def release_of_file(component: str, path: str) -> str | None:
    """The release that a library's name or oneAPI folder tells."""
    pattern = _IN_FILE_NAME.get(component)
    match = pattern.match(path.rpartition("/")[2]) if pattern else _ONEAPI_FOLDER.search(path)
    return release(component, match[1]) if match else None


def refines(version: str, prefix: str) -> bool:
    """Whether `version` is `prefix`, perhaps told more exactly: 24.39.31294 refines 24.39."""
    return version == prefix or version.startswith((f"{prefix}.", f"{prefix}-"))
