"""A report begins with the cause, its error and the line to paste, however much evidence follows."""

import json
from dataclasses import replace

import pytest

from bisect_env.attribution.remedy import unproved_pins
from bisect_env.model.output import OutputMatches
from bisect_env.model.probe import SameOutput
from bisect_env.reports import render
from tests import project
from tests.reports import samples
from tests.reports.readers import FOR_PEOPLE, markdown_page, read


def test_with_no_remedy_the_passing_value_can_be_pasted_and_is_called_unproved(program, tmp_path):
    project.write(tmp_path, "env.A: [a b, c]", run='test "$A" != c || { echo not today; exit 1; }')
    assert program("run", "m.yaml", "--out", "out").stdout.splitlines()[1:4] == [
        'The bug: exit 1. Its last line: "not today".',
        "To have env.A at a b, which is not proved as a remedy:",
        "    export A='a b'",
    ]
    (found,) = json.loads((tmp_path / "out/report.json").read_text())["probes"]
    assert found["remedy"] is None
    assert found["unproved_pins"] == [{"factor": "env.A", "value": "a b", "lines": ["export A='a b'"]}]


@pytest.mark.parametrize(("factor", "passing"), [("env.A", "***"), ("env.A", "two\nlines"), ("app", "1")])
def test_no_line_is_offered_that_would_not_give_the_value(factor, passing):
    report = samples.flip([passing, "2"], "2", passing, factor)
    assert unproved_pins(report.plan, report.probes[0].causes) == ()


@pytest.mark.parametrize("shared", [False, True])
def test_two_causes_among_200_factors_fit_a_screen_and_a_comment(shared):
    report = samples.crowd(shared)
    lines = render(report, "table", width=80).splitlines()
    assert len(lines) <= 25
    assert max(map(len, lines)) <= 80
    assert "198" in "".join(lines)
    markdown = render(report, "markdown")
    assert len(markdown) < 20_000
    assert "left out" not in markdown
    page = render(report, "html")
    assert all(name in page for name in report.probes[0].factors if name.startswith("pip."))


def test_markdown_that_is_too_long_for_a_comment_keeps_every_answer():
    report = samples.b70()
    probes = tuple(replace(report.probes[0], name=f"probe-{number}") for number in range(60))
    text = render(replace(report, probes=probes), "markdown")
    assert len(text) <= 65_536
    assert markdown_page(text).text.count("libsycl decides it.") == 60
    assert "left out" in text


def printing(expected, actual, tolerance=0.0):
    story = samples.Story({"app": ["1", "2"]})
    story.plan = replace(story.plan, probes=(replace(story.plan.probes[0], same_output=SameOutput(tolerance)),))
    passing = story.trial({}, "pass", output=OutputMatches(stdout=expected))
    failing = story.trial("candidate", "fail", output=OutputMatches(stdout=actual))
    return story.report([story.change("app", passing, failing)], bug="wrong output")


@pytest.mark.parametrize("format", FOR_PEOPLE)
def test_a_wrong_output_stands_beside_the_expected_one_with_their_distance(format):
    text = read(printing("a 1.0\nloss 2.0\nsum 100\n", "a 1.001\nloss 2.5\nsum 102\n", 0.01), format)
    assert "differs in 2 of 3 lines. Numbers are at most 2 apart (relative: 0.25); the tolerance is 0.01." in text
    assert "expected, line 2: loss 2.0" in text
    assert "actual, line 2: loss 2.5" in text
    assert "1.001" not in text.partition("Confidence")[0]


@pytest.mark.parametrize(
    ("expected", "actual", "said"),
    [
        ("a\nb\n", "a\n", "actual, line 2: (no such line)"),
        ("x" * 5000 + " yes", "x" * 5000 + " no", "xx no"),
        ("0\n", "1e999\n", "actual, line 1: 1e999"),
        ("0\n", "0.5\n", "at most 0.5 apart."),
        ("ok\n", samples.SECRET, "example.com"),
    ],
    ids=["shorter", "long line", "overflow", "from zero", "secret"],
)
def test_an_odd_output_is_still_shown_where_it_differs(expected, actual, said):
    report = printing(expected, actual)
    assert said in render(report, "table")
    text = render(report, "json")
    assert json.loads(text)["probes"][0]["causes"][0]["output"]["differing"] == 1
    assert "hunter2" not in text
