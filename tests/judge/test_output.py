"""One trial's output and ending."""

from dataclasses import replace

import pytest

from bisect_env import catalog
from bisect_env.judge.outcome import difference
from bisect_env.judge.output import read_output
from bisect_env.model.launch import Observation
from bisect_env.model.probe import Metric, SameOutput
from tests.search.planted import PROBE, cause, plan_of, run

PLAN = plan_of({"a": 8})
NO_DEVICE = Observation(exit_code=1, stderr="terminate called\n  what(): No device of requested type available.\n")


def printing(stdout, code=0, **fields):
    return Observation(exit_code=code, stdout=stdout, **fields)


@pytest.mark.parametrize(
    ("pattern", "observation", "value"),
    [
        (r"([0-9.]+) t/s", printing("1.5 t/s\n2.5 t/s\n", stderr="9 t/s"), 2.5),
        (r"([0-9.]+) t/s", printing("", stderr="9 t/s"), 9),
        (r"took ([0-9.]+)", printing("took 1.25."), 1.25),
        (r"rate \S+", printing("rate 1,234.5"), 1234.5),
        (r"^loss=(\S+)$", printing("x\nloss=-3e-4\ny"), -3e-4),
        (r"loss=(\S+)", printing("loss=1\nloss=unknown"), None),
        (r"loss=(\S+)", printing("nothing"), None),
    ],
)
def test_a_metric_is_the_last_match_and_without_one_the_trial_is_untestable(pattern, observation, value):
    output = read_output(replace(PROBE, metric=Metric(pattern)), observation, catalog.load().messages)
    assert (output.metric, output.undecided is None) == (value, value is not None)


def test_a_metric_may_be_the_probes_own_time():
    ran = Observation(exit_code=0, wall=2.0, cpu=0.5)
    assert [
        read_output(replace(PROBE, metric=Metric(time=it)), ran, catalog.load().messages).metric
        for it in ("wall", "cpu")
    ] == [2.0, 0.5]


def test_notes_facts_and_untestable_are_read_whatever_the_exit_code():
    said = "bisect-env note: hi\nbisect-env fact: driver = 1.3\nx: bisect-env untestable: no such call\n"
    output = read_output(PROBE, printing(said, 1), catalog.load().messages)
    assert (output.notes, output.facts, output.undecided) == (("hi",), {"driver": "1.3"}, "no such call")


@pytest.mark.parametrize(
    "fields", [{"must_print": ("ok",)}, {"must_not_print": ("bad",)}, {"same_output": SameOutput()}]
)
def test_output_that_was_cut_cannot_show_that_something_is_absent(fields):
    output = read_output(replace(PROBE, **fields), printing("head tail", dropped=10), catalog.load().messages)
    assert output.wrong_output is None
    assert "too long" in output.undecided


@pytest.mark.parametrize(
    "fields", [{"must_print": ("^on GPU$",)}, {"must_not_print": ("fall.*back",), "fails_with": "x"}]
)
def test_printing_rules_turn_exit_0_into_a_failure(fields):
    done = run(PLAN, lambda at: printing("falling back\n" if at.a >= 3 else "\non GPU\n"), replace(PROBE, **fields))
    assert (done.causes, done.finding.bug) == ({cause(a=(2, 3))}, "wrong output")


def test_fails_with_narrows_a_failure_and_never_makes_one():
    def fault(at):
        return printing("no matrix", 0) if at.a < 3 else printing("other" if at.a < 5 else "no matrix", 1)

    (change,) = run(PLAN, fault, replace(PROBE, fails_with="no matrix")).finding.causes[0].changes
    assert (change.passing, change.failing, change.untestable) == ("2", "5", ("3", "4"))


@pytest.mark.parametrize(
    ("actual", "tolerance", "same"),
    [
        ("score 0.50004 id a1e-9\n", 5e-5, True),
        ("score  0.50005 id a1e-9\n", 5e-5, True),
        ("score 0.5001 id a1e-9\n", 5e-5, False),
        ("score 0.50004 id a1e-9\n", 0.0, False),
        ("score nan id a1e-9\n", 1.0, False),
        ("score 0.5 id a2e-9\n", 1.0, False),
        ("score 0.5 id a1e-9\nmore\n", 1.0, False),
        ("score 1e9999999999999999999 id a1e-9\n", 1.0, False),
    ],
)
def test_outputs_are_the_same_when_only_numbers_differ_within_the_tolerance(actual, tolerance, same):
    assert (difference("score 0.5 id a1e-9\n", actual, tolerance) is None) == same


@pytest.mark.parametrize("cheap", ["0", "7"])
def test_same_output_compares_with_the_baseline_whichever_end_runs_first(cheap):
    probe = replace(PROBE, same_output=SameOutput(1e-3))

    def fault(at):
        return printing(f"score {1 + at.a * 1e-4 + (at.a >= 5)}\n")

    done = run(PLAN, fault, probe, cost=lambda stack: 1.0 if stack["a"] == cheap else 50.0)
    assert (done.trials[0].stack["a"], done.causes) == (cheap, {cause(a=(4, 5))})


def test_same_output_with_a_baseline_that_never_repeats_itself_is_inconclusive():
    clock = iter(range(1000))
    finding = run(PLAN, lambda at: printing(f"at {next(clock)}"), replace(PROBE, same_output=SameOutput())).finding
    assert finding.conclusion == "inconclusive"
    assert "baseline's own output" in finding.reason


def test_no_device_at_one_end_is_the_bug():
    done = run(PLAN, lambda at: NO_DEVICE if at.a < 3 else at.a == 5)
    assert (done.causes, done.finding.bug) == ({cause(a=(3, 2))}, "no device")


@pytest.mark.parametrize("words", ["vk::Queue::submit: ErrorDeviceLost", "vkQueueWaitIdle: VK_ERROR_DEVICE_LOST"])
def test_a_lost_device_is_one_bug_however_the_program_ends_and_not_any_other_failure(words):
    def trial(at):
        if at.a >= 5:
            return Observation(signal=6, stderr=words) if at.a == 7 else Observation(exit_code=1, stderr=words)
        return at.a == 1

    done = run(PLAN, trial)
    assert (done.causes, done.finding.bug) == ({cause(a=(4, 5))}, "device lost")


@pytest.mark.parametrize(
    ("baseline", "candidate", "outcomes", "words"),
    [
        (NO_DEVICE, NO_DEVICE, ("fail", "fail"), "Neither end finds a device"),
        (printing("", 1), Observation(signal=6), ("fail", "fail"), "different ways"),
        (NO_DEVICE, printing("", 1), ("fail", "fail"), "different ways"),
        (
            printing("no model", 125),
            printing("", 1),
            ("untestable", "fail"),
            "baseline is untestable: exit 125: no model",
        ),
        (printing(""), printing("", 125), ("pass", "untestable"), "candidate is untestable"),
    ],
)
def test_ends_that_cannot_be_compared_are_inconclusive(baseline, candidate, outcomes, words):
    finding = run(PLAN, lambda at: candidate if at.a else baseline).finding
    assert (finding.conclusion, finding.baseline, finding.candidate) == ("inconclusive", *outcomes)
    assert words in finding.reason
    assert finding.next
    assert finding.factors == {"a": "unknown"}
    assert len(finding.trials) <= 10  # each end twice, and the six values between them once


def test_ends_that_fail_alike_clear_nothing():
    finding = run(plan_of({"a": 3, "b": 3}), lambda at: True).finding
    assert (finding.conclusion, finding.baseline, finding.bug) == ("inconclusive", "fail", "exit 1")
    assert finding.factors == {"a": "unknown", "b": "unknown"}
