"""The package factors that a matrix names itself. They override what two environments bring."""

import re
from collections.abc import Sequence
from dataclasses import replace

from packaging.version import InvalidVersion, Version

from bisect_env import requirements
from bisect_env.compare import packages
from bisect_env.compare.between import Compared
from bisect_env.errors import InputError
from bisect_env.matrix.spec import FactorSpec, Matrix, ValueSpec
from bisect_env.model.package import Interpreter, Package
from bisect_env.model.plan import PYTHON, SYSTEM, Factor, Value
from bisect_env.plan import values
from bisect_env.sources import Sources
from bisect_env.sources.package_sources import PackageSources
from bisect_env.versions import exact, is_loose, is_pre_release, meant_by, neighbours, newest_with_prefix, refines


def named(matrix: Matrix, compared: Compared, sources: Sources) -> list[FactorSpec]:
    """A known component that the environment has as packages is moved as those, where an RPATH cannot pass it by."""
    if compared.pins or compared.environment.pythons:
        packaged = set()
    else:
        held = (sources.known.component_of(packages.ecosystem(it), it.name) for it in compared.changes.held)
        packaged = {*compared.changes.factors, *held}

    def is_plain(spec: FactorSpec) -> bool:
        return not (spec.source or spec.follows or any(it.source or it.env for it in spec.values))

    return [it for it in matrix.factors if it.kind in ("package", "python") or (it.name in packaged and is_plain(it))]


def resolve(specs: Sequence[FactorSpec], compared: Compared, sources: Sources, suite: str | None) -> None:
    """Puts each into `compared`. `suite` is the Debian suite of the image."""
    supplier = PackageSources(sources, compared.environment)
    changes = compared.changes
    for spec in (spec for spec in specs if spec.name == PYTHON):
        with values.located(spec.name):
            _replace(compared, _python(spec, compared, supplier, sources), ())
    others = [(spec, _present(str(spec.name), compared, sources)) for spec in specs if spec.name != PYTHON]
    python = _only_python(compared)

    def factor(entry: tuple[FactorSpec, list[tuple[Package, ...]]]) -> Factor:
        spec, present = entry
        with values.located(spec.name):
            like = _like(str(spec.name), present, compared, suite)
        reader = _Reader(like, present, supplier, python)
        return replace(values.factor(spec, sources, reader.values, reader.releases), kind="package")

    for made, (_, present) in zip(supplier.each(factor, others), others, strict=True):
        _replace(compared, made, present[-1] if present else ())
    if python_factor := changes.factors.pop(PYTHON, None):  # last, since new packages suit an old Python more often
        changes.factors[PYTHON] = python_factor


def _replace(compared: Compared, factor: Factor, present: tuple[Package, ...]) -> None:
    changes = compared.changes
    taken = {it.factor for it in (*present, *(it for value in factor.values for it in value.packages))}
    changes.held = [it for it in changes.held if it.factor not in taken or compared.environment.scope(it)]
    changes.add(factor, factor.values[0].name, factor.values[-1].name)


def _only_python(compared: Compared) -> Interpreter | None:
    factor = compared.changes.factors.get(PYTHON)
    found = [it.python for it in factor.values if it.python] if factor else []
    found += [Interpreter(version) for version, _ in compared.environment.pythons.values()]
    return found[0] if len({it.minor for it in found}) == 1 else None


def _present(name: str, compared: Compared, sources: Sources) -> list[tuple[Package, ...]]:
    """What the ends have of it, the bad one's last."""
    changes = compared.changes
    if factor := changes.factors.get(name):
        return [factor.value(end).packages for end in changes.ends[name]]
    for other in changes.factors.values():
        if any(it.factor == name for value in other.values for it in value.packages):
            raise InputError(f"{name} moves as part of {other.name}", f"Name {other.name} instead.")
    held = {it.factor: (it, it) for it in changes.held}
    keys = packages.of_components(sources.known, held).get(name) or [name]
    return [tuple(held[key][0] for key in keys if key in held)]


def _like(name: str, present: list[tuple[Package, ...]], compared: Compared, suite: str | None) -> Package:
    """A package of the kind that the factor's releases are."""
    environment = compared.environment
    manager, _, rest = name.partition(".")
    found = next((side[0] for side in reversed(present) if side), None)
    in_image = bool(compared.pins or environment.pythons or any(it.in_image for it in compared.changes.held))
    if manager in ("deb", "rpm", "pacman") and not in_image:
        raise InputError(
            f"{name} can only be replaced in an image", "Name an `image`, or use a component with the source `apt`."
        )
    if manager == "conda" and not any(it.manager == "conda" for it in (*compared.changes.held, *filter(None, [found]))):
        raise InputError(f"{name} needs a conda environment", "Activate one, or name two with --good and --bad.")
    if manager == "deb":
        return replace(found or Package("deb", rest, ""), index=suite)
    if found:
        return found
    if manager == "pip" and in_image and not environment.pythons:
        raise InputError(f"the image has no python3 on its PATH, so it cannot have {name}")
    if manager not in ("pip", "conda"):
        raise InputError(f"{name} is not among the differences", "It is a factor between two images that differ in it.")
    place = next((site.rpartition("/lib")[0] for _, site in environment.pythons.values()), "")
    return Package("pip" if manager == "pip" else "conda", rest, "", prefix=place)


class _Reader:
    def __init__(
        self, like: Package, present: list[tuple[Package, ...]], supplier: PackageSources, python: Interpreter | None
    ) -> None:
        self._like = like
        self._as_it_is = present[-1]
        self._present = {packages.label(side[0]): side for side in present if side}
        self._supplier = supplier
        self._python = python

    def values(self, entry: ValueSpec) -> list[Value]:
        if entry.name is None or entry.name == SYSTEM:
            return [Value(entry.name and SYSTEM, packages=self._as_it_is if entry.name else ())]
        if not entry.span:
            return [self._find(str(entry.name))]
        first, last = (self._find(str(end), side) for end, side in zip(entry.span, (-1, 1), strict=True))
        low, high = (requirements.order(it.packages[0]) for it in (first, last))
        if low > high:
            raise InputError(f"the range {entry.name} runs backwards", f"Write {entry.span[1]}..{entry.span[0]}.")
        inner = (it for it in self._listed(False).values() if low < requirements.order(it) < high)
        return [first, *(self._value(it) for it in inner if not is_pre_release(it.version)), last][
            : None if low < high else 1
        ]

    def releases(self) -> list[str]:
        return list(self._listed(False))

    def _listed(self, fresh: bool) -> dict[str, Package]:
        if self._like.manager not in ("pip", "conda", "deb") or (self._like.manager == "conda" and self._like.in_image):
            return {}
        return {it.version: it for it in self._supplier.releases(self._like, self._python, fresh=fresh)}

    def _value(self, package: Package) -> Value:
        return Value(package.version, packages=self._present.get(package.version, (package,)))

    def _find(self, spec: str, side: int = 0) -> Value:
        """What an end has needs no index."""
        if is_loose(spec) and (published := [it for it in self._listed(False) if not is_pre_release(it)]):
            spec = meant_by(spec, published, side)
        if found := exact(spec, list(self._present)):
            return Value(found, packages=self._present[found])
        for fresh in (False, True):
            listed = self._listed(fresh)
            releases = [it for it in listed if not is_pre_release(it)]
            if found := exact(spec, list(listed)) or newest_with_prefix(spec, releases) or _equal(spec, listed):
                return self._value(listed[found])
        if self._like.manager == "pip" and self._supplier.has(replace(self._like, version=spec)):
            return Value(
                spec,
                packages=(Package("pip", self._like.name, spec, prefix=self._like.prefix, index=self._like.index),),
            )
        near = neighbours(spec, [*releases, *self._present.keys() - set(releases)])
        python = f" for Python {self._python.minor}" if self._python and self._like.manager == "pip" else ""
        tip = f"The nearest are {', '.join(near)}." if near else "It has no releases at all: check its name."
        raise InputError(f"{self._like.factor} has no release {spec}{python}", tip)


def _equal(spec: str, listed: dict[str, Package]) -> str | None:
    try:
        return next((it for it in listed if Version(it) == Version(spec)), None)
    except InvalidVersion:
        return None


def _python(spec: FactorSpec, compared: Compared, supplier: PackageSources, sources: Sources) -> Factor:
    changes = compared.changes
    if PYTHON not in changes.factors:
        raise InputError("`python` can be a factor only on the host", "In images it moves with the factor `image`.")
    present = [changes.factors[PYTHON].value(end) for end in reversed(changes.ends[PYTHON])]
    conda = next((it for it in (*changes.held, *present[0].packages) if it.factor == "conda.python"), None)

    def one(version: str) -> Value:
        if not re.fullmatch(rf"3\.\d+(?:\.\d+)?|{SYSTEM}", version):
            raise InputError(f"'{version}' is not a version of Python", "Write one such as 3.12 or 3.12.7.")
        known = next(
            (it for it in present if it.python and (version == SYSTEM or refines(it.python.version, version))), None
        )
        if known:
            return replace(known, name=version, packages=known.packages or ((conda,) if conda else ()))
        if conda:
            (found,) = _Reader(conda, [()], supplier, None).values(ValueSpec(version))
            return Value(version, packages=found.packages, python=Interpreter(found.packages[0].version))
        return Value(version, python=supplier.find_python(version))

    def read(entry: ValueSpec) -> list[Value]:
        if not entry.span:
            return [one(str(entry.name))]
        first, last = (one(str(end)) for end in entry.span)
        minors = range(int(str(first.name).split(".")[1]) + 1, int(str(last.name).split(".")[1]))
        return [first, *(one(f"3.{minor}") for minor in minors), last]

    return values.factor(spec, sources, read)
