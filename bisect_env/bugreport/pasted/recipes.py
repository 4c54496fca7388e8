"""Versions inside commands and paths: downloads, build arguments, pins, oneAPI folders and libraries' names."""

import re
from collections.abc import Iterator
from dataclasses import replace

from bisect_env.bugreport.pasted import packages, subjects
from bisect_env.bugreport.pasted.claim import CUDA, ROCM, Claim, Weight

_VERSION = r"(?:\d:)?v?\d+\.\d[\w.+~%-]*|nightly-[\d-]+"
_PROJECTS = {
    "intel/compute-runtime": "compute-runtime",
    "intel/intel-graphics-compiler": "igc",
    "oneapi-src/level-zero": "level-zero",
    "intel/gmmlib": "gmmlib",
    "intel/llvm": "libsycl",
}
_VARIABLES = {
    "igc": r"IGC\d?",
    "gmmlib": r"(?:IGD)?GMM(?:LIB)?",
    "compute-runtime": r"COMPUTE_RUNTIME|NEO|CR|ICR|(?:GPU|L0|LEVEL_ZERO)_DRIVER|LEVEL_ZERO_GPU|OPENCL_ICD|ICD",
    "level-zero": r"(?:LEVEL_ZERO|L0|ZE|LIBZE)(?:_LOADER)?",
    "libsycl": r"ONEAPI|DPCPP|BASEKIT|SYCL",
    "mesa": r"MESA",
    ROCM: r"ROCM|HIP",
    CUDA: r"CUDA",
    "cudnn": r"CUDNN",
    "nccl": r"NCCL",
    "torch": r"(?:PY)?TORCH",
    "jax": r"JAX",
}
_TAG = re.compile(rf"github\.com/([\w-]+/[\w-]+)/releases/(?:tag|download)/(?:igc-|intel-gmmlib-)?({_VERSION})")
_FILE = re.compile(rf"(?:^|/)([a-z][a-z\d+-]{{2,60}})_({_VERSION})_amd64\.deb")
_PIN = re.compile(rf"([a-z][\w.+-]{{2,60}}?)(?::amd64|\[[\w,-]+\])?==?[\"']?({_VERSION})")
_VARIABLE = re.compile(
    rf"(?:INTEL_)?([A-Z\d_]{{2,40}}?)_(?:VERSION|VER|TAG|RELEASE)(?:_FULL)?=[\"']?(?:igc-)?({_VERSION})"
)
_ONEAPI = re.compile(
    r"(?:oneapi/(?:compiler/)?|intel/(?:oneapi(?:-basekit|-hpckit|-runtime)?|deep-learning-essentials):"
    r"|intel-(?:oneapi-)?(?:compiler-dpcpp-cpp(?:-runtime)?|dpcpp-cpp|basekit"
    r"|base-toolkit)-)(20\d\d\.\d(?:\.\d)?)(?!\d)"
)
_TOOLKIT = re.compile(r"(?<![a-z])(cuda|rocm)(?:[-:_]|/[\w.-]+:(?:rocm)?)?(\d{1,2}\.\d{1,2}(?:\.\d{1,2})?)(?!\d)")
_WORD = re.compile(r"(?:[^\s|,;()\[\]<>]|(?<=\w)\[[\w-]{1,30}\](?===)){6,600}")


def _spelled(word: str) -> Iterator[tuple[str, str]]:
    """Each key that a word has a version of, with that version as it is written."""
    if (tag := _TAG.search(word)) and tag[1] in _PROJECTS:
        yield _PROJECTS[tag[1]], tag[2]
    if variable := _VARIABLE.match(word.replace("_LEGACY", "").replace("LEGACY_", "")):
        yield from ((key, variable[2]) for key, pattern in _VARIABLES.items() if re.fullmatch(pattern, variable[1]))
    if folder := _ONEAPI.search(word):
        yield "libsycl", folder[1]
    elif ".so." in word:
        yield from subjects.releases_of_file(word)
    elif "/" in word and (toolkit := _TOOLKIT.search(word)):
        yield toolkit[1], toolkit[2]


def _in_word(word: str) -> list[Claim]:
    """They have no line yet."""
    found = [Claim(key, value, 0, Weight.RECIPE) for key, it in _spelled(word) if (value := subjects.release(key, it))]
    if named := _FILE.search(word) or _PIN.fullmatch(word.rstrip("\"'*.")):
        found += packages.claims(named[1], named[2], 0)
    return [replace(it, weight=Weight.INDIRECT if "legacy" in word.lower() else Weight.RECIPE) for it in found]


def find(text: str) -> Iterator[tuple[tuple[int, int], list[Claim]]]:
    """The span of each word that is a piece of a recipe, with the versions in it. Any URL or path is such a word."""
    for match in _WORD.finditer(text):
        word = match[0].strip("\"'").rstrip(".:").removeprefix("--build-arg=")
        found = _in_word(word) if re.search(r"\d\.\d|\d-\d", word) else []
        if found or "://" in word or word.startswith(("/", "./", "~/")):
            yield match.span(), found
