"""What every format for people says, as blocks: of a finding, and of the run as a whole."""

import re
from collections.abc import Iterator

from bisect_env.model.launch import HOST
from bisect_env.model.plan import DEVICE, IMAGE, KERNEL_DRIVER, Plan
from bisect_env.model.report import Cause, Judged, Remedy, Report
from bisect_env.model.trial import Trial
from bisect_env.reports import rows, sentences
from bisect_env.reports.document import Block, Paragraph, Verbatim, listed
from bisect_env.reports.evidence import Evidence
from bisect_env.reports.text import counted, excerpt, series, shown, stopped

_TOLD = re.compile(r"^bisect-env (note|fact): .*\n?", re.MULTILINE)  # lines that have a list of their own
_FOLDERS = re.compile(r"(?<= )[$/]\S*/")  # of a path; the witness has it whole
_INSTALL = re.compile(r"((?:RUN )?(?:\S*pip install|uv add|poetry add|conda install --yes(?: --prefix \S+)?)) ([^-].*)")
_MOST_SHARED = 8
_MOST_OUTPUTS = 4
_STATES = {
    "paused": "The run is paused until the host is changed, so this is not its last word. The same command resumes it.",
    "interrupted": "The run was interrupted, so this is not its last word. The same command resumes it.",
}


def virtual(plan: Plan) -> dict[str, str]:
    """Each virtual GPU of the plan, with what it cannot show."""
    devices = (value.device for factor in plan.factors if factor.name == DEVICE for value in factor.values)
    return {
        device.name: device.cannot_show or "wrong results, speed, kernel faults"
        for device in devices
        if device and (device.kind == "virtual" or device.cannot_show)
    }


def cautions(report: Report) -> list[Block]:
    """What qualifies every finding: an unfinished run, and what a virtual GPU cannot show."""
    said = [_STATES[report.state]] if report.state in _STATES else []
    by_limit: dict[str, list[str]] = {}
    for name, limit in virtual(report.plan).items():
        by_limit.setdefault(limit, []).append(name)
    for limit, names in by_limit.items():
        subject = f"{series(names)} are virtual GPUs: they" if names[1:] else f"{names[0]} is a virtual GPU: it"
        said.append(stopped(f"{subject} cannot show {limit}"))
    return [Paragraph(text, "warning") for text in said]


def _booted(plan: Plan, trial: Trial) -> bool:
    """The plan tells of a trial whose kernel never came up."""
    declared = KERNEL_DRIVER in trial.stack and plan.value(trial.stack, KERNEL_DRIVER).source is not None
    return declared or trial.observation.kernel is not None


def places(report: Report) -> list[str]:
    """Where the trials ran."""
    trials = [judged.trial for finding in report.probes for judged in finding.trials]
    found = []
    for name, booted in dict.fromkeys((each.stack.get(IMAGE), _booted(report.plan, each)) for each in trials):
        image = report.plan.factor(IMAGE).value(name).image if name else None
        if image is None or image.id == HOST:
            found.append("in a VM over the host's files" if booted else "on the host, with no container")
        else:
            short = image.id.removeprefix("sha256:")[:12]
            found.append(f"{'in a VM over' if booted else 'in containers of'} the image {name} ({short})")
    return found


def setting(report: Report) -> list[Block]:
    """Where the run took place, and what was chosen for the user."""
    total = sum(len(finding.trials) for finding in report.probes)
    where = f"{counted(total, 'trial')} ran {series(places(report), most=6)}." if total else "No trial has run."
    return [Paragraph(where, "quiet"), *(Paragraph(stopped(note), "quiet") for note in report.plan.notes)]


def answer(evidence: Evidence) -> list[Block]:
    """What completes the first sentence."""
    finding = evidence.finding
    said: list[Block] = []
    if finding.reason:
        said.append(Paragraph(stopped(finding.reason)))
    if sentences.told_in_full(evidence) and len(sentences.bugs(finding)) < 2:
        said += [Paragraph(text) for text in sentences.bugs(finding)]
        said += [Paragraph(text) for cause in finding.causes for text in _about(evidence, cause)]
    else:
        each = [" ".join([*sentences.with_bug(evidence, cause), *_about(evidence, cause)]) for cause in finding.causes]
        said += listed("Causes", each, most=40)
    said += [Paragraph(_tie(evidence, group)) for group in finding.tied]
    said += _remedy(evidence)
    if finding.next:
        said.append(Paragraph(f"Next: {stopped(finding.next)}", "strong"))
    return said


def _remedy(evidence: Evidence) -> list[Block]:
    remedy = evidence.finding.remedy
    if remedy is None:
        return []
    held = series(
        (f"{it.factor} {'absent' if it.value is None else f'at {shown(it.value)}'}" for it in remedy.pins), most=6
    )
    is_bad = any(it.shared for it in evidence.plan.factors) and evidence.finding.candidate != "pass"
    end = "your stack" if evidence.plan.fix else "the bad environment" if is_bad else "the failing end"
    state = "Remedy, proved" if remedy.proved else "Remedy, NOT proved"
    lines = pasted(remedy)
    language = "dockerfile" if lines.startswith(("RUN ", "ENV ", "COPY ")) else "sh"
    said: list[Block] = [Paragraph(f"{state}: {end} with only {held}. {stopped(remedy.evidence)}")]
    return [*said, Verbatim("The pin", lines, language)] if lines else said


def pasted(remedy: Remedy) -> str:
    """Packages that require each other must be installed by one command."""
    joined: dict[str, list[str]] = {}
    for line in (line for pin in remedy.pins for line in pin.lines):
        install = _INSTALL.fullmatch(line)
        joined.setdefault(install[1] if install else line, []).extend([install[2]] if install else [])
    return "\n".join(" ".join((start, *more)) for start, more in joined.items())


def _tie(evidence: Evidence, group: tuple[str, ...]) -> str:
    named = [name for name in group if evidence.finding.factors.get(name) == "cause"]
    others = [name for name in group if name not in named]
    if named and others:
        return f"Tied: {series(others)} moved with {series(named)}, and may be what really decides."
    return f"Tied: {series(group)} could not be moved apart, so no one of them is named."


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


def support(evidence: Evidence, width: int, output_lines: int) -> list[Block]:
    """The evidence, and its limits."""
    finding = evidence.finding
    notes = [note for judged in finding.trials for note in judged.trial.output.notes]
    never = ", ".join(f"{name} {shown(value)}" for name, value in finding.never_varied)
    return [
        *rows.table(evidence, width),
        *_proof(evidence),
        *listed("Other factors", _rowless(evidence), most=30),
        *_one_sided(evidence),
        *_untestable(evidence),
        *listed("The probe notes", notes),
        *_facts(evidence),
        *_failure(evidence, output_lines),
        *([Paragraph(f"Never varied, so not cleared: {never}")] if never else []),
    ]


def _proof(evidence: Evidence) -> list[Block]:
    finding = evidence.finding
    said = []
    if finding.bug and not finding.causes and finding.bug not in (finding.reason or ""):
        said.append(sentences.bug(finding.bug))
    if finding.causes:
        said.append(f"Confidence: {series(map(sentences.confidence, finding.causes), most=8)}.")
    # Co-changes are told also for a pair that the table does not show.
    said += [
        f"{change.factor} {shown(change.passing)} / {shown(change.failing)}: {moved}."
        for change in evidence.changes
        if (moved := sentences.co_changes(change)) and rows.marked(evidence, change) is None
    ]
    return [Paragraph(" ".join(said))] if said else []


def _rowless(evidence: Evidence) -> list[str]:
    """The verdicts that neither the table nor the list of what was never varied gives."""
    finding = evidence.finding
    told = {row.changed for row in {row.changed: row for row in finding.rows}.values() if row.outcome != "untestable"}
    told.update(name for group in finding.tied for name in group)
    by_verdict: dict[str, list[str]] = {}
    for name, verdict in finding.factors.items():
        if verdict not in ("held", "cause") and name not in told:
            by_verdict.setdefault(rows.verdict_of(evidence, name), []).append(name)
    return [_alike(names, verdict, shared=names[0] in evidence.shared) for verdict, names in by_verdict.items()]


def _alike(names: list[str], verdict: str, *, shared: bool) -> str:
    listed_names = series(names, most=_MOST_SHARED if shared else None)
    if len(names) == 1:
        return f"{listed_names} is {verdict.replace('bystander', 'a bystander', 1)}"
    return f"{listed_names} are {verdict.replace('bystander', 'bystanders', 1).replace(': it had', ': they had')}"


def _one_sided(evidence: Evidence) -> list[Block]:
    several = len(evidence.changes) > 1
    entries = [
        f"{change.factor}: {entry}" if several else entry for change in evidence.changes for entry in change.one_sided
    ]
    return listed("Seen in only one trial of the pair", [_FOLDERS.sub("", entry) for entry in entries], most=8)


def _untestable(evidence: Evidence) -> list[Block]:
    """The reasons that nothing else has given."""
    finding = evidence.finding
    gaps = (gap for change in evidence.changes for gap in sentences.gaps(evidence, change))
    told = "\n".join([finding.reason or "", *gaps])
    in_rows = {rows.obstacle(evidence, row) for row in finding.rows}
    by_reason: dict[str, list[Judged]] = {}
    for judged in finding.trials:
        if judged.outcome == "untestable":
            by_reason.setdefault(judged.reason or "no reason is known", []).append(judged)
    entries = []
    for reason, group in by_reason.items():
        if reason not in in_rows and reason not in told:
            trial = group[0].trial
            blamed = trial.obstacle.factors if trial.obstacle else ()
            names = blamed or evidence.label(trial.stack)
            stack = series((f"{name}={shown(trial.stack.get(name))}" for name in names), most=4) or "the baseline"
            more = f" and {counted(len(group) - 1, 'more trial')}" if len(group) > 1 else ""
            entries.append(f"{stack} (trial {trial.id}{more}): {reason}")
    return listed("Untestable", entries, most=8)


def fact_changes(evidence: Evidence) -> dict[str, tuple[str | None, str | None]]:
    """What the probe reports otherwise at the candidate than at the baseline."""
    baseline, candidate = evidence.ends()
    if baseline is None or candidate is None:
        return {}
    old, new = baseline.trial.output.facts, candidate.trial.output.facts
    # An end that reported nothing did not get that far, which is no change in any fact.
    keys = {**old, **new} if old and new else {}
    return {key: (old.get(key), new.get(key)) for key in keys if old.get(key) != new.get(key)}


def _facts(evidence: Evidence) -> list[Block]:
    entries = [
        f"{key}: {'(absent)' if old is None else old} -> {'(absent)' if new is None else new}"
        for key, (old, new) in fact_changes(evidence).items()
    ]
    return listed("Facts that changed from baseline to candidate", entries, most=20)


def telling(evidence: Evidence) -> list[Judged]:
    """The trials whose output explains most: a failing one for each bug, else each end that did not pass."""
    first: dict[str | None, Judged] = {}
    for cause in evidence.finding.causes:
        first.setdefault(cause.bug, evidence.pair(cause.changes[0])[1])
    if first:
        return list(first.values())[:_MOST_OUTPUTS]
    return [end for end in evidence.ends() if end and end.outcome != "pass"]


def _failure(evidence: Evidence, count: int) -> list[Block]:
    blocks: list[Block] = []
    seen = set()
    for judged in telling(evidence):
        trial = judged.trial
        streams = (_TOLD.sub("", each) for each in (trial.observation.stdout, trial.observation.stderr))
        text = "\n".join(excerpt(each, count, trial.output.failure_line) for each in streams if each.strip())
        if text and text not in seen:
            seen.add(text)
            kind = "Failing" if judged.outcome == "fail" else "Untestable"
            blocks.append(Verbatim(f"{kind} output, trial {trial.id}", text))
    logged = (judged.trial for judged in (*telling(evidence), *evidence.finding.trials))
    if trial_with_log := next((each for each in logged if each.observation.kernel_log), None):
        log = excerpt("\n".join(trial_with_log.observation.kernel_log), max(count, 12))
        blocks.append(Verbatim(f"Kernel log, trial {trial_with_log.id}", log))
    return blocks
