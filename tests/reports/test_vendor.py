"""The Markdown holds what a vendor's issue asks for."""

from dataclasses import replace

import pytest

from bisect_env.model.source import GithubSource, GitSource
from bisect_env.reports import render
from tests.reports import samples
from tests.reports.readers import markdown_page


def links(report):
    return [value for name, value in markdown_page(render(report, "markdown")).attributes if name == "href"]


def test_a_regression_has_its_last_working_and_first_failing_version_and_its_project():
    report = samples.flip(["2.32.7", "2.34.4"], "2.34.4", "2.32.7", "igc")
    assert "Last working\n2.32.7 (trial 2)\n\n\nFirst failing\n2.34.4" in markdown_page(render(report, "markdown")).text
    project = "https://github.com/intel/intel-graphics-compiler"
    assert links(report) == [project, f"{project}/compare/v2.32.7...v2.34.4"]


def test_a_fix_is_compared_from_old_to_new_too():
    report = samples.flip(["2.34.4", "2.32.7"], "2.32.7", "2.34.4", "igc")
    assert "Last failing" in render(report, "markdown")
    assert links(report)[1].endswith("v2.32.7...v2.34.4")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (GithubSource("me/app", "r{version}"), ["https://github.com/me/app/compare/r1...r2"]),
        (GitSource("https://token@github.com/me/app.git", "make"), ["https://github.com/me/app/compare/1...2"]),
        (GitSource("/home/me/app", "make"), []),
    ],
)
def test_a_component_of_the_users_own_is_linked_where_its_source_is_on_github(source, expected):
    report = samples.flip(["1", "2"], "2", "1")
    app, *rest = report.plan.factors
    app = replace(app, values=tuple(replace(value, source=source) for value in app.values))
    assert links(replace(report, plan=replace(report.plan, factors=(app, *rest))))[1:] == expected


def test_it_has_the_hashes_of_both_sides_and_not_of_what_they_share():
    text = render(samples.b70(), "markdown")
    assert samples.sha("2025.3.3") in text
    assert samples.sha("2026.0.0") in text
    assert samples.sha("2.32.7") not in text


def test_it_has_the_matrix_and_the_command_but_not_the_users_folder():
    report = samples.b70()
    text = render(replace(report, plan=replace(report.plan, mode="quick", settings=("env.A=b c",))), "markdown")
    assert "bisect-env run story.yaml --quick --set 'env.A=b c'" in text
    assert report.plan.text in text
    assert "/home/me" not in text


def test_a_long_run_with_long_output_fits_an_issue():
    story = samples.Story({"app": ["1", "2"]})
    failing = story.row(None, {}, "fail", 2000, stdout="x" * 9000 + "\nline" * 9000, stderr=("y" * 900 + "\n") * 90)
    report = story.report([story.change("app", story.row("app", {"app": "2"}, "pass"), failing)])
    assert len(render(report, "markdown")) < 65_536
