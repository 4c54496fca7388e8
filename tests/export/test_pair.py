from bisect_env.export.pair import choose
from tests.reports import samples


def test_a_steady_failure_is_run_once_and_a_flaky_one_until_it_is_all_but_sure_to_show():
    assert choose(samples.b70(), None, 1).runs == 1
    story = samples.Story({"app": ["1", "2"]})
    failing, _ = story.trial({}, "fail"), story.trial({}, "pass")
    assert choose(story.report([story.change("app", story.trial("candidate", "pass"), failing)]), None, 1).runs == 7


def test_with_only_a_tie_the_two_ends_are_exported():
    story = samples.Story({"a": ["1", "2"], "b": ["1", "2"]})
    story.trial({}, "fail")
    story.trial("candidate", "pass")
    report = story.report(conclusion="inconclusive", baseline="fail", candidate="pass", tied=(("a", "b"),))
    sides = choose(report, None, 1).sides
    assert (sides["passing"].trial.stack, sides["failing"].trial.stack) == (story.plan.candidate, story.plan.baseline)
