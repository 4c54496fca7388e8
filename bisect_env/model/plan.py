"""A plan: a matrix with every range, default and name resolved. It is a run's first record."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Final, Literal

from bisect_env.model.description import Descriptions
from bisect_env.model.device import Device
from bisect_env.model.package import Constraint, Environment, Interpreter, Package
from bisect_env.model.probe import Probe
from bisect_env.model.source import Source
from bisect_env.model.stack import Stack

IMAGE: Final = "image"
DEVICE: Final = "device"
KERNEL_DRIVER: Final = "kernel-driver"
PYTHON: Final = "python"
GLIBC = "glibc"  # a component whose layer takes the place of the image's own
UNLISTED = ".."  # a value that stands for those between its neighbours, until the search asks for it
SYSTEM = "system"  # a component's value: whatever the image or host has

Kind = Literal["component", "env", "build", "host", "image", "device", "kernel-driver", "package", "python"]
Mode = Literal["full", "quick", "sweep"]


@dataclass(frozen=True)
class Image:
    """What trials run in: an image pinned by id, or the host."""

    id: str  # HOST, or sha256:...
    env: dict[str, str] = field(default_factory=dict)
    glibc: str | None = None
    repo_digest: str | None = None  # name@sha256:..., for an image that came from a registry


@dataclass(frozen=True)
class Value:
    name: str | None  # as stacks show it; None is `null`
    source: Source | None = None  # of its layer; `system`, `null` and settings have none
    version: str | None = None  # what to ask the source for
    env: dict[str, str | None] = field(default_factory=dict)  # None unsets
    digest: str | None = None  # of its content, where that is known without a download
    image: Image | None = None  # for the factor `image`
    device: Device | None = None  # for the factor `device`
    module: str | None = None  # for the factor `kernel-driver`
    release: str | None = None  # likewise
    masked: tuple[str, ...] = ()  # the variables of `env` that have lost a secret
    packages: tuple[Package, ...] = ()  # for a package factor: those that move as one, the one that names it first
    python: Interpreter | None = None  # for the factor `python`
    pin: tuple[str, ...] = ()  # the lines of a Dockerfile that keep it, where its packages do not tell them

    @property
    def pending(self) -> bool:
        """Whether the plan has to learn more of it before a stack with it can be tried."""
        return self.name == UNLISTED or any(package.requires is None for package in self.packages)


@dataclass(frozen=True)
class Factor:
    name: str
    kind: Kind
    values: tuple[Value, ...]  # in the matrix's order
    follows: str | None = None
    # A follower's value for each value of the factor that it follows, in that factor's order.
    pinned: tuple[str | None, ...] = ()
    declared: bool = True  # False for a default that the matrix never named
    check: str | None = None  # for host.NAME: prints the present value
    beneath: bool = False  # its variables replace the image's own, so the defaults and the layers still come on top
    shared: bool = False  # one of the differences of two environments, which share a row of the table
    coarse: bool = False  # releases may lie between its values, and cannot be listed
    after_gaps: tuple[str, ...] = ()  # values that are not the next release after the value before them

    @cached_property
    def _positions(self) -> dict[str | None, int]:
        return {value.name: position for position, value in enumerate(self.values)}

    def position(self, name: str | None) -> int:
        return self._positions[name]

    def value(self, name: str | None) -> Value:
        return self.values[self._positions[name]]

    def skips(self, one: str | None, other: str | None) -> bool:
        """Whether releases that are not among its values may lie between these two."""
        low, high = sorted((self.position(one), self.position(other)))
        return self.coarse or any(value.name in self.after_gaps for value in self.values[low + 1 : high + 1])

    @property
    def free(self) -> bool:
        """Whether the search can move it."""
        return self.follows is None and len(self.values) > 1

    @property
    def variable(self) -> str:
        """The environment variable that holds its value."""
        if self.kind in ("env", "build"):
            return self.name.partition(".")[2]
        return "BISECT_ENV_" + "".join(c if c.isascii() and c.isalnum() else "_" for c in self.name).upper()


@dataclass(frozen=True)
class Container:
    packages: tuple[str, ...] = ()
    shm: int | None = None
    memory: int | None = None
    network: bool = False
    multiprocess: bool = False  # allows what the processes of one GPU program need in order to share memory


@dataclass(frozen=True)
class Plan:
    name: str
    factors: tuple[Factor, ...]  # components in catalog order; a follower comes anywhere
    probes: tuple[Probe, ...]
    baseline: Stack
    candidate: Stack
    mode: Mode = "full"
    exclude: tuple[dict[str, tuple[str | None, ...]], ...] = ()  # a stack matches when it has one value of each entry
    folder: str = "."  # the matrix's, absolute
    file: str | None = None  # the matrix's own path
    text: str = ""  # the matrix as written
    settings: tuple[str, ...] = ()  # each --set
    data: dict[str, str] = field(default_factory=dict)  # variable to absolute path
    container: Container = Container()
    inputs: dict[str, dict[str, str]] = field(default_factory=dict)  # probe, to each input file's path and sha256
    host: str = ""  # stands for the machine without naming it
    fingerprint: dict[str, str] = field(default_factory=dict)  # a run resumes only while each of these is as it was
    notes: tuple[str, ...] = ()  # choices made for the user, to be told
    shell_python: str | None = None  # the shell's python3, where trials get another
    inherit: Literal[True] | tuple[str, ...] = ()  # the shell's variables that the matrix asks for; True is all
    inherited: dict[str, str] = field(default_factory=dict, repr=False)  # those that the shell has
    inherited_digests: dict[str, str] = field(default_factory=dict)  # of those that must not change during a run
    masked: bool = False  # its secrets are taken out, so it can be stored and shown, and cannot be run
    masked_probes: tuple[str, ...] = ()  # those whose commands or patterns have lost a secret
    end_names: tuple[str, str, str] = ("end", "baseline", "candidate")  # what reasons call either, and each
    environment: Environment | None = None  # set if it has package factors
    constraints: tuple[Constraint, ...] = ()
    home: bool = False  # trials on the host see the user's home folder
    suspects: tuple[dict[str, str | None], ...] = ()  # changes of the baseline, tried when the ends behave alike
    fix: bool = False  # both ends are the user's one stack. Once it has failed, the suspects are what may fix it.
    known: Descriptions = field(default_factory=Descriptions, repr=False, compare=False)  # empty in a masked plan

    @cached_property
    def _by_name(self) -> dict[str, Factor]:
        return {factor.name: factor for factor in self.factors}

    def factor(self, name: str) -> Factor:
        return self._by_name[name]

    @property
    def varies(self) -> bool:
        return any(factor.free for factor in self.factors)

    def has(self, name: str) -> bool:
        return name in self._by_name

    def value(self, stack: Stack, factor: str) -> Value:
        return self._by_name[factor].value(stack[factor])

    def moved(self, stack: Mapping[str, str | None], changes: Mapping[str, str | None]) -> Stack:
        """`stack` with `changes` made, and every follower where its leader now puts it."""
        values = {**stack, **changes}

        def settled(factor: Factor) -> str | None:
            if factor.follows is None:
                return values[factor.name]
            leader = self._by_name[factor.follows]
            return factor.pinned[leader.position(settled(leader))]

        return Stack((factor.name, settled(factor)) for factor in self.factors)

    def excluded(self, stack: Stack) -> bool:
        return any(_matches(rule, stack) for rule in self.exclude) or self.broken(stack) is not None

    def broken(self, stack: Stack) -> Constraint | None:
        return next((it for it in self.constraints if _matches(it.rule, stack)), None)


def _matches(rule: Mapping[str, tuple[str | None, ...]], stack: Stack) -> bool:
    return all(stack[factor] in values for factor, values in rule.items())
