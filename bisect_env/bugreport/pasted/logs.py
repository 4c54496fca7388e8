"""Passes over the bulk of a long log, so that the readers' time goes to the lines that may tell something."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from bisect_env.bugreport.pasted import hardware, mentions

_SHORT = 2**16  # characters: a report of this size is read whole
_AROUND = 6  # lines that are kept on each side of one that tells something
_OFTEN = 30  # lines with one word, after which it tells nothing new
_MOST_VERSIONS = 300  # more are addresses or times
_WORDS = re.compile(r"[A-Za-z][A-Za-z_]+")
_NUMBERS = re.compile(r"0x[\da-f]+|\d+")
_VERSIONS = re.compile(r"(?<![\d.:])\d+\.\d+\.\d[\d.]*")
_LEADS = re.compile(r"[#*<=]|.{0,80}:\s*$|.{0,50}(?:comment|opened|author:)")
_OTHER_WORDS = re.compile(
    r"ubuntu|debian|fedora|rhel|rocky|centos|suse|sles|manjaro|gentoo|intel|nvidia|amd|arc$|lake|graphics|device_?id"
    r"|version|gpu|rx$|gfx|rtx|error|^xe$|^lib"
)


@lru_cache(maxsize=2**16)
def _is_telling(word: str) -> bool:
    known = _OTHER_WORDS.search(word.lower()) or mentions.names(word) or any(hardware.find(word))
    return bool(known) or (word.isupper() and "_" in word)


def _signs(line: str) -> set[str]:
    words = _WORDS.findall(_NUMBERS.sub("", line))
    return set(filter(_is_telling, words)) or set(words if _LEADS.match(line) else ())


def thinned(lines: Sequence[str]) -> list[str]:
    """Every line keeps its number: one that is passed over becomes empty."""
    if sum(map(len, lines)) <= _SHORT:
        return list(lines)
    seen: Counter[tuple[str, bool]] = Counter()
    versions: set[str] = set()
    kept = [False] * len(lines)
    for at, line in enumerate(lines):
        # People write between empty lines, so a log that uses a word up does not hide their sentences.
        apart = min(map(len, lines[max(at - 1, 0) : at + 2])) < 8
        signs = [(word, apart) for word in _signs(line)]
        new = set(_VERSIONS.findall(line)) - versions if len(versions) < _MOST_VERSIONS else set()
        if any(seen[sign] < _OFTEN for sign in signs) or (new and (signs or len(line) < 80)) or at < _AROUND:
            seen.update(signs)
            versions |= new
            first, last = max(at - _AROUND, 0), min(at + _AROUND + 1, len(lines))
            kept[first:last] = [True] * (last - first)
    return [line if keep else "" for line, keep in zip(lines, kept, strict=True)]
