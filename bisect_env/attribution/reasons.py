"""Rule 6 in words: why there is no cause to name, and what to try next."""

from collections.abc import Sequence

from bisect_env.attribution.deduction import SURE, Deduction, confidence, deviceless
from bisect_env.attribution.ledger import Ledger
from bisect_env.attribution.reading import HANG, LOADER_ERROR, WRONG_OUTPUT
from bisect_env.attribution.space import Point, apart

Words = tuple[str, str]  # the reason, and the next thing to try

RESUME = "Run the same command again to resume."
_LOOK = "Look at it with `bisect-env shell`"


def inconclusive(
    ledger: Ledger, deduction: Deduction, ties: Sequence[Sequence[str]], flaws: Sequence[str]
) -> Words | None:
    """For a probe with no cause. None means that there is no difference."""
    if words := _stopped(ledger, deduction) or _about_ends(ledger, deduction):
        return words
    if flaws:
        return (
            f"The result flips, but no pair of trials shows why: {flaws[0]}.",
            "Something outside the matrix may decide it: make that a factor, or hold it fixed, and run again.",
        )
    if ties:
        names = " and ".join(ties[0])
        return (
            f"The result flips with {names} together, and no stack that has one change without the rest is testable.",
            "Add values that work in a mix, or make one of these factors follow another.",
        )
    if deduction.flips:
        likeliest = max(deduction.flips, key=confidence)
        names = " and ".join(ledger.space.factors[axis].name for step in likeliest.steps for axis in step.axes)
        return (
            f"The trials point at {names}, but confidence stayed at {confidence(likeliest):.2f}, under {SURE}.",
            _steadier(ledger),
        )
    if deduction.unexplained or not deduction.ends or deduction.ends.contrast:
        return "Results differed at first, but repeats tie the difference to no change.", _steadier(ledger)
    return _suspiciously_alike(ledger) if deduction.ends.failing else None


def _steadier(ledger: Ledger) -> str:
    if ledger.probe.metric:
        return "Measure for longer or on a quieter machine, or use --sweep to see whether it got worse gradually."
    return "Make the probe fail more reliably, for instance by repeating its work, or declare its rate with `flaky`."


def _stopped(ledger: Ledger, deduction: Deduction) -> Words | None:
    if ledger.spoiled:
        return f"The GPU seems wedged: {ledger.spoiled.reason}.", "Reset the GPU or reboot, then run the same command."
    if ledger.changed:
        return f"Later trials cannot pair with earlier ones: {ledger.changed}.", "Start again with --fresh."
    if deduction.exhausted:
        return f"After {len(ledger.readings)} trials the results still contradict each other.", _steadier(ledger)
    if deduction.questions:
        return "The run stopped before the search had finished.", RESUME
    return None


def _about_ends(ledger: Ledger, deduction: Deduction) -> Words | None:
    ends = {"baseline": ledger.space.baseline, "candidate": ledger.space.candidate}
    baseline, candidate = map(ledger.tally, ends.values())
    if deviceless(ledger):
        line = ledger.failures(ends["baseline"])[0].signs.failure_line
        return (
            f"Neither end finds a device{f' ({line})' if line else ''}.",
            "Run `bisect-env doctor`, and check the matrix's `device`.",
        )
    if ledger.probe.same_output and len(baseline.failures.get(WRONG_OUTPUT, ())) > 1 and not deduction.flips:
        return (
            "The baseline's own output differs from run to run, so same_output has nothing to compare with.",
            "Keep times and addresses off stdout, or give same_output a tolerance.",
        )
    if deduction.ends:
        return None
    if baseline.way and candidate.way and baseline.way != candidate.way:
        return (
            f"The ends fail in different ways: the baseline with {baseline.way}, the candidate with {candidate.way}.",
            "Choose a baseline or candidate that passes, so that one bug is searched at a time.",
        )
    for name, point in ends.items():
        if ledger.space.excluded(point):
            return f"The {name} is excluded.", f"Choose another {name}, or narrow `exclude`."
        if ledger.blocked(point):
            tally = ledger.tally(point)
            why = tally.untestable[-1].reason if tally.untestable else f"it fails another way ({tally.way})"
            return f"The {name} is untestable: {why}", f"{_LOOK}, and mend it or choose another {name}."
    return None


def _suspiciously_alike(ledger: Ledger) -> Words | None:
    """Failures that every stack shares, but that say more about the machine than about the probe."""
    if ledger.bug == LOADER_ERROR:
        line = ledger.failures(ledger.space.baseline)[0].signs.failure_line
        return (
            f"The probe starts at neither end: {line or LOADER_ERROR}",
            f"{_LOOK}, and add what it lacks as a factor.",
        )
    devices = (value.device for factor in ledger.plan.factors for value in factor.values)
    passed = any(tally.passes for tally in ledger.tallies.values())
    if ledger.bug == HANG and not passed and any(device and device.kind == "real" for device in devices):
        return (
            "Every trial hung, and with no passing stack as a control a wedged GPU would look the same.",
            "Reset the GPU or raise `timeout`, and choose an end that passes.",
        )
    return None


def no_difference(ledger: Ledger, deduction: Deduction) -> Words:
    """What was ruled out, and what was not."""
    space, mode = ledger.space, ledger.plan.mode
    said = [_how_ends_behave(ledger, deduction)]
    if not space.factors:
        return said[0], "Give a factor two values, or a range, to have something to compare."

    rows = [row for _, row in space.rows(space.baseline, range(len(space.factors)))]
    if mode == "sweep":
        said.append("No value of any factor, tried alone, changed that.")
    elif mode == "full" and rows != [space.candidate]:
        said.append("No factor changed that when moved alone.")
    if untestable := sum(map(ledger.blocked, ledger.tallies)):
        said.append(f"{untestable} of the stacks could not be tested.")

    tips = []
    if mode != "sweep":
        if any(len(factor.values) > 2 for factor in space.factors):
            said.append("Values between the ends were not tried.")
        tips.append("--sweep looks between the ends.")
    if mode == "quick" and len(apart(space.baseline, space.candidate)) > 1:
        tips.append("Without --quick each factor is also changed alone.")
    if deduction.ends and deduction.ends.failing:
        tips.append("Add an older or newer value, to find a stack that passes.")
    elif not ledger.probe.metric:
        tips.append("`flaky` looks for a rarer failure.")
    tips.append("What was never varied is not cleared: make it a factor.")
    return " ".join(said), " ".join(tips)


def _how_ends_behave(ledger: Ledger, deduction: Deduction) -> str:
    baseline, candidate = ledger.space.baseline, ledger.space.candidate
    one = baseline == candidate
    if ledger.probe.metric and ledger.bug is None:
        effect = deduction.scale.effect(baseline, candidate)
        if effect is None:
            return f"The ends are the same stack, which was measured {ledger.judged(baseline)} times."
        return (
            f"Neither end is worse than the other by more than {ledger.probe.metric.tolerance * 100:g}% and more than "
            f"noise: the candidate measures {effect.ratio:.3g} times the baseline "
            f"(95% interval {effect.low:.3g} to {effect.high:.3g})."
        )

    def failed(point: Point) -> str:
        return f"{ledger.counts(point)[0]} of {ledger.judged(point)} trials"

    if ledger.counts(baseline)[0] or ledger.counts(candidate)[0]:
        if one:
            return f"The ends are the same stack, which failed ({ledger.bug}) in {failed(baseline)}."
        return (
            f"The ends behave alike: the baseline failed ({ledger.bug}) in {failed(baseline)}, "
            f"and the candidate in {failed(candidate)}."
        )
    runs = min(ledger.judged(baseline), ledger.judged(candidate))
    subject = "The ends are the same stack, which passed" if one else "Both ends passed"
    return f"{subject} {runs} times, which would catch a failure of {ledger.rarest * 100:g}% of runs 99 times in 100."
