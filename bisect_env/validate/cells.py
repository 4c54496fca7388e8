"""One cell that differs: find the cause, and prove its remedy."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from bisect_env import catalog
from bisect_env.compare import pins
from bisect_env.compare.between import Compared
from bisect_env.matrix.spec import Matrix
from bisect_env.model.grid import GridCell
from bisect_env.model.plan import IMAGE, Mode
from bisect_env.model.report import Finding, Judged, Pin, Remedy, Report
from bisect_env.model.stack import Stack
from bisect_env.validate.matrices import Matrices

# With a few words on what the matrix is for.
Investigate = Callable[[Matrix, Mode, str, Compared | None], Report]

_RAREST = 0.05


def explain(cell: GridCell, matrices: Matrices, investigate: Investigate) -> GridCell:
    """A regression or a fix with its cause."""
    first, pair = cell.finding, matrices.pair
    assert first
    matrices = _as_flaky_as_seen(matrices, cell)
    # Lifting moves files to other paths. If that changes what an image does, the search has explained something else,
    # and only the packages and variables can be taken apart from the rest.
    for components in dict.fromkeys((pair.components, ())):
        matrix, compared = matrices.taken_apart(components)
        if not (components or pair.variables or compared):
            break
        report = investigate(matrix, "full", "looking for the cause", compared)
        found = report.probes[0]
        same_bug = found.bug == first.bug or report.plan.probes[0].metric is not None
        if (found.baseline, found.candidate) == (first.baseline, first.candidate) and same_bug:
            explained = replace(cell, report=report)
            return explained if IMAGE in explained.causes else replace(explained, reason=None)
        what = " and ".join(components) or "the packages and variables"
        reason = f"The cause may be anything in the images, since they behave otherwise with {what} taken out of them."
        cell = replace(cell, reason=cell.reason or reason)
    return cell


def remedy(cell: GridCell, matrices: Matrices, investigate: Investigate) -> GridCell:
    """A regression with its remedy, where its cause has one."""
    assert cell.report
    factors = cell.report.plan.factors
    followers = {factor.name for factor in factors if factor.follows}
    if not (held := [factor for factor in _to_hold_back(cell.report.probes[0]) if factor not in followers]):
        return cell
    if any(cell.report.plan.factor(name).kind == "package" for name in held):
        return replace(cell, remedy=cell.report.probes[0].remedy)
    matrices, baseline = _as_flaky_as_seen(matrices, cell), cell.report.plan.baseline

    def tried(factors: Sequence[str]) -> Remedy:
        proof = investigate(
            matrices.held_back(factors), "quick", f"proving the next image with {' and '.join(factors)} held back", None
        )
        found = (Pin(factor, baseline[factor], pins.lines(matrices.pair, factor)) for factor in factors)
        return Remedy(tuple(found), *_proof(proof))

    alone = tried(held)
    more = [name for name in _kin(held, matrices.pair.components) if name in baseline]
    if alone.proved or not more:
        return replace(cell, remedy=alone)
    wider = tried([*held, *more])
    return replace(cell, remedy=wider if wider.proved else alone)


def _kin(held: Sequence[str], differing: Sequence[str]) -> list[str]:
    """The others that share a leader with those held: an older driver may not fit its successor's compiler."""
    known = catalog.load()
    leaders = {component.follows or component.name for component in known.among(held)}
    return [it.name for it in known.among(differing) if (it.follows or it.name) in leaders and it.name not in held]


def _trials(report: Report, stack: Stack) -> list[Judged]:
    return [it for it in report.probes[0].trials if it.trial.stack == stack and it.outcome != "untestable"]


def _as_flaky_as_seen(matrices: Matrices, cell: GridCell) -> Matrices:
    """A remedy for a rare failure takes more passes to prove."""
    assert cell.report
    plan = cell.report.plan
    trials = _trials(cell.report, plan.candidate if cell.result == "regression" else plan.baseline)
    rate = sum(it.outcome == "fail" for it in trials) / max(len(trials), 1)
    if plan.probes[0].metric or plan.probes[0].flaky or rate >= 0.5:
        return matrices
    (probe,) = matrices.given.probes
    probe = replace(probe, fields={**probe.fields, "flaky": max(rate, _RAREST)})
    return replace(matrices, given=replace(matrices.given, probes=(probe,)))


def _to_hold_back(finding: Finding) -> list[str]:
    """One change of each cause, and the whole of each tie. Nothing, if the rest of the image would have to stay too."""
    held = list(dict.fromkeys(factor for group in finding.tied for factor in group))
    for cause in sorted(finding.causes, key=lambda cause: len(cause.changes)):
        factors = sorted((change.factor for change in cause.changes), key=lambda factor: factor == IMAGE)
        if not set(factors) & set(held):
            held.append(factors[0])
    return [] if IMAGE in held else held


def _proof(report: Report) -> tuple[bool, str]:
    finding = report.probes[0]
    trials = _trials(report, report.plan.candidate)
    passes = sum(it.outcome == "pass" for it in trials)
    if finding.conclusion == "inconclusive":
        return False, finding.reason or ""
    return finding.candidate == "pass", f"It passed {passes} of {len(trials)} trials"
