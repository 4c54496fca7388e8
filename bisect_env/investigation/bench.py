"""Runs one trial and takes its witness."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from bisect_env import attribution, devices, files, inputs
from bisect_env.errors import MachineError, Untestable
from bisect_env.kernels import Switch
from bisect_env.model.device import Device
from bisect_env.model.launch import HOST, Launch, Observation
from bisect_env.model.layer import Layer
from bisect_env.model.plan import DEVICE, KERNEL_DRIVER, Plan
from bisect_env.model.probe import Probe
from bisect_env.model.stack import Stack
from bisect_env.model.trial import BUILD, LayerWitness, Obstacle, Trial, Witness
from bisect_env.prepare import Assembly, Workshop, wiring
from bisect_env.prepare.supply import NoLayer
from bisect_env.witness import obstacles, owners, trace
from bisect_env.witness.owners import Place, Seen
from bisect_env.witness.system import SystemVersions
from bisect_env.witness.trace import Trace


class Bench:
    def __init__(self, plan: Plan, workshop: Workshop, switch: Switch, cache: Path) -> None:
        self._plan = plan
        self._workshop = workshop
        self._switch = switch
        self._cache = cache
        self._mismatches: dict[str, Obstacle | None] = {}
        self._audit = trace.audit_library(cache)
        self._system = SystemVersions(cache)
        self._watched = {probe.name: inputs.watched(plan, probe) for probe in plan.probes}

    def run(self, number: int, probe: Probe, stack: Stack) -> Trial:
        """The trial with its whole output. Paused if the user has to change the host first."""
        trial = Trial(number, probe.name, stack, witness=Witness(host=self._plan.host))
        device = self._plan.value(stack, DEVICE).device
        if probe.executes and device and device.kind == "virtual":
            reason = f"{probe.name} needs kernels to execute, and a virtual GPU runs none"
            return replace(trial, obstacle=Obstacle(reason, (DEVICE,)))
        try:
            checks = self._switch.enter(stack)
            trial = replace(trial, witness=replace(trial.witness, checks=checks))
            result, damaged = self._attempt(trial, probe)
            if damaged:  # the cache's fault the first time, and the probe's own if it happens again
                result, _ = self._attempt(trial, probe)
            return result
        except Untestable as error:
            blamed = (error.factor,) if isinstance(error, NoLayer) else ()
            return replace(trial, obstacle=Obstacle(error.message, blamed))

    def _attempt(self, trial: Trial, probe: Probe) -> tuple[Trial, bool]:
        """Also tells whether a layer turned out altered, in which case it has been dropped from the cache."""
        plan, workshop = self._plan, self._workshop
        assembly = workshop.assemble(trial.stack, probe)
        device = plan.value(trial.stack, DEVICE).device
        assert device
        gpu, kernel = devices.observe(device)
        kernel_layer = workshop.supply.held(KERNEL_DRIVER, trial.stack) if assembly.run.kernel else None
        layers = {**assembly.layers, **({KERNEL_DRIVER: kernel_layer} if kernel_layer else {})}
        witness = replace(
            trial.witness,
            gpu=gpu,
            image=assembly.image.id,
            glibc=assembly.image.glibc,
            layers={
                name: LayerWitness(it.version, it.digest, it.library_only, it.parts) for name, it in layers.items()
            },
        )
        trial = replace(trial, witness=witness)
        if obstacle := obstacles.too_new(assembly.layers, assembly.image.glibc):
            return replace(trial, obstacle=obstacle), False
        built = workshop.build(assembly, probe)
        if built.failure:
            failed = replace(trial, observation=built.failure, obstacle=Obstacle(_why_not_built(built.failure)))
            return failed, self._altered(assembly, ()) is not None

        launch = wiring.witnessed(workshop.launch(assembly), assembly, self._audit)
        own_files = files.digest([inputs.state(path) for path in self._watched[probe.name]])[:32]
        started = workshop.workspace.renew_scratch()
        observation = self._observe(launch, probe, device)
        found = self._trace(launch, assembly, observation)
        seen = self._identify(found, launch, assembly, started)
        kernel = observation.kernel or kernel
        witness = replace(
            witness,
            kernel=kernel.release,
            module=assembly.attachment.env.get("BISECT_ENV_STAND_IN", kernel.module),
            parameters=kernel.parameters,
            firmware=kernel.firmware,
            build=built.digest,
            build_key=built.key,
            inputs=own_files,
            libraries=tuple(sorted({entry.library for entry in seen}, key=lambda it: (it.path, it.sha256))),
            system=self._system.versions(seen, assembly.image),
        )
        altered = self._altered(assembly, seen)
        obstacle = altered or obstacles.find(seen, found, assembly.layers, assembly.absent, observation)
        if not (obstacle or observation.exit_code == 0 or launch.kernel):
            obstacle = self._mismatch(assembly, seen)
        signs = attribution.read_signs(probe, observation)
        trial = replace(trial, observation=observation, witness=witness, signs=signs, obstacle=obstacle)
        return trial, altered is not None

    def _observe(self, launch: Launch, probe: Probe, device: Device) -> Observation:
        """Warm-up runs share the trial's home. One that does not pass is the trial."""
        runner = self._workshop.runner(launch)
        with devices.kernel_log() if device.kind == "real" and not launch.kernel else nullcontext() as log:
            for _ in range(probe.warmup + 1):
                if (observation := runner.run(launch)).exit_code != 0:
                    self._workshop.workspace.check_disk(observation)
                    return replace(observation, kernel_log=tuple(log.lines())) if log else observation
        return observation

    def _trace(self, launch: Launch, assembly: Assembly, observation: Observation) -> Trace:
        workspace = self._workshop.workspace
        found = trace.read(workspace.log) if workspace.log.is_file() else Trace()
        # The shell itself loads libraries, unless it is busybox, so an empty log means that the witness failed.
        expected = assembly.image.glibc and not (observation.panicked or observation.timed_out)
        if expected and not found.loads and not self._workshop.runner(launch).digest(launch.root, "/bin/busybox"):
            raise MachineError(
                "the trial left no record of what it loaded",
                f"Check that the disk of {workspace.path} has room and is not mounted noexec.",
            )
        return found

    def _identify(self, found: Trace, launch: Launch, assembly: Assembly, started: int) -> tuple[Seen, ...]:
        workspace, runner = self._workshop.workspace, self._workshop.runner(launch)
        places = (
            *(
                Place(it.folder, f"${self._plan.factor(name).variable}_ROOT", name)
                for name, it in assembly.layers.items()
            ),
            *(Place(mount.source, _label(mount.target, assembly), DEVICE) for mount in assembly.attachment.mounts),
            Place(workspace.build, "$BUILD_DIR", BUILD),
            Place(workspace.scratch / "home", "$HOME", BUILD, scratch=True),
            Place(workspace.scratch / "tmp", "$TMPDIR", BUILD, scratch=True),
        )
        mounts = None if launch.root == HOST and not launch.kernel else launch.mounts
        return owners.identify(found, places, mounts, lambda path: runner.digest(launch.root, path), started)

    def _mismatch(self, assembly: Assembly, seen: tuple[Seen, ...]) -> Obstacle | None:
        """A driver that does not fit its compiler fails without saying so, and has to be asked."""
        launch, paths = self._workshop.launch(assembly), [entry.load.path for entry in seen]
        key = files.digest(launch.root, launch.env, paths, [layer.digest for layer in assembly.layers.values()])
        if key not in self._mismatches:
            run = self._workshop.runner(launch).run
            found = devices.mismatch(launch, assembly.layers, paths, base=assembly.base, cache=self._cache, run=run)
            self._mismatches[key] = found
        return self._mismatches[key]

    def _altered(self, assembly: Assembly, seen: tuple[Seen, ...]) -> Obstacle | None:
        supply = self._workshop.supply
        for name, layer in assembly.layers.items():
            loaded = (entry for entry in seen if entry.library.owner == name)
            if file := _rewritten(layer, loaded) or (assembly.image.id == HOST and supply.altered(layer)):
                supply.forget(layer)
                return Obstacle(f"{file} no longer holds the bytes of {name} {layer.version}", (name,))
        return None


def _rewritten(layer: Layer, loaded: Iterable[Seen]) -> Path | None:
    for entry in loaded:
        if entry.file and layer.files.get(str(entry.file.relative_to(layer.folder))) != entry.library.sha256:
            return entry.file
    return None


def _label(target: str, assembly: Assembly) -> str:
    return target.replace(assembly.base, wiring.CONTAINED, 1)


def _why_not_built(failure: Observation) -> str:
    if failure.timed_out:
        return "the build timed out"
    lines = [line.strip() for line in f"{failure.stdout}\n{failure.stderr}".splitlines() if line.strip()]
    stated = [line.partition("bisect-env untestable: ")[2] for line in lines if "bisect-env untestable: " in line]
    telling = stated or [line for line in lines if "error" in line.lower()] or lines[-1:]
    return f"the build failed{f': {telling[0][:300]}' if telling else ''}"
