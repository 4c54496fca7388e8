"""What follows a finding's first sentence: each cause with its error, and the line to paste."""

import re
from collections.abc import Iterable, Iterator

from bisect_env.model.report import Cause, Judged, Pin
from bisect_env.reports import outputs, sentences
from bisect_env.reports.document import Block, Detail, Paragraph, Verbatim, listed
from bisect_env.reports.evidence import Evidence
from bisect_env.reports.text import series, shown, stopped

_INSTALL = re.compile(r"((?:RUN )?(?:\S*pip install|uv add|poetry add|conda install --yes(?: --prefix \S+)?)) ([^-].*)")
_MOST_OUTPUTS = 4


def answer(evidence: Evidence, detail: Detail) -> list[Block]:
    finding = evidence.finding
    said: list[Block] = []
    if finding.reason:
        said.append(Paragraph(stopped(finding.reason)))
    if sentences.told_in_full(evidence) and len(sentences.bugs(evidence)) < 2:
        said += [Paragraph(text) for text in sentences.bugs(evidence)]
        said += [Paragraph(text) for cause in finding.causes for text in _about(evidence, cause)]
    else:
        each = [" ".join([*sentences.with_bug(evidence, cause), *_about(evidence, cause)]) for cause in finding.causes]
        said += listed("Causes", each, most=40)
    said += [Paragraph(_tie(evidence, group)) for group in finding.tied]
    said += _remedy(evidence)
    if finding.next:
        said.append(Paragraph(f"Next: {stopped(finding.next)}", "strong"))
    return [*said, *wrong_outputs(evidence, detail)]


def _about(evidence: Evidence, cause: Cause) -> Iterator[str]:
    if len(cause.changes) > 1:
        yield sentences.fixes(cause)
    for change in cause.changes:
        if effect := sentences.measured(change):
            yield effect
        if untried := sentences.untried(change, evidence.plan):
            yield untried
        if gaps := sentences.gaps(evidence, change):
            yield " ".join([f"The boundary of {change.factor} lies in a gap.", *gaps])


def _tie(evidence: Evidence, group: tuple[str, ...]) -> str:
    named = [name for name in group if evidence.finding.factors.get(name) == "cause"]
    others = [name for name in group if name not in named]
    if named and others:
        return f"Tied: {series(others)} moved with {series(named)}, and may be what really decides."
    return f"Tied: {series(group)} could not be moved apart, so no one of them is named."


def _remedy(evidence: Evidence) -> list[Block]:
    remedy = evidence.finding.remedy
    if remedy is None:
        return unproved(evidence.finding.unproved_pins)
    is_bad = any(it.shared for it in evidence.plan.factors) and evidence.finding.candidate != "pass"
    end = "your stack" if evidence.plan.fix else "the bad environment" if is_bad else "the failing end"
    state = "Remedy, proved" if remedy.proved else "Remedy, NOT proved"
    said = f"{state}: {end} with only {_held(remedy.pins)}. {stopped(remedy.evidence)}"
    return [Paragraph(said), *to_paste(remedy.pins)]


def _held(pins: Iterable[Pin]) -> str:
    return series((f"{it.factor} {'absent' if it.value is None else f'at {shown(it.value)}'}" for it in pins), most=6)


def unproved(pins: tuple[Pin, ...]) -> list[Block]:
    return [Paragraph(f"To have {_held(pins)}, which is not proved as a remedy:"), *to_paste(pins)] if pins else []


def to_paste(pins: Iterable[Pin]) -> list[Block]:
    """Packages that require each other must be installed by one command."""
    joined: dict[str, list[str]] = {}
    for line in (line for pin in pins for line in pin.lines):
        install = _INSTALL.fullmatch(line)
        joined.setdefault(install[1] if install else line, []).extend([install[2]] if install else [])
    text = "\n".join(" ".join((start, *more)) for start, more in joined.items())
    language = "dockerfile" if text.startswith(("RUN ", "ENV ", "COPY ")) else "sh"
    return [Verbatim("", text, language)] if text else []


def telling(evidence: Evidence) -> list[Judged]:
    """The trials whose output explains most: a failing one for each bug, else each end that did not pass."""
    first: dict[str | None, Judged] = {}
    for cause in evidence.finding.causes:
        first.setdefault(cause.bug, evidence.pair(cause.changes[0])[1])
    if first:
        return list(first.values())[:_MOST_OUTPUTS]
    return [end for end in evidence.ends() if end and end.outcome != "pass"]


def wrong_outputs(evidence: Evidence, detail: Detail) -> list[Block]:
    """The expected and the actual output, for each bug that is a wrong one."""
    found = [(judged, it) for judged in telling(evidence) if (it := outputs.departure(evidence, judged))]
    blocks: list[Block] = []
    for judged, departure in found:
        factors = (it.factor for it in evidence.changes if it.pair[1] == judged.trial.id and len(found) > 1)
        lead = series(f"{name} {shown(judged.trial.stack[name])}" for name in factors)
        blocks += outputs.compared(evidence, departure, lead, detail.output_lines // 2)
    return blocks
