"""Ends that are no pair of a passing and a failing stack."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bisect_env.model.launch import Observation
from tests.search.planted import UNTESTABLE, cause, plan_of, raises, run


@st.composite
def stretches(draw):
    """A range's size, and the first and last value of an eighth of it that lies between its ends."""
    size = draw(st.integers(8, 100))
    first = draw(st.integers(1, size - 1 - size // 8))
    return size, first, first + size // 8 - 1


@settings(max_examples=25)
@given(stretches(), st.sampled_from(["full", "quick"]))
def test_a_passing_stretch_of_an_eighth_is_found_between_ends_that_fail_alike(stretch, mode):
    size, first, last = stretch
    done = run(plan_of({"a": size}, mode), lambda at: not first <= at.a <= last)
    assert done.causes == {cause(a=(first, first - 1)), cause(a=(last, last + 1))}


@settings(max_examples=25)
@given(stretches(), st.booleans())
def test_so_it_is_beside_an_untestable_end(stretch, both):
    size, first, last = stretch

    def fault(at):
        return UNTESTABLE if at.a < first or (both and at.a == size - 1 and at.a > last + 1) else at.a > last

    assert run(plan_of({"a": size, "b": 2}), fault).causes == {cause(a=(last, last + 1))}


def test_a_failure_just_short_of_an_untestable_end_is_found():
    done = run(plan_of({"a": 64}), lambda at: UNTESTABLE if at.a > 50 else at.a == 50)
    assert done.causes == {cause(a=(49, 50))}


def test_where_nothing_passes_the_search_ends_soon_and_names_nothing():
    done = run(plan_of({"a": 64, "b": 64}), lambda at: True)
    assert (done.finding.conclusion, done.causes) == ("inconclusive", set())
    assert len(done.trials) <= 50


def test_a_command_that_cannot_start_sends_for_no_release():
    assert run(plan_of({"a": 64}), lambda at: Observation(exit_code=127)).visited("a") == {"0", "63"}


@pytest.mark.parametrize("mode", ["full", "quick"])
def test_a_suspect_shows_a_bug_that_came_and_went(mode):
    plan = plan_of({"a": 40}, mode, suspects=({"a": "5"}, {"a": "21"}))
    done = run(plan, lambda at: raises("ValueError") if 20 <= at.a <= 22 else False)
    assert done.causes == {cause(a=(19, 20)), cause(a=(23, 22))}
