"""The packages of a stack as files on this machine: from the environment that has them, or else fetched."""

from dataclasses import dataclass, replace

from bisect_env.errors import MachineError, Untestable
from bisect_env.installed import prefix
from bisect_env.installed.prefix import Placed, Prefix
from bisect_env.model.layer import Layer
from bisect_env.model.package import Interpreter, Package
from bisect_env.model.plan import IMAGE, PYTHON, Plan
from bisect_env.model.stack import Stack
from bisect_env.prepare.layer_fetcher import NoLayer
from bisect_env.sources import package_sources
from bisect_env.sources.package_sources import PackageSources

_Key = tuple[str, str, str, str | None, str, str | None]


@dataclass(frozen=True, eq=False)
class Member:
    """A package of a stack, with its files."""

    factor: str | None  # None if it is held
    package: Package
    placed: Placed
    layer: Layer | None = None  # None if its files are the user's


def python_of(plan: Plan, stack: Stack) -> Interpreter | None:
    if plan.has(PYTHON) and plan.factor(PYTHON).kind == "python":
        return plan.value(stack, PYTHON).python
    image = plan.value(stack, IMAGE).image
    found = plan.environment.pythons.get(image.id) if plan.environment and image else None
    return Interpreter(found[0]) if found else None


def packages_of(plan: Plan, stack: Stack) -> list[tuple[str | None, Package]]:
    """Each with its factor. The held ones come first."""
    assert plan.environment
    varied = ((it.name, package) for it in plan.factors for package in it.value(stack[it.name]).packages)
    return [*((None, package) for package in plan.environment.held), *varied]


class PackageFetcher:
    def __init__(self, supplier: PackageSources) -> None:
        self.supplier = supplier
        self._members: dict[tuple[str | None, _Key], Member] = {}
        self._prefixes: dict[str, tuple[Prefix, dict[str, Placed], tuple[int, ...]]] = {}

    @property
    def prefixes(self) -> list[Prefix]:
        """The user's environments that packages have been taken from."""
        return [found for found, _, _ in self._prefixes.values()]

    def members(
        self, wanted: list[tuple[str | None, Package]], python: Interpreter | None, *, on_host: bool, build: bool
    ) -> list[Member]:
        """NoLayer for one that cannot be had. Without `build`, so is one that would have to be built first."""
        for found, _, stamp in self._prefixes.values():
            if prefix.stamp(found.sites) != stamp:
                raise MachineError(
                    f"the packages of {found.path} changed during the run", "Run the same command again."
                )
        keys = [(factor, _key(package, python)) for factor, package in wanted]
        new = [(key, package) for key, (_, package) in zip(keys, wanted, strict=True) if key not in self._members]
        for key, package in new:
            if on_host and (placed := self._installed(package, python)):
                self._members[key] = Member(key[0], package, placed)

        def fetch(entry: tuple[tuple[str | None, _Key], Package]) -> None:
            (factor, _), package = entry
            try:
                layer = self.supplier.layer(
                    replace(package, requires=None) if package.origin else package, python, build=build
                )
            except Untestable as error:
                raise NoLayer(factor or PYTHON, error) from error
            self._members[entry[0]] = Member(factor, package, package_sources.placed(layer), layer)

        self.supplier.each(fetch, [entry for entry in new if entry[0] not in self._members])
        return [self._members[key] for key in keys]

    def read(self, program: str) -> Prefix:
        if program not in self._prefixes:
            found = prefix.read(program)
            self._prefixes[program] = (
                found,
                {it.factor: placed for it, placed in found.packages.items()},
                prefix.stamp(found.sites),
            )
        return self._prefixes[program][0]

    def _installed(self, package: Package, python: Interpreter | None) -> Placed | None:
        if not package.origin or package.in_image:
            return None
        own = self.read(package.origin).python
        placed = self._prefixes[package.origin][1].get(package.factor)
        fits = package.manager != "pip" or not (own and python) or own.minor == python.minor
        return placed if placed and (fits or placed.portable) else None

    def forget(self, member: Member) -> None:
        """For one whose layer a trial wrote into."""
        assert member.layer
        self.supplier.forget(member.layer)
        self._members = {key: it for key, it in self._members.items() if it.layer is not member.layer}


def _key(package: Package, python: Interpreter | None) -> _Key:
    return package.factor, package.version, package.build, package.url, package.origin, python.minor if python else None
