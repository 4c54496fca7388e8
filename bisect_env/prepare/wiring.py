"""The mounts and environment of a build and of a trial. Later wins: image, defaults, layers, matrix."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from bisect_env.model.description import Component
from bisect_env.model.device import Attachment
from bisect_env.model.launch import STANDARD_PATH, Launch, Mount
from bisect_env.model.layer import Layer
from bisect_env.model.plan import DEVICE, GLIBC, IMAGE, SYSTEM, Image, Plan
from bisect_env.model.probe import Probe
from bisect_env.model.stack import Stack
from bisect_env.prepare import drivers, inherited, variables
from bisect_env.prepare.image_mix import Mix
from bisect_env.prepare.on_the_host import OnTheHost
from bisect_env.prepare.workspace import Workspace
from bisect_env.probes.folder import PROGRAMS

CONTAINED = "/bisect-env"
BUILD_TIMEOUT = 4 * 3600.0
# An audited loader sets thread-local storage aside before it has seen the program's libraries, so it needs a margin.
_TLS_MARGIN = "glibc.rtld.optional_static_tls=16384"

Env = dict[str, str]


@dataclass(frozen=True)
class Assembly:
    """A stack made ready for one probe. The launches run in the stack's image as it is, with no witness."""

    layers: dict[str, Layer]  # by factor, in search order
    absent: tuple[Component, ...]  # the described components that are set to null
    image: Image
    base: str  # the folder that holds all of the tool's mounts, as the trial sees it
    attachment: Attachment
    build: Launch | None
    build_layers: tuple[str, ...]
    run: Launch
    packages: OnTheHost | Mix | None = None


@dataclass(frozen=True)
class Site:
    """Where a launch finds things."""

    plan: Plan
    workspace: Workspace
    contained: bool
    matrix: tuple[Mount, ...]  # that show the matrix's folder to a contained launch

    @property
    def base(self) -> str:
        return CONTAINED if self.contained else str(self.workspace.view)

    @property
    def cwd(self) -> str:
        return f"{CONTAINED}/matrix" if self.contained else self.plan.folder

    def root_of(self, factor: str) -> str:
        return f"{self.base}/layers/{factor}"


def image_of(plan: Plan, stack: Stack) -> Image:
    image = plan.value(stack, IMAGE).image
    assert image is not None
    beneath = (plan.value(stack, factor.name).env for factor in plan.factors if factor.beneath)
    return replace(image, env=_overlaid(image.env, {name: value for env in beneath for name, value in env.items()}))


def bare(site: Site, image: Image, command: str) -> Launch:
    """A launch with the image's environment and the tool's defaults, and nothing of the stack."""
    scratch, container = f"{site.base}/scratch", site.plan.container
    env = {"PATH": STANDARD_PATH, "LANG": "C.UTF-8", **image.env, **site.plan.known.env}
    env |= {"HOME": f"{scratch}/home", "TMPDIR": f"{scratch}/tmp"}
    env = inherited.added(site.plan, image, env, contained=site.contained)
    if site.plan.home and not site.contained:
        env |= inherited.home(site.plan, f"{scratch}/tmp")
    return Launch(
        root=image.id,
        command=command,
        cwd=site.cwd,
        env=env,
        mounts=(Mount(site.workspace.scratch, scratch, writable=True), *(site.matrix if site.contained else ())),
        timeout=BUILD_TIMEOUT,
        network=container.network,
        shm=container.shm,
        memory=container.memory,
        multiprocess=container.multiprocess,
    )


def build(site: Site, stack: Stack, probe: Probe, layers: Mapping[str, Layer], attachment: Attachment) -> Launch:
    """`layers` are those that reach the build."""
    assert probe.build
    launch = _common(site, stack, probe, probe.build, layers, attachment, building=True)
    return replace(launch, env=_from_matrix(launch.env, site, stack, probe.builds_with, building=True))


def run(site: Site, stack: Stack, probe: Probe, layers: Mapping[str, Layer], attachment: Attachment) -> Launch:
    launch = _common(site, stack, probe, probe.run, layers, attachment, building=False)
    env, mounts = launch.env, list(launch.mounts)
    for name in site.plan.known.interfaces:
        mounts += _wire_drivers(env, site, stack, name, layers, attachment)
    env = _from_matrix(env, site, stack, None, building=False)
    # The matrix may replace the search path, but the device cannot be reached without its own libraries.
    searched = env.get("LD_LIBRARY_PATH", "").split(":")
    if lost := [folder for folder in attachment.library_dirs if folder not in searched]:
        env["LD_LIBRARY_PATH"] = ":".join(filter(None, (env.get("LD_LIBRARY_PATH"), *lost)))
    _prepend(env, "LD_PRELOAD", list(attachment.preload))
    return replace(
        launch, env=env, mounts=tuple(mounts), nodes=attachment.nodes, groups=attachment.groups, timeout=probe.timeout
    )


def _wire_drivers(
    env: Env, site: Site, stack: Stack, name: str, layers: Mapping[str, Layer], attachment: Attachment
) -> list[Mount]:
    known, device = site.plan.known, site.plan.value(stack, DEVICE).device
    assert device
    interface = known.interfaces[name]
    words = drivers.words_for(known, interface, device)
    is_told = site.contained or interface.loader in (None, *layers)
    paths = list(attachment.drivers.get(name, ()) if is_told else ()) or [
        f"{site.root_of(factor)}/{path}"
        for factor, found in drivers.of_layers(name, layers, words, device).items()
        for path in found
    ]
    if paths:
        return drivers.name_to_loader(env, interface, paths, f"{site.base}/{name}", site.workspace.path / "drivers")
    of_the_system = any(name in it.drivers and stack[it.name] == SYSTEM for it in known.among(stack))
    if interface.select and words and of_the_system and device.kind in ("cpu", "virtual"):
        env[interface.select] = ",".join(f"*{word}*" for word in words)
    return []


def audited(launch: Launch, base: str, audit: Path, opens: Literal["trial", "build", ""]) -> Launch:
    """`launch` with the audit module, which writes down what is loaded and, unless `opens` is empty, opened."""
    env = {**launch.env, "BISECT_ENV_WITNESS": f"{base}/scratch/witness", "BISECT_ENV_OPENS": opens}
    _prepend(env, "LD_AUDIT", [f"{base}/witness.so"])
    _prepend(env, "GLIBC_TUNABLES", [_TLS_MARGIN])
    return replace(launch, env=env, mounts=(*launch.mounts, Mount(audit, f"{base}/witness.so")))


def witnessed(launch: Launch, assembly: Assembly, audit: Path) -> Launch:
    """A trial's `launch`, audited, and with what the stack declares absent out of the loader's sight."""
    # In a booted kernel each record is a round trip to the host, which sees the layers' files being opened anyway.
    launch = audited(launch, assembly.base, audit, "" if launch.kernel else "trial")
    env = dict(launch.env)
    beginnings = [glob.partition("*")[0] for component in assembly.absent for glob in component.own]
    hidden = [*filter(None, beginnings), *(path for layer in assembly.layers.values() for path in layer.hides)]
    _prepend(env, "BISECT_ENV_HIDDEN", hidden)
    return replace(launch, env=env)


def _common(
    site: Site,
    stack: Stack,
    probe: Probe,
    command: str,
    layers: Mapping[str, Layer],
    attachment: Attachment,
    *,
    building: bool,
) -> Launch:
    launch = bare(site, image_of(site.plan, stack), command)
    env = {**launch.env, **attachment.env, **probe.env, "BUILD_DIR": f"{site.base}/build"}
    mounts = [*launch.mounts, *attachment.mounts, Mount(site.workspace.build, env["BUILD_DIR"], writable=True)]
    if probe.builtin:
        env["PROBE_DIR"] = f"{site.base}/probe"
        mounts.append(Mount(PROGRAMS, env["PROBE_DIR"]))
    for variable, path in {**site.plan.data, **probe.files}.items():
        env[variable] = f"{site.base}/data/{variable}/{Path(path).name}" if site.contained else path
        mounts += [Mount(Path(path).resolve(), env[variable])] if site.contained else []
    for name, layer in layers.items():
        root = env[f"{site.plan.factor(name).variable}_ROOT"] = site.root_of(name)
        mounts.append(Mount(layer.folder, root))
        covers = layer.covers.items() if site.contained or name == GLIBC else ()
        mounts += [Mount(layer.folder / file, path, covers=True) for path, file in covers]
    for name, layer in reversed(list(layers.items())):
        env.update({key: value.replace("{root}", site.root_of(name)) for key, value in layer.env.items()})

    _add_search_paths(env, site, layers, attachment, building=building)
    return replace(launch, env=env, mounts=tuple(mounts))


def _add_search_paths(
    env: Env, site: Site, layers: Mapping[str, Layer], attachment: Attachment, *, building: bool
) -> None:
    def folders(of: Callable[[Layer], tuple[str, ...]], names: Iterable[str] = layers) -> list[str]:
        return [str(Path(site.root_of(name), path)) for name in names for path in of(layers[name])]

    loaded = [name for name in layers if building or not site.plan.known.is_build_only(name)]
    _prepend(env, "PATH", folders(lambda it: it.bin_dirs))
    _prepend(env, "LD_LIBRARY_PATH", [*folders(lambda it: it.library_dirs, loaded), *attachment.library_dirs])
    _prepend(env, "LIBRARY_PATH", [*folders(lambda it: it.library_dirs), *attachment.library_dirs])
    _prepend(env, "CPATH", folders(lambda it: it.include_dirs))
    _prepend(env, "PYTHONPATH", folders(lambda it: it.python_dirs))


def _from_matrix(env: Env, site: Site, stack: Stack, only: tuple[str, ...] | None, *, building: bool) -> Env:
    plan = site.plan
    settings: dict[str, str | None] = {}
    for factor in plan.factors:
        if not factor.beneath and (only is None or factor.name in only) and (building or factor.kind != "build"):
            if factor.kind == "component" and (name := stack[factor.name]) is not None:
                settings[factor.variable] = name
            if not (building and factor.name == DEVICE):
                settings.update(plan.value(stack, factor.name).env)
    # What an image sets itself has never been through a shell, and is meant as it stands.
    of_images = {it for value in plan.factor(IMAGE).values if value.image for it in value.image.env.items()}
    typed = {name: value for name, value in settings.items() if (name, value) not in of_images}
    home = None if site.contained else str(Path.home())
    return _overlaid(env, settings | variables.expand(typed, {**env, "PWD": site.cwd}, home))


def _overlaid(env: Env, settings: Mapping[str, str | None]) -> Env:
    return {name: value for name, value in {**env, **settings}.items() if value is not None}


def _prepend(env: Env, variable: str, entries: list[str]) -> None:
    if entries:
        env[variable] = ":".join(filter(None, (*entries, env.get(variable))))
