"""The `markdown` format: GitHub's dialect, to paste into a vendor's issue as it is."""

import re
from collections.abc import Iterable, Iterator
from html import escape
from urllib.parse import quote

from tabulate import tabulate

from bisect_env.model.report import Report
from bisect_env.reports import outline, sentences, vendor
from bisect_env.reports.answer import answer
from bisect_env.reports.document import Block, Cell, Detail, Fold, Heading, Items, Paragraph, Table, Verbatim
from bisect_env.reports.evidence import Evidence
from bisect_env.reports.text import lines, plain

DETAIL = Detail(width=130, output_lines=20, names=20)
_COMMENT = 65_536  # the most characters that GitHub takes
# An underscore inside a word, and an ampersand that starts no entity, mean nothing.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w{1,32};)|(?<= )#(?=#* *$)")
_OPENING = re.compile(r"^(\d{1,9})(?=[.)](?: |$))|^(?=[-+=>#])")
# GitHub would notify a user or link an issue, whatever is escaped; only a code span stops it.
_MENTION = re.compile(r"((?<!\w)(?:@\w[\w-]*|#\d+)(?:[@#][\w-]+)*)", re.ASCII)


def finding(evidence: Evidence, cautions: Iterable[Block] = (), level: int = 3) -> list[Block]:
    return [
        Heading(sentences.headline(evidence), level),
        *answer(evidence, DETAIL),
        *cautions,
        *outline.support(evidence, DETAIL),
        *vendor.details(evidence, level + 1, DETAIL),
    ]


def stream(report: Report) -> Iterator[str]:
    # Each finding carries the cautions, since it may be pasted alone.
    cautions = outline.cautions(report)
    blocks = [block for each in report.probes for block in finding(Evidence(each, report.plan), cautions)]
    yield comment([*(blocks or cautions), *vendor.rerun(report.plan, 3), *outline.setting(report)])


def write(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_block, blocks)) + "\n"


def comment(blocks: Iterable[Block]) -> str:
    """As `write`, but what does not fit a comment on GitHub is left out: folds first, and the longest first."""
    written = [(block, _block(block)) for block in blocks]
    excess = sum(len(text) + 2 for _, text in written) - _COMMENT
    if excess <= 0:
        return "\n\n".join(text for _, text in written) + "\n"
    last = "Parts were left out to fit a comment. The HTML and JSON reports have them.\n"
    excess += len(last)
    kept = dict(enumerate(written))
    for at in sorted(kept, key=lambda at: (not isinstance(written[at][0], Fold), -len(written[at][1]), -at)):
        if excess > 0:
            excess -= len(kept.pop(at)[1]) + 2
    return "".join(f"{text}\n\n" for _, text in kept.values()) + last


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
