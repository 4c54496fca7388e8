"""What an image or a host has installed, as plain data."""

from dataclasses import dataclass, field
from typing import Literal

Manager = Literal["dpkg", "rpm", "pacman", "pip", "conda"]
LINK = "-> "  # a file's mark is `MODE SHA256`, or this and the target for a symbolic link


@dataclass(frozen=True)
class Package:
    manager: Manager
    name: str
    version: str  # as its manager spells it, so that it can be pinned
    prefix: str = "/"  # for pip and conda, the environment
    requires: tuple[str, ...] = ()  # the names of its direct dependencies
    files: dict[str, str] = field(default_factory=dict)  # each path that it owns and that exists, to its mark
    build: str = ""  # conda's
    # The rest is read from an image when it is needed, and is in no snapshot.
    needs: tuple[str, ...] = field(default=(), compare=False)  # with versions; rpm's and pacman's in Debian's form
    provides: tuple[str, ...] = field(default=(), compare=False)
    source: str = field(default="", compare=False)  # the package that it was built from

    @property
    def key(self) -> str:
        return f"{self.manager}:{self.name}" + ("" if self.prefix == "/" else f"@{self.prefix}")


@dataclass(frozen=True)
class Copy:
    """One release of a known component in one place."""

    component: str
    version: str | None  # as the vendor numbers it; None when neither a package nor a file name tells
    prefix: str  # the folder above lib/ and bin/
    packages: tuple[str, ...] = ()  # keys of the packages that own its files; none when it was put there by hand
    libraries: dict[str, str] = field(default_factory=dict)  # its own libraries and programs, to their sha256
    links: dict[str, str] = field(default_factory=dict)  # the symbolic links among them, to their targets
    found_by: tuple[str, ...] = ()  # the lookups that end at it, such as LD_LIBRARY_PATH; none when it would not load


@dataclass(frozen=True)
class Installation:
    """Every path is absolute and leads through no linked folder."""

    os: str | None = None
    glibc: str | None = None
    env: dict[str, str] = field(default_factory=dict)
    # In catalog order. Of one component's copies, the one that a program gets comes first.
    components: dict[str, tuple[Copy, ...]] = field(default_factory=dict)
    packages: dict[str, Package] = field(default_factory=dict)  # by key
    unowned: dict[str, str] = field(default_factory=dict)  # each file of no package, to its mark
    whole: bool = True  # False for a host, of which only the files of known components are hashed

    def used(self, component: str) -> Copy | None:
        """The copy that would load. Failing that the only one, which a start-up script may put on the path."""
        copies = self.components.get(component, ())
        return copies[0] if copies and (copies[0].found_by or len(copies) == 1) else None
