"""Holds what a run needs from trial to trial: its workspace, layers, builds, images and runners."""

import functools
import os
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from bisect_env import engine, files, host, inputs, installed
from bisect_env.devices.attachment import attach
from bisect_env.errors import MachineError, Untestable
from bisect_env.installed import Installation
from bisect_env.model.device import Attachment
from bisect_env.model.events import Notice, OnEvent, ignore
from bisect_env.model.launch import HOST, STANDARD_PATH, Launch, Mount, Observation
from bisect_env.model.layer import Layer
from bisect_env.model.package import Environment
from bisect_env.model.plan import DEVICE, GLIBC, KERNEL_DRIVER, SYSTEM, Image, Plan
from bisect_env.model.probe import Probe
from bisect_env.model.source import ImageSource
from bisect_env.model.stack import Stack
from bisect_env.prepare import access, build_inputs, glibc, images, inherited, redirect, wiring
from bisect_env.prepare.builds import Builds, Built
from bisect_env.prepare.image_mix import Mix, Mixes
from bisect_env.prepare.layer_fetcher import LayerFetcher
from bisect_env.prepare.on_the_host import HostEnvironment, OnTheHost
from bisect_env.prepare.package_fetcher import PackageFetcher
from bisect_env.prepare.python_startup import PythonStartup
from bisect_env.prepare.wiring import Assembly, Site
from bisect_env.prepare.workspace import Workspace, open_tree
from bisect_env.probes.folder import PROGRAMS
from bisect_env.runners import Runner
from bisect_env.runners.docker import DockerRunner, container_user
from bisect_env.runners.local import LocalRunner
from bisect_env.runners.vm import VmRunner
from bisect_env.sources import Builder, Sources
from bisect_env.sources.image import displacing
from bisect_env.sources.package_sources import PackageSources
from bisect_env.witness.recorder import Recorder

_PACKAGE_RECORDS = ("/var/lib/dpkg/status", "/var/lib/rpm/rpmdb.sqlite", "/var/lib/pacman/local")


class Session(ExitStack):
    def __init__(
        self,
        plan: Plan,
        cache: Path,
        on_event: OnEvent = ignore,
        *,
        fresh: bool = False,
        run_folder: Path | None = None,
    ) -> None:
        """With `fresh`, each build is made anew, once. What the builds depended on is noted in `run_folder`."""
        super().__init__()
        self.plan = plan
        self._cache = cache
        self._on_event = on_event
        self._boots = host.boots(plan)
        self._derived: dict[tuple[str, bool], str] = {}
        also = [*([str(Path.home())] if plan.home else []), *(plan.environment.replaces if plan.environment else ())]
        self.workspace = self.enter_context(Workspace(cache, Path(plan.folder), tuple(map(Path, also))))
        sources = self.enter_context(Sources(plan.known, cache, on_event))
        self.fetcher = LayerFetcher(plan, sources, self._builder)
        self.packages = PackageFetcher(PackageSources(sources, plan.environment or Environment()))
        self.startup = PythonStartup()
        self.survey = functools.cache(self._survey)
        self._builds = Builds(cache, self.workspace, fresh=fresh)
        self._depended_on = build_inputs.RunRecord(run_folder)
        self._noted: set[str] = set()

    def assemble(self, stack: Stack, probe: Probe) -> Assembly:
        """Fetches the stack's layers, and runs nothing of the probe. Untestable when a layer cannot be had."""
        plan = self.plan
        layers = self.fetcher.layers(stack, probe)
        kernel = layers.pop(KERNEL_DRIVER, None)
        image, device, driver = wiring.image_of(plan, stack), plan.value(stack, DEVICE).device, stack[KERNEL_DRIVER]
        assert device
        for name in [name for name in layers if isinstance(plan.value(stack, name).source, ImageSource)]:
            layers[name] = displacing(plan.known, layers[name], image, self._cache)
        if GLIBC in layers:
            layers[GLIBC] = glibc.covering(layers[GLIBC], functools.partial(self._exists, image.id))
        module = plan.factor(KERNEL_DRIVER).value(driver).module
        site = self._site(image.id != HOST or self._boots)
        in_guest = kernel is not None and device.kind in ("real", "virtio")
        attachment = attach(
            plan.known,
            replace(device, gpus=()) if in_guest else device,
            base=site.base,
            cache=self._cache,
            layers=layers,
            module=module,
            contained=site.contained,
            system_driver=any(plan.known.is_gpu_driver(name) for name, value in stack.items() if value == SYSTEM),
        )
        redirecting = redirect.attachment(plan.known, layers, site.base, self._cache)
        run = wiring.run(site, stack, probe, layers, attachment + redirecting)
        if kernel:
            run = replace(run, kernel=kernel.folder)
        if in_guest:
            run = replace(run, guest_device=device.name, guest_module=module or next(iter(device.drivers), None))
        reaching = {name: it for name, it in layers.items() if probe.builds_with is None or name in probe.builds_with}
        build = self._build_launch(stack, probe, reaching, attachment) if probe.build else None
        absent = tuple(plan.known.among([name for name, value in stack.items() if value is None]))
        packages = self._packages_of(stack, image)

        def wired(launch: Launch, base: str) -> Launch:
            folder = packages.folder if isinstance(packages, OnTheHost) else None
            return self.startup.wired(
                packages.wired(launch, base) if packages else launch, plan, stack, layers, base, folder
            )

        build = build and (build if probe.builtin else wired(build, self._site(image.id != HOST).base))
        return Assembly(
            layers, absent, image, site.base, attachment, build, tuple(reaching), wired(run, site.base), packages
        )

    def _packages_of(self, stack: Stack, image: Image) -> OnTheHost | Mix | None:
        if self.plan.environment is None:
            return None
        return (
            self._on_the_host.lay_out(self.plan, stack)
            if image.id == HOST
            else self.mixes.of(self.plan, stack, image.id)
        )

    def _exists(self, image: str, path: str) -> bool:
        """An image that is known only by name, as an export's may be, is one of Debian's or Ubuntu's."""
        if image == HOST:
            return Path(path).exists()
        return not image.startswith("sha256:") or self.docker.digest(image, path) is not None

    def _survey(self, image: str) -> Installation:
        client = self.docker.client
        return installed.in_image(self.plan.known, client, engine.inspect(client, image), self._cache, self._on_event)

    def _build_launch(self, stack: Stack, probe: Probe, layers: dict[str, Layer], attachment: Attachment) -> Launch:
        sees_all = probe.builds_with is None
        # Only a build that names the device is made once for each: most cannot tell one from another.
        for_device = sees_all and (probe.builtin or "BISECT_ENV_DEVICE" in (probe.build or ""))
        named = {name: it for name, it in attachment.env.items() if for_device and name.startswith("BISECT_ENV_")}
        # A user's build may link against the loader that the device brings, where the machine has none.
        linkable = attachment.library_dirs if sees_all and not self._boots else ()
        mounts = tuple(mount for mount in attachment.mounts if mount.target in linkable)
        site = self._site(wiring.image_of(self.plan, stack).id != HOST)
        return wiring.build(site, stack, probe, layers, Attachment(mounts=mounts, env=named, library_dirs=linkable))

    def build(self, assembly: Assembly, probe: Probe) -> Built:
        """Leave the probe's build in the workspace, where the assembly's launches find it."""
        for tool in self.plan.known.among(() if probe.builtin else probe.needs):
            if unset := tool.variables.keys() - assembly.run.env.keys():
                raise Untestable(f"no {tool.name} fits this stack, so ${min(unset)} is not set")
        if (launch := assembly.build) is None:
            return self._builds.place_none()
        key = files.digest(
            launch.command,
            inherited.for_key(self.plan, launch.env),
            launch.cwd,
            self._toolchain(assembly.image),
            [assembly.layers[name].digest for name in assembly.build_layers],
            self._inputs[probe.name],
            [inputs.stamp(Path(path)) for path in self.plan.data.values()],
            probe.builtin and self._programs,
            *([assembly.packages.identity] if assembly.packages else []),
        )[:32]
        built = self._builds.place(key, lambda: self._make(key, launch, assembly, probe))
        if key not in self._noted:
            self._depended_on.add({path: it for path, it in built.inputs.items() if self._must_stay(path, it, probe)})
            self._noted.add(key)
        return built

    def launch(self, assembly: Assembly) -> Launch:
        """The assembly's run, in the image that has `container.packages`."""
        return replace(assembly.run, root=self._mixed(self._root(assembly.image.id, compiler=False), assembly.packages))

    def digest(self, assembly: Assembly, launch: Launch, path: str) -> str | None:
        """Of a file of the stack's image. What a mix leaves as it is, is read from the image, once for all mixes."""
        known = assembly.packages.digest(path) if assembly.packages else None
        return known or self.runner(launch).digest(self._root(assembly.image.id, compiler=False), path)

    def _mixed(self, root: str, packages: OnTheHost | Mix | None) -> str:
        return self.mixes.image(root, packages) if isinstance(packages, Mix) else root

    def runner(self, launch: Launch) -> Runner:
        return self._vm if launch.kernel else self.plain_runner(launch)

    def plain_runner(self, launch: Launch) -> LocalRunner | DockerRunner:
        return self._local if launch.root == HOST else self.docker

    def cost(self, stack: Stack, probe: Probe) -> float:
        """Seconds until a trial of the stack could start."""
        return self.fetcher.cost(stack, probe) + self._boot_cost(stack)

    def _boot_cost(self, stack: Stack) -> float:
        if not self._boots:
            return 0.0
        kernel = self.fetcher.held(KERNEL_DRIVER, stack)
        return self._vm.boot_cost(kernel.folder if kernel else None)

    @cached_property
    def docker(self) -> DockerRunner:
        return self.enter_context(DockerRunner(self._cache, self.workspace.path, self._user, self.workspace.isolation))

    @cached_property
    def mixes(self) -> Mixes:
        return self.enter_context(Mixes(self.docker.client, self.survey, self.packages, self.workspace.path))

    @cached_property
    def _on_the_host(self) -> HostEnvironment:
        return HostEnvironment(self.workspace.view / "environment", self.packages)

    @cached_property
    def recorder(self) -> Recorder:
        copies = self.workspace.isolation.stage / "copy"
        return self.enter_context(Recorder(self.plan, self._cache, self.workspace.log, copies))

    @cached_property
    def _inputs(self) -> dict[str, str]:
        return {probe.name: files.digest(self.plan.inputs.get(probe.name)) for probe in self.plan.probes}

    @cached_property
    def _foreign(self) -> Callable[[str], bool]:
        return inputs.foreign(self.plan, self._cache)

    @cached_property
    def _local(self) -> LocalRunner:
        return LocalRunner(self._cache, self.workspace.path, self.workspace.isolation)

    @cached_property
    def _vm(self) -> VmRunner:
        return self.enter_context(VmRunner(self._cache, self.workspace.path, self.workspace.isolation))

    @cached_property
    def _user(self) -> tuple[int, int]:
        return container_user(Path(self.plan.folder))

    @cached_property
    def _matrix_mounts(self) -> tuple[Mount, ...]:
        return access.matrix_mounts(self.plan, self._user, self.workspace.path, self._cache)

    @cached_property
    def _programs(self) -> dict[str, str | None]:
        return {path: files.current_sha256(PROGRAMS / path) for path, _ in files.walk(PROGRAMS)}

    @cached_property
    def _host_toolchain(self) -> str:
        compiler = shutil.which("g++", path=STANDARD_PATH) or "/usr/bin/g++"
        return files.digest(self.plan.host, [inputs.stamp(Path(path)) for path in (compiler, *_PACKAGE_RECORDS)])

    def _toolchain(self, image: Image) -> str:
        return self._host_toolchain if image.id == HOST else files.digest(image.id, self.plan.container.packages)

    def _site(self, contained: bool) -> Site:
        return Site(self.plan, self.workspace, contained, self._matrix_mounts if contained else ())

    def _root(self, image: str, *, compiler: bool) -> str:
        if image == HOST:
            return image
        if (image, compiler) not in self._derived:
            packages = self.plan.container.packages
            lacks = compiler and not any(
                self.docker.digest(image, f"{at}/g++") for at in ("/usr/bin", "/usr/local/bin")
            )
            self._derived[image, compiler] = (
                images.derive(self.docker.client, image, packages, self._on_event, compiler=lacks)
                if lacks or packages
                else image
            )
        return self._derived[image, compiler]

    def _run_build(self, launch: Launch, packages: OnTheHost | Mix | None = None) -> tuple[Observation, int]:
        """In the image that has a compiler. If that cannot be had, a build that needs none still goes through.

        Also returns when it started, by the clock of file times.
        """
        trouble = None
        try:
            root = self._root(launch.root, compiler=True)
        except MachineError as error:
            root, trouble = self._root(launch.root, compiler=False), error
        self.workspace.renew_scratch()
        started = self.workspace.next_tick()  # or a file saved just now would count as written by the build
        observation = self.plain_runner(launch).run(replace(launch, root=self._mixed(root, packages)))
        self.workspace.check_disk(observation)
        if trouble and observation.exit_code != 0:
            raise trouble
        return observation, started

    def _make(self, key: str, launch: Launch, assembly: Assembly, probe: Probe) -> Built:
        self._on_event(Notice(f"Building {probe.name}."))
        layers = {name: assembly.layers[name] for name in assembly.build_layers}
        launch = wiring.audited(launch, self._site(launch.root != HOST).base, self.recorder.audit, "build")
        self.recorder.start(layers)
        observation, started = self._run_build(launch, assembly.packages)
        seen = self.recorder.stop(launch, layers, (key,), started)
        self.workspace.keep_build_writes(probe.name, observation)
        if observation.exit_code != 0:
            return Built(failure=observation)
        own = (self.workspace.path, self.workspace.view, self.recorder.audit, *(it.folder for it in layers.values()))
        read = build_inputs.of(seen.trace, seen.view, launch.env.get("PATH", ""), own, started)
        return Built(inputs=read, layers=seen.layers, complete=seen.trace.complete, left_behind=seen.left_behind)

    def _must_stay(self, path: str, it: build_inputs.Input, probe: Probe) -> bool:
        """Whether a change of what a build depended on spoils the run. What runs themselves write cannot."""
        real, folder = Path(path).resolve(), Path(self.plan.folder).resolve()
        if it.written or str(real) in self.recorder.leftovers or folder.is_relative_to(real):
            return False
        if not real.is_relative_to(folder):
            return True
        # Changes in the matrix's folder are followed as the probe's inputs, unless the probe lists only some.
        below = (part for part in (real, *real.parents) if not folder.is_relative_to(part))
        return probe.inputs is not None and it.aspect == "content" and not any(map(self._foreign, map(str, below)))

    def _builder(self, factor: str, stack: Stack) -> Builder:
        """Builds a commit in the stack's image, with $PREFIX where the layer will lie in a trial."""
        image = wiring.image_of(self.plan, stack)
        site = self._site(image.id != HOST)

        def run(command: str, checkout: Path, prefix: Path) -> Observation:
            launch = wiring.bare(site, image, command)
            source, root = f"{site.base}/source", site.root_of(factor)
            if site.contained and self._user[0] != os.getuid():
                open_tree(checkout)
                open_tree(prefix)
            mounts = (*launch.mounts, Mount(checkout, source, writable=True), Mount(prefix, root, writable=True))
            return self._run_build(replace(launch, cwd=source, env={**launch.env, "PREFIX": root}, mounts=mounts))[0]

        return Builder(self._toolchain(image), run)
