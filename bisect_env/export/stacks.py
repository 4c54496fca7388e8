"""Writes one side of a reproducer: its Dockerfile, and the folder that becomes /bisect-env in its image."""

from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from bisect_env import catalog, files
from bisect_env.export import judging, packing, python, screening, templates
from bisect_env.export.bases import Base
from bisect_env.export.packages import Packages
from bisect_env.export.pair import TrialPair
from bisect_env.export.supplied import Supplied
from bisect_env.model.events import OnEvent
from bisect_env.model.launch import Launch
from bisect_env.model.plan import DEVICE, IMAGE, KERNEL_DRIVER, Factor, Image, Plan, Value
from bisect_env.model.stack import Stack
from bisect_env.prepare import Assembly, Session
from bisect_env.prepare.wiring import CONTAINED
from bisect_env.reports.text import shown


@dataclass(frozen=True)
class ExportedStack:
    name: str  # passing or failing
    stack: Stack
    base: Base
    assembly: Assembly
    layers: dict[str, packing.Packed]  # by factor
    packages: Packages


def assemble(pair: TrialPair, name: str, image: Image, folder: Path, cache: Path, on_event: OnEvent) -> Assembly:
    """Wires a side as a trial in a container, and copies what that would mount, but for layers, inputs and data."""
    plan = pair.evidence.plan

    def elsewhere(value: Value) -> Value:
        """The receiver's GPU is not this machine's."""
        device = value.device and replace(value.device, gpus=())
        return replace(value, image=value.image and image, device=device)

    factors = tuple(
        replace(factor, values=tuple(map(elsewhere, factor.values))) if factor.name in (IMAGE, DEVICE) else factor
        for factor in plan.factors
    )
    (folder / name).mkdir(exist_ok=True)
    moved = replace(
        plan,
        factors=factors,
        folder=str(folder / name),
        file=None,
        data={},
        inherited={},
        known=catalog.load(),
        environment=None,
    )
    with Session(moved, cache, on_event) as session:
        assembly = session.assemble(pair.sides[name].trial.stack, pair.strict_probe)
        for mount in assembly.run.mounts:
            place = PurePosixPath(mount.target)
            if place.is_relative_to(CONTAINED) and not mount.writable and place.parts[2] not in ("layers", "matrix"):
                screening.copy(mount.source, folder / name / place.relative_to(CONTAINED))
    return assembly


def working_folder(start: str) -> PurePosixPath:
    return PurePosixPath(CONTAINED, "matrix", *PurePosixPath(start).parts[1:])


def data_places(plan: Plan) -> dict[str, str]:
    """Where each variable of `data` finds its file in the container."""
    return {variable: f"{CONTAINED}/data/{variable}/{Path(path).name}" for variable, path in plan.data.items()}


def of_the_host(pair: TrialPair, name: str) -> list[str]:
    """What a side had that no image can hold."""
    plan, trial = pair.evidence.plan, pair.sides[name].trial
    device = plan.value(trial.stack, DEVICE).device
    assert device

    def outside(factor: Factor) -> bool:
        value = factor.value(trial.stack[factor.name])
        if factor.name == KERNEL_DRIVER:
            return value.name != "host" and (device.kind != "virtual" or value.release is not None)
        return factor.kind == "host" or (factor.name == DEVICE and device.kind in ("real", "virtio"))

    names = ", ".join(f"{gpu.name} [{gpu.pci_id}]" for gpu in device.gpus)
    return [
        f"{factor.name} {shown(trial.stack[factor.name])}" + (f" ({names})" if factor.name == DEVICE and names else "")
        for factor in filter(outside, plan.factors)
    ]


def write(pair: TrialPair, side: ExportedStack, folder: Path, start: str, supplied: Supplied) -> None:
    """`start` is the matrix's folder, within the reproducer's `probe`; it is empty if the probe has no inputs."""
    assembly, home = side.assembly, folder / side.name
    cwd = working_folder(start)
    commands = f"{pair.probe.build} {pair.probe.run}"

    def script(launch: Launch) -> str:
        launch = python.wired(launch) if side.packages.environment else launch
        given = side.base.image.env
        standing_in = supplied.standing_in(side.name, launch.env)
        env = {name: it for name, it in launch.env.items() if given.get(name) != it and name not in standing_in}
        unset = [
            name for name in (*given, *supplied.asked) if name not in launch.env and name not in supplied.inherited
        ]
        return templates.render(
            "launch.sh",
            folder=cwd,
            command=supplied.word(launch.command),
            env=data_places(pair.evidence.plan) | env,
            unset=unset,
            standing_in=standing_in,
            asked=supplied.asked,
        )

    files.write(home / "probe.sh", script(assembly.run))
    if assembly.build:
        files.write(home / "build.sh", script(assembly.build))
    layers = assembly.layers
    placing = templates.render(
        "place.sh",
        start=cwd,
        covers={path: f"{CONTAINED}/layers/{name}/{it}" for name in layers for path, it in layers[name].covers.items()},
        environment=python.PREFIX,
        aliases=list(python.aliases(pair.evidence.plan, commands, str(cwd))) if side.packages.environment else [],
        hides=[path for layer in layers.values() for path in layer.hides],
        absent=[glob for component in assembly.absent for glob in component.own],
    )
    files.write(home / "place.sh", placing)
    judged = judging.in_the_image(pair)
    files.write(home / "trial.sh", templates.render("trial.sh", probe=pair.strict_probe, judged=judged))
    settings = {"has_inputs": bool(start), "asked": supplied.asked, "judged": judged, "environment": python.PREFIX}
    files.write(folder / f"Dockerfile.{side.name}", templates.render("Dockerfile", side=side, pair=pair, **settings))
