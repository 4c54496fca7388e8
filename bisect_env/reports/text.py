"""Text from probes and matrices, made safe to show. Every format but JSON passes each string through here."""

import re
from collections.abc import Iterable

from bisect_env.redact import redact

# Control codes, marks that reorder or break a line unseen, and what XML cannot hold.
_UNSEEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_TOLD = re.compile(r"^bisect-env (note|fact): .*\n?", re.MULTILINE)
_LONGEST_LINE = 400


def _spelled(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


def lines(text: str) -> str:
    """`text` without credentials, and with its control codes spelled out. Line ends and tabs stay."""
    return _UNSEEN.sub(_spelled, redact(text).replace("\r\n", "\n"))


def plain(text: str) -> str:
    """As `lines`, on one line."""
    return lines(text).replace("\n", "\\n").replace("\t", "\\t")


def own_output(text: str) -> str:
    """A probe's output without credentials, and without its notes and facts, which have lists of their own."""
    return _TOLD.sub("", redact(text))


def excerpt(text: str, count: int, around: str | None = None) -> str:
    """At most `count` lines: the last ones, and the one that holds `around` if that is not among them."""
    # Cutting comes second, since half a URL would no longer be known for one with a secret.
    found = lines(text).strip("\n").split("\n")
    kept = found[-count:]
    if len(found) > count:
        wanted = lines(around).strip() if around else None
        earlier = [line for line in found[:-count] if wanted and wanted in line][:1]
        kept = [*earlier, "[...]", *kept]
    return "\n".join(line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]} [...]" for line in kept)


def shown(value: str | None) -> str:
    """A value as a matrix would spell it."""
    return "null" if value is None else value if value.strip() else f'"{value}"'


def series(words: Iterable[str], conjunction: str = "and", most: int | None = None) -> str:
    """`a, b and c`; beyond `most`, the rest is counted."""
    words = list(words)
    if most is not None and len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most} more"]
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def stopped(phrase: str) -> str:
    """`phrase` with a full stop, unless it has one."""
    phrase = phrase.rstrip()
    return phrase if phrase.endswith((".", "?", "!")) else f"{phrase}."


def figure(number: float) -> str:
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"
