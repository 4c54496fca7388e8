"""Packages of an environment or an image, and what they require of each other."""

from dataclasses import dataclass, field
from typing import Literal, get_args

Manager = Literal["pip", "conda", "deb", "rpm", "pacman", "file"]
MANAGERS: tuple[Manager, ...] = get_args(Manager)


@dataclass(frozen=True)
class Package:
    """One release of one package. A file or folder that no package owns is a package of the manager `file`."""

    manager: Manager
    name: str
    version: str
    build: str = ""  # conda's
    origin: str = ""  # the interpreter of the environment, or the id of the image, that has it installed
    prefix: str = ""  # within an image, the environment that it belongs to
    index: str | None = None  # that a lock names for it; for conda, the channel
    url: str | None = None  # where it comes from, if not from an index by its name
    editable: bool = False  # `url` is a project's folder, which is used in place
    hashes: tuple[str, ...] = ()  # the sha256 of each file that may stand for it
    digest: str = ""  # of the installed files
    extras: tuple[str, ...] = ()
    requires: tuple[str, ...] | None = None  # as its manager writes them; None until it has been fetched
    provides: tuple[str, ...] = ()  # other names that it answers to

    @property
    def factor(self) -> str:
        return f"{self.manager}.{self.name}"

    @property
    def in_image(self) -> bool:
        return self.origin.startswith("sha256:")


@dataclass(frozen=True)
class Interpreter:
    version: str  # as 3.11.7, or 3.11 for one that is still to be fetched
    program: str | None = None  # on this machine; None is fetched, or comes with the stack's conda packages or image

    @property
    def minor(self) -> str:
        return ".".join(self.version.split(".")[:2])


@dataclass(frozen=True)
class Indexes:
    """The index options of a requirements file or a lock. They come before pip's own settings."""

    main: str | None = None
    extra: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    trusted: tuple[str, ...] = ()
    off: bool = False


@dataclass(frozen=True)
class Environment:
    """What a plan's package factors lie in."""

    held: tuple[Package, ...] = ()  # on the host all else that it has; in an image only what the image lacks
    replaces: tuple[str, ...] = ()  # the prefixes on this machine that it stands for in a trial
    indexes: Indexes = Indexes()
    channels: tuple[str, ...] = ()  # conda's
    tool: Literal["pip", "uv", "poetry"] = "pip"  # with which the user would pin a Python package
    wanted: tuple[str, ...] = ()  # requirements that both ends leave open, until they are resolved and held
    # By image id: the version of its first Python on PATH, and the folder into which that installs packages.
    pythons: dict[str, tuple[str, str]] = field(default_factory=dict)

    def scope(self, package: Package) -> str:
        """Empty for the packages that a probe gets by default. An image may hold further environments."""
        main = any(site.startswith(f"{package.prefix}/lib") for _, site in self.pythons.values())
        return "" if main else package.prefix


@dataclass(frozen=True)
class Constraint:
    """Stacks that a package's own metadata forbids: those with one of these values of each of these factors."""

    rule: dict[str, tuple[str | None, ...]]
    by: str | None  # the factor whose package asks for it; None for a held package
    reason: str
