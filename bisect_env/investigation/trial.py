"""Runs one trial and takes its witness."""

import os
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from bisect_env import files
from bisect_env.devices import vendors
from bisect_env.devices.backend import FailedTrial
from bisect_env.devices.kernel import driver_versions, kernel_log, observe
from bisect_env.devices.nvidia import driver as nvidia_driver
from bisect_env.errors import MachineError, Untestable
from bisect_env.host import Switch
from bisect_env.inputs.changes import Watch
from bisect_env.journal import Masking
from bisect_env.judge import work
from bisect_env.judge.output import read_output
from bisect_env.model.device import NVIDIA_DRIVER, Device
from bisect_env.model.launch import HOST, Launch, Observation
from bisect_env.model.layer import Layer
from bisect_env.model.plan import DEVICE, GLIBC, IMAGE, KERNEL_DRIVER, Plan
from bisect_env.model.probe import Probe
from bisect_env.model.stack import Stack
from bisect_env.model.trial import BUILD, LayerWitness, Obstacle, Trial, Witness
from bisect_env.prepare import Assembly, Session, python_startup, swallowed, wiring
from bisect_env.prepare.builds import Built
from bisect_env.prepare.bytecode import Bytecode
from bisect_env.prepare.layer_fetcher import NoLayer
from bisect_env.witness import obstacles, owners
from bisect_env.witness.notable import NotableVersions
from bisect_env.witness.owners import Place, Seen
from bisect_env.witness.recorder import Recording
from bisect_env.witness.system import SystemVersions
from bisect_env.witness.trace import Trace
from bisect_env.witness.use import Use
from bisect_env.witness.view import inside, source_of

_ATTEMPTS = 4  # a damaged layer is the cache's fault at first, and the probe's own if it keeps happening


class TrialRunner:
    def __init__(self, plan: Plan, session: Session, switch: Switch, cache: Path) -> None:
        self.plan = plan
        self._bytecode = Bytecode(cache)
        self._session = session
        self._switch = switch
        self._mask = Masking(plan).printed
        self._cache = cache
        self._mismatches: dict[str, Obstacle | None] = {}
        self._build_opened: dict[str, set[str]] = {}
        self._notable = NotableVersions(plan.known, cache)
        self._system = SystemVersions(plan.known, cache)
        self._watches = {probe.name: Watch(plan, probe) for probe in plan.probes}

    def run(self, number: int, probe: Probe, stack: Stack) -> Trial:
        """The trial with its whole output. Paused if the user has to change the host first."""
        trial = Trial(number, probe.name, stack, witness=Witness(host=self.plan.host))
        device = self.plan.value(stack, DEVICE).device
        if probe.executes and device and device.kind == "virtual":
            reason = f"{probe.name} needs kernels to execute, and a virtual GPU runs none"
            return replace(trial, obstacle=Obstacle(reason, (DEVICE,)))
        try:
            checks = self._switch.enter(stack)
            trial = replace(trial, witness=replace(trial.witness, checks=checks))
            for _ in range(_ATTEMPTS):
                result, again = self._attempt(trial, probe)
                if not again:
                    break
            return result
        except Untestable as error:
            blamed = (error.factor,) if isinstance(error, NoLayer) else ()
            return replace(trial, obstacle=Obstacle(error.message, blamed))

    def _attempt(self, trial: Trial, probe: Probe) -> tuple[Trial, bool]:
        """Also tells whether to run it again, as when a layer turned out altered and was dropped from the cache."""
        plan, session = self.plan, self._session
        assembly = session.assemble(trial.stack, probe)
        device = plan.value(trial.stack, DEVICE).device
        assert device
        gpu, kernel = observe(plan.known, device)
        kernel_layer = session.fetcher.held(KERNEL_DRIVER, trial.stack) if assembly.run.kernel else None
        layers = {**assembly.layers, **({KERNEL_DRIVER: kernel_layer} if kernel_layer else {})}
        witness = replace(
            trial.witness,
            gpu=gpu,
            image=assembly.image.id,
            glibc=None if GLIBC in layers else assembly.image.glibc,
            layers={
                name: LayerWitness(it.version, it.digest, it.library_only, it.parts) for name, it in layers.items()
            },
        )
        trial = replace(trial, witness=witness)
        if obstacle := obstacles.too_new(assembly.layers, assembly.image.glibc):
            return replace(trial, obstacle=obstacle), False
        built = session.build(assembly, probe)
        if built.failure:
            failed = replace(trial, observation=built.failure, obstacle=Obstacle(_why_not_built(built.failure)))
            return failed, self._altered(assembly, ()) is not None

        launch = wiring.witnessed(session.launch(assembly), assembly, session.recorder.audit)
        launch = swallowed.watched(launch, probe, f"{assembly.base}/scratch")
        self._watches[probe.name].before_trial()
        started = session.workspace.renew_scratch()
        session.recorder.start(assembly.layers)
        observation = self._observe(launch, probe, device)
        names = (files.digest(dict(trial.stack)), built.key)
        recording = session.recorder.stop(launch, assembly.layers, names, started)
        found = recording.trace
        self._check_trace(found, launch, assembly, observation)
        left_behind = dict.fromkeys((*observation.left_behind, *built.left_behind, *recording.left_behind))
        observation = replace(observation, left_behind=tuple(left_behind))
        seen = self._identify(found, launch, assembly, started)
        opened = self._opened(probe, recording, built)
        kernel = observation.kernel or kernel
        witness = replace(
            witness,
            kernel=kernel.release,
            module=assembly.attachment.env.get("BISECT_ENV_STAND_IN", kernel.module),
            parameters=kernel.parameters,
            firmware=kernel.firmware,
            build=built.digest,
            build_key=built.key,
            inputs=self._watches[probe.name].after_trial(opened),
            libraries=tuple(sorted({entry.library for entry in seen}, key=lambda it: (it.path, it.sha256))),
            system=self._versions(seen, assembly) | ({} if launch.kernel else driver_versions(device.gpus)),
            layers={name: _with_use(name, it, recording, built) for name, it in witness.layers.items()},
            opened=opened,
            preloaded=_preloaded(launch, assembly, found),
        )
        altered = self._altered(assembly, seen)
        witness, strayed = self._with_packages(witness, assembly, launch, found)
        compiled = self._bytecode.keep(found, recording.view)
        session.fetcher.compiled(compiled)
        # Compiling took time that no later trial of this stack will take.
        again = bool(compiled and (observation.timed_out or (probe.metric and observation.exit_code == 0)))
        again = session.startup.must_repeat(session.workspace.scratch, assembly.layers) or again
        obstacle = (
            altered or strayed or obstacles.find(plan.known, seen, found, assembly.layers, assembly.absent, observation)
        )
        if not (obstacle or observation.exit_code == 0 or launch.kernel):
            obstacle = self._mismatch(assembly, seen)
        output = read_output(probe, observation, plan.known.messages)
        output = swallowed.added(
            output, probe, observation, scratch=session.workspace.scratch, folder=Path(plan.folder), mask=self._mask
        )
        if plan.fix or plan.environment:
            kinds = [kind for kind, globs in plan.known.library_kinds.items() if any(it.matches(globs) for it in seen)]
            output = replace(output, work=work.read(observation, kinds, plan.known.messages))
        trial = replace(trial, observation=observation, witness=witness, output=output, obstacle=obstacle)
        return trial, altered is not None or again

    def _versions(self, seen: tuple[Seen, ...], assembly: Assembly) -> dict[str, str]:
        """Of what is known and came from no layer. A notable library may be a component too, as cuBLAS is."""
        found = self._notable.versions(seen, assembly.image)
        others = tuple(it for it in seen if not any(it.matches(self.plan.known.notable[name].files) for name in found))
        found = {name: version for name, version in found.items() if not self.plan.has(name.lower())}
        return found | self._system.versions(others, assembly.image)

    def _with_packages(
        self, witness: Witness, assembly: Assembly, launch: Launch, found: Trace
    ) -> tuple[Witness, Obstacle | None]:
        """Also tells of a copy of a package that the probe got in place of the stack's."""
        scratch, packages = self._session.workspace.scratch, assembly.packages
        if kept := python_startup.kept(scratch):
            layers = {
                name: replace(it, parts={k: v for k, v in it.parts.items() if k not in kept})
                for name, it in witness.layers.items()
            }
            witness = replace(witness, layers=layers)
        witness = replace(witness, replaced=python_startup.replaced(scratch))
        if packages is None:
            return witness, python_startup.obstacle(scratch)
        packages.after(found)
        varies_glibc = any(it.path.endswith("/libc.so.6") and it.owner != IMAGE for it in witness.libraries)
        witness = replace(
            witness,
            used=packages.used(found) if found.complete else None,
            glibc=None if varies_glibc else witness.glibc,
        )
        return witness, python_startup.obstacle(scratch) or packages.obstacle(found, launch)

    def _observe(self, launch: Launch, probe: Probe, device: Device) -> Observation:
        """Warm-up runs share the trial's home. One that does not pass is the trial."""
        runner = self._session.runner(launch)
        with kernel_log() if device.kind == "real" and not launch.kernel else nullcontext() as log:
            for _ in range(probe.warmup + 1):
                if (observation := runner.run(launch)).exit_code != 0:
                    self._session.workspace.check_disk(observation)
                    return replace(observation, kernel_log=tuple(log.lines())) if log else observation
        return observation

    def _check_trace(self, found: Trace, launch: Launch, assembly: Assembly, observation: Observation) -> None:
        workspace = self._session.workspace
        # The shell itself loads libraries, unless it is busybox, so an empty log means that the witness failed.
        expected = assembly.image.glibc and not (observation.panicked or observation.timed_out)
        if expected and not found.loads and not self._session.runner(launch).digest(launch.root, "/bin/busybox"):
            raise MachineError(
                "the trial left no record of what it loaded",
                f"Check that the disk of {workspace.path} has room and is not mounted noexec.",
            )

    def _opened(self, probe: Probe, recording: Recording, built: Built) -> tuple[str, ...] | None:
        if not (recording.trace.complete and built.complete):
            return None
        if built.key not in self._build_opened:
            read = (path for path, it in built.inputs.items() if it.aspect == "content" and it.state)
            self._build_opened[built.key] = self._inputs_among(read, probe)
        paths = filter(None, (recording.view.on_host(source_of(path)) for path in recording.trace.read_or_run()))
        return tuple(sorted(self._build_opened[built.key] | self._inputs_among(paths, probe)))

    def _inputs_among(self, paths: Iterable[str], probe: Probe) -> set[str]:
        """Each under the name by which it was opened, and under its real one."""
        known, top = self.plan.inputs.get(probe.name, {}), f"{self.plan.folder}/"
        near = [path for path in paths if path.startswith(top) or path in known]
        named = {name for path in near for name in (os.path.normpath(path), os.path.realpath(path))}
        return {path for path in named if path in known or (path.startswith(top) and not inside(path, self._cache))}

    def _identify(self, found: Trace, launch: Launch, assembly: Assembly, started: int) -> tuple[Seen, ...]:
        workspace = self._session.workspace
        places = (
            *(
                Place(it.folder, f"${self.plan.factor(name).variable}_ROOT", name)
                for name, it in assembly.layers.items()
            ),
            *(Place(mount.source, _label(mount.target, assembly), DEVICE) for mount in assembly.attachment.mounts),
            Place(workspace.build, "$BUILD_DIR", BUILD),
            Place(workspace.scratch / "home", "$HOME", BUILD, scratch=True),
            Place(workspace.scratch / "tmp", "$TMPDIR", BUILD, scratch=True),
        )
        seen = owners.identify(found, places, launch, partial(self._session.digest, assembly, launch), started)
        if self.plan.has(NVIDIA_DRIVER):
            seen = tuple(_with_nvidia_owner(entry, launch) for entry in seen)
        return tuple(map(assembly.packages.owned, seen)) if assembly.packages else seen

    def _mismatch(self, assembly: Assembly, seen: tuple[Seen, ...]) -> Obstacle | None:
        """A driver that does not fit its compiler fails without saying so, and has to be asked."""
        launch, paths = self._session.launch(assembly), [entry.load.path for entry in seen]
        key = files.digest(launch.root, launch.env, paths, [layer.digest for layer in assembly.layers.values()])
        if key not in self._mismatches:
            run = self._session.runner(launch).run
            failed = FailedTrial(self.plan.known, launch, assembly.layers, paths, assembly.base, self._cache, run)
            self._mismatches[key] = vendors.mismatch(failed)
        return self._mismatches[key]

    def _altered(self, assembly: Assembly, seen: tuple[Seen, ...]) -> Obstacle | None:
        fetcher, found = self._session.fetcher, []
        for name, layer in assembly.layers.items():
            loaded = (entry for entry in seen if entry.library.owner == name)
            if file := _rewritten(layer, loaded) or fetcher.altered(layer):
                found.append((layer, Obstacle(f"{file} no longer holds the bytes of {name} {layer.version}", (name,))))
        for layer, _ in found:
            fetcher.forget(layer)
        return found[0][1] if found else None


def _with_nvidia_owner(entry: Seen, launch: Launch) -> Seen:
    """The driver's files reach a trial with its device, and on the host by their own paths too."""
    is_the_machines = entry.library.owner == DEVICE or (entry.library.owner == IMAGE and launch.root == HOST)
    if is_the_machines and nvidia_driver.owns(entry.load.path):
        return replace(entry, library=replace(entry.library, owner=NVIDIA_DRIVER))
    return entry


def _with_use(name: str, layer: LayerWitness, recording: Recording, built: Built) -> LayerWitness:
    if name not in recording.layers:  # a booted kernel
        return layer
    ran, made = recording.layers[name], built.layers.get(name, Use())
    instead = None if ran.files or made.files else ran.instead or made.instead
    complete = ran.complete and made.complete
    return replace(layer, files=ran.files, build_files=made.files, complete=complete, instead=instead)


def _preloaded(launch: Launch, assembly: Assembly, found: Trace) -> tuple[str, ...] | None:
    """The loader only warns of a library that it cannot preload."""
    names = {load.name for load in found.loads}
    entries = launch.env.get("LD_PRELOAD", "").replace(":", " ").split()
    return (
        tuple(_label(it, assembly) for it in entries if it.rpartition("/")[2] in names or "$" in it) if names else None
    )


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
