"""Reads tables with a row or a column for each environment: Markdown, boxes, or columns set off by tabs or blanks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise, product

from bisect_env.bugreport.pasted import mentions, verdicts
from bisect_env.bugreport.pasted.claim import GPU, GPU_KIND, OS, VENDOR, Claim, Passage, Side, Weight
from bisect_env.bugreport.pasted.lines import unstyled
from bisect_env.bugreport.pasted.verdicts import Judge

Cell = tuple[str, int]  # its text and its line
_RULE = re.compile(r"[\s|:+=\u2500-\u257f-]+")
_DITTO = re.compile(r"(?i)same(?: as \w+)?|unchanged|ditto|[\"\u3003\u00b7=]")
_RESULT = re.compile(r"(?i)result|outcome|status|verdict|behaviou?r")
_REMARKS = re.compile(r"(?i)note|comment|remark")
_NO_RESULT = re.compile(r"(?i)tested|tried|not run|unknown|skip|pending|tbd|todo|same|ditto|\?|\d")
_MOST = 200  # environments; a longer table is data


@dataclass(frozen=True)
class _Environment:
    side: Side | None
    claims: tuple[Claim, ...]

    @property
    def facts(self) -> set[tuple[str, str]]:
        return {(claim.key, claim.value) for claim in self.claims if claim.key not in (GPU_KIND, VENDOR)}


def _verdict(cell: str, heading: str) -> Side | None:
    word = re.sub(r"\W", "", cell).lower()
    if word in ("yes", "y", "no", "n"):  # under a heading such as "Works?" or "Crash"
        asked = verdicts.verdict(heading)
        return None if asked not in ("good", "bad") else "good" if (asked == "good") == (word[0] == "y") else "bad"
    if word in ("pass", "runs", "clean", "stable", "timeout", "oom"):
        return "bad" if word in ("timeout", "oom") else "good"
    found = verdicts.verdict(cell)
    return found if found in ("good", "bad") else None


def _column(heading: str, cells: Sequence[str]) -> list[Side | None]:
    sides = [_verdict(cell, heading) for cell in cells]
    if "good" in sides and "bad" not in sides and _RESULT.search(heading):  # the other rows tell a symptom
        told = [re.search(r"[A-Za-z]{3}", cell) and not _NO_RESULT.search(cell) for cell in cells]
        return [side or ("bad" if symptom else None) for side, symptom in zip(sides, told, strict=True)]
    return sides


def _sides(headings: Sequence[str], rows: Sequence[Sequence[Cell]], named: Judge) -> list[Side | None]:
    """A column in which every row has one verdict, such as a control on the CPU, says nothing unless it is alone."""
    columns = [_column(heading, [row[at][0] for row in rows]) for at, heading in enumerate(headings)]
    results = (column for column, heading in zip(columns, headings, strict=True) if not _REMARKS.search(heading))
    varied = [column for column in results if {"good", "bad"} <= set(column)]
    said = zip(*(varied or columns), strict=True)
    found: list[Side | None] = ["bad" if "bad" in one else "good" if "good" in one else None for one in said]
    return found if any(found) else [named(row[0][0]) for row in rows]


def _claims(cell: Cell, heading: str, side: Side | None, topics: Sequence[str]) -> list[Claim]:
    """A cell that has its own verdict, as in `6.4.4 - works`, needs no row's."""
    text, line = cell
    subject = [key for key, _, _ in mentions.names(heading)] + [OS] * ("ubuntu" in heading.lower())
    general = re.fullmatch(r"(?i)\W*(?:versions?|releases?|build)?\W*", heading) or _verdict(heading, "")
    label = f"{heading}: " if re.search(r"(?i)\bid\b", heading) else ""
    found = mentions.find(label + text, subject or (topics if general else ()))
    return [mention.claim(line, _verdict(text, "") or side, Weight.LABELLED) for mention in found]


def _environments(grid: Sequence[Sequence[Cell]], topics: Sequence[str], named: Judge) -> list[_Environment]:
    """With one environment in each row."""
    top = [text for text, _ in grid[0]]
    headless = any(_verdict(text, "") for text in top) and any(mentions.find(text, topics) for text in top)
    headings = [""] * len(top) if headless else top
    rows = [list(row) for row in grid[0 if headless else 1 :]][:_MOST]
    for above, row in pairwise(rows):
        row[:] = [(over[0], it[1]) if _DITTO.fullmatch(it[0]) else it for over, it in zip(above, row, strict=True)]
    return [
        _Environment(side, tuple(it for pair in zip(row, headings, strict=True) for it in _claims(*pair, side, topics)))
        for row, side in zip(rows, _sides(headings, rows, named), strict=True)
    ]


def _nearest(found: Sequence[_Environment]) -> list[_Environment]:
    """The good and the bad environment that differ least. Facts of two rows are never mixed."""
    good, bad = (
        [(at, one) for at, one in enumerate(found) if one.side == side and one.claims] for side in ("good", "bad")
    )
    if not good or not bad:
        judged = [one for _, one in good + bad]
        return judged[-1:] or list(found)

    def distance(pair: tuple[tuple[int, _Environment], ...]) -> tuple[bool, int, int]:
        differing = {key for key, _ in pair[0][1].facts ^ pair[1][1].facts}
        return not differing, len(differing - {GPU}) or len(differing), abs(pair[0][0] - pair[1][0])

    return [one for _, one in min(product(good, bad), key=distance)]


def _merit(found: Sequence[_Environment]) -> tuple[bool, int]:
    both = {"good", "bad"} <= {claim.side for one in found for claim in one.claims}
    return both, sum(len({key for key, _ in one.facts}) for one in found) // (1 if both else max(len(found), 1))


def _cells(line: str) -> tuple[str, list[str]]:
    line = line and unstyled(line).strip(" ")
    if "|" in line and not re.search(r"\| *(?:grep|sudo|tee|head|tail|awk|sort)\b", line):
        return "|", [cell.strip() for cell in re.split(r"(?<!\\)\|", line.removeprefix("|").removesuffix("|"))]
    cells = re.split(r" *\t *| {2,}", line)
    return (" ", cells) if len(cells) > 1 else ("", [])


def _grid(rows: Sequence[tuple[int, str, list[str]]]) -> list[list[Cell]]:
    if rows[0][1] == " " and len(rows[0][2]) == len(rows[1][2]) - 1:
        rows[0][2].insert(0, "")  # the corner is blank
    width = max(len(cells) for _, _, cells in rows)
    return [[(text, number) for text in cells + [""] * (width - len(cells))] for number, _, cells in rows]


def _table(grid: list[list[Cell]], topics: Sequence[str], named: Judge) -> tuple[bool, list[Claim]]:
    """Whether it has both sides, and its claims. Rows that are not the nearest are still worth a trial."""
    ways = [_environments(it, topics, named) for it in (grid, list(zip(*grid, strict=True)))]
    every = max(ways, key=lambda found: _merit(_nearest(found)))
    taken = _nearest(every)
    both = _merit(taken)[0]
    claims = [claim for one in taken for claim in one.claims]
    if not both:  # a sentence or heading may say which side it is
        claims = [replace(claim, side=None) if claim.side == "bad" else claim for claim in claims]
    return both, claims + [replace(it, side="untried") for one in every if one not in taken for it in one.claims]


def read(lines: Sequence[str], topics: Sequence[str], named: Judge) -> Iterator[Passage]:
    """`named` gives the side of a label, such as "Host B", that the report judges elsewhere."""
    ruled = [(number, *_cells(line)) for number, line in enumerate(lines, 1) if not _RULE.fullmatch(line)]
    for kind, group in groupby(ruled, key=lambda row: row[1]):
        rows = list(group)
        if kind and 2 <= len(rows) <= _MOST and 2 <= max(len(cells) for _, _, cells in rows) <= _MOST:
            both, claims = _table(_grid(rows), topics, named)
            if kind == "|" or both:
                yield Passage(rows[0][0], rows[-1][0], tuple(claims))
