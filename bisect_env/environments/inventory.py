"""An environment as a list of its packages, whatever it was read from."""

from dataclasses import dataclass, field
from typing import Literal

from bisect_env.environments.snapshot import Snapshot
from bisect_env.model.package import Indexes, Interpreter, Package


@dataclass(frozen=True)
class Unpinned:
    name: str
    requirement: str
    where: str  # FILE:LINE


@dataclass(frozen=True)
class Inventory:
    name: str  # as the user gave it
    packages: tuple[Package, ...] = ()
    python: Interpreter | None = None  # None where it names none
    prefix: str | None = None  # if it is installed on this machine
    of_conda: frozenset[str] = frozenset()  # those of its pip packages that are conda's packages seen another way
    snapshot: Snapshot | None = None  # if it is one, or an image
    indexes: Indexes = field(default_factory=Indexes)
    channels: tuple[str, ...] = ()
    tool: Literal["pip", "uv", "poetry"] = "pip"
    unpinned: tuple[Unpinned, ...] = ()

    @property
    def is_image(self) -> bool:
        return bool(self.snapshot and self.snapshot.image)

    @property
    def is_conda(self) -> bool:
        return any(package.manager == "conda" for package in self.packages)
