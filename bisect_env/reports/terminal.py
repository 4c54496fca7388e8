"""The `table` format: text for a terminal or a pipe."""

import textwrap
from collections.abc import Iterable, Iterator
from itertools import pairwise

from rich.cells import cell_len, chop_cells
from rich.style import Style

from bisect_env.model.report import Report
from bisect_env.reports import outline, sentences
from bisect_env.reports.answer import answer
from bisect_env.reports.document import Block, Cell, Detail, Fold, Heading, Items, Paragraph, Table, Tone, Verbatim
from bisect_env.reports.evidence import Evidence
from bisect_env.reports.text import lines, plain

_PIPE_WIDTH = 120  # of a table, where no width is known
_NARROWEST_NOTE = 18
_GAP = "  "
_STYLES: dict[Tone, str] = {
    "plain": "none",
    "strong": "bold",
    "quiet": "dim",
    "warning": "yellow",
    "pass": "green",
    "fail": "red",
    "untestable": "yellow",
}


def detail(width: int | None) -> Detail:
    return Detail(width or _PIPE_WIDTH, output_lines=4, names=6)


def finding(evidence: Evidence, width: int | None) -> list[Block]:
    return [
        Heading(sentences.headline(evidence)),
        *answer(evidence, detail(width)),
        *outline.support(evidence, detail(width)),
    ]


def stream(report: Report, width: int | None, colour: bool) -> Iterator[str]:
    blocks = [block for each in report.probes for block in finding(Evidence(each, report.plan), width)]
    yield write([*blocks, *outline.cautions(report), *outline.setting(report)], width, colour)


def write(blocks: Iterable[Block], width: int | None = None, colour: bool = False) -> str:
    """With no `width`, a sentence stays on one line, where grep can find it."""
    found = []
    for before, block in pairwise([None, *blocks]):
        if before is not None and not _joined(before, block):
            found.append("")
        found += _block(block, width, colour)
    return "".join(f"{line.rstrip()}\n" for line in found)


def _joined(before: Block, block: Block | None) -> bool:
    if isinstance(before, Paragraph) and isinstance(block, Verbatim | Table):
        return not block.title if isinstance(block, Verbatim) else before.tone == "quiet"  # it leads up to the block
    if not isinstance(block, Paragraph):
        return isinstance(before, Heading) and isinstance(block, Items)
    small_print = ("quiet", "warning")
    if isinstance(before, Paragraph):
        return (before.tone in small_print) == (block.tone in small_print)
    return isinstance(before, Heading) and block.tone not in small_print


def _paint(text: str, tone: Tone, colour: bool) -> str:
    return Style.parse(_STYLES[tone]).render(text) if colour else text


def _wrap(text: str, width: int | None, first: str = "", rest: str = "") -> list[str]:
    """A path or a hash is never split, so that it can be copied."""
    if width is None or cell_len(first + text) <= width:
        return [first + text]
    return textwrap.wrap(
        text, width, initial_indent=first, subsequent_indent=rest, break_long_words=False, break_on_hyphens=False
    )


def _block(block: Block | None, width: int | None, colour: bool) -> list[str]:
    match block:
        case Heading(text):
            return [_paint(line, "strong", colour) for line in _wrap(plain(text), width)]
        case Paragraph(text, tone):
            return [_paint(line, tone, colour) for line in _wrap(plain(text), width)]
        case Items(title, items):
            return [f"{plain(title)}:", *(line for item in items for line in _wrap(plain(item), width, "- ", "  "))]
        case Verbatim(title, text, "dockerfile" | "sh"):
            # These lines are there to be pasted, which a bar or a break would spoil.
            pasted = (_paint(f"    {line}", "strong", colour) for line in lines(text).split("\n"))
            return [*([f"{plain(title)}:"] if title else []), *pasted]
        case Verbatim(title, text):
            # The bar keeps a probe from writing what looks like a line of the report.
            quoted = (
                part for line in lines(text).expandtabs().split("\n") for part in _wrap(line, width, "| ", "|   ")
            )
            return [*([f"{plain(title)}:"] if title else []), *(_paint(line, "quiet", colour) for line in quoted)]
        case Table():
            return _table(block, width, colour)
        case Fold(title, blocks):
            return [f"{plain(title)}:", *write(blocks, width, colour).splitlines()]
    return []


def _table(table: Table, width: int | None, colour: bool) -> list[str]:
    rows = [tuple(Cell(name, "quiet") for name in table.header), *table.rows]
    sizes = [max(cell_len(plain(cell.text)) for cell in column) for column in zip(*rows, strict=True)][:-1]
    while width and sizes and sum(sizes) + len(_GAP) * (len(sizes) - 1) > width and max(sizes) > _NARROWEST_NOTE:
        sizes[sizes.index(max(sizes))] = max(max(sizes) * 7 // 8, _NARROWEST_NOTE)
    indent = sum(sizes) + len(_GAP) * len(sizes)
    found = []
    for *cells, last in rows:
        folded = [_fold(plain(cell.text), size) for cell, size in zip(cells, sizes, strict=True)]
        text = plain(last.text)
        note = _wrap(text, width and max(width - indent, 1))
        below = []
        if (width and indent + max(map(cell_len, note), default=0) > width) or len(note) > 4:
            note, below = [], _wrap(text, width, "    ", "    ") if text else []
        for number in range(max(map(len, [*folded, note]))):
            parts = []
            for cell, column, size in zip(cells, folded, sizes, strict=True):
                part = column[number] if number < len(column) else ""
                parts.append(_paint(part, cell.tone, colour) + " " * (size - cell_len(part)))
            found.append(_GAP.join([*parts, _paint("".join(note[number : number + 1]), last.tone, colour)]))
        found += [_paint(line, last.tone, colour) for line in below]
    return found


def _fold(text: str, size: int) -> list[str]:
    return [text] if cell_len(text) <= size else chop_cells(text, size)
