"""Decides whether a run goes on or begins anew. Nothing that a folder holds is ever thrown away."""

from dataclasses import replace
from pathlib import Path

from bisect_env import engine, folders, journal, reports
from bisect_env.inputs import changes
from bisect_env.journal import Journal, Masking, Run, RunFolder
from bisect_env.model.events import Notice, OnEvent
from bisect_env.model.launch import HOST
from bisect_env.model.package import Package
from bisect_env.model.plan import IMAGE, Factor, Image, Plan, Value
from bisect_env.plan import fingerprint
from bisect_env.prepare import build_inputs
from bisect_env.redact import MASK
from bisect_env.reports.text import series

MATRIX = "matrix.yaml"
REPORT_FILES = {format: f"report{suffix}" for format, suffix in reports.SUFFIXES.items()}


def start(plan: Plan, folder: RunFolder, on_event: OnEvent, *, fresh: bool) -> Run:
    """The run to work on, which the folder's journal then holds."""
    if folder.has_run:
        damage = None
        try:
            earlier: Run | None = journal.read(folder.path)
        except journal.Damaged as error:
            earlier, damage = error.rest, error.message
        reason = "--fresh was given" if fresh else _why_new(earlier, plan, folder.path) if earlier else damage
        if earlier and not reason:
            run = replace(earlier, plan=_with_secrets(earlier.plan, plan))
            if damage:
                on_event(Notice(f"{damage}. It is kept as {folder.keep_damaged()}; lost trials are run again."))
            if damage or earlier.unmasked:
                Journal.create(folder.path, run)
            on_event(Notice(f"Resuming the run in {folder.path} after {len(earlier.trials)} trials."))
            return run
        own = [MATRIX] if MATRIX in folders.claimed(folder.path) else []
        kept = folder.put_aside([*REPORT_FILES.values(), "machine.json", build_inputs.RECORD, *own])
        on_event(Notice(f"Starting a new run, since {reason}. The last one is kept in {kept}."))
    run = Run(plan, "interrupted", ())
    Journal.create(folder.path, run)
    return run


def _why_new(earlier: Run, plan: Plan, folder: Path) -> str | None:
    if earlier.state == "finished":
        return "the last one finished"
    if not earlier.unmasked:
        plan = Masking(plan).stored_plan()
    if change := fingerprint.change(earlier.plan, plan, earlier.trials):
        return change
    old, new = earlier.plan.inherited_digests, plan.inherited_digests
    if changed := sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name)):
        return f"the shell's {series(changed, most=5)} changed"
    if None in _images(earlier.plan).values():
        return "the image that the last one used is gone"
    if path := build_inputs.changed_since(folder):
        return f"{path}, which a build read, changed"
    return None


def _images(plan: Plan) -> dict[str, Image | None]:
    pinned = {value.image.id for value in plan.factor(IMAGE).values if value.image} - {HOST}
    if not pinned:
        return {}
    with engine.connect() as client:
        return {image: engine.find(client, image) for image in pinned}


def _with_secrets(stored: Plan, fresh: Plan) -> Plan:
    """The journal holds no secrets, so they are put back from the unchanged matrix, the shell and the pinned images."""
    masking = Masking(fresh)
    masked = masking.plan()
    present = {(factor.name, value.name): value for factor in fresh.factors for value in factor.values}
    shown = (value for factor in masked.factors for value in factor.values)
    sources = {one.source: true.source for one, true in zip(shown, present.values(), strict=True)}
    checks = {factor.name: factor.check for factor in fresh.factors}
    images = _images(stored)

    listed = (
        *(fresh.environment.held if fresh.environment else ()),
        *(p for it in present.values() for p in it.packages),
    )
    addresses = {masking.address(it): it for package in listed for it in (package.url, package.index)}

    def package(old: Package) -> Package:
        return replace(old, url=addresses.get(old.url, old.url), index=addresses.get(old.index, old.index))

    def value(factor: str, old: Value) -> Value:
        """A range or a tag may stand for something else by now, and the run keeps what it began with."""
        new = present.get((factor, old.name))
        image = old.image
        if image and new and new.image and new.image.id == image.id:
            image = replace(image, env=new.image.env)
        elif image and (whole := images.get(image.id)):
            image = replace(image, env=whole.env)
        source = sources.get(old.source, old.source)
        if new and new.source and MASK in repr(old.source):
            source = new.source
        packages = tuple(map(package, old.packages))
        return replace(old, image=image, source=source, env=(new or old).env, masked=(), packages=packages)

    def factor(old: Factor) -> Factor:
        return replace(old, values=tuple(value(old.name, it) for it in old.values), check=checks.get(old.name))

    return replace(
        fresh,
        factors=tuple(map(factor, stored.factors)),
        baseline=stored.baseline,
        candidate=stored.candidate,
        exclude=stored.exclude,
        suspects=stored.suspects,
        constraints=stored.constraints,
        environment=fresh.environment
        and stored.environment
        and replace(fresh.environment, held=tuple(map(package, stored.environment.held))),
        host=stored.host,
        notes=stored.notes,
        inputs=changes.resumed(stored, fresh),
    )
