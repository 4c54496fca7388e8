"""Undoes what mail programs, CI logs, terminals and Markdown do to pasted text. Every line keeps its number."""

import html
import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby

_LONGEST = 6000  # characters of one line: beyond any paragraph, and it bounds the readers' time
_COLOURS = re.compile(r"(?:\x1b|\ufffd|\^\[)\[[\d;?]{0,30}[A-Za-z]")
_PREFIXES = re.compile(
    r"^(?: {0,8}> ?"
    r"| {0,8}(?:[^\t]{1,80}\t[^\t]{1,80}\t)?\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z"
    r"|[+-]\d\d:?\d\d)?\]?(?: |$)"
    r"|#\d{1,3} \d{1,5}\.\d{1,3} )++"  # quotes, time stamps, and the steps of docker build
)
_LINK = re.compile(r"!?\[([^\[\]]{0,200})\]\((?:https?://|#)[^\s)]{0,500}\)")
_FENCE = re.compile(r"^\s*(?:`{3,}|~{3,})[\w+-]*\s*$")
_TAG = re.compile(
    r"</?(?:b|i|em|strong|code|pre|p|br|sub|kbd|tt|ul|ol|li|div|details|table|tbody|thead)\b[^<>]{0,200}>"
)
_ROW = re.compile(r"</?t[dhr]\b[^<>]{0,200}>(?:\s*</?t[dhr]\b[^<>]{0,200}>)*")
_ESCAPE = re.compile(r"\\([_*\[\]~#>.()+-])")
_ARROW = re.compile(r" ?(?:-{1,2}>|=>|[\u2192\u21d2\u27f6\u2794\u279c\u27a1]) ?")
_COMMENT = re.compile(r"<!--.{0,4000}?-->", re.DOTALL)
_PLAIN = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2212", "-")
    | dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\u2502\u2503", "|")
    | {"\ufffd": " "}  # a stray byte, which is most often the no-break space of another encoding
    | dict.fromkeys("\u200b\u200c\u200d\u2060\ufeff\ufe0f\u00ad\0", None)
)
ARROW = "\u2192"


def _clean(line: str) -> str:
    line = _COLOURS.sub("", line)
    if "&" in line:
        line = re.sub(r"&(?:[a-z]{2,6}|#\d{1,5}|#x[\da-f]{1,4});", lambda match: html.unescape(match[0]), line)
    line = unicodedata.normalize("NFKC", line.replace("\u2122", "(TM)")).translate(_PLAIN)[:_LONGEST]
    line = _PREFIXES.sub("", line)
    if _FENCE.match(line):
        return ""
    line = _ESCAPE.sub(r"\1", _ROW.sub("|", _TAG.sub("", _LINK.sub(r"\1", line))))
    return _ARROW.sub(f" {ARROW} ", line.replace("`", "")).replace("\n", " ").rstrip()


def split(text: str) -> list[str]:
    """A template's comments are dropped."""
    text = _COMMENT.sub(lambda match: "\n" * match[0].count("\n"), text.replace("\r\n", "\n").replace("\r", "\n"))
    return [line[:_LONGEST] for line in text.split("\n")]


def cleaned(lines: Sequence[str]) -> list[str]:
    """Fences become empty lines, since a whole report may stand inside one."""
    runs = (list(run) for _, run in groupby((line and _clean(line) for line in lines), key=bool))
    return [line for run in runs for line in textwrap.dedent("\n".join(run)).split("\n")]


def filled(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Each line that is not empty, with its number. Most of a long log's are empty by now."""
    return ((number, line) for number, line in enumerate(lines, 1) if line)


def plain(line: str) -> str:
    """Without colours, quote marks and time stamps."""
    return _PREFIXES.sub("", _COLOURS.sub("", line))


def unstyled(text: str) -> str:
    """Without Markdown's bold and italics."""
    return re.sub(r"\*{1,3}(?=\S)|(?<=\S)\*{1,3}|(?<!\w)_{1,2}(?=\w)|(?<=[^\W_])_{1,2}(?!\w)", "", text)
