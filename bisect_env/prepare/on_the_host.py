"""A stack's packages as an environment on the host, which stands in for the user's own and changes none of it."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from packaging.utils import canonicalize_name

from bisect_env import files
from bisect_env.errors import InputError
from bisect_env.installed import prefix
from bisect_env.installed.prefix import SITE, Placed, Prefix, canonical
from bisect_env.model.launch import Launch
from bisect_env.model.package import Interpreter
from bisect_env.model.plan import IMAGE, PYTHON, Plan
from bisect_env.model.stack import Stack
from bisect_env.model.trial import Obstacle
from bisect_env.prepare.links import Entry, Links
from bisect_env.prepare.package_fetcher import Member, PackageFetcher, packages_of, python_of
from bisect_env.witness.owners import Seen
from bisect_env.witness.trace import CHANGED, REPLACED, Trace
from bisect_env.witness.view import inside, source_of

_INFO = re.compile(rf"{SITE}/([^/-]+)-[^/]+\.(?:dist|egg)-info(?:/|$)")
_MODULE = re.compile(rf"{SITE}/([^/.]+(?:/__init__)?\.py)")


class HostEnvironment:
    def __init__(self, folder: Path, fetcher: PackageFetcher) -> None:
        self._links = Links(folder)
        self._fetcher = fetcher
        self._outside_site: dict[Member, Member] = {}
        self._distribution = cache(_distribution)
        self._owners = _Owners()

    def lay_out(self, plan: Plan, stack: Stack) -> "OnTheHost":
        assert plan.environment
        python = python_of(plan, stack)
        # A release with no wheel for another end's Python was never meant for it.
        build = stack in (plan.baseline, plan.candidate) or not (plan.has(PYTHON) and plan.factor(PYTHON).free)
        members = self._once_each(
            plan, self._fetcher.members(packages_of(plan, stack), python, on_host=True, build=build)
        )
        for found in self._fetcher.prefixes:
            twice = found.of_conda
            self._links.consider(
                (it.name, placed)
                for it, placed in found.packages.items()
                if it.manager != "pip" or it.name not in twice
            )
        self._links.consider((it.package.name, it.placed) for it in members)
        conda = any(it.package.manager == "conda" for it in members)
        own = {} if conda or python is None else _virtual(python, self._fetcher.supplier.program(python))
        self._links.show([it.placed for it in members], python.minor if python else None, own)
        self._owners.learn(plan, members, self._fetcher)
        return OnTheHost(plan, stack, str(self._links.folder), members, conda, self._owners, self._fetcher)

    def _once_each(self, plan: Plan, members: list[Member]) -> list[Member]:
        """Where pip's side of the plan decides a distribution, conda's package of it gives only its other files."""
        if not any(it.package.manager == "conda" for it in members):
            return members
        varied = (package for it in plan.factors for value in it.values for package in value.packages)
        decided = {it.name for it in (*varied, *(it.package for it in members)) if it.manager == "pip"}
        for member in members:
            if (
                member.package.manager == "conda"
                and member not in self._outside_site
                and self._distribution(member) in decided
            ):
                paths = {at: it for at, it in member.placed.paths.items() if not at.startswith((SITE, "bin/"))}
                self._outside_site[member] = replace(member, placed=Placed(paths, member.placed.prefixed))
        return [self._outside_site.get(it, it) for it in members]


def _distribution(member: Member) -> str | None:
    return next((canonicalize_name(match[1]) for match in map(_INFO.match, member.placed.paths) if match), None)


def _virtual(python: Interpreter, program: str) -> dict[str, Entry]:
    """What makes a folder a virtual environment."""
    settings = (
        f"home = {posixpath.dirname(program)}\ninclude-system-site-packages = false\nversion = {python.version}\n"
    )
    programs = {f"bin/python{it}": Entry("interpreter", program) for it in ("", "3", python.minor)}
    return programs | {"pyvenv.cfg": Entry("text", settings), "lib64": Entry("link", "lib")}


class _Owners:
    """Whose each file is. It only grows: a path that two packages have had is looked up among those of the stack."""

    def __init__(self) -> None:
        self.by_place: dict[str, list[Member]] = {}
        self.by_source: dict[str, tuple[Member, str]] = {}
        self.foreign: dict[str, tuple[str, str]] = {}  # the user's files of varied packages: the factor and the origin
        self.modules: dict[str, str] = {}  # the top modules of varied packages, such as numpy/__init__.py
        self._known: set[Member] = set()
        self._read: set[str] = set()

    def learn(self, plan: Plan, members: Sequence[Member], fetcher: PackageFetcher) -> None:
        for member in (it for it in members if it not in self._known):
            self._known.add(member)
            for at, source in member.placed.paths.items():
                self.by_place.setdefault(at, []).append(member)
                if ".so" in at or "bin/" in at:
                    self.by_source[source] = self.by_source[os.path.realpath(source)] = member, at
                if member.factor and (module := _MODULE.fullmatch(at)):
                    self.modules[module[1]] = member.factor
        assert plan.environment
        varied = {
            package.factor: it.name
            for it in plan.factors
            if it.free
            for value in it.values
            for package in value.packages
        }
        for found in self._unread(plan.environment.replaces, fetcher):
            for package, placed in found.packages.items():
                # A Python that is started over in the stack's environment has run the .pth files of its own by then.
                if package.factor in varied and not any(at.endswith(".pth") for at in placed.paths):
                    sources = (it for at, it in placed.paths.items() if "-info/" not in at)
                    self.foreign.update(dict.fromkeys(sources, (varied[package.factor], found.program)))

    def _unread(self, paths: Sequence[str], fetcher: PackageFetcher) -> Iterator[Prefix]:
        for path in set(paths) - self._read:
            self._read.add(path)
            with suppress(InputError):  # one that no longer runs cannot be used in the stack's place either
                known = next((it for it in fetcher.prefixes if it.path == path), None)
                yield known or prefix.read(str(prefix.interpreter_in(Path(path)) or path))


@dataclass(frozen=True)
class OnTheHost:
    plan: Plan
    stack: Stack
    folder: str
    members: list[Member]
    conda: bool
    owners: _Owners
    fetcher: PackageFetcher

    @property
    def identity(self) -> str:
        listed = [
            (
                it.package.factor,
                it.layer.digest if it.layer else (it.package.digest, it.package.version, it.package.build),
            )
            for it in self.members
        ]
        return files.digest(listed, python_of(self.plan, self.stack))

    def wired(self, launch: Launch, base: str) -> Launch:
        """Whatever in its variables led into the user's environment leads into this one."""
        assert self.plan.environment
        own = [
            it
            for it in self.plan.environment.replaces
            if Path(it, "pyvenv.cfg").exists() or Path(it, "conda-meta").exists()
        ]
        leading = re.compile(rf"(?<![^:= ])(?:{'|'.join(map(re.escape, own)) or '$^'})(?![^/:])")
        env = {
            name: leading.sub(lambda _: self.folder, it) if own and not name.startswith("CONDA_") else it
            for name, it in launch.env.items()
        }
        path = [it for it in env.get("PATH", "").split(":") if it != f"{self.folder}/bin"]
        layers = sum(inside(it, base) for it in path)
        env["PATH"] = ":".join([*path[:layers], f"{self.folder}/bin", *path[layers:]])
        env |= {"CONDA_PREFIX" if self.conda else "VIRTUAL_ENV": self.folder, "PYTHONNOUSERSITE": "1"}
        env |= {"UV_PROJECT_ENVIRONMENT": self.folder, "UV_NO_SYNC": "1"}
        return replace(launch, env=env)

    def _member_at(self, path: str) -> tuple[Member, str] | None:
        """For a path through the links, or one with them resolved."""
        if not path.startswith(f"{self.folder}/"):
            return self.owners.by_source.get(path)
        at = canonical(posixpath.normpath(path)[len(self.folder) + 1 :])
        present = (it for it in reversed(self.owners.by_place.get(at, ())) if it in self._present)
        return next(((member, at) for member in present), None)

    @cached_property
    def _present(self) -> frozenset[Member]:
        return frozenset(self.members)

    def digest(self, path: str) -> str | None:
        return None

    def owned(self, entry: Seen) -> Seen:
        found = self._member_at(entry.load.path)
        if found is None or found[0] not in self._present:
            return entry
        member, at = found
        owner = member.factor or (PYTHON if self._python_varies else IMAGE)
        return replace(entry, library=replace(entry.library, path=f"$VIRTUAL_ENV/{at}", owner=owner, scratch=False))

    @property
    def _python_varies(self) -> bool:
        return self.plan.has(PYTHON) and self.plan.factor(PYTHON).free

    def used(self, trace: Trace) -> tuple[str, ...]:
        found = (self._member_at(source_of(path)) for path in trace.read_or_run() if "-info/" not in path)
        python = [PYTHON] if self._python_varies else []
        members = {it[0] for it in found if it}
        names = (it.factor or it.package.factor for it in members if it.factor or self.plan.fix)
        return tuple(sorted({*python, *names}))

    def owners_by_path(self) -> Iterator[tuple[str, str]]:
        return ((path, it.package.factor) for it in self.members for path in it.placed.paths)

    def obstacle(self, trace: Trace, launch: Launch) -> Obstacle | None:
        """The probe got a copy of a varied package that is not the stack's."""
        for path, factor in self._strays(trace, launch):
            value = self.stack[factor]
            said = f"although {factor} is null" if value is None else f"in place of {factor} {value}"
            return Obstacle(f"it used {path} {said}; start `python` by that name, with no PYTHONPATH to that copy")
        return None

    def _strays(self, trace: Trace, launch: Launch) -> Iterator[tuple[str, str]]:
        origins = {(it.factor, it.package.origin) for it in self.members if it.layer is None}
        loaded = {load.path for load in trace.loads}
        searched = [
            it
            for it in launch.env.get("PYTHONPATH", "").split(":")
            if it.endswith("-packages") and not inside(it, self.folder)
        ]
        for path in map(source_of, trace.read_or_run()):
            found = self.owners.foreign.get(path)
            if found and found not in origins and (path in loaded or "/bin/" not in path):
                yield path, found[0]
            for folder in searched:
                if (
                    path.startswith(folder)
                    and (factor := self.owners.modules.get(path[len(folder) + 1 :]))
                    and not found
                ):
                    yield path, factor

    def after(self, trace: Trace) -> None:
        """What a trial wrote into a fetched package must not reach the next."""
        written = [
            os.path.realpath(path)
            for path, done in trace.files.items()
            if (REPLACED in done or CHANGED in done) and path.startswith(self.folder)
        ]
        for member in self.members if written else ():
            if member.layer and any(inside(path, member.layer.folder) for path in written):
                self.fetcher.forget(member)
