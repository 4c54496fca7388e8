"""What every format for people says, as blocks: of a finding, and of the run as a whole."""

import re

from bisect_env.model.launch import HOST
from bisect_env.model.plan import DEVICE, IMAGE, KERNEL_DRIVER, Plan
from bisect_env.model.report import Judged, Report
from bisect_env.model.trial import Trial
from bisect_env.reports import outputs, rows, sentences
from bisect_env.reports.answer import telling
from bisect_env.reports.document import Block, Detail, Fold, Paragraph, Verbatim, listed
from bisect_env.reports.evidence import Evidence
from bisect_env.reports.text import counted, excerpt, own_output, series, shown, stopped

_LOADED = re.compile(r"only the (passing|failing) trial loaded ")
_MOST_SHARED = 4
_BRIEF = 4  # lines of output, in a format that should fit a screen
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


def support(evidence: Evidence, detail: Detail) -> list[Block]:
    """The evidence, and its limits."""
    notes = [note for judged in evidence.finding.trials for note in judged.trial.output.notes]
    return [
        *rows.table(evidence, detail),
        *_proof(evidence, detail),
        *_other_factors(evidence, detail),
        *_never_varied(evidence, detail),
        *_one_sided(evidence, detail),
        *_untestable(evidence),
        *listed("The probe notes", notes),
        *_facts(evidence),
        *_failure(evidence, detail.output_lines),
    ]


def _never_varied(evidence: Evidence, detail: Detail) -> list[Block]:
    held = [f"{name} {shown(value)}" for name, value in evidence.finding.never_varied]
    most = detail.names and 2 * detail.names
    said = series(held, most=most) if most and len(held) > most + 1 else ", ".join(held)
    return [Paragraph(f"Never varied, so not cleared: {said}")] if held else []


def _proof(evidence: Evidence, detail: Detail) -> list[Block]:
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
        if (moved := sentences.co_changes(change, detail.names)) and rows.marked(evidence, change) is None
    ]
    return [Paragraph(" ".join(said))] if said else []


def _other_factors(evidence: Evidence, detail: Detail) -> list[Block]:
    """The verdicts that neither the table nor the list of what was never varied gives."""
    finding = evidence.finding
    told = {row.changed for row in {row.changed: row for row in finding.rows}.values() if row.outcome != "untestable"}
    by_verdict: dict[str, list[str]] = {}
    for name, verdict in finding.factors.items():
        if verdict not in ("held", "cause") and name not in told and name not in evidence.deciding:
            by_verdict.setdefault(rows.verdict_of(evidence, name), []).append(name)
    most = _MOST_SHARED if evidence.crowded else detail.names
    if evidence.plan.fix:
        tried = [name for names in by_verdict.values() for name in names]
        return [Paragraph(f"Also tried, with no fix: {series(tried, most=most)}.")] if tried else []
    said = [_alike(names, verdict, most) for verdict, names in by_verdict.items()]
    return [Paragraph(stopped(said[0]))] if len(said) == 1 else listed("Other factors", said, most=30)


def _alike(names: list[str], verdict: str, most: int | None) -> str:
    listed_names = series(names, most=most)
    if len(names) == 1:
        return f"{listed_names} is {verdict.replace('bystander', 'a bystander', 1)}"
    return f"{listed_names} are {verdict.replace('bystander', 'bystanders', 1).replace(': it had', ': they had')}"


def _one_sided(evidence: Evidence, detail: Detail) -> list[Block]:
    several = len(evidence.changes) > 1
    entries: list[str] = []
    libraries: list[str] = []
    sides: set[str] = set()
    for change in evidence.changes:
        for entry in change.one_sided:
            loaded = _LOADED.match(entry)
            sides.update(loaded.groups() if loaded else ())
            (libraries if loaded else entries).append(f"{change.factor}: {entry}" if several else entry)
    said = listed("Seen in only one trial of the pair", entries, most=8)
    if not libraries:
        return said
    who = "one trial of the pair" if len(sides) > 1 else f"the {sides.pop()} trial"
    if detail.libraries:
        return [Fold(f"Libraries that only {who} loaded", tuple(map(Paragraph, libraries))), *said]
    return [Paragraph(f"Only {who} loaded some libraries: see the HTML or JSON."), *said]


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


def _is_told(evidence: Evidence, judged: Judged) -> bool:
    """Whether the answer shows what matters of this trial's output, where the screen has no room for more."""
    if outputs.departure(evidence, judged):
        return not judged.trial.observation.stderr.strip()
    return evidence.crowded and bool(evidence.finding.causes and judged.trial.output.error)


def _failure(evidence: Evidence, count: int) -> list[Block]:
    blocks: list[Block] = []
    seen = set()
    for judged in telling(evidence):
        trial = judged.trial
        if count <= _BRIEF and _is_told(evidence, judged):
            continue
        streams = (own_output(each) for each in (trial.observation.stdout, trial.observation.stderr))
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
