"""What is known of components, drivers and GPUs. A plan carries it, so that running a plan needs no catalog."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal

from bisect_env.model.source import GithubSource, Source


@dataclass(frozen=True)
class Origin:
    """Where some of a component's versions are published."""

    source: Source
    versions: str | None = None  # a regular expression for them and their prefixes; None takes the rest
    series: str | None = None  # versions of two series do not compare, so no range spans both
    builder: str | None = None  # where several publish the same releases; the first that has a factor's serves it
    devices: tuple[str, ...] = ()  # the only kinds of device that its builds have a driver for
    goes_with: tuple[str, ...] = ()  # globs for the wheels beside which its builder comes first
    archived: bool = False  # Debian's snapshot archive has the releases between


@dataclass(frozen=True)
class Part:
    """Something that must move with a component."""

    package: str  # that holds it, and gives its version
    files: str  # a glob that shows a layer to have it


@dataclass(frozen=True)
class Component:
    """Globs on files match a file's name, without its folder."""

    name: str
    title: str
    origins: tuple[Origin, ...]
    own: tuple[str, ...]  # globs for its own libraries and programs, in any version
    vendor: str = ""  # the name of its file in the catalog
    aliases: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()  # those of `own` that may fail to load
    build_only: bool = False  # its folders stay off a run's search paths
    library_only: bool = False  # its packages reach a probe only by being loaded or built against
    project: str | None = None  # on GitHub, as owner/name
    compare_tag: str | None = None  # the project's tag for a version, where its source does not tell

    # What a plan does with it when the matrix leaves it out.
    follows: str | None = None
    fits: dict[str, str] = field(default_factory=dict)  # a prefix of its leader's version, to its own version
    loads: str | None = None  # the driver whose loader it is; it is held at the newest version that the driver pins
    for_device: str | None = None  # the kind of device that needs it
    default_version: str | None = None  # for when a device or a probe needs it
    replaced_by: str | None = None  # a kernel module that brings a driver of its own in place of this one

    # Its versions.
    release_form: str | None = None  # a regular expression that finds a release at the start of a version's numbers
    weekly: bool = False  # its releases are YY.WW.BUILD.HOTFIX, and its drivers may tell only the build
    version_in_path: str | None = None  # a regular expression whose group is the version in a library's path
    # Each of its tags, with the version of each component that it was built against. A tag may have no packages.
    tags: dict[str, dict[str, str]] = field(default_factory=dict, repr=False)
    legacy_tags: str | None = None  # a regular expression for tags that no range or prefix stands for
    legacy_files: str | None = None  # one for the names of packages that make a release such a tag

    # Its documented variables that choose another way to do the same work, each with the values that it takes.
    switches: dict[str, tuple[str, ...]] = field(default_factory=dict)

    # Its packages and files.
    # By ecosystem (deb, rpm, pacman, pypi, conda): globs for the packages whose version is the component's.
    packages: dict[str, tuple[str, ...]] = field(default_factory=dict)
    parts: dict[str, Part] = field(default_factory=dict)  # by the name that reports show
    shown: dict[str, str] = field(default_factory=dict)  # globs for dependencies whose change reports show, by name
    support: tuple[str, ...] = ()  # further packages that other layers leave to this one
    companions: tuple[str, ...] = ()  # wheels of the same version that belong in its layer, where they exist
    namespace: str | None = None  # a Python package that its wheels share with others
    unneeded: tuple[str, ...] = ()  # large dependencies that its layer works without
    brings: tuple[str, ...] = ()  # conda packages that every image has, but too old for it
    # A version whose wheel was published without a folder, to the version that lends it and that folder.
    borrows: dict[str, tuple[str, str]] = field(default_factory=dict)
    loader_of: tuple[str, ...] = ()  # globs for the Debian packages of drivers that it loads
    include_dirs: dict[str, str] = field(default_factory=dict)  # unusual ones, each searched if it has this header
    # Globs, from its prefix, for its headers and data: they tell what is its own where no package does.
    beside: tuple[str, ...] = ()
    programs: dict[str, str] = field(default_factory=dict)  # a plain name, to a glob for the name that packages use
    variables: dict[str, tuple[str, ...]] = field(default_factory=dict)  # each names the first of its programs there
    data: dict[str, str] = field(default_factory=dict)  # each variable names this folder, from its prefix
    redirected: bool = False  # its libraries load also where an RPATH or a path names another copy

    gpu_driver: bool = False  # it talks to the kernel, so a virtual GPU stands in beneath it and not for it
    drivers: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by interface, globs for its drivers

    @property
    def source(self) -> Source:
        """Its main source. `origin` knows the one for a given version."""
        return self.origins[0].source

    @property
    def bundled(self) -> tuple[str, ...]:
        """The packages that come in its layer, and so in no other."""
        return (*(part.package for part in self.parts.values()), *self.support)

    @property
    def has_builders(self) -> bool:
        return any(origin.builder for origin in self.origins)

    def origin(self, version: str) -> Origin:
        claiming = (origin for origin in self.origins if origin.versions and re.fullmatch(origin.versions, version))
        return next(claiming, self.origins[0])

    def has_package(self, ecosystem: str, package: str) -> bool:
        return any(fnmatchcase(package, pattern) for pattern in self.packages.get(ecosystem, ()))

    def compare_link(self, old: str, new: str) -> str | None:
        """The project's page of changes between two versions, if both are tags of it."""
        first, last = self._tag(old), self._tag(new)
        return f"https://github.com/{self.project}/compare/{first}...{last}" if first and last else None

    def _tag(self, version: str) -> str | None:
        if not re.fullmatch(r"\d+(\.\d+)+|nightly-[\d-]+", version):
            return None
        source = self.origin(version).source
        released_there = isinstance(source, GithubSource) and source.repository == self.project
        template = source.tag if isinstance(source, GithubSource) and released_there else self.compare_tag
        return template and template.replace("{version}", version)


@dataclass(frozen=True)
class Interface:
    """How a loader is told which drivers to use."""

    # With `list` the variable holds the drivers' paths. With `folder` it names a folder with a file for each driver,
    # which holds that driver's path. With `manifests` it lists such files.
    form: Literal["list", "folder", "manifests"]
    variable: str
    title: str = ""  # of this way to a library, where the variable's name would mislead
    separator: str = ":"  # for a list
    suffix: str = ""  # of the files in a folder
    default_folder: str | None = None
    more: str | None = None  # a variable that lists further drivers
    manifest: str = ""  # the text of one, in which {path} stands for the driver's, as JSON
    env: dict[str, str] = field(default_factory=dict)  # set with the variable; {drivers} is its value, {tmp} a folder
    # By kind of device or by vendor id, a word in the names of its drivers. With none, every driver is offered.
    for_device: dict[str, str] = field(default_factory=dict)
    select: str | None = None  # a variable with globs that choose among the drivers of an image
    loader: str | None = None  # the component. On the host, only a layer of it is told of a GPU's own drivers.


@dataclass(frozen=True)
class Notable:
    """A library that is no component, and whose version a report still names when a trial loads it."""

    files: tuple[str, ...]  # globs
    packages: tuple[str, ...] = ()  # globs for the packages that have its version, as opposed to bundling a copy
    switches: dict[str, tuple[str, ...]] = field(default_factory=dict)  # as a component's


@dataclass(frozen=True)
class GpuModel:
    """A GPU that has a name here, and can be a virtual GPU."""

    vendor_id: str
    name: str  # as in `virtual:b70`
    aliases: tuple[str, ...]
    title: str
    pci_ids: tuple[str, ...]  # the usual one first, or the one that was asked for
    discrete: bool
    drivers: tuple[str, ...]  # kernel modules, the usual one first
    facts: dict[str, str] = field(hash=False)  # the other columns of its vendor's table, for the vendor's back end

    @property
    def pci_id(self) -> str:
        return self.pci_ids[0]


@dataclass(frozen=True)
class Descriptions:
    # In search order: a support library that several layers carry loads from the first.
    components: dict[str, Component] = field(default_factory=dict)
    interfaces: dict[str, Interface] = field(default_factory=dict)
    notable: dict[str, Notable] = field(default_factory=dict)
    gpus: tuple[GpuModel, ...] = ()
    env: dict[str, str] = field(default_factory=dict)  # what every trial starts with
    caches: tuple[str, ...] = ()  # variables that name where compiled code is kept, in a home folder by default
    device_env: dict[str, dict[str, str]] = field(default_factory=dict)  # the same, by kind of device
    # Regular expressions for what libraries print: `no device`, and `incompatible mix` for parts that do not fit.
    messages: dict[str, tuple[str, ...]] = field(default_factory=dict)
    library_kinds: dict[str, tuple[str, ...]] = field(default_factory=dict)  # globs, by the names in judge/work.py
    recorded: tuple[str, ...] = ()  # regular expressions for the variables that a host's snapshot keeps
    recorded_with: dict[str, str] = field(default_factory=dict)  # a variable, to one for those that it switches on
    folders: tuple[str, ...] = ()  # where installers put components on a host; each may begin with `~` or `$NAME`

    def component_of(self, ecosystem: str, package: str) -> str | None:
        return next((name for name, it in self.components.items() if it.has_package(ecosystem, package)), None)

    def among(self, names: Collection[str]) -> list[Component]:
        return [component for name, component in self.components.items() if name in names]

    def is_build_only(self, name: str) -> bool:
        return name in self.components and self.components[name].build_only

    def is_gpu_driver(self, name: str | None) -> bool:
        return name in self.components and self.components[name].gpu_driver

    def tagged_versions(self, name: str) -> set[str]:
        """The versions of a component that its own tags, or those of another, mention."""
        pinned = (pins[name] for it in self.components.values() for pins in it.tags.values() if name in pins)
        return {*self.components[name].tags, *pinned}

    def gpu_model(self, pci_id: str | None, vendor_id: str | None = None) -> GpuModel | None:
        """A virtual GPU is known by its PCI id alone."""
        return next((it for it in self.gpus if pci_id in it.pci_ids and vendor_id in (None, it.vendor_id)), None)

    def is_switch(self, variable: str, value: str) -> bool:
        listed = [it.switches for it in self.components.values()] + [it.switches for it in self.notable.values()]
        return any(value in switches.get(variable, ()) for switches in listed)

    def sets_by_default(self, variable: str) -> bool:
        return any(variable in env for env in (self.env, *self.device_env.values()))
