"""The `markdown` format: GitHub's dialect, to paste into a vendor's issue as it is."""

import re
from collections.abc import Iterable, Iterator
from html import escape
from urllib.parse import quote

from tabulate import tabulate

from bisect_env.model.report import Report
from bisect_env.reports import outline, sentences, vendor
from bisect_env.reports.document import Block, Cell, Fold, Heading, Items, Paragraph, Table, Verbatim
from bisect_env.reports.evidence import Evidence
from bisect_env.reports.text import lines, plain

_WIDTH = 130
_OUTPUT_LINES = 20
# An underscore inside a word, and an ampersand that starts no entity, mean nothing.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w{1,32};)|(?<= )#(?=#* *$)")
_OPENING = re.compile(r"^(\d{1,9})(?=[.)](?: |$))|^(?=[-+=>#])")
# GitHub would notify a user or link an issue, whatever is escaped; only a code span stops it.
_MENTION = re.compile(r"((?<!\w)(?:@\w[\w-]*|#\d+)(?:[@#][\w-]+)*)", re.ASCII)


def finding(evidence: Evidence, cautions: Iterable[Block] = (), level: int = 3) -> list[Block]:
    return [
        Heading(sentences.headline(evidence), level),
        *outline.answer(evidence),
        *cautions,
        *outline.support(evidence, _WIDTH, _OUTPUT_LINES),
        *vendor.details(evidence, level + 1),
    ]


def stream(report: Report) -> Iterator[str]:
    # Each finding carries the cautions, since it may be pasted alone.
    cautions = outline.cautions(report)
    blocks = [block for each in report.probes for block in finding(Evidence(each, report.plan), cautions)]
    yield write([*(blocks or cautions), *vendor.rerun(report.plan, 3), *outline.setting(report)])


def write(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_block, blocks)) + "\n"


def _inline(text: str) -> str:
    return "".join(
        f"`{part}`" if number % 2 else _MARKUP.sub(r"\\\g<0>", part).replace("<", "&lt;")
        for number, part in enumerate(_MENTION.split(plain(text).strip()))
    )


def _opening(text: str) -> str:
    """Text at the start of a line, where more is markup."""
    return _OPENING.sub(lambda match: f"{match[0]}\\", _inline(text), count=1)


def _cell(cell: Cell) -> str:
    text = _inline(cell.text)
    if cell.link:
        return f"[{text}]({quote(cell.link, safe=':/%+')})"
    if cell.code and re.fullmatch(r"[\w:]+", cell.text, re.ASCII):
        return f"`{cell.text}`"
    return (
        f"**{text}**" if text and cell.tone in ("strong", "fail") and text[0].isalnum() and text[-1].isalnum() else text
    )


def _block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {_inline(text)}"
        case Paragraph(text, tone):
            return f"> {_opening(text)}" if tone == "warning" else _opening(text)
        case Items(title, items):
            return f"{_opening(title)}:\n\n" + "\n".join(f"- {_opening(item)}" for item in items)
        case Table(header, rows):
            cells = [[_cell(cell) for cell in row] for row in rows]
            return tabulate(cells, [_inline(name) for name in header], "github", disable_numparse=True)
        case Verbatim(title, text, language):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            return (f"{_opening(title)}:\n\n" if title else "") + f"{fence}{language}\n{lines(text)}\n{fence}"
        case Fold(title, blocks):
            return f"<details><summary>{escape(plain(title), quote=False)}</summary>\n\n{write(blocks)}\n</details>"
