"""One cell: compare the two images, find the cause of a difference, and prove its remedy."""

import re
from collections.abc import Callable
from dataclasses import replace

from bisect_env.fleet import pins
from bisect_env.fleet.plans import Plans
from bisect_env.model.grid import GridCell, Remedy, Result
from bisect_env.model.plan import IMAGE, Plan
from bisect_env.model.report import Finding, Judged, Report
from bisect_env.model.stack import Stack

Investigate = Callable[[Plan, str], Report]  # with a few words on what the plan is for

NEEDS_EXECUTION = "it needs kernels to execute, and a virtual GPU runs none"
# How the stand-ins say so, of a probe that did not declare it.
_ASKS_TO_EXECUTE = re.compile(
    r"needs the GPU to execute|virtual GPU (?:has no memory and runs nothing|only answers queries)"
)
_RAREST = 0.05


def fill(cell: GridCell, plans: Plans, investigate: Investigate) -> GridCell:
    """`cell` with its result, from the two images as they are."""
    first = investigate(plans.as_they_are(), "comparing the images as they are")
    finding = first.probes[0]
    if finding.conclusion == "inconclusive":
        beyond = all(_ASKS_TO_EXECUTE.search(judged.reason or "") for judged in finding.trials)
        reason = NEEDS_EXECUTION if beyond else _in_own_words(finding.reason or "")
        return replace(cell, report=first, required=not beyond, reason=reason)
    if finding.conclusion == "no-difference":
        alike = f"it fails on both images ({finding.bug})" if finding.candidate == "fail" else None
        return replace(cell, result="unchanged", report=first, reason=alike)
    result: Result = "regression" if finding.candidate == "fail" else "fix"
    return replace(cell, result=result, report=first)


def _in_own_words(reason: str) -> str:
    for word, image in (
        ("baseline", "current image"),
        ("candidate", "next image"),
        ("ends", "images"),
        ("end", "image"),
    ):
        reason = reason.replace(f"he {word} ", f"he {image} ").replace(f"either {word} ", f"either {image} ")
    return reason


def explain(cell: GridCell, plans: Plans, investigate: Investigate) -> GridCell:
    """A regression or a fix with its cause, and for a regression the remedy."""
    first = cell.finding
    assert first
    plans = _as_flaky_as_seen(plans, cell)
    if (plan := plans.taken_apart()) is None:
        return cell
    report = investigate(plan, "looking for the cause")
    found = report.probes[0]
    # Lifting moves files to other paths. If that changes what an end does, the search has explained something else.
    same_bug = found.bug == first.bug or plans.probe.metric is not None
    if (found.baseline, found.candidate) != (first.baseline, first.candidate) or not same_bug:
        why = _in_own_words(found.reason or f"it then fails another way ({found.bug})")
        return replace(cell, reason=f"The images could not be taken apart, so the cause may be anything in them. {why}")
    cell = replace(cell, report=report)
    held = _to_hold_back(found)
    if cell.result != "regression" or not held:
        return cell
    proof = investigate(plans.held_back(held), f"proving the next image with {' and '.join(held)} held back")
    proved, evidence = _proof(proof)
    lines = tuple(pins.pin(plans.pair, factor, plan.baseline[factor]) for factor in held)
    return replace(cell, remedy=Remedy(lines, proved, evidence))


def _trials(report: Report, stack: Stack) -> list[Judged]:
    return [it for it in report.probes[0].trials if it.trial.stack == stack and it.outcome != "untestable"]


def _as_flaky_as_seen(plans: Plans, cell: GridCell) -> Plans:
    """A remedy for a rare failure takes more passes to prove."""
    assert cell.report
    plan = cell.report.plan
    trials = _trials(cell.report, plan.candidate if cell.result == "regression" else plan.baseline)
    rate = sum(it.outcome == "fail" for it in trials) / max(len(trials), 1)
    if plans.probe.metric or plans.probe.flaky or rate >= 0.5:
        return plans
    return replace(plans, probe=replace(plans.probe, flaky=max(rate, _RAREST)))


def _to_hold_back(finding: Finding) -> list[str]:
    """One change of each cause is enough to end it. Nothing, if a cause lies in the rest of the image alone."""
    held: list[str] = []
    for cause in sorted(finding.causes, key=lambda cause: len(cause.changes)):
        factors = [change.factor for change in cause.changes if change.factor != IMAGE]
        if not factors:
            return []
        if not set(factors) & set(held):
            held.append(factors[0])
    return held


def _proof(report: Report) -> tuple[bool, str]:
    finding = report.probes[0]
    trials = _trials(report, report.plan.candidate)
    passes = sum(it.outcome == "pass" for it in trials)
    if finding.conclusion == "inconclusive":
        return False, _in_own_words(finding.reason or "")
    return finding.candidate == "pass", f"it passed {passes} of {len(trials)} trials"
