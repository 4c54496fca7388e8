"""Decides whether a run goes on or begins anew. Nothing that a folder holds is ever thrown away."""

from dataclasses import replace

from bisect_env import engine, journal, reports
from bisect_env.journal import Journal, Run, RunFolder
from bisect_env.model.events import Notice, OnEvent
from bisect_env.model.launch import HOST
from bisect_env.model.plan import IMAGE, Plan, Value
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
    if images := {value.image.id for value in earlier.plan.factor(IMAGE).values if value.image} - {HOST}:
        with engine.connect() as client:
            if not all(engine.find(client, image) for image in images):
                return "the image that the last one used is gone"
    return None


def _with_secrets(stored: Plan, fresh: Plan) -> Plan:
    """The journal holds no credentials, so those of the unchanged matrix are put back."""
    if redact(repr((fresh.text, fresh.settings, fresh.factors))) == repr((fresh.text, fresh.settings, fresh.factors)):
        return stored
    present = {(factor.name, value.name): value for factor in fresh.factors for value in factor.values}
    sources = {redact(repr(value.source)): value.source for value in present.values()}

    def restored(factor: str, value: Value) -> Value:
        twin = present.get((factor, value.name), value)
        same_image = twin.image and value.image and twin.image.id == value.image.id
        source = sources.get(repr(value.source), value.source)
        return replace(value, source=source, env=twin.env, image=twin.image if same_image else value.image)

    factors = tuple(replace(it, values=tuple(restored(it.name, value) for value in it.values)) for it in stored.factors)
    return replace(stored, factors=factors, probes=fresh.probes, text=fresh.text, settings=fresh.settings)
