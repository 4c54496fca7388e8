"""Two images, and what of their differences can be taken apart."""

import posixpath
import re
from dataclasses import dataclass
from functools import cached_property

from bisect_env import catalog, elf, environments, installed
from bisect_env.environments import Snapshot
from bisect_env.installed import Installation, Package
from bisect_env.installed.tree import real
from bisect_env.redact import Secrets
from bisect_env.sources.image_parts import ImageParts

_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)


@dataclass(frozen=True)
class Side:
    snapshot: Snapshot

    @property
    def name(self) -> str:
        return self.snapshot.image or ""

    @property
    def id(self) -> str:
        return self.snapshot.image_id or ""

    @property
    def installed(self) -> Installation:
        return self.snapshot.installed

    @cached_property
    def parts(self) -> ImageParts:
        return ImageParts(catalog.load(), self.installed)

    def libraries(self, component: str) -> list[str]:
        """The files of the component's libraries, with those that move with it."""
        paths = (path for path in self.parts.members(component).values() if elf.family(posixpath.basename(path)))
        return sorted({file for path in paths if (file := self.parts.file(path))})

    def packages(self, component: str) -> dict[str, Package]:
        """Those that make up the component, by key."""
        keys = installed.moving_with(self.installed, catalog.load().components[component])
        return {key: self.installed.packages[key] for key in sorted(keys)}

    def has(self, path: str) -> bool:
        end = real(self.parts, path)
        return end in self.parts.paths or any(other.startswith(f"{end}/") for other in self.parts.paths)


@dataclass(frozen=True)
class ImagePair:
    current: Side
    next: Side

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.current, self.next

    @cached_property
    def differences(self) -> tuple[environments.Difference, ...]:
        return environments.differences(self.current.snapshot, self.next.snapshot)

    @cached_property
    def held(self) -> tuple[str, ...]:
        """The known components that either image holds."""
        return tuple(name for name in catalog.load().components if any(it.installed.used(name) for it in self.sides))

    @cached_property
    def components(self) -> tuple[str, ...]:
        """Those that differ, if only in a part that moves with them."""
        named = {difference.name for difference in self.differences if difference.kind == "component"}

        def hashes(one: Side, name: str) -> set[str]:
            return {one.parts.paths[path].partition(" ")[2] for path in one.libraries(name)}

        return tuple(
            name for name in self.held if name in named or hashes(self.current, name) != hashes(self.next, name)
        )

    @cached_property
    def changed_variables(self) -> list[str]:
        names = (difference.name for difference in self.differences if difference.kind == "env")
        return [name for name in names if _VARIABLE.fullmatch(name)]

    def strands(self, variable: str, owner: Side, base: Side) -> bool:
        """Whether the value that `owner` gives a variable leads to files of its own which `base` lacks.

        Such a mix fails for no fault of the variable, so it is never tried.
        """
        return bool(_only_in(variable, owner, base))

    @cached_property
    def followed(self) -> set[str]:
        """The files and folders that only one image has, and to which a variable that differs leads."""
        ways = (self.current, self.next), (self.next, self.current)
        return {path for name in self.changed_variables for sides in ways for path in _only_in(name, *sides)}

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """Those that differ, less those that make sense in neither mix and so move with the rest of the image."""
        return tuple(
            name
            for name in self.changed_variables
            if not (self.strands(name, self.current, self.next) and self.strands(name, self.next, self.current))
        )

    @cached_property
    def secrets(self) -> Secrets:
        return environments.secrets_of(self.current.snapshot, self.next.snapshot)


def _only_in(variable: str, owner: Side, base: Side) -> list[str]:
    paths = re.findall(r"(?:^|[:,;= ])(/[^:,; ]+)", owner.installed.env.get(variable, ""))
    return [posixpath.normpath(path) for path in paths if owner.has(path) and not base.has(path)]
