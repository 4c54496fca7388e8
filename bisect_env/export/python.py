"""The Python environment of a stack that ran on the host, as layers that a reproducer lays into one prefix."""

import os
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from bisect_env import files
from bisect_env.errors import Untestable
from bisect_env.installed.prefix import REST, SITE, Placed
from bisect_env.model.launch import Launch
from bisect_env.model.layer import Artifact, Layer
from bisect_env.model.package import Interpreter, Package
from bisect_env.model.plan import Plan
from bisect_env.model.stack import Stack
from bisect_env.prepare.links import relocated
from bisect_env.prepare.package_fetcher import PackageFetcher, packages_of, python_of
from bisect_env.prepare.wiring import CONTAINED
from bisect_env.redact import redact
from bisect_env.sources import package_sources

PREFIX = f"{CONTAINED}/environment"


@dataclass
class _Gathered:
    """A layer in the making. Its folder holds links to the files."""

    folder: Path
    files: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    artifacts: list[Artifact] = field(default_factory=list)
    rewritten: set[str] = field(default_factory=set)

    def add(self, at: str, source: str, *, sha256: str | None = None, content: bytes | None = None) -> None:
        target = self.folder / at
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        if os.path.islink(source) and not os.readlink(source).startswith("/"):  # noqa: PTH114, PTH115
            self.links[at] = os.readlink(source)  # noqa: PTH115
        elif content is not None:
            files.write(target, content, Path(source).stat().st_mode & 0o777)
            self.files[at] = files.sha256(target)
            self.rewritten.add(at)
        elif Path(source).is_file():
            target.symlink_to(source)
            self.files[at] = sha256 or files.sha256(target)

    def layer(self, name: str) -> Layer:
        digest = files.digest(self.files, self.links)
        return Layer(
            name, "", digest, self.folder, self.files, self.links, tuple(self.artifacts), tuple(self.rewritten)
        )


def layers(plan: Plan, stack: Stack, fetcher: PackageFetcher, scratch: Path, start: str) -> list[Layer]:
    """What is published, and then what only the user has. `start` is the probe's folder in the reproducer's image."""
    python, listed = python_of(plan, stack), [it for _, it in packages_of(plan, stack) if it.name != REST]
    site = f"lib/python{python.minor}/site-packages" if python else SITE
    published, own = _Gathered(scratch / "published"), _Gathered(scratch / "own")

    def gather(into: _Gathered, placed: Placed, layer: Layer | None, *, editable: bool = False) -> None:
        for at, source in placed.paths.items():
            content = None
            if (at in placed.prefixed or editable) and Path(source).is_file():
                old = Path(source).read_bytes()
                new = relocated(old, placed.prefixed[at], PREFIX) if at in placed.prefixed else old
                new = new.replace(os.fsencode(plan.folder), os.fsencode(start)) if editable else new
                content = None if new == old else new
            place = site + at.removeprefix(SITE) if at.startswith(SITE) else at
            into.add(place, source, sha256=layer.files.get(at) if layer else None, content=content)
            into.rewritten.update([place] if layer and at in layer.rewritten else [])

    if python and not any(it.manager == "conda" for it in listed):
        listed = [Package("conda", "python", python.version), *listed]
    for package, layer in zip(
        listed, fetcher.supplier.each(lambda it: _fetched(it, python, fetcher), listed), strict=True
    ):
        placed = package_sources.placed(layer) if layer else Placed({})
        if layer:
            is_public = all(it.url for it in layer.artifacts) and bool(layer.artifacts)
            published.artifacts += layer.artifacts if is_public else ()
            gather(published if is_public else own, placed, layer, editable=package.editable)
        if package.origin and (package.manager != "conda" or layer is None):
            (member,) = fetcher.members([(None, package)], python, on_host=True, build=False)
            gather(own, _otherwise(member.placed, layer), None, editable=package.editable)
    return [it.layer(name) for it, name in ((published, "environment"), (own, "own-packages")) if it.files]


def _fetched(package: Package, python: Interpreter | None, fetcher: PackageFetcher) -> Layer | None:
    if package.factor == "conda.python" and not package.build and python:
        return fetcher.supplier.python_layer(python)
    if package.origin and (package.editable or package.manager == "file"):
        return None
    try:
        return fetcher.supplier.layer(package, python, build=not package.origin)
    except Untestable:
        if not package.origin:
            raise
        return None


def _otherwise(installed: Placed, layer: Layer | None) -> Placed:
    """The user's files that the published release does not have so: all of them, or those that were edited."""
    if layer is None:
        return installed
    own = {at: source for at, source in installed.paths.items() if at.startswith(SITE) and "-info/" not in at}
    return Placed({at: it for at, it in own.items() if files.current_sha256(Path(it)) != layer.files.get(at)})


def wired(launch: Launch) -> Launch:
    path = launch.env["PATH"].split(":")
    layers = sum(it.startswith(f"{CONTAINED}/") for it in path)
    return replace(launch, env=launch.env | {"PATH": ":".join([*path[:layers], f"{PREFIX}/bin", *path[layers:]])})


def aliases(plan: Plan, commands: str, start: str) -> Iterator[str]:
    """The places where the probe may look for the user's environment by its path."""
    for path in plan.environment.replaces if plan.environment else ():
        if Path(path).is_relative_to(plan.folder) and path != plan.folder:
            yield posixpath.join(start, os.path.relpath(path, plan.folder))
        if f"{path}/bin/" in commands and path not in ("/usr", "/usr/local"):
            yield path


def listing(plan: Plan, stack: Stack) -> str:
    """The stack's packages as a requirements file, or as a conda export."""
    listed = sorted((it for _, it in packages_of(plan, stack)), key=lambda it: it.name)
    pip = [
        f"{it.name} @ {redact(it.url)}" if it.url else f"{it.name}=={it.version}"
        for it in listed
        if it.manager == "pip" and not (it.url or "").startswith("file:")
    ]
    conda = [f"  - {it.name}={it.version}={it.build}" for it in listed if it.manager == "conda"]
    lines = ["dependencies:", *conda, *(["  - pip:"] if pip else []), *(f"    - {it}" for it in pip)] if conda else pip
    return "".join(f"{line}\n" for line in lines)
