"""The search on steady faults, each given as a formula."""

import math
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bisect_env.attribution import attribute
from bisect_env.model.launch import Observation
from bisect_env.model.plan import Factor, Value
from bisect_env.model.trial import LayerWitness, Obstacle, Witness
from bisect_env.search import estimate
from tests.search.planted import PROBE, UNTESTABLE, Numbers, cause, factor, plan_of, run

MODES = ("quick", "full", "sweep")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("fault", "causes"),
    [
        (lambda at: at.b >= 5, [cause(b=(4, 5))]),
        (lambda at: at.b < 5, [cause(b=(5, 4))]),
        (lambda at: at.a >= 2 and at.c >= 6, [cause(a=(1, 2), c=(5, 6))]),
        (lambda at: at.a < 2 and at.c < 6, [cause(a=(2, 1), c=(6, 5))]),
        (lambda at: at.a >= 2 or at.c >= 6, [cause(a=(1, 2)), cause(c=(5, 6))]),
        (lambda at: at.a >= 1 and at.b >= 7 and at.c >= 3, [cause(a=(0, 1), b=(6, 7), c=(2, 3))]),
        (lambda at: at.a >= 2 and (at.b >= 3 or at.c >= 4), [cause(a=(1, 2), b=(2, 3)), cause(a=(1, 2), c=(3, 4))]),
        (lambda at: at.a >= 6 or (at.b >= 3 and at.c >= 4), [cause(a=(5, 6)), cause(b=(2, 3), c=(3, 4))]),
    ],
)
def test_each_cause_is_found_down_to_adjacent_values(fault, causes, mode):
    done = run(plan_of({"a": 8, "b": 8, "c": 8, "other": 8}, mode), fault)
    assert done.causes == set(causes)
    assert done.finding.conclusion == "attributed"
    assert done.finding.factors["other"] in (("unknown", "cleared") if mode == "quick" else ("cleared",))
    assert all(found.confidence >= 0.95 for found in done.finding.causes)


def test_the_transcript_finds_the_factor_then_its_value_then_confirms_and_changes_the_rest():
    done = run(plan_of({"a": 4, "b": 8}), lambda at: at.b >= 6)
    transcript = " ".join("".join(it.trial.stack.values()) + it.outcome[0] for it in done.finding.trials)
    assert transcript == "00p 37f 30p 07f 03p 05p 06f 05p 06f 05p 06f 36f 35p"
    rows = [(row.changed, "".join(row.stack.values()), row.outcome, row.agreeing) for row in done.finding.rows]
    assert rows == [(None, "06", "fail", 3), ("b", "05", "pass", 3), ("a", "36", "fail", 1)]


@pytest.mark.parametrize("fails", [True, False])
def test_changes_that_cancel_between_the_ends_are_found_by_changing_each_alone(fails):
    plan = plan_of({"a": 6, "b": 6})

    def fault(at):
        return (at.a >= 2 and at.b < 4) != fails

    assert run(replace(plan, mode="quick"), fault).finding.conclusion == ("attributed" if fails else "no-difference")
    found = run(plan, fault).causes
    assert cause(a=(2, 1)) in found if fails else found == {cause(a=(1, 2), b=(4, 3))}


def test_ends_may_be_inner_and_reversed_values():
    plan = plan_of({"a": 12, "b": 5}, baseline={"a": "9", "b": "1"}, candidate={"a": "2", "b": "3"})
    done = run(plan, lambda at: at.a <= 5)
    assert done.causes == {cause(a=(6, 5))}
    assert done.visited("a") <= {str(number) for number in range(2, 10)}
    assert done.finding.factors["b"] == "cleared"


def test_a_factor_on_which_the_ends_agree_joins_the_cause_when_its_row_flips():
    done = run(plan_of({"a": 4, "b": 6}, candidate={"b": "0"}), lambda at: at.a >= 2 and at.b < 3)
    assert done.causes == {cause(a=(1, 2), b=(3, 2))}


def test_null_is_a_value_like_any_other():
    plan = plan_of([Factor("env.X", "env", (Value(None), Value("1"))), factor("a", 3)])
    assert run(plan, lambda at: at["env.X"] == 0).causes == {frozenset({("env.X", "1", None)})}


def test_a_sweep_finds_every_boundary_although_the_ends_agree():
    plan = plan_of({"a": 16, "b": 3}, "sweep")
    done = run(plan, lambda at: 3 <= at.a <= 5 or at.a == 11)
    assert done.causes == {cause(a=(2, 3)), cause(a=(6, 5)), cause(a=(10, 11)), cause(a=(12, 11))}
    assert len(done.visited("a")) == 16
    assert "--sweep" in run(replace(plan, mode="full"), lambda at: 3 <= at.a <= 5).finding.next


@pytest.mark.parametrize("broken", [UNTESTABLE, Observation(signal=11), Obstacle("the build failed")])
def test_untestable_values_are_stepped_around_and_a_gap_is_reported_as_one(broken):
    plan = plan_of({"a": 16, "b": 2})
    assert run(plan, lambda at: broken if 6 <= at.a <= 9 else at.a >= 13).causes == {cause(a=(12, 13))}
    (change,) = run(plan, lambda at: broken if 6 <= at.a <= 9 else at.a >= 8).finding.causes[0].changes
    assert (change.passing, change.failing, change.untestable) == ("5", "10", ("6", "7", "8", "9"))


def test_with_everything_between_untestable_each_value_is_tried_once():
    done = run(plan_of({"a": 40}), lambda at: UNTESTABLE if 0 < at.a < 39 else at.a == 39)
    assert done.causes == {cause(a=(0, 39))}
    assert len(done.trials) <= 38 + 10


def test_a_value_that_is_excluded_in_one_mix_is_tried_in_another():
    plan = plan_of({"a": 8, "b": 2}, exclude=({"a": ("3", "4"), "b": ("0",)},))
    assert run(plan, lambda at: at.a >= 4).causes == {cause(a=(3, 4))}


def test_factors_that_cannot_be_parted_are_tied_and_no_cause_is_named():
    done = run(plan_of({"a": 4, "x": 2, "b": 4}), lambda at: UNTESTABLE if at.a != at.b else at.a >= 2)
    assert (done.finding.conclusion, done.finding.tied) == ("inconclusive", (("a", "b"),))
    assert done.finding.factors == {"a": "tied", "x": "cleared", "b": "tied"}
    assert done.finding.reason
    assert done.finding.next


def test_a_cause_is_found_among_factors_that_cannot_be_parted():
    done = run(plan_of({"a": 2, "x": 5, "b": 2}), lambda at: UNTESTABLE if at.a != at.b else at.x >= 2)
    assert done.causes == {cause(x=(1, 2))}
    assert done.finding.factors == {"a": "unknown", "x": "cause", "b": "unknown"}


def test_a_cause_is_found_in_the_one_inner_mix_that_works():
    works = {(0, 0), (0, 1), (1, 1), (2, 2)}
    done = run(plan_of({"driver": 3, "igc": 3}), lambda at: at.igc == 0 if (at.driver, at.igc) in works else UNTESTABLE)
    assert done.causes == {cause(igc=(1, 0))}


def test_many_factors_with_no_testable_mix_take_a_bounded_number_of_trials():
    plan = plan_of({f"f{index}": 10 for index in range(12)}, "quick")
    ends = ({0}, {9})
    done = run(plan, lambda at: at.f0 == 9 if {at[it.name] for it in plan.factors} in ends else UNTESTABLE)
    assert done.finding.conclusion == "inconclusive"
    assert len(done.trials) < 80


def test_a_follower_is_a_co_change_tied_to_its_leader():
    follower = factor("igc", 3, follows="driver", pinned=("0", "0", "1", "2"))
    done = run(plan_of([follower, factor("driver", 4), factor("x", 2)]), lambda at: at.igc >= 1)
    assert done.causes == {cause(driver=(1, 2))}
    assert done.finding.causes[0].changes[0].co_changes == ("igc",)
    assert (done.finding.factors["igc"], done.finding.tied) == ("tied", (("driver", "igc"),))
    assert run(done.plan, lambda at: at.x).finding.factors["igc"] == "cleared"


def test_exclude_may_name_a_follower():
    follower = factor("igc", 3, follows="driver", pinned=("0", "1", "1", "2"))
    done = run(plan_of([follower, factor("driver", 4)], exclude=({"igc": ("1",)},)), lambda at: at.driver >= 2)
    assert done.finding.causes[0].changes[0].untestable == ("1", "2")


@pytest.mark.parametrize("mode", ["quick", "sweep"])
def test_values_with_identical_bytes_are_tried_once_but_for_the_pair(mode):
    digests = "aaaabbbbbbcccccd"
    values = tuple(Value(str(number), digest=digest) for number, digest in enumerate(digests))
    done = run(
        plan_of([Factor("a", "component", values)], mode),
        lambda at: at.a == 15,
        witness=lambda at: Witness(layers={"a": LayerWitness(str(at.a), digests[at.a])}),
    )
    assert done.causes == {cause(a=(14, 15))}
    assert len(done.visited("a")) <= 5


def test_quick_leaves_unknown_what_it_did_not_move_alone():
    finding = run(plan_of({"a": 4, "b": 4, "c": 4, "d": 4}, "quick"), lambda at: at.a >= 2).finding
    assert (finding.factors["c"], finding.factors["d"]) == ("unknown", "unknown")


def test_a_plan_in_which_nothing_varies_says_so():
    finding = run(plan_of({"a": 1}), lambda at: False).finding
    assert (finding.conclusion, finding.factors, finding.never_varied) == (
        "no-difference",
        {"a": "held"},
        (("a", "0"),),
    )
    assert "same stack" in finding.reason


@pytest.mark.parametrize("mode", MODES)
def test_the_estimate_is_near_the_trials_and_bounds_the_values(mode):
    plan = plan_of({"a": 21, "b": 9, "held": 1}, mode)
    expected = estimate(plan, PROBE)
    for first in range(1, 21):
        done = run(plan, lambda at, first=first: at.a >= first)
        assert math.isclose(len(done.trials), expected.trials, rel_tol=0.3)
        assert all(len(done.visited(name)) <= most for name, most in expected.values.items())
    assert expected.values["a"] == (21 if mode == "sweep" else 7)


@st.composite
def tables(draw):
    """Any steady fault at all: each stack of a small plan passes, fails or is untestable, with no pattern."""
    sizes = draw(st.lists(st.integers(2, 4), min_size=1, max_size=3))
    endings = st.sampled_from(draw(st.sampled_from([(False, True), (False, True, False, True, UNTESTABLE)])))
    table = draw(st.lists(endings, min_size=math.prod(sizes), max_size=math.prod(sizes)))
    names = [f"f{index}" for index in range(len(sizes))]

    def value_of(size):
        return st.integers(0, size - 1).map(str)

    stacks = st.fixed_dictionaries({}, optional={name: value_of(size) for name, size in zip(names, sizes, strict=True)})
    rules = [{name: (value,) for name, value in rule.items()} for rule in draw(st.lists(stacks, max_size=1)) if rule]
    mode = draw(st.sampled_from(MODES))
    plan = plan_of(dict(zip(names, sizes, strict=True)), mode, draw(stacks), draw(stacks), exclude=tuple(rules))
    return plan, lambda at: table[sum(at[name] * math.prod(sizes[:index]) for index, name in enumerate(names))]


def assert_true_flips(plan, fault, finding):
    stacks = {each.trial.id: each.trial.stack for each in finding.trials}
    for change in (change for found in finding.causes for change in found.changes):
        passing, failing = (stacks[number] for number in change.pair)
        assert passing.differences(failing) == (change.factor,)
        assert (passing[change.factor], failing[change.factor]) == (change.passing, change.failing)
        assert (fault(Numbers(plan, passing)), fault(Numbers(plan, failing))) == (False, True)
        assert abs(int(change.passing) - int(change.failing)) == 1 + len(change.untestable)
        for between in (plan.moved(passing, {change.factor: value}) for value in change.untestable):
            assert plan.excluded(between) or fault(Numbers(plan, between)) is UNTESTABLE


@pytest.mark.slow
@given(tables())
@settings(max_examples=300)
def test_for_any_steady_fault_every_reported_change_is_a_true_single_variable_flip(case):
    plan, fault = case
    done = run(plan, fault, limit=600)
    assert_true_flips(plan, fault, done.finding)
    ends = {done.finding.baseline, done.finding.candidate}
    if ends == {"pass", "fail"}:
        assert done.finding.causes or done.finding.tied
    assert (done.finding.conclusion == "attributed") == bool(done.finding.causes)
    assert done.finding.causes or (done.finding.reason and done.finding.next)


@given(tables(), st.data())
@settings(max_examples=50)
def test_an_interrupted_run_says_nothing_wrong_and_resumes_to_the_same_answer(case, data):
    plan, fault = case
    whole = run(plan, fault)
    journal = whole.trials[: data.draw(st.integers(0, max(len(whole.trials) - 1, 0)))]
    finding = attribute(plan, PROBE, journal)
    assert_true_flips(plan, fault, finding)
    resumed = run(plan, fault, journal=journal)
    assert resumed.causes == whole.causes
    if plan.mode != "sweep":
        assert finding.conclusion != "no-difference"
        assert resumed.trials == whole.trials


@pytest.mark.slow
@given(
    st.lists(
        st.dictionaries(st.sampled_from("abcde"), st.integers(1, 5), min_size=1, max_size=3), min_size=1, max_size=3
    )
)
@settings(max_examples=60)
def test_every_smallest_term_of_a_monotone_formula_is_a_cause(terms):
    def implies(term, other):
        return all(term.get(name, 0) >= first for name, first in other.items())

    smallest = [term for term in terms if not any(other != term and implies(term, other) for other in terms)]
    done = run(
        plan_of(dict.fromkeys("abcde", 6), "quick"),
        lambda at: any(all(at[name] >= first for name, first in term.items()) for term in terms),
    )
    assert done.causes == {cause(**{name: (first - 1, first) for name, first in term.items()}) for term in smallest}
