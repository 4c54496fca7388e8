"""The grid of `validate`, as the reader of each format gets it."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from bisect_env.model.grid import Grid, GridCell, GridRow
from bisect_env.model.report import Pin, Remedy
from bisect_env.reports import FORMATS, grid
from tests.reports import samples
from tests.reports.readers import Page, markdown_page

REMEDY = Remedy((Pin("libsycl", "2026.0.0", ("RUN pip install intel-sycl-rt==2026.0.0",)),), True, "it passed 7 of 7")


def row(host, device, regressed, **fields):
    same = GridCell(host, device, "device", "unchanged", report=samples.no_difference())
    aspect = replace(same, probe="matrix-aspect")
    if regressed:
        aspect = replace(aspect, result="regression", report=samples.b70(), remedy=REMEDY)
    kernel = GridCell(host, device, "kernel", "not-tested", required=False, reason="it needs kernels to execute")
    return GridRow(host, device, (same, aspect, kernel), cannot_show="wrong results", **fields)


GRID = Grid("app:1", "app:2", (row("ci", "virtual:b60", False), row("ci", "virtual:b70", True)))


def render(made, format, **options):
    return "".join(grid.stream(made, format, **options))


def words(made, format):
    text = render(made, format)
    if format == "junit":
        return " ".join(ElementTree.fromstring(text).itertext())
    return {"markdown": markdown_page, "html": Page}[format](text).text if format in ("markdown", "html") else text


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_gives_the_cause_the_pin_and_what_was_not_tested(format):
    text = words(GRID, format)
    for said in ("libsycl", "intel-sycl-rt==2026.0.0", "kernel and firmware were not tested", "virtual:b60"):
        assert said in text
    assert "wrong results" in text
    assert "needs kernels to execute" in text


@pytest.mark.parametrize("format", ["table", "markdown", "html"])
def test_the_cause_its_error_and_the_pin_come_before_the_grid(format):
    text = words(GRID, format)
    places = [text.index(said) for said in ("The cause is libsycl", "no matrix hardware", "RUN pip", "virtual:b60")]
    assert places == sorted(places)


def test_the_json_has_one_cell_for_each_gpu_and_probe():
    data = json.loads(render(GRID, "json"))
    assert (data["format"], data["verdict"], len(data["cells"])) == (1, "regression", 6)
    assert all({"host", "device", "probe", "result", "report"} <= cell.keys() for cell in data["cells"])
    assert [cell["report"] and cell["report"]["conclusion"] for cell in data["cells"][3:]] == [
        "no-difference",
        "attributed",
        None,
    ]


def test_junit_fails_exactly_where_the_gate_does():
    def counts(made):
        root = ElementTree.fromstring(render(made, "junit"))
        return [int(root.get(name)) for name in ("failures", "errors", "skipped")]

    assert counts(GRID) == [1, 0, 2]
    first = GRID.rows[0]
    assert counts(replace(GRID, rows=(first,))) == [0, 0, 1]
    for cells in ((*first.cells[:2], replace(first.cells[2], required=True)), first.cells[2:]):
        untested = replace(GRID, rows=(replace(first, cells=cells),))
        assert (untested.verdict, counts(untested)) == ("not-tested", [0, 1, 0])


def test_many_probes_fit_a_narrow_terminal():
    first = GRID.rows[0]
    wide = replace(first, cells=tuple(replace(first.cells[0], probe=f"probe-number-{n}") for n in range(12)))
    lines = render(replace(GRID, rows=(wide,)), "table", width=80).splitlines()
    assert max(map(len, lines)) <= 80
    assert "\n".join(lines).count("unchanged") == 12


def test_the_pin_can_be_pasted_from_a_narrow_terminal():
    assert REMEDY.pins[0].lines[0] in map(str.strip, render(GRID, "table", width=30).splitlines())


def test_like_hosts_with_one_result_share_a_line_and_a_cause_is_told_once():
    rows = tuple(row(f"node{n}", "virtual:b70", True, kind="b70") for n in range(50))
    text = render(replace(GRID, rows=rows), "table")
    assert "node0, node1, node2 and 47 more" in text
    assert text.count("REGRESSION") == text.count("RUN pip install") == 1


@pytest.mark.parametrize("format", FORMATS)
def test_names_and_reasons_cannot_write_markup_or_leak_credentials(format):
    cell = GridCell(samples.HOSTILE, "none", samples.HOSTILE, "not-tested", reason=samples.SECRET)
    text = render(Grid(samples.HOSTILE, "b", (GridRow(samples.HOSTILE, "none", (cell,)),)), format)
    assert "hunter2" not in text
    assert "\x1b" not in text
    if format in ("markdown", "html"):
        assert "script" not in (markdown_page if format == "markdown" else Page)(text).tags
