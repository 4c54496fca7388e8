"""The `json` format. docs/json.md is its contract: keys are added, and never renamed or left out."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from bisect_env.model.plan import UNLISTED, Plan
from bisect_env.model.report import Cause, Change, Finding, Judged, Report, Row
from bisect_env.model.stack import Stack
from bisect_env.model.trial import Witness
from bisect_env.redact import redact
from bisect_env.reports import outline, outputs, sentences, vendor
from bisect_env.reports.evidence import Evidence

FORMAT = 1
Data = dict[str, Any]


def stream(report: Report) -> Iterator[str]:
    return write(
        {
            "format": FORMAT,
            "name": redact(report.plan.name),
            "state": report.state,
            "virtual": virtual(report.plan),
            "ran": clean(outline.places(report)),
            "notes": clean(report.plan.notes),
            "plan": clean(_plan(report.plan)),
            "probes": [finding(each, report.plan) for each in report.probes],
        }
    )


def write(data: Data) -> Iterator[str]:
    """Indented JSON in pieces, with each trial on one line, so that a long run is never one string in memory."""
    yield from _pieces(data, "\n", expand=True)
    yield "\n"


def _pieces(value: Any, indent: str, expand: bool, key: str = "") -> Iterator[str]:
    inner = indent + "  "
    if expand and isinstance(value, dict) and value:
        for number, (name, item) in enumerate(value.items()):
            yield f"{',' if number else '{'}{inner}{json.dumps(name)}: "
            yield from _pieces(item, inner, expand=True, key=name)
        yield indent + "}"
    elif expand and isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for number, item in enumerate(value):
            yield ("," if number else "[") + inner
            yield from _pieces(item, inner, expand=key not in ("trials", "rows", "never_varied"))
        yield indent + "]"
    else:
        yield json.dumps(value, allow_nan=False)


def clean(value: Any) -> Any:
    """Without credentials, and without the numbers that JSON lacks."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, dict):
        return {redact(name): clean(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [clean(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def virtual(plan: Plan) -> list[Data]:
    return [{"device": name, "cannot_show": limit} for name, limit in outline.virtual(plan).items()]


def _plan(plan: Plan) -> Data:
    return {
        "mode": plan.mode,
        "command": vendor.command(plan),
        "baseline": dict(plan.baseline),
        "candidate": dict(plan.candidate),
        "factors": [
            {
                "name": factor.name,
                "kind": factor.kind,
                "follows": factor.follows,
                "values": [value.name for value in factor.values if value.name != UNLISTED],
            }
            for factor in plan.factors
        ],
    }


def finding(found: Finding, plan: Plan) -> Data:
    """One entry of `probes`. Trials share their stacks and witnesses, so change none of them."""
    evidence = Evidence(found, plan)
    entry: Data = clean(
        {
            "name": found.name,
            "summary": sentences.headline(evidence),
            "conclusion": found.conclusion,
            "reason": found.reason,
            "next": found.next,
            "baseline": found.baseline,
            "candidate": found.candidate,
            "bug": found.bug,
            "causes": [
                {
                    "confidence": cause.confidence,
                    "bug": cause.bug or found.bug,
                    "output": _output(evidence, cause),
                    "changes": [_change(evidence, change) for change in cause.changes],
                }
                for cause in found.causes
            ],
            "remedy": found.remedy and asdict(found.remedy),
            "unproved_pins": [asdict(pin) for pin in found.unproved_pins],
            "factors": found.factors,
            "remarks": found.remarks,
            "tied": found.tied,
            "never_varied": [{"name": name, "value": value} for name, value in found.never_varied],
            "changed_facts": [
                {"name": name, "baseline": old, "candidate": new}
                for name, (old, new) in outline.fact_changes(evidence).items()
            ],
        }
    )
    stacks = {stack: clean(dict(stack)) for stack in (*evidence.by_stack, *(row.stack for row in found.rows))}
    witnesses = {id(judged.trial.witness): judged.trial.witness for judged in found.trials}
    libraries: dict[object, Data] = {}
    seen = {key: _witness(witness, libraries) for key, witness in witnesses.items()}
    entry["rows"] = [_row(row, stacks) for row in found.rows]
    entry["trials"] = [_trial(judged, stacks, seen[id(judged.trial.witness)]) for judged in found.trials]
    return entry


def _output(evidence: Evidence, cause: Cause) -> Data | None:
    found = outputs.departure(evidence, evidence.pair(cause.changes[0])[1])
    return asdict(found) if found else None


def _change(evidence: Evidence, change: Change) -> Data:
    project, link = vendor.owner(change, evidence.plan)
    return {
        "factor": change.factor,
        "passing": change.passing,
        "failing": change.failing,
        "untestable": change.untestable,
        "adjacent": sentences.adjacent(change, evidence.plan),
        "pair": change.pair,
        "with": change.co_changes,
        "effect": asdict(change.effect) if change.effect else None,
        "details": change.details,
        "one_sided": change.one_sided,
        "project": project,
        "compare": link,
    }


def _row(row: Row, stacks: dict[Stack, Data]) -> Data:
    said = {"outcome": row.outcome, "agreeing": row.agreeing, "trials": row.trials, "metric": row.metric}
    return {"changed": clean(row.changed), "stack": stacks[row.stack], **clean({**said, "note": row.note})}


def _trial(judged: Judged, stacks: dict[Stack, Data], witness: Data) -> Data:
    trial = judged.trial
    observation = trial.observation
    said = {
        "outcome": judged.outcome,
        "reason": judged.reason,
        "metric": judged.metric,
        "exit_code": observation.exit_code,
        "signal": observation.signal,
        "timed_out": observation.timed_out,
        "seconds": round(observation.wall, 6),
        "vm": observation.kernel is not None,
        "stdout": observation.stdout,
        "stderr": observation.stderr,
        "kernel_log": observation.kernel_log,
        "notes": trial.output.notes,
        "facts": trial.output.facts,
    }
    return {"id": trial.id, "stack": stacks[trial.stack], **clean(said), "witness": witness}


def _witness(witness: Witness, libraries: dict[object, Data]) -> Data:
    for library in witness.libraries:
        if library not in libraries:
            libraries[library] = clean({"path": library.path, "sha256": library.sha256, "owner": library.owner})
    said = {
        "host": witness.host,
        "gpu": witness.gpu,
        "kernel": witness.kernel,
        "module": witness.module,
        "parameters": witness.parameters,
        "firmware": witness.firmware,
        "image": witness.image,
        "glibc": witness.glibc,
        "build": witness.build,
        "layers": {
            name: {
                "version": layer.version,
                "digest": layer.digest,
                "parts": layer.parts,
                "files": None if layer.files is None else sorted({*layer.files, *layer.build_files}),
            }
            for name, layer in witness.layers.items()
        },
        "system": witness.system,
        "checks": witness.checks,
        "used": witness.used,
    }
    return {**clean(said), "libraries": [libraries[library] for library in witness.libraries]}
