"""Renders a grid in each format, from the same parts as a run's report."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from junitparser import Error, Failure, Skipped, TestCase, TestSuite

from bisect_env.model.grid import Grid, GridCell, GridRow
from bisect_env.reports import grid_outline as outline
from bisect_env.reports import html, json, junit, markdown, terminal
from bisect_env.reports import outline as run_outline
from bisect_env.reports.document import Block, Detail, Fold, Heading, Paragraph
from bisect_env.reports.text import plain, stopped


def stream(grid: Grid, format: str, *, width: int | None = None, colour: bool = False) -> Iterator[str]:
    """`format` is one of FORMATS. `width` and `colour` serve `table`."""
    if format == "table":
        return iter([terminal.write(_table(grid, width), width, colour)])
    return {"markdown": _markdown, "json": _json, "junit": _junit, "html": _html}[format](grid)


def _answers(grid: Grid, level: int, detail: Detail) -> Iterator[Block]:
    """The verdict, and each difference with its cause."""
    yield Heading(outline.headline(grid), level)
    for case in outline.cases(grid):
        yield Heading(outline.title(case), level + 1)
        yield from outline.answer(case.cell, case.row, detail)


def _evidence_title(case: outline.Case) -> str:
    return f"The evidence for {case.cell.probe} on {case.places[0]}"


def _table(grid: Grid, width: int | None) -> Iterator[Block]:
    yield from _answers(grid, 1, terminal.detail(width))
    yield from outline.tables(grid, width)
    for case in outline.cases(grid):
        if case.cell.result == "regression" and case.cell.report:
            yield Heading(_evidence_title(case))
            yield from run_outline.support(outline.evidence(case.cell), terminal.detail(width))
    yield from outline.remarks(grid)
    yield from outline.cautions(grid)


def _summary(grid: Grid, level: int, detail: Detail) -> list[Block]:
    overview = [Heading("Each GPU and probe", level + 1), *outline.tables(grid, None), *outline.cautions(grid)]
    return [*_answers(grid, level, detail), *overview, *outline.remarks(grid)]


def _markdown(grid: Grid) -> Iterator[str]:
    folds = (
        Fold(_evidence_title(case), tuple(markdown.finding(outline.evidence(case.cell), level=4)))
        for case in outline.cases(grid)
        if case.cell.report
    )
    yield markdown.comment([*_summary(grid, 2, markdown.DETAIL), *folds])


def _html(grid: Grid) -> Iterator[str]:
    parts = [html.write(_summary(grid, 1, html.DETAIL))]
    for number, case in enumerate(outline.cases(grid)):
        if case.cell.report:
            parts.append(html.write([Heading(_evidence_title(case))]))
            parts.append(html.finding(outline.evidence(case.cell).finding, case.cell.report, prefix=f"case-{number}-"))
    return html.page(f"{grid.current} to {grid.next}", *parts)


def _json(grid: Grid) -> Iterator[str]:
    changes = next((row.changes for row in grid.rows if row.changes), ())
    said = {
        "format": json.FORMAT,
        "current": grid.current,
        "next": grid.next,
        "verdict": grid.verdict,
        "summary": outline.headline(grid),
        "virtual": [{"device": name, "cannot_show": limit} for name, limit in outline.virtual(grid).items()],
        "notes": [outline.UNTESTED_BELOW, *outline.notes(grid)],
        "differences": [asdict(change) for change in changes],
        "disagreements": [asdict(odd) for odd in grid.disagreements],
    }
    head = "".join(json.write({**json.clean(said), "cells": []}))
    yield head.removesuffix("]\n}\n")
    # One cell at a time: those of a thousand hosts are not held as text or as plain data all at once.
    cells = ((row, cell) for row in grid.rows for cell in row.cells)
    for number, (row, cell) in enumerate(cells):
        yield ("," if number else "") + f"\n{''.join(json.write(_json_cell(row, cell))).rstrip()}".replace(
            "\n", "\n    "
        )
    yield "\n  ]\n}\n"


def _json_cell(row: GridRow, cell: GridCell) -> dict[str, Any]:
    said = {
        "host": cell.host,
        "device": cell.device,
        "probe": cell.probe,
        "result": cell.result,
        "required": cell.required,
        "reason": cell.reason,
        "stands_for": row.stands_for,
        "images": dict(zip(("current", "next"), row.image_ids or (None, None), strict=True)),
        "remedy": cell.remedy and asdict(cell.remedy),
        "waiver": cell.waiver and {"reason": cell.waiver.reason, "until": cell.waiver.until.isoformat()},
    }
    return {**json.clean(said), "report": cell.report and json.finding(cell.report.probes[0], cell.report.plan)}


def _junit(grid: Grid) -> Iterator[str]:
    """A suite for each GPU of each host. What would stop the gate is a failure or an error, and nothing else is."""
    cautions = terminal.write([*outline.start_changes(grid), *outline.cautions(grid)])
    odd = {host: it for it in grid.disagreements for host in it.hosts}
    suites = []
    for row in grid.rows:
        suite = TestSuite(plain(f"{row.device} on {row.host}"))
        suite.add_property("not tested", outline.UNTESTED_BELOW)
        if row.cannot_show:
            suite.add_property("virtual", plain(f"{row.device} cannot show {row.cannot_show}"))
        if row.host in odd:
            suite.add_property("disagrees with", plain(f"{odd[row.host].like}: {'; '.join(odd[row.host].differences)}"))
        suite.add_testcases([_junit_case(row, cell, cautions, idle=row.idle) for cell in row.cells])
        suites.append(suite)
    yield junit.write(suites)


def _junit_case(row: GridRow, cell: GridCell, cautions: str, *, idle: bool) -> Any:
    seconds = sum(judged.trial.observation.wall for judged in cell.finding.trials) if cell.finding else 0.0
    case = TestCase(plain(cell.probe), plain(f"{row.host}.{row.device}"), round(seconds, 3))
    differs = cell.result in ("regression", "accepted", "fix")
    message = outline.cause(cell) if differs else stopped(cell.reason or "it passes on both images")
    text = terminal.write(outline.answer(cell, row, terminal.detail(None)) if differs else [Paragraph(message)])
    case.system_out = f"{cell.result}\n{text}{cautions}"
    not_tested = Error if cell.required or idle else Skipped
    if kind := {"regression": Failure, "accepted": Skipped, "not-tested": not_tested}.get(cell.result):
        result = kind(plain(message), cell.result)
        result.text = text
        case.result = [result]
    return case
