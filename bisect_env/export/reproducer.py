"""Lays out a reproducer's folder."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from bisect_env import engine, files, folders
from bisect_env.errors import InputError, MachineError
from bisect_env.export import (
    bases,
    contents,
    judging,
    locked,
    packages,
    packing,
    screening,
    stacks,
    supplied,
    templates,
)
from bisect_env.export.pair import TrialPair, choose
from bisect_env.export.screening import Screen
from bisect_env.export.stacks import ExportedStack
from bisect_env.model.events import OnEvent, ignore
from bisect_env.model.launch import HOST
from bisect_env.model.plan import DEVICE, IMAGE, Value
from bisect_env.model.report import Report
from bisect_env.model.source import AptSource, GitSource, PathSource
from bisect_env.reports import markdown, outline, sentences
from bisect_env.reports.document import Block, Heading, Items, Paragraph, Verbatim
from bisect_env.reports.text import series, shown

_NAMES = (
    "README.md", "run.sh", "matrix.yaml", "Dockerfile.passing", "Dockerfile.failing", "passing", "failing", "probe",
    "layers", "images", "keyrings", ".dockerignore", judging.FOLDER, packages.FOLDER,
    contents.LISTING, folders.MARK,
)  # fmt: skip


def export(
    report: Report,
    folder: Path,
    cache: Path,
    on_event: OnEvent = ignore,
    *,
    probe: str | None = None,
    cause: int = 1,
    image: str | None = None,
    offline: bool = False,
) -> list[str]:
    """Write a reproducer into a new or empty `folder`. Returns what its sender should know, in sentences."""
    pair = choose(report, probe, cause)
    stacked = [side.trial.stack for side in pair.sides.values()]
    if image and stacked[0][IMAGE] != stacked[1][IMAGE]:
        raise InputError("the two stacks differ in their image, so --image would make them the same", "Leave it out.")
    with _filling(folder := folder.resolve()), ExitStack() as held:
        client = None
        with suppress(MachineError):
            client = held.enter_context(engine.connect())
        screen = Screen(folder, screening.known_secrets(report.plan))
        found = contents.copy_inputs(pair, screen)
        sides = [_side(pair, name, screen, client, cache, on_event, image, offline, found.start) for name in pair.sides]
        lost = {side.name: side.base.secrets if side.base.carried else {} for side in sides}
        asked = supplied.find(pair, contents.words(pair, found.places), lost)
        for side in sides:
            stacks.write(pair, side, folder, found.start, asked)
        judging.write(pair, asked, folder)
        _lock(pair, sides, folder, found, client)
        limits = [
            *dict.fromkeys(_limits(pair, sides, instead=image is not None, offline=offline)),
            *contents.lacking(pair, found),
            *contents.withheld(screen),
            *(f"For run.sh, set {name} to {what}." for name, what in asked.asked.items()),
        ]
        files.write(folder / "README.md", _readme(report, pair, limits))
        files.write(folder / contents.LISTING, contents.listing(screen))
        files.write(folder / ".dockerignore", "images\n")
        folders.mark(folder)  # so that a reproducer that lies beside a matrix is no input of its probes
        if any(packed.downloads for side in sides for packed in (*side.layers.values(), *side.packages.environment)):
            files.write(folder / "layers" / "assemble.sh", templates.render("assemble.sh"))
        files.write(folder / "run.sh", _run_script(report, pair, sides, asked.asked), 0o755)
    return [*_chosen(report, pair, cause), *contents.told(found, screen), *limits]


@contextmanager
def _filling(folder: Path) -> Iterator[None]:
    """Leaves no half of a reproducer behind."""
    existed = folder.exists()
    try:
        if existed and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(
                f"{folder} exists, and is not an empty folder", "Nothing was changed. Give --to a new or empty folder."
            )
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error
    try:
        yield
    except BaseException as error:
        for name in _NAMES:
            files.remove(folder / name)
        if not existed:
            with suppress(OSError):
                folder.rmdir()
        if isinstance(error, OSError):
            raise MachineError(f"cannot write the reproducer: {error}") from error
        raise


def _side(
    pair: TrialPair,
    name: str,
    screen: Screen,
    client: Any,
    cache: Path,
    on_event: OnEvent,
    image: str | None,
    offline: bool,
    start: str,
) -> ExportedStack:
    plan, trial = pair.evidence.plan, pair.sides[name].trial
    folder = screen.folder
    base = bases.find(client, plan, trial, image, cache)
    assembly = stacks.assemble(pair, name, base.image, folder, cache, on_event)
    # On the host a probe may have used the host's Python, which a small image lacks.
    hosts_python = (
        trial.stack[IMAGE] == HOST
        and plan.environment is None
        and any(
            library.owner == IMAGE and Path(library.path).name.startswith("python3")
            for library in trial.witness.libraries
        )
    )
    if (hosts_python or judging.in_the_image(pair)) and "python3" not in base.programs:
        base = replace(base, packages=(*base.packages, "python3"))
    if offline:
        base = bases.carried(client, base, folder / "images", on_event, builds=assembly.build is not None)
    layers = {
        factor: packing.pack(layer, screen, offline=offline, origin=_origin(plan.value(trial.stack, factor)))
        for factor, layer in assembly.layers.items()
    }
    cwd = str(stacks.working_folder(start))
    packed = packages.pack(
        plan, trial.stack, name, cwd, screen, cache, on_event, offline=offline, instead=image is not None
    )
    return ExportedStack(name, trial.stack, base, assembly, layers, packed)


def _origin(value: Value) -> Path | None:
    if isinstance(value.source, PathSource):
        return Path(value.source.path.replace("{version}", value.version or ""))
    return None


def _lock(pair: TrialPair, sides: list[ExportedStack], folder: Path, found: contents.ProbeFiles, client: Any) -> None:
    carried = {}
    for side in sides:
        for factor, packed in side.layers.items():
            source = pair.evidence.plan.value(side.stack, factor).source
            remote = isinstance(source, GitSource) and not source.repository.startswith("/")
            if not (remote or packing.downloads(side.assembly.layers[factor])):
                carried[factor, side.stack[factor]] = f"layers/{packed.name}"
            elif isinstance(source, AptSource) and source.keyring:
                screening.copy(Path(source.keyring), folder / locked.keyring_place(source.keyring))
    files.write(folder / "matrix.yaml", locked.matrix(pair, carried, found.start, found.places, client))


def _limits(pair: TrialPair, sides: list[ExportedStack], *, instead: bool, offline: bool) -> Iterator[str]:
    """Where the reproducer is not, or needs more than, what ran."""
    plan = pair.evidence.plan
    for side in sides:
        base, witness = side.base, pair.sides[side.name].trial.witness
        if instead or side.stack[IMAGE] == HOST:
            ran = "on the host" if side.stack[IMAGE] == HOST else f"in {side.stack[IMAGE]}"
            yield f"The trials ran {ran}, not in {base.name}. Only run.sh can tell whether they come out alike there."
        if side.packages.environment:
            yield "Its Python is conda-forge's build of the version that ran, or of the nearest one."
        if not base.pinned:
            yield f"{base.name} is not pinned by digest, since no container engine could look it up."
        elif base.local and not offline:
            yield (
                f"{base.name} came from no registry, so it is pinned by its id, and a receiver needs it from "
                "`docker save`. An export made with --offline carries it."
            )
            if base.secrets:
                yield f"`docker save` would give away {series(base.secrets)} of {base.name}; --offline does not."
        for factor, layer in side.assembly.layers.items():
            if factor in witness.layers and witness.layers[factor].digest != layer.digest:
                yield f"The layer of {factor} {shown(side.stack[factor])} has changed since the run."
        if needs := stacks.of_the_host(pair, side.name):
            yield f"The {side.name} stack also needs, on the host: {series(needs)}."
    for variable, path in plan.data.items():
        yield f"Data is never exported: set {variable} to the path of {Path(path).name} for run.sh."


def _chosen(report: Report, pair: TrialPair, cause: int) -> Iterator[str]:
    finding = pair.evidence.finding
    passing, failing = (side.trial.stack for side in pair.sides.values())
    moved = pair.evidence.moved(passing, failing)
    yield (
        f"{finding.name}: "
        + "; ".join(
            f"{verb} with {series((f'{name}={shown(stack[name])}' for name in moved), most=6)}"
            for verb, stack in (("passes", passing), ("fails", failing))
        )
        + "."
    )
    if len(finding.causes) > 1:
        yield f"This is cause {cause} of {len(finding.causes)}; --cause chooses another."
    if others := [each.name for each in report.probes if each.causes and each is not finding]:
        yield f"--probe chooses another probe with a cause: {series(others, 'or')}."


def _readme(report: Report, pair: TrialPair, limits: list[str]) -> str:
    commands = "".join(
        f"\ndocker build -f Dockerfile.{name} -t {name} . && docker run --rm {name}" for name in pair.sides
    )
    how: list[Block] = [
        Heading("To reproduce it"),
        Paragraph(
            "You need Docker. run.sh builds both stacks, runs the probe in each, and exits 0 if they differ as here."
        ),
        Verbatim("", "./run.sh", "sh"),
        Verbatim("Or by hand, where no GPU, data or variable is needed", commands.strip(), "sh"),
        *([Items("Note", tuple(limits))] if limits else []),
    ]
    return markdown.write(
        [*markdown.finding(pair.evidence, outline.cautions(report), 2), *how, *outline.setting(report)]
    )


def _run_script(report: Report, pair: TrialPair, sides: list[ExportedStack], asked: dict[str, str]) -> str:
    plan = report.plan
    devices = [device for side in sides if (device := plan.value(side.stack, DEVICE).device)]
    drivers = {gpu.driver for device in devices for gpu in device.gpus}
    needs = {name: stacks.of_the_host(pair, name) for name in pair.sides}
    cautions = [block.text for block in outline.cautions(report) if isinstance(block, Paragraph)]
    return templates.render(
        "run.sh",
        pair=pair,
        sides=sides,
        judged=judging.in_the_image(pair),
        said=[sentences.headline(pair.evidence), *cautions],
        tag=files.digest(plan.name, pair.probe.name, [(dict(side.stack), side.base.reference) for side in sides])[:12],
        container=plan.container,
        asked=asked,
        data=stacks.data_places(plan),
        nvidia="nvidia" in drivers,
        drm=drivers != {"nvidia"} and any(device.kind in ("real", "virtio") for device in devices),
        needs=needs,
        apart=needs["passing"] != needs["failing"],
    )
