"""What every format for people says of a grid, as blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from bisect_env.model.grid import Grid, GridCell, GridRow, Result
from bisect_env.model.plan import IMAGE
from bisect_env.model.report import Remedy
from bisect_env.reports import sentences
from bisect_env.reports.answer import to_paste, unproved, wrong_outputs
from bisect_env.reports.document import Block, Cell, Detail, Paragraph, Table, Tone, listed
from bisect_env.reports.evidence import Evidence
from bisect_env.reports.text import counted, plain, series, shown, stopped

UNTESTED_BELOW = "The kernel and firmware were not tested: a container runs on its host's, whatever its image holds."
REST = "the rest of the image"
_TONES: dict[Result, Tone] = {
    "regression": "fail",
    "fix": "pass",
    "unchanged": "plain",
    "accepted": "untestable",
    "not-tested": "untestable",
}
_MOST_HOSTS = 3
_GAP = 2
_Column = tuple[str | Cell, ...]  # its heading, then its cells


@dataclass(frozen=True)
class Group:
    """Like hosts with the same results, for which the first speaks."""

    row: GridRow
    hosts: tuple[str, ...]

    @property
    def gpu(self) -> str:
        return f"{self.row.title} at {self.row.device}" if self.row.title else self.row.device

    @property
    def who(self) -> str:
        others = self.row.stands_for - 1
        return series(self.hosts, most=_MOST_HOSTS) + (f" (for {others:,} more)" if others else "")


@dataclass(frozen=True)
class Case:
    """A difference between the images, with every place where it has the same cause."""

    cell: GridCell
    row: GridRow
    places: tuple[str, ...]


def groups(grid: Grid) -> list[Group]:
    alike: dict[object, list[GridRow]] = {}
    for row in grid.rows:
        results = tuple((cell.probe, cell.result, cell.reason, cell.causes) for cell in row.cells)
        alike.setdefault((row.kind, row.title, row.device, results), []).append(row)
    return [Group(rows[0], tuple(row.host for row in rows)) for rows in alike.values()]


def _several_hosts(grid: Grid) -> bool:
    return len({row.host for row in grid.rows}) > 1 or any(row.kind for row in grid.rows)


def _placed(grid: Grid) -> Iterator[tuple[str, GridRow, GridCell]]:
    several = _several_hosts(grid)
    for group in groups(grid):
        place = f"{group.gpu} of {group.who}" if several and group.who else group.gpu
        yield from ((place, group.row, cell) for cell in group.row.cells)


def cases(grid: Grid) -> list[Case]:
    """Regressions first."""
    found: dict[object, list[tuple[str, GridRow, GridCell]]] = {}
    for place, row, cell in _placed(grid):
        if cell.result in ("regression", "accepted", "fix"):
            found.setdefault((cell.result, cell.probe, cause(cell), cell.remedy, cell.waiver), []).append(
                (place, row, cell)
            )
    made = [Case(same[0][2], same[0][1], tuple(place for place, _, _ in same)) for same in found.values()]
    return sorted(made, key=lambda case: ("regression", "accepted", "fix").index(case.cell.result))


def headline(grid: Grid) -> str:
    cells = grid.cells
    if grid.verdict == "regression":
        regressions = sum(cell.result == "regression" for cell in cells)
        return f"{grid.next} is not safe: {counted(regressions, 'regression')} from {grid.current}."
    if grid.verdict == "not-tested":
        missing = sum(cell.result == "not-tested" and cell.required for cell in cells)
        why = (
            f"{counted(missing, 'required probe')} could not run or gave no answer"
            if missing
            else "on a GPU no probe could run"
        )
        return f"{grid.next} is not validated: {why}."
    accepted = sum(cell.result == "accepted" for cell in cells)
    waived = f" but the {accepted:,} that {'is' if accepted == 1 else 'are'} accepted" if accepted else ""
    return f"{grid.next} passes: no regression from {grid.current}{waived}."


def _mark(cell: GridCell | None) -> Cell:
    if cell is None:
        return Cell("-", "quiet")
    if cell.result == "not-tested" and not cell.required:
        return Cell("not required", "quiet")
    if cell.result == "unchanged" and cell.reason:
        return Cell("unchanged (fails)", "quiet")
    return Cell(
        cell.result.upper() if cell.result == "regression" else cell.result.replace("-", " "), _TONES[cell.result]
    )


def tables(grid: Grid, width: int | None) -> Iterator[Table]:
    """GPU by probe, in as many tables as it takes to fit `width`."""
    found = groups(grid)
    labels: list[_Column] = [("GPU", *(Cell(group.gpu) for group in found))]
    if _several_hosts(grid):
        labels.insert(0, ("host", *(Cell(group.who) for group in found)))
    by_probe = [{cell.probe: cell for cell in group.row.cells} for group in found]
    probes = dict.fromkeys(probe for cells in by_probe for probe in cells)

    def size(columns: Sequence[_Column]) -> int:
        texts = ([it if isinstance(it, str) else it.text for it in column] for column in columns)
        return sum(max(len(plain(text)) for text in column) + _GAP for column in texts) - _GAP

    parts: list[list[_Column]] = [[]]
    for probe in probes:
        column: _Column = (probe, *(_mark(cells.get(probe)) for cells in by_probe))
        if parts[-1] and width and size([*labels, *parts[-1], column]) > width:
            parts.append([])
        parts[-1].append(column)
    for part in parts:
        header, *rows = zip(*labels, *part, strict=True)
        yield Table(header, tuple(rows))


def cause(cell: GridCell) -> str:
    """One sentence, in which the factor `image` goes by what it stands for here."""
    finding = cell.finding
    if not finding or (cell.reason and IMAGE in cell.causes):  # it stands for more than the rest then
        return stopped(cell.reason or "")
    if finding.conclusion != "attributed":
        return f"No one cause was found. {stopped(finding.reason or '')}"

    def named(factor: str, passing: str | None, failing: str | None) -> str:
        return REST if factor == IMAGE else f"{factor} (passes with {shown(passing)}, fails with {shown(failing)})"

    each = [" together with ".join(named(c.factor, c.passing, c.failing) for c in it.changes) for it in finding.causes]
    if each == [REST]:
        return f"The cause is unknown: it lies in {REST}, in nothing that could be moved alone."
    return f"The cause is {each[0]}." if len(each) == 1 else f"The causes, each on its own, are {series(each)}."


def title(case: Case) -> str:
    kind = "Accepted regression" if case.cell.result == "accepted" else case.cell.result.capitalize()
    return f"{kind} in {case.cell.probe} on {series(case.places, most=6)}"


def evidence(cell: GridCell) -> Evidence:
    """Of a cell that has a report. What to paste is the cell's to say, which may have proved more than its search."""
    assert cell.report
    return Evidence(replace(cell.report.probes[0], unproved_pins=()), cell.report.plan)


def _bugs(found: Evidence) -> list[Block]:
    bugs = sentences.bugs(found)
    if len(bugs) > 1:
        return listed("Causes", [" ".join(sentences.with_bug(found, it)) for it in found.finding.causes])
    return [Paragraph(text) for text in bugs]


def answer(cell: GridCell, row: GridRow, detail: Detail) -> list[Block]:
    """The cause, its error, and what to do about it."""
    said: list[Block] = [Paragraph(cause(cell), "strong")]
    if cell.finding:
        said += _bugs(evidence(cell))
        if cell.reason and IMAGE not in cell.causes:
            said.append(Paragraph(stopped(cell.reason)))
        changes = [change for each in cell.finding.causes for change in each.changes]
        said += [Paragraph(text) for text in map(sentences.measured, changes) if text]
        said += [Paragraph(text) for it in changes if cell.report and (text := sentences.untried(it, cell.report.plan))]
    if waiver := cell.waiver:
        state = "Accepted until" if cell.result == "accepted" else "Its waiver ended on"
        said.append(Paragraph(f"{state} {waiver.until.isoformat()}: {stopped(waiver.reason)}"))
    if cell.remedy:
        said += _remedy(cell.remedy)
    elif cell.finding and cell.result == "regression":
        said += unproved(cell.finding.unproved_pins)
    if cell.finding:
        said += wrong_outputs(evidence(cell), detail)
    if IMAGE in cell.causes:
        said += listed("It is among these differences, none of which was tried alone", _suspects(cell, row), most=20)
    return said


def _remedy(remedy: Remedy) -> list[Block]:
    held = series(f"{pin.factor} {'unset' if pin.value is None else f'at {shown(pin.value)}'}" for pin in remedy.pins)
    state = "Remedy, proved" if remedy.proved else "Remedy, NOT proved"
    return [
        Paragraph(f"{state}: the next image with only {held}. {stopped(remedy.evidence)}"),
        *to_paste(remedy.pins),
    ]


def _suspects(cell: GridCell, row: GridRow) -> list[str]:
    """A trial has a command, a user and a working folder of its own, so the image's cannot be its cause."""
    changes = (it for it in row.changes if it.kind != "start")
    return [f"{it.name}: {it.change}" for it in changes if cell.reason or it.factor == IMAGE]


def start_changes(grid: Grid) -> list[Block]:
    changes = [f"{it.name}: {it.change}" for row in grid.rows for it in row.changes if it.kind == "start"]
    return listed("How the image starts has changed", changes)


def remarks(grid: Grid) -> list[Block]:
    """How the start has changed, what was not tested, what fails on both images, and which hosts disagree."""
    lists: dict[str, dict[tuple[str, str], list[str]]] = {}
    for place, _, cell in _placed(grid):
        if cell.result in ("not-tested", "unchanged") and cell.reason:
            heading = "Not tested" + ("" if cell.required else ", and not required")
            heading = heading if cell.result == "not-tested" else "No regression, but no pass either"
            lists.setdefault(heading, {}).setdefault((cell.probe, cell.reason), []).append(place)
    said = start_changes(grid)
    for heading, entries in sorted(lists.items(), key=lambda entry: len(entry[0])):
        items = [f"{probe} on {series(places, most=4)}: {stopped(why)}" for (probe, why), places in entries.items()]
        said += listed(heading, items, most=30)
    for odd in grid.disagreements:
        verb = "disagrees" if len(odd.hosts) == 1 else "disagree"
        about = f"about {series(odd.probes)} on {odd.device}"
        words = f"{series(odd.hosts, most=8)} {verb} with {odd.like}, a like host, {about}"
        said += listed(f"{words}. From {odd.like} to {odd.hosts[0]}", list(odd.differences), most=20) or [
            Paragraph(f"{words}. Nothing that a snapshot records differs between them.", "strong")
        ]
    return said


def virtual(grid: Grid) -> dict[str, str]:
    return {row.device: row.cannot_show for row in grid.rows if row.cannot_show}


def notes(grid: Grid) -> list[str]:
    return list(dict.fromkeys((*(note for row in grid.rows for note in row.notes), *grid.notes)))


def cautions(grid: Grid) -> list[Block]:
    """What qualifies the verdict."""
    by_limit: dict[str, list[str]] = {}
    for name, limit in virtual(grid).items():
        by_limit.setdefault(limit, []).append(name)
    limits = (f"A virtual GPU ({', '.join(names)}) cannot show {limit}." for limit, names in by_limit.items())
    return [
        *(Paragraph(text, "warning") for text in (UNTESTED_BELOW, *limits)),
        *(Paragraph(stopped(note), "quiet") for note in notes(grid)),
    ]
