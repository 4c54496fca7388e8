import json
from dataclasses import replace

import pytest

from bisect_env.reports import render, sentence
from tests import project
from tests.reports import samples


def first(report):
    return sentence(report.probes[0], report.plan)


def test_one_cause_is_named_with_its_two_adjacent_versions():
    assert first(samples.b70()) == "matrix-aspect: libsycl decides it. Fails up to 2025.3.3, passes from 2026.0.0."


@pytest.mark.parametrize(
    ("values", "failing", "passing", "said"),
    [
        (["2.9", "2.10"], "2.10", "2.9", "Passes up to 2.9, fails from 2.10."),
        (["2.10", "2.9"], "2.10", "2.9", "Passes up to 2.9, fails from 2.10."),
        (["v1", "v2", "system"], "v1", "v2", "Fails up to v1, passes from v2."),
        (["xe@6.16.12", "xe@6.17.8"], "xe@6.16.12", "xe@6.17.8", "Fails up to xe@6.16.12, passes from xe@6.17.8."),
        (["3", "1", "2"], "1", "2", "Fails with 1, passes with 2."),
        (["i915", "xe"], "xe", "i915", "Fails with xe, passes with i915."),
        (["1.0", "distro"], "distro", "1.0", "Fails with distro, passes with 1.0."),
        (["1.0rc1", "1.0"], "1.0rc1", "1.0", "Fails with 1.0rc1, passes with 1.0."),
        (["3fa91c", "81bd07"], "3fa91c", "81bd07", "Fails with 3fa91c, passes with 81bd07."),
        ([None, ""], None, "", 'Fails with null, passes with "".'),
    ],
)
def test_an_order_is_claimed_only_of_versions_that_stand_in_one(values, failing, passing, said):
    assert first(samples.flip(values, failing, passing)) == f"probe: app decides it. {said}"


def test_values_with_an_untestable_one_between_are_no_boundary():
    assert first(samples.gap()).endswith("Fails with 2026.1.2, passes with 2025.3.3.")
    assert "Last working" not in render(samples.gap(), "markdown")


def test_a_source_with_only_some_releases_gives_no_boundary():
    report = samples.flip(["25.0", "25.1"], "25.1", "25.0")
    app, *rest = report.plan.factors
    report = replace(report, plan=replace(report.plan, factors=(replace(app, coarse=True), *rest)))
    assert first(report).endswith("Fails with 25.1, passes with 25.0.")


@pytest.mark.parametrize(
    ("last_good", "said", "adjacent"),
    [("1.0", "Passes up to 1.0, fails from 1.1.", True), ("1.1", "Fails with 1.9, passes with 1.1.", False)],
)
def test_listed_versions_are_adjacent_only_if_their_source_has_none_between(
    program, tmp_path, last_good, said, adjacent
):
    for version in ("1.0", "1.1", "1.5", "1.9"):
        (tmp_path / "app" / version).mkdir(parents=True)
        (tmp_path / "app" / version / "state").write_text(f"{version} {'good' if version <= last_good else 'bad'}")
    factor = "app: {source: {path: 'app/{version}'}, values: ['1.0', '1.1', '1.9']}"
    project.write(tmp_path, factor, run="grep -q good $BISECT_ENV_APP_ROOT/state")
    program("run", "m.yaml", "--out", "out")
    (found,) = json.loads(program("report", "out", "--format", "json").stdout)["probes"]
    assert found["summary"] == f"p: app decides it. {said}"
    assert found["causes"][0]["changes"][0]["adjacent"] == adjacent


def test_a_variable_has_no_order_even_when_its_values_are_numbers():
    assert first(samples.flip(["0", "1"], "1", "0", "env.CACHE")).endswith("Fails with 1, passes with 0.")


def test_a_sweep_tells_its_whole_history():
    told = "Passes up to 2025.2.2, fails from 2025.3.0 to 2026.1.2, passes from 2026.2.0."
    assert first(samples.sweep()) == f"graph-build-time: libsycl decides it. {told}"


def test_one_bad_release_between_good_ones_is_told_as_such():
    story = samples.Story({"app": ["1", "2", "3"]})
    one, two, three = (story.trial({"app": value}, "fail" if value == "2" else "pass") for value in "123")
    report = story.report([story.change("app", three, two)], [story.change("app", one, two)])
    assert first(report).endswith("Passes up to 1, fails with 2, passes from 3.")


def test_an_interaction_says_which_single_changes_fix_it():
    text = render(samples.interaction(), "table")
    assert text.startswith("probe: libsycl and opencl-cpu decide it together.")
    assert "fixes it: move libsycl from 2025.1.1 to 2025.2.0 or opencl-cpu from 2026.1.2 to 2026.2.0." in text


def test_independent_causes_are_told_one_by_one():
    story = samples.Story({"a": ["1", "2"], "b": ["1", "2"]})
    good, a, b = story.trial({}, "pass"), story.trial({"a": "2"}, "fail"), story.trial({"b": "2"}, "fail")
    text = render(story.report([story.change("a", good, a)], [story.change("b", good, b)]), "table")
    assert text.startswith("probe: 2 causes decide it, each on its own: a and b.")
    assert "- a passes up to 1, fails from 2.\n- b passes up to 1, fails from 2.\n" in text
