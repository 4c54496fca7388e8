"""What a finding says, in words."""

from itertools import pairwise

from bisect_env.model.plan import UNLISTED, Plan
from bisect_env.model.report import Cause, Change, Effect, Finding
from bisect_env.reports.evidence import Evidence, ranks
from bisect_env.reports.text import own_output, series, shown, stopped

_MOST_BOUNDARIES = 6
_LONGEST_QUOTE = 200


def sentence(finding: Finding, plan: Plan) -> str:
    """The finding in brief, as every format begins. The text is raw: `plain` makes it safe for a terminal."""
    return headline(Evidence(finding, plan))


def headline(evidence: Evidence) -> str:
    finding = evidence.finding
    if finding.conclusion == "inconclusive":
        return f"{finding.name}: inconclusive."
    if finding.conclusion == "no-difference":
        both = {"pass": " Both ends pass.", "fail": " Both ends fail."}.get(finding.baseline or "", "")
        return f"{finding.name}: no difference.{both if finding.baseline == finding.candidate else ''}"
    factors = list(dict.fromkeys(change.factor for change in evidence.changes))
    if len(factors) == 1:
        return f"{finding.name}: {factors[0]} decides it. {_capital(_history(evidence))}."
    if len(finding.causes) == 1:
        return f"{finding.name}: {series(factors)} decide it together. It fails only with {_needs(evidence)}."
    names = series(dict.fromkeys(" + ".join(c.factor for c in cause.changes) for cause in finding.causes), most=6)
    return f"{finding.name}: {len(finding.causes)} causes decide it, each on its own: {names}."


def told_in_full(evidence: Evidence) -> bool:
    """Whether the first sentence gives the values of every change."""
    one_factor = len({change.factor for change in evidence.changes}) == 1
    return len(evidence.changes) <= _MOST_BOUNDARIES if one_factor else len(evidence.finding.causes) == 1


def _capital(phrase: str) -> str:
    return phrase[0].upper() + phrase[1:]


def direction(change: Change, plan: Plan) -> int:
    """1 if the failing value is the newer one, -1 if the passing one is, 0 if they have no known order."""
    rank = ranks(plan.factor(change.factor))
    if change.passing not in rank or change.failing not in rank:
        return 0
    return 1 if rank[change.failing] > rank[change.passing] else -1


def adjacent(change: Change, plan: Plan) -> bool:
    """Whether nothing lies between the two values: no other value, and no release."""
    return not change.untestable and untried(change, plan) is None


def exact_direction(change: Change, plan: Plan) -> int:
    """The direction, but 0 unless the two are adjacent: else the result may flip anywhere between them."""
    return direction(change, plan) if adjacent(change, plan) else 0


def _boundary(change: Change, step: int) -> str:
    passing, failing = shown(change.passing), shown(change.failing)
    if step > 0:
        return f"passes up to {passing}, fails from {failing}"
    if step < 0:
        return f"fails up to {failing}, passes from {passing}"
    return f"fails with {failing}, passes with {passing}"


def _step(evidence: Evidence, change: Change) -> int:
    """The direction, where "up to" and "from" are true: they are not of a factor that flips more than once."""
    alone = all(other == change for other in evidence.changes if other.factor == change.factor)
    return exact_direction(change, evidence.plan) if alone else 0


def _history(evidence: Evidence) -> str:
    """Every boundary of the one factor that decides, as one story where they tell one."""
    changes = list(evidence.changes)
    factor = evidence.plan.factor(changes[0].factor)
    if len(changes) == 1:
        return _boundary(changes[0], exact_direction(changes[0], evidence.plan))
    if len(changes) > _MOST_BOUNDARIES:
        return f"the result flips at {len(changes)} boundaries"
    rank = ranks(factor)
    changes.sort(key=lambda change: rank.get(change.passing, 0) + rank.get(change.failing, 0))
    steps = [exact_direction(change, evidence.plan) for change in changes]
    stacks = [evidence.pair(change)[1].trial.stack for change in changes]
    one_line = all(set(evidence.moved(stacks[0], stack)) <= {factor.name} for stack in stacks)
    if not (one_line and all(a * b == -1 for a, b in pairwise(steps))):
        return "; ".join(_boundary(change, 0) for change in changes)
    sides = [
        (("passes", change.passing), ("fails", change.failing))[::step]
        for change, step in zip(changes, steps, strict=True)
    ]
    spans = [f"{sides[0][0][0]} up to {shown(sides[0][0][1])}"]
    for (_, (verb, first)), ((_, last), _) in pairwise(sides):
        spans.append(f"{verb} with {shown(first)}" if first == last else f"{verb} from {shown(first)} to {shown(last)}")
    return ", ".join([*spans, f"{sides[-1][1][0]} from {shown(sides[-1][1][1])}"])


def _needs(evidence: Evidence, cause: Cause | None = None) -> str:
    """The failing side of each change of an interaction."""
    return series(
        f"{change.factor} {('', 'from ', 'up to ')[_step(evidence, change)]}{shown(change.failing)}"
        for change in (cause or evidence.finding.causes[0]).changes
    )


def described(evidence: Evidence, cause: Cause) -> str:
    """One of several causes."""
    if len(cause.changes) > 1:
        return f"It fails with {_needs(evidence, cause)} together."
    (change,) = cause.changes
    return f"{change.factor} {_boundary(change, _step(evidence, change))}."


def bug(words: str) -> str:
    return f"The bug: {stopped(words)}"


def error(evidence: Evidence, cause: Cause) -> str | None:
    """The bug that a cause decides. An exit code alone tells nothing, so it gets the probe's last words."""
    words = cause.bug or evidence.finding.bug
    seen = evidence.pair(cause.changes[0])[1].trial.observation
    if not words or words != f"exit {seen.exit_code}":
        return words
    last = (own_output(seen.stderr).strip() or own_output(seen.stdout).strip()).rpartition("\n")[2].strip()
    cut = last if len(last) <= _LONGEST_QUOTE else f"{last[:_LONGEST_QUOTE]} [...]"
    return f'{words}. Its last line: "{cut}"' if last else words


def bugs(evidence: Evidence) -> list[str]:
    """A sentence for each different bug that the causes decide."""
    first: dict[str | None, Cause] = {}
    for cause in evidence.finding.causes:
        first.setdefault(cause.bug or evidence.finding.bug, cause)
    return [bug(words) for cause in first.values() if (words := error(evidence, cause))]


def with_bug(evidence: Evidence, cause: Cause) -> list[str]:
    """One of several causes, and the bug that it decides."""
    words = error(evidence, cause)
    return [described(evidence, cause), *([bug(words)] if words else [])]


def fixes(cause: Cause) -> str:
    """Which single changes end an interaction."""
    moves = (f"{c.factor} from {shown(c.failing)} to {shown(c.passing)}" for c in cause.changes)
    return f"Any one of these changes fixes it: move {series(moves, 'or')}."


def interval(effect: Effect) -> str:
    return f"{effect.ratio:.3g} times (95% interval {effect.low:.3g} to {effect.high:.3g})"


def measured(change: Change) -> str | None:
    if change.effect is None:
        return None
    return (
        f"With {change.factor} {shown(change.failing)} the metric is {interval(change.effect)} "
        f"that with {shown(change.passing)}."
    )


def confidence(cause: Cause) -> str:
    # Rounded down: certainty is never claimed by rounding.
    return f"{min(int(cause.confidence * 1000 + 1e-6), 999) / 1000:g}"


def co_changes(change: Change, most: int | None = None) -> str:
    """What moved with the change. Beyond `most`, the rest is counted."""
    details = list(change.details)
    if most is not None and len(details) > most + 1:
        details[most:] = [f"and {len(details) - most} more"]
    told = {detail.partition(" ")[0] for detail in change.details}
    untold = [name for name in change.co_changes if name.partition(" ")[0] not in told]
    if not change.co_changes:
        return "; ".join(details)
    return "with " + "; ".join([*([series(untold, most=most)] if untold else []), *details])


def untried(change: Change, plan: Plan) -> str | None:
    factor = plan.factor(change.factor)
    if None in (change.passing, change.failing) or not factor.skips(change.passing, change.failing):
        return None
    first, last = sorted((change.passing, change.failing), key=factor.position)
    return f"Releases of {factor.name} between {shown(first)} and {shown(last)} were not tried."


def gaps(evidence: Evidence, change: Change) -> list[str]:
    """The values between the two that could not be tried, with why."""
    near = evidence.pair(change)[1].trial.stack
    by_reason: dict[str | None, list[str]] = {}
    for value in (it for it in change.untestable if it != UNLISTED):
        by_reason.setdefault(evidence.why_untestable(change.factor, value, near), []).append(shown(value))
    return [
        stopped(f"{series(values, most=8)} {'is' if len(values) == 1 else 'are'} untestable{f': {why}' if why else ''}")
        for why, values in by_reason.items()
    ]
