"""Decides whether a run goes on or begins anew. Nothing that a folder holds is ever thrown away."""

from dataclasses import replace

from bisect_env import engine, journal, reports
from bisect_env.journal import Journal, Run, RunFolder
from bisect_env.model.events import Notice, OnEvent
from bisect_env.model.launch import HOST
from bisect_env.model.plan import IMAGE, Image, Plan, Value
from bisect_env.redact import redact

REPORT_FILES = {format: f"report{suffix}" for format, suffix in reports.SUFFIXES.items()}


def start(plan: Plan, folder: RunFolder, on_event: OnEvent, *, fresh: bool) -> Run:
    """The run to work on, which the folder's journal then holds."""
    if folder.has_run:
        damage = None
        try:
            earlier: Run | None = journal.read(folder.path)
        except journal.Damaged as error:
            earlier, damage = error.rest, error.message
        reason = "--fresh was given" if fresh else _why_new(earlier, plan) if earlier else damage
        if earlier and not reason:
            if damage:
                on_event(Notice(f"{damage}. It is kept as {folder.keep_damaged()}; lost trials are run again."))
                Journal.create(folder.path, earlier)
            on_event(Notice(f"Resuming the run in {folder.path} after {len(earlier.trials)} trials."))
            return replace(earlier, plan=_with_secrets(earlier.plan, plan))
        kept = folder.put_aside([*REPORT_FILES.values(), "machine.json"])
        on_event(Notice(f"Starting a new run, since {reason}. The last one is kept in {kept}."))
    run = Run(plan, "interrupted", ())
    Journal.create(folder.path, run)
    return run


def _why_new(earlier: Run, plan: Plan) -> str | None:
    if earlier.state == "finished":
        return "the last one finished"
    before = earlier.plan.fingerprint
    if changed := [name for name, digest in plan.fingerprint.items() if before.get(name, digest) != digest]:
        return f"{' and '.join(changed)} changed"
    if None in _images(earlier.plan).values():
        return "the image that the last one used is gone"
    return None


def _images(plan: Plan) -> dict[str, Image | None]:
    pinned = {value.image.id for value in plan.factor(IMAGE).values if value.image} - {HOST}
    if not pinned:
        return {}
    with engine.connect() as client:
        return {image: engine.find(client, image) for image in pinned}


def _with_secrets(stored: Plan, fresh: Plan) -> Plan:
    """The journal holds no credentials, so they are put back from the unchanged matrix and the pinned images."""
    present = {(factor.name, value.name): value for factor in fresh.factors for value in factor.values}
    sources = {redact(repr(source)): source for source in {value.source for value in present.values()}}
    images = _images(stored)

    def restored(factor: str, value: Value) -> Value:
        if value.image and (whole := images.get(value.image.id)):
            value = replace(value, image=replace(value.image, env=whole.env))
        env = present.get((factor, value.name), value).env
        return replace(value, source=sources.get(repr(value.source), value.source), env=env)

    factors = tuple(replace(it, values=tuple(restored(it.name, value) for value in it.values)) for it in stored.factors)
    return replace(stored, factors=factors, probes=fresh.probes, text=fresh.text, settings=fresh.settings)
