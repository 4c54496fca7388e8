"""Single packages of every manager: which releases there are, and each as files on this machine."""

import json
import re
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from packaging.version import InvalidVersion, Version

from bisect_env import requirements
from bisect_env.errors import MachineError, Unavailable, Untestable
from bisect_env.installed import prefix
from bisect_env.installed.prefix import Placed
from bisect_env.model.layer import Layer
from bisect_env.model.package import Environment, Interpreter, Package
from bisect_env.model.source import AptSource
from bisect_env.sources import conda, conda_packages, uv, wheel_tags
from bisect_env.sources.apt import Apt
from bisect_env.sources.conda_packages import CondaPackages
from bisect_env.sources.distributions import Distributions, Recipe
from bisect_env.sources.sources import Sources
from bisect_env.sources.supplier import Contents, Request
from bisect_env.store import packages
from bisect_env.store.cache import disk_errors

_METADATA = re.compile(rf"{prefix.SITE}/[^/]+\.dist-info/METADATA")


def minor_of(python: Interpreter) -> int:
    return int(python.minor.partition(".")[2])


class PackageSources:
    """Safe to use from several threads."""

    def __init__(self, sources: Sources, environment: Environment) -> None:
        self.each = sources.each
        self.forget = sources.forget
        self._sources = sources
        self._cache = sources.cache
        self._pip = Distributions(self._cache, environment.indexes)
        self._conda = CondaPackages(self._cache, environment.channels)
        self._failed: dict[object, Unavailable] = {}
        self._guard = threading.Lock()

    def releases(self, like: Package, python: Interpreter | None, *, fresh: bool = False) -> list[Package]:
        """Oldest first, and of the same kind as `like`: with +cu128, say. Pre-releases are among pip's."""
        with disk_errors(self._cache.root):
            if like.manager == "conda":
                found = [replace(it, prefix=like.prefix) for it in self._conda.releases(like, fresh)]
            elif like.manager == "deb":
                found = [_bare(like, it) for it in self._apt(like).published(fresh)]
            else:
                listed = self._pip.releases(like, minor_of(python) if python else None, fresh)
                found = [_bare(like, str(it)) for it in _of_one_kind(listed, like.version)]
        return sorted(found, key=requirements.order)

    def wheel_sizes(self, like: Package, python: Interpreter) -> dict[str, int | None]:
        """Of each release that has a wheel for this Python, in bytes."""
        with disk_errors(self._cache.root):
            wheels = wheel_tags.best(self._pip.index(like).wheels(like.name), minor_of(python))
        return {str(version): wheel.size for version, wheel in wheels.items()}

    def has(self, package: Package) -> bool:
        """Whether an index has this very release of a Python package, as it has one that was yanked."""
        with disk_errors(self._cache.root), suppress(InvalidVersion):
            return bool(self._pip.index(package).release(package.name, Version(package.version)))
        return False

    def resolve(self, wanted: Sequence[str], python: Interpreter, leaves_out: Callable[[str], bool]) -> list[Package]:
        """Python packages that meet requirements, with all that they need but what `leaves_out` names."""
        with disk_errors(self._cache.root):
            chosen = uv.resolve(self._cache, self._pip.index(), wanted, minor_of(python), leaves_out, True)
        return [Package("pip", wheel.name, str(wheel.version)) for wheel in chosen]

    def layer(self, package: Package, python: Interpreter | None, *, build: bool = True) -> Layer:
        """From its index, channel or address, even if it is installed somewhere. Raises Unavailable."""
        name = " ".join(filter(None, (package.name, package.version)))
        key = package.factor, package.version, package.url, python
        try:
            if key in self._failed:
                raise self._failed[key]
            with disk_errors(self._cache.root):
                recipe = self._recipe(package, python)
                if recipe.builds and not (build or self._sources.has_plain(recipe.key)):
                    raise Untestable(f"{name} has no wheel for Python {python and python.minor}")
                return self._sources.plain(package.factor, recipe.key, recipe.make)
        except Unavailable as error:
            self._failed[key] = Unavailable(error.message)
            raise Unavailable(f"{name} cannot be had: {error.message}") from None

    def _recipe(self, package: Package, python: Interpreter | None) -> Recipe:
        if package.manager == "conda":
            return self._conda.recipe(package)
        if package.manager == "deb" and not package.origin:
            return self._of_apt(package)
        if package.manager != "pip" or python is None:
            raise Unavailable("it is only where it was installed")
        return self._pip.recipe(package, minor_of(python), lambda: self.program(python))

    def _apt(self, package: Package) -> Apt:
        return Apt(self._sources.known, self._cache, package.factor, AptSource((package.name,), package.index))

    def _of_apt(self, package: Package) -> Recipe:
        supplier = self._apt(package)
        listed = supplier.packages(Request(supplier.value(package.version)))
        file = next(it for it in listed if it.artifact.name == package.name)

        def make() -> Contents:
            (unpacked,) = packages.obtain(self._cache, [file])
            return Contents(unpacked.tree, package.version, packages=[unpacked])

        return Recipe(file.key, make)

    def described(self, package: Package, python: Interpreter | None) -> Package:
        """With what it requires, for which it is fetched. Raises Unavailable."""
        if package.requires is not None and (package.origin or package.manager == "deb"):
            return package
        if package.manager == "conda":
            with disk_errors(self._cache.root):
                package = self._conda.located(package)
        layer = self.layer(package, python)
        if package.manager == "conda":
            return replace(package, requires=tuple(_conda_record(layer)["depends"]))
        text = next(((layer.folder / it).read_bytes() for it in layer.files if _METADATA.fullmatch(it)), b"")
        return replace(package, requires=requirements.of_wheel(text.decode(errors="replace")))

    def find_python(self, version: str) -> Interpreter:
        """One of this machine, or else one that is to be fetched."""
        program = uv.find_python(self._cache, version)
        return prefix.interpreter(program) if program else Interpreter(version)

    def program(self, python: Interpreter) -> str:
        """An interpreter of that version on this machine."""
        with self._guard:
            found = python.program or uv.find_python(self._cache, python.version)
            return found or f"{self.python_layer(python).folder}/bin/python{python.minor}"

    def python_layer(self, python: Interpreter) -> Layer:
        """conda-forge's, which runs from any folder and in any image."""
        if not conda.find_client():
            raise MachineError(f"this machine has no Python {python.version}", f"Install it. Or: {conda.INSTALL_TIP}")
        with disk_errors(self._cache.root):
            try:
                listed = conda.python(self._cache, python.version)
            except Untestable:
                listed = conda.python(self._cache, python.minor)

        def make() -> Contents:
            unpacked = packages.obtain(self._cache, listed)
            with self._cache.scratch() as scratch:
                tree = conda.install(self._cache.objects, unpacked, scratch)
            return Contents(tree, listed[0].artifact.version, packages=unpacked)

        return self._sources.plain("python", [it.key for it in listed], make)


def placed(layer: Layer) -> Placed:
    paths = {at: f"{layer.folder}/{at}" for at in (*layer.files, *layer.links) if at != conda_packages.RECORD}
    if conda_packages.RECORD in layer.files:
        return Placed(paths, _conda_record(layer)["prefixed"])
    return Placed(paths, {at: "" for at in paths if at.startswith("bin/")})


def _conda_record(layer: Layer) -> Any:
    return json.loads((layer.folder / conda_packages.RECORD).read_bytes())


def _bare(like: Package, version: str) -> Package:
    requires = () if like.manager == "deb" else None
    return Package(
        like.manager, like.name, version, prefix=like.prefix, index=like.index, extras=like.extras, requires=requires
    )


def _of_one_kind(versions: Sequence[Version], like: str) -> list[Version]:
    """For each release one build: that with the local label of `like`, or else the one with none."""
    try:
        label = Version(like).local
    except InvalidVersion:
        label = None
    if not any(it.local in (label, None) for it in versions):
        label = max(versions).local if versions else None
    return list({it.public: it for wanted in (None, label) for it in versions if it.local == wanted}.values())
