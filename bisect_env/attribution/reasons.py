"""Why there is no cause to name, and what to try next."""

from collections.abc import Sequence
from itertools import product

from bisect_env.attribution.hints import likely_reason
from bisect_env.judge.outcome import HANG, LOADER_ERROR, WRONG_OUTPUT
from bisect_env.model.plan import Plan
from bisect_env.model.trial import Trial
from bisect_env.search import turns
from bisect_env.search.bugs import in_words
from bisect_env.search.deduction import SURE, Deduction, confidence, deviceless
from bisect_env.search.history import History
from bisect_env.search.metric.model import MetricModel
from bisect_env.search.minimize import Step
from bisect_env.search.progress import out_of_trials
from bisect_env.search.space import Point, apart

Words = tuple[str, str]  # the reason, and the next thing to try

RESUME = "Run the same command again to resume, with a larger --max-trials if that stopped it."
_LOOK = "Look at it with `bisect-env shell`"
_BEYOND_A_FIX = (
    "The fault may lie in the command itself. If it worked once, give --good with that environment or day. "
    "A --max-trials above 100 looks further."
)
_ODD = 0.05  # the chance of a streak, below which the results are said to follow time
_FILES_NAMED = 3
_MOVES_NAMED = 12
_RECENT = 50  # stacks


def inconclusive(
    history: History, deduction: Deduction, ties: Sequence[Sequence[str]], flaws: Sequence[str]
) -> Words | None:
    """For a probe with no cause. None means that there is no difference."""
    return (
        _stopped(history, deduction)
        or left_behind(history)
        or _output_never_repeats(history, deduction)
        or (None if ties or flaws else _follows_time(history))
        or (None if ties or flaws else _unsteady(deduction))
        or _gave_up(history, deduction)
        or _about_ends(history, deduction)
        or _no_pair(history, deduction, ties, flaws)
        or _never_passed(history)
        or _never_really_ran(history)
    )


def beside_causes(history: History, deduction: Deduction, doubts: Sequence[str]) -> str | None:
    """What a probe with a cause leaves open. `doubts` are factors with which results differed too."""
    if deduction.questions:
        return f"The search for further causes has not finished. {RESUME}"
    if words := _stopped(history, deduction) or left_behind(history):
        return f"Nothing is cleared. {' '.join(words)}"
    if doubts:
        return f"There may be more to it: results also differed with {', '.join(doubts)}, without a sure boundary."
    if history.bug and history.bug.way == HANG and history.slowest_pass >= history.probe.timeout / 2:
        return f"{_timeout_is_close(history)}, so the hang may be a slowdown. Raise `timeout` to tell."
    return None


def left_behind(history: History) -> Words | None:
    files = history.left_behind
    if not files:
        return None
    more = f" and {len(files) - _FILES_NAMED} more" if len(files) > _FILES_NAMED else ""
    return (
        f"Trials could see {', '.join(files[:_FILES_NAMED])}{more} as an earlier trial or build had left it, so "
        "another stack may have decided their results.",
        "Remove what it left, and have the probe write to $BUILD_DIR or $TMPDIR.",
    )


def _output_never_repeats(history: History, deduction: Deduction) -> Words | None:
    baseline = history.tally(history.space.baseline)
    wrong_outputs = sum(len(each) for failure, each in baseline.failures.items() if failure.way == WRONG_OUTPUT)
    if not history.probe.same_output or wrong_outputs < 2 or deduction.flips:
        return None
    return (
        f"The {history.plan.end_names[1]}'s own output differs from run to run, "
        "so same_output has nothing to compare with.",
        "Keep times and addresses off stdout, or give same_output a tolerance.",
    )


def _follows_time(history: History) -> Words | None:
    results = history.results()
    streak = turns.went_bad(results) or turns.oddest_streak(results)
    if streak is None or streak.chance > _ODD:
        return None
    when = (
        f"from trial {streak.first} on"
        if streak.last == results[-1].trial
        else f"from trial {streak.first} to {streak.last}"
    )
    did, otherwise = ("failed", "passed") if streak.failed else ("passed", "failed")
    bug = in_words(history.showing(history.bug.shown_by)[0]) if history.bug else ""
    return (
        f"The result changed with time, and not with the stack: {when} every stack {did}, also those that "
        f"{otherwise} at other times. The failure: {bug}.",
        "Look for what changes on the machine, such as heat, other jobs, a full disk or a file that the probe keeps. "
        "Then run again.",
    )


def _unsteady(deduction: Deduction) -> Words | None:
    """Measurements that changed with time, or that scatter too much to show anything."""
    levels = deduction.noise_model
    if not isinstance(levels, MetricModel):
        return None
    if shift := levels.shift:
        return (
            f"The result changed with time, and not with the stack: from trial {shift.trial} on, the same stacks "
            f"measured {shift.ratio:.3g} times what they had before.",
            "Look for what changes the machine's speed, such as throttling, power saving or other jobs. "
            "Then run again with --fresh.",
        )
    if levels.too_noisy:
        return (
            "The measurements are too noisy to show a slowdown or to rule one out: "
            f"runs of one stack differ by about {levels.scatter:.0%}.",
            "Measure for longer or on a quieter machine, or raise the metric's `tolerance`.",
        )
    return None


def _gave_up(history: History, deduction: Deduction) -> Words | None:
    if not deduction.exhausted:
        return None
    if history.bug is None or out_of_trials(history):
        return f"After {len(history.endings)} trials the results still contradict each other.", _steadier(history)
    results = history.results()
    return (
        f"The probe failed in {sum(it.failed for it in results)} of {len(results)} trials "
        f"({in_words(history.showing(history.bug.shown_by)[0])}), "
        "and no more often on some stacks than chance explains.",
        _steadier(history),
    )


def _no_pair(
    history: History, deduction: Deduction, ties: Sequence[Sequence[str]], flaws: Sequence[str]
) -> Words | None:
    """Results differed, but no pair of trials bears out why."""
    if flaws:
        return (
            f"The result flips, but no pair of trials shows why: {flaws[0]}.",
            "Something outside the matrix may decide it: make that a factor, or hold it fixed, and run again.",
        )
    if ties and all(history.plan.factor(name).kind in ("package", "python") for name in ties[0]):
        return _tied_packages(history, deduction)
    if ties:
        names = " and ".join(ties[0])
        return (
            f"The result flips with {names} together, and no stack that has one change without the rest is testable.",
            "Add values that work in a mix, or make one of these factors follow another.",
        )
    if deduction.flips:
        likeliest = max(deduction.flips, key=confidence)
        names = " and ".join(history.space.factors[axis].name for step in likeliest.steps for axis in step.axes)
        return (
            f"The trials point at {names}, but confidence stayed at {confidence(likeliest):.2f}, under {SURE}.",
            _steadier(history),
        )
    if deduction.unexplained or not deduction.ends or deduction.ends.contrast:
        return "Results differed at first, but repeats tie the difference to no change.", _steadier(history)
    return None


def _tied_packages(history: History, deduction: Deduction) -> Words:
    space = history.space
    step = next(step for flip in deduction.flips for step in flip.steps if len(step.axes) > 1)
    roots = space.rules.roots(step.axes)
    moves = [
        _move(history, axis, step.passing, step.failing) for axis in sorted(step.axes, key=lambda it: it not in roots)
    ]
    required = len(history.paths.corners(step.passing, step.failing)) == 2
    why = "Their requirements do not let them move apart" if required else "No mix of them is testable"
    shown = history.showing(step.failing)
    bug = f" The bug: {in_words(shown[0])}." if shown else ""
    untried = any(abs(step.passing[it] - step.failing[it]) > 1 or _skips(history, step, it) for it in roots)
    between = " Releases between these were not tried." if untried else ""
    return (
        f"It fails once these move together: {_listed(moves)}. {why}, so no one of them is named.{between}{bug}",
        f"Look first at what {space.factors[roots[0]].name} changed between the two.",
    )


def _skips(history: History, step: Step, axis: int) -> bool:
    factor = history.space.factors[axis]
    return factor.skips(*(history.space.name(axis, point[axis]) for point in (step.passing, step.failing)))


def _move(history: History, axis: int, one: Point, other: Point) -> str:
    before, after = (history.space.name(axis, point[axis]) or "null" for point in (one, other))
    return f"{history.space.factors[axis].name} {before} -> {after}"


def _listed(moves: Sequence[str]) -> str:
    more = f" and {len(moves) - _MOVES_NAMED} more" if len(moves) > _MOVES_NAMED else ""
    return ", ".join(moves[:_MOVES_NAMED]) + more


def _steadier(history: History) -> str:
    if history.probe.metric:
        return "Measure for longer or on a quieter machine, or use --sweep to see whether it got worse gradually."
    return "Make the probe fail more reliably, for instance by repeating its work, or declare its rate with `flaky`."


def _stopped(history: History, deduction: Deduction) -> Words | None:
    if history.near_timeout:
        return (
            f"{_timeout_is_close(history)}: a stack that passed has also run into it.",
            f"Raise the probe's `timeout`, to {5 * history.probe.timeout:.3g}s for instance.",
        )
    if history.spoiled:
        what = "GPU" if has_real_gpu(history.plan) else "machine"
        return f"The {what} seems wedged: {history.spoiled.reason}.", after_wedge(history.plan)
    if history.changed:
        return f"Later trials cannot pair with earlier ones: {history.changed}.", "Start again with --fresh."
    if deduction.questions:
        return f"The run stopped before the search had finished.{_so_far(history)}", RESUME
    return None


def _timeout_is_close(history: History) -> str:
    return (
        f"The timeout of {history.probe.timeout:g}s is too close to the normal running time, "
        f"which is up to {history.slowest_pass:.3g}s"
    )


def has_real_gpu(plan: Plan) -> bool:
    return any(value.device and value.device.kind == "real" for factor in plan.factors for value in factor.values)


def after_wedge(plan: Plan) -> str:
    remedy = "Reset the GPU or reboot" if has_real_gpu(plan) else "Clear up what the hang left, or raise `timeout`"
    return f"{remedy}, then run the same command again to go on."


def _so_far(history: History) -> str:
    """The nearest two stacks that passed and failed."""
    passing = [point for point in history.tallies if history.good(point)][-_RECENT:]
    failing = [point for point in history.tallies if history.counts(point)[0]][-_RECENT:]

    def distance(pair: tuple[Point, Point]) -> tuple[int, int]:
        return len(apart(*pair)), sum(abs(a - b) for a, b in zip(*pair, strict=True))

    if not passing or not failing:
        return ""
    one, other = min(product(passing, failing), key=distance)

    changes = _listed([_move(history, axis, one, other) for axis in apart(one, other)])
    return f" Not confirmed: the nearest stacks that passed and failed differ in {changes}."


def _about_ends(history: History, deduction: Deduction) -> Words | None:
    end, first, second = history.plan.end_names
    ends = {first: history.space.baseline, second: history.space.candidate}
    baseline, candidate = map(history.tally, ends.values())
    if deviceless(history):
        line = history.failures(ends[first])[0].output.failure_line
        return (
            f"Neither {end} finds a device{f' ({line})' if line else ''}.",
            "Run `bisect-env doctor`, and check the matrix's `device`.",
        )
    if deduction.ends or deduction.flips or deduction.unexplained:
        return None
    if baseline.usual_failure and candidate.usual_failure and not baseline.passes and not candidate.passes:
        return (
            f"The {end}s fail in different ways, and no stack between them passed: the {first} with "
            f"{in_words(baseline.usual_failure)}, the {second} with {in_words(candidate.usual_failure)}.",
            _advice(history, candidate.usual_failure.trial, "Choose a baseline or candidate that passes."),
        )
    return next(filter(None, (_unusable_end(history, name, point) for name, point in ends.items())), None)


def _unusable_end(history: History, name: str, point: Point) -> Words | None:
    if history.space.excluded(point):
        return f"The {name} is excluded.", f"Choose another {name}, or narrow `exclude`."
    if not history.blocked(point):
        return None
    tally = history.tally(point)
    why = tally.untestable[-1].reason if tally.untestable else None
    if why is None and tally.usual_failure:
        why = f"it fails another way ({in_words(tally.usual_failure)})"
    advice = f"{_LOOK}, and mend it or choose another {name}."
    never_passed = not history.last_pass and not tally.trials[-1].obstacle
    return f"The {name} is untestable: {why}", _advice(history, tally.trials[-1], advice) if never_passed else advice


def _advice(history: History, trial: Trial, otherwise: str) -> str:
    likely = None if history.probe.builtin else likely_reason(history.plan, history.probe, trial)
    return likely or otherwise


def _never_passed(history: History) -> Words | None:
    """A failure that both ends share says nothing of the stack, unless they also pass at times."""
    ends = (history.space.baseline, history.space.candidate)
    stuck = next((end for end in ends if history.counts(end)[0] and not history.counts(end)[1]), None)
    if stuck is None:
        return None
    ending, end = history.showing(stuck)[0], history.plan.end_names[0]
    if history.probe.answers_no(ending.trial.observation.exit_code) and ending.way != LOADER_ERROR:
        return None
    if ending.way == LOADER_ERROR:
        return (
            f"The probe starts at neither {end}: {ending.trial.output.failure_line or LOADER_ERROR}",
            _advice(history, ending.trial, f"{_LOOK}, and add what it lacks as a factor."),
        )
    if ending.way == HANG and not history.last_pass and has_real_gpu(history.plan):
        return (
            "Every trial hung until the timeout. With no passing stack as a control, a wedged GPU would look the same.",
            "Raise `timeout` or reset the GPU, and choose an end that passes.",
        )
    subject = f"Both {end}s fail" if history.last_pass else "The probe never passed"
    if history.plan.fix:
        return (
            f"No change that was tried makes it pass. It fails with {in_words(ending)}.{_tried(history)}",
            _advice(history, ending.trial, _BEYOND_A_FIX),
        )
    further = "" if history.plan.mode == "sweep" else " --sweep tries every value between the ends."
    return (
        f"{subject}, so nothing is cleared. It fails with {in_words(ending)}.",
        _advice(
            history, ending.trial, f"{_LOOK}, or add an older or newer value to find a stack that passes.{further}"
        ),
    )


def _tried(history: History) -> str:
    """What a search for a fix has tried."""
    space = history.space
    positions: dict[int, set[int]] = {}
    for point in history.tallies:
        for axis in apart(space.baseline, point):
            positions.setdefault(axis, set()).add(point[axis])
    said = [
        f"{space.factors[axis].name} ({', '.join(space.name(axis, it) or 'unset' for it in sorted(tried))})"
        for axis, tried in positions.items()
    ]
    return f" Tried: {'; '.join(said)}." if said else " It used nothing that has other releases or switches."


def _never_really_ran(history: History) -> Words | None:
    passes = [trial for tally in history.tallies.values() for trial in tally.passes]
    if not passes or not all(trial.output.swallowed_fatal for trial in passes):
        return None
    return (
        f"The probe exits with 0, but every trial had a swallowed failure: {passes[0].output.swallowed_fatal}.",
        _advice(history, passes[0], f"{_LOOK}. If that failure does not matter, write `|| true` after it."),
    )


def no_difference(history: History, deduction: Deduction) -> Words:
    """What was ruled out, and what was not."""
    space, mode = history.space, history.plan.mode
    said = [_how_ends_behave(history, deduction)]
    if history.plan.fix and deduction.ends and deduction.ends.failing and space.factors:
        return f"{said[0]} No change that was tried makes it pass.{_tried(history)}", _BEYOND_A_FIX
    if history.plan.fix and history.plan.environment and not history.bug:
        return said[0], "It does not fail here. If it fails only at times, give the rate with --flaky."
    if not space.factors:
        return said[0], "Give a factor two values, or a range, to have something to compare."

    rows = [row for _, row in space.rows(space.baseline, range(len(space.factors)))]
    if mode == "sweep":
        said.append("No value of any factor, tried alone, changed that.")
    elif mode == "full" and rows and rows != [space.candidate] and not space.shared:
        said.append("No factor changed that when moved alone.")
    if untestable := sum(map(history.blocked, history.tallies)):
        said.append(f"{untestable} of the stacks could not be tested.")

    if history.harmless:
        said.append(f"Both ends went past a failure: {min(history.harmless)}.")

    tips = []
    if history.slowest_pass >= history.probe.timeout * 3 / 4:
        tips.append(f"{_timeout_is_close(history)}: raise it.")
    if mode != "sweep":
        if any(len(factor.values) > 2 for factor in space.factors):
            some = any(
                at not in ends
                for point in history.tallies
                for at, *ends in zip(point, space.baseline, space.candidate, strict=True)
            )
            said.append(
                f"{'Not all values between the ends were' if some else 'Values between the ends were not'} tried."
            )
        tips.append("--sweep looks between the ends.")
    if mode == "quick" and len(set(apart(space.baseline, space.candidate)) - space.shared) > 1:
        tips.append("Without --quick each factor is also changed alone.")
    if deduction.ends and deduction.ends.failing:
        tips.append("Add an older or newer value, to find a stack that passes.")
    elif not history.probe.metric:
        tips.append("`flaky` looks for a rarer failure.")
    tips.append("What was never varied is not cleared: make it a factor.")
    return " ".join(said), " ".join(tips)


def _how_ends_behave(history: History, deduction: Deduction) -> str:
    baseline, candidate = history.space.baseline, history.space.candidate
    one = baseline == candidate
    if history.probe.metric and history.bug is None:
        effect = deduction.noise_model.effect(baseline, candidate)
        if effect is None:
            return f"The ends are the same stack, which was measured {history.judged(baseline)} times."
        return (
            f"Neither end is worse than the other by more than {history.probe.metric.tolerance * 100:g}% and more than "
            f"noise: the candidate measures {effect.ratio:.3g} times the baseline "
            f"(95% interval {effect.low:.3g} to {effect.high:.3g})."
        )

    def failed(point: Point) -> str:
        return f"{history.counts(point)[0]} of {history.judged(point)} trials"

    if history.counts(baseline)[0] or history.counts(candidate)[0]:
        if one:
            return f"The ends are the same stack, which failed ({deduction.noise_model.bug}) in {failed(baseline)}."
        return (
            f"The ends behave alike: the baseline failed ({deduction.noise_model.bug}) in {failed(baseline)}, "
            f"and the candidate in {failed(candidate)}."
        )
    runs = min(history.judged(baseline), history.judged(candidate))
    subject = "The ends are the same stack, which passed" if one else "Both ends passed"
    return f"{subject} {runs} times, which would catch a failure of {history.rarest * 100:g}% of runs 99 times in 100."
