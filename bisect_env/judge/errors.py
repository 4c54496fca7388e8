"""Tells errors apart: what stays of an error's text once everything that varies for one bug is set aside."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

COLOUR = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([A-Z])")

ALSO = "; also "
_MOST_JOINED = 50
_COMPARED = 300  # characters: a long line was cut, at a place that moves with the width of its numbers
_UNIT = r"(?:[nuµμm]?s|secs?|seconds?|mins?|minutes?|m|h|hours?|[kKMGT]i?B?|B|bytes?)\b"
_COUNTED = (
    "v|r|rc|py|python|cp|gw|id|pid|tid|rank|gpu|xpu|cpu|cuda|core|card|dev|device|node|host|worker|thread|proc|process"
    "|job|task|run|step|epoch|iter|batch|seed|shard|trial|try|attempt|ver|version|build|tmp|temp"
)
# In order: each rule sees what the earlier ones left.
_SET_ASIDE = tuple(
    (re.compile(found), replacement)
    for found, replacement in (
        # Python's own guess, which depends on what other names a release has.
        (r"\. Did you (?:mean:|forget to import) '[\w.]+'\??(?: Or did you forget to import '[\w.]+'\??)?$", ""),
        (r"\b[a-z][a-z0-9+]{1,15}://[^\s'\"`)>\]]+", "<path>"),
        (r"(['\"`])(?:~|\.{1,2})?/[^'\"`]*(['\"`])", r"\1<path>\2"),
        (r"(?<![\w.~/)\]>])(?:~|\.{1,2}|\$\w+)?/[\w.$~@+%=-][\w.$~@+%=/-]*", "<path>"),
        (r"(?<![\w.+/-])[\w.+-]+(?:/[\w.+-]+)*/[\w.+-]*\.[A-Za-z]\w*(?:\.\d+)*", "<path>"),
        (r"\b(?:tmp|temp)(?:\.\w{6,}|[-_]\w{6,}|[a-z0-9_]{8}\b)(?<!template)(?<!temporaryfile)", "#"),
        (r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? (?=\w{3} +\d|\d)", ""),
        (r"\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +(?=\d)", ""),
        (r"(?<=\d)T(?=\d\d:)|(?<=\d)Z\b|(?<=\d) [AP]M\b", " "),
        (r"(?i)\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "#"),
        (r"(?i)\b0x[0-9a-f]+\b|\(nil\)|(?<![^\W_])(?:(?=[a-f]*\d)[0-9a-f]{4,}|[0-9a-f]{6,})(?![^\W_])", "#"),
        (r"(?i)\b((?:id|uuid|token|session|nonce|hash|digest|checksum|seed)(?:=|: )['\"]?)[\w+/-]+", r"\1#"),
        (r"(?i)\b((?:id|uuid|token|session|request|job|run) ['\"]?)(?=[\w-]*\d)[\w-]+", r"\1#"),
        # Letters and digits that take turns are an id. Mangled C++ names do so too, and start with _Z.
        (r"\b(?!_Z)(?=\w{6})\w*?(?:\d[A-Za-z]+\d|[a-z]\d+[A-Z]{2}|[A-Z]\d+[a-z]{2})\w*", "#"),
        (rf"(?i)\b({_COUNTED})_?\d[\w.]*", r"\1#"),
        (r"(?<!<string>:)(?<!<stdin>:)(?<!\w)\d+(?:\.\d*)?(?:[eE][-+]\d+)?\w*|\d{3,}", "#"),
        (r"(?i)\b(?:nan|inf|infinity)\b", "#"),
        (r"#(?:[.+-](?:dev|post|rc|a|b|cu|git|g|cpu|xpu)[\d#]*(?![a-z]))+", "#"),
        (rf"# ?{_UNIT}", "#"),
        (r"[-+.]#", "#"),
        (r"#(?:[\s,.:/x_-]*(?:#|\.\.\.))*\.?", "#"),
        (r"(# [a-z]+)(?<!s)s\b", r"\1"),
        (r"([(\[]) +| +([)\],])", r"\1\2"),
    )
)
_EXCEPTION = re.compile(r"\b(?:[A-Z]\w*)?(?:Error|Exception|ExceptionGroup|Interrupt)\b(?<!\bError)")
_LEADING_TYPE = re.compile(r"(?:[A-Za-z_]\w*(?:\.|::))+([A-Za-z_]\w*)(?=: |$)(?<![.]c)(?<![.]py)(?<![.]sh)(?<!pp)")
_KINDS = {
    "assertion": re.compile(r"\b[Aa]ssert(?:ion)?\b"),
    "panic": re.compile(r"^panic\b"),
    "not found": re.compile(r": not found$"),
}


@lru_cache(maxsize=4096)
def pattern(error: str) -> str:
    """`error` without its numbers, addresses, paths, times and ids. Trials that show one bug have one pattern."""
    return ALSO.join(map(_pattern, parts(error)))


def parts(error: str) -> tuple[str, ...]:
    """The single errors that were `joined`, such as one for each failed test of a suite."""
    return tuple(error.split(ALSO))


def _pattern(error: str) -> str:
    text = " ".join(COLOUR.sub("", error).split())
    for found, replacement in _SET_ASIDE:
        text = found.sub(replacement, text)
    return " ".join(text.split())[:_COMPARED]


def kind(error: str) -> str:
    """Coarser than the pattern: the exception's type or the like, and "" if the error names none."""
    text = COLOUR.sub("", error).strip()
    if leading := _LEADING_TYPE.match(text):
        return leading[1]
    if exception := _EXCEPTION.search(text):
        return exception[0]
    return next((name for name, found in _KINDS.items() if found.search(text)), "")


def joined(errors: Iterable[str], separator: str = ALSO) -> str:
    """Several errors as one, which is the same whatever their order and however often each came."""
    distinct = {pattern(error): error for error in sorted(errors, reverse=True)}
    return separator.join(distinct[key] for key in sorted(distinct)[:_MOST_JOINED])
