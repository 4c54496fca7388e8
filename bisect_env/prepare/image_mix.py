"""A stack's packages in an image: one image, with packages and files taken from the other or fetched."""

import io
import posixpath
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import IO, Any

from docker.errors import APIError

from bisect_env import engine, files
from bisect_env.errors import Untestable
from bisect_env.installed import LINK, Installation
from bisect_env.installed.prefix import SITE
from bisect_env.installed.tree import Listed, real
from bisect_env.model.launch import Launch
from bisect_env.model.package import Package
from bisect_env.model.plan import IMAGE, Plan
from bisect_env.model.stack import Stack
from bisect_env.model.trial import Obstacle
from bisect_env.prepare import mix_script
from bisect_env.prepare.donors import Donor
from bisect_env.prepare.links import relocated
from bisect_env.prepare.package_fetcher import Member, PackageFetcher, packages_of, python_of
from bisect_env.witness.owners import Seen
from bisect_env.witness.trace import Trace
from bisect_env.witness.view import source_of

_KEPT = 6  # images at a time
_SCRIPT = "/.bisect-env-mix"


@dataclass
class Mix:
    """How a stack differs from its image."""

    image: str
    marks: dict[str, str]  # of every file that the stack has
    owners: dict[str, str] = field(default_factory=dict)  # each file of a factor
    held: dict[str, str] = field(default_factory=dict)  # each file of another package, while a fix is looked for
    removed: set[str] = field(default_factory=set)
    taken: dict[str, str] = field(default_factory=dict)  # each file from another image, to that image
    fetched: dict[str, tuple[str, str]] = field(default_factory=dict)  # each from a layer: its source, and its prefix

    @property
    def identity(self) -> str:
        changed = (*self.taken, *self.fetched)
        return files.digest(self.image, sorted(self.removed), {it: self.marks[it] for it in changed})

    @property
    def is_empty(self) -> bool:
        return not (self.removed or self.taken or self.fetched)

    def wired(self, launch: Launch, base: str) -> Launch:
        return launch

    def digest(self, path: str) -> str | None:
        return self.marks[path].partition(" ")[2] if path in self.owners and path in self.marks else None

    def owned(self, entry: Seen) -> Seen:
        owner = self.owners.get(entry.load.path) if entry.library.owner == IMAGE else None
        return replace(entry, library=replace(entry.library, owner=owner)) if owner else entry

    def used(self, trace: Trace) -> tuple[str, ...]:
        tree = Listed(self.marks)
        paths = (source_of(path) for path in trace.read_or_run() if path.startswith("/") and "-info/" not in path)
        owners = self.held | self.owners
        return tuple(sorted({owners[end] for it in paths for end in (it, real(tree, it)) if end in owners}))

    def owners_by_path(self) -> Iterator[tuple[str, str]]:
        return iter(self.held.items())

    def obstacle(self, trace: Trace, launch: Launch) -> Obstacle | None:
        return None

    def after(self, trace: Trace) -> None:
        pass


class Mixes(ExitStack):
    def __init__(
        self, client: Any, survey: Callable[[str], Installation], fetcher: PackageFetcher, scratch: Path
    ) -> None:
        super().__init__()
        self._client = client
        self._survey = survey
        self._fetcher = fetcher
        self._scratch = scratch
        self._marks = cache(lambda image: _marks(survey(image)))
        self._donors: dict[tuple[str, str], Donor] = {}
        self._made: dict[tuple[str, str], str] = {}
        self.callback(self._discard_down_to, 0)
        engine.sweep_mixes(client)

    def of(self, plan: Plan, stack: Stack, image: str) -> Mix:
        """`image` is the id of the stack's own."""
        assert plan.environment
        sites = {key: site for key, (_, site) in plan.environment.pythons.items()}
        mix, wanted = Mix(image, dict(self._marks(image))), []
        listed = [(factor, it) for factor, it in packages_of(plan, stack) if factor or not it.in_image]
        staying = {path for _, it in listed if it.origin == image for path in self._files(plan, it, image)}
        named = [it for factor in plan.factors for value in factor.values for it in value.packages]
        for package in (*named, *(it for factor, it in listed if factor is None)):
            mix.removed.update(self._files(plan, package, image).keys() - staying)
        for factor, package in listed:
            elsewhere = (
                package.manager == "pip"
                and not plan.environment.scope(package)
                and sites.get(package.origin) != sites.get(image)
            )
            if not package.in_image or elsewhere:
                wanted.append((factor, package))
            else:
                self._take(mix, factor, package, self._files(plan, package, package.origin))
        for member in self._fetcher.members(wanted, python_of(plan, stack), on_host=False, build=True):
            _place(mix, member, sites.get(image, ""), Listed(mix.marks))
        for package in (it for it in plan.environment.held if plan.fix and it.manager == "pip"):
            mix.held.update(dict.fromkeys(self._files(plan, package, image), package.factor))
        for path in mix.removed:
            del mix.marks[path]
        return mix

    def _files(self, plan: Plan, package: Package, image: str) -> dict[str, str]:
        """Those that an image has of a package of this name, each with its mark."""
        assert plan.environment
        found = self._survey(image)
        if package.manager == "file":
            if package.name.endswith("/"):
                return {path: mark for path, mark in found.unowned.items() if path.startswith(package.name)}
            return {package.name: self._marks(image)[package.name]} if package.name in self._marks(image) else {}
        place = package.prefix
        if place and not plan.environment.scope(package) and image in plan.environment.pythons:
            place = plan.environment.pythons[image][1].rpartition("/lib")[0]
        manager = "dpkg" if package.manager == "deb" else package.manager
        installed = found.packages.get(f"{manager}:{package.name}" + (f"@{place}" if place else ""))
        return installed.files if installed else {}

    def _take(self, mix: Mix, factor: str | None, package: Package, marks: dict[str, str]) -> None:
        mix.removed.difference_update(marks)
        mix.owners.update(dict.fromkeys(marks if factor else (), factor or ""))
        if package.origin != mix.image:
            own = self._marks(mix.image)
            mix.taken.update((path, package.origin) for path, mark in marks.items() if own.get(path) != mark)
            mix.marks.update(marks)

    def image(self, root: str, mix: Mix) -> str:
        """`root` is the mix's image, or one derived from it."""
        if mix.is_empty:
            return root
        key = root, mix.identity
        self._made[key] = self._made.pop(key, "") or self._make(root, mix)
        self._discard_down_to(_KEPT)
        return self._made[key]

    def write(self, mix: Mix, file: IO[bytes]) -> str:
        """Writes the new files as an archive, and gives the script that must run after it is unpacked."""
        added = []
        with tarfile.open(fileobj=file, mode="w") as archive:
            for member, content in self.entries(mix):
                archive.addfile(member, content)
                added.append(f"/{member.name}")
        return mix_script.script(mix.removed, added, mix.marks)

    def entries(self, mix: Mix) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
        for image in sorted(set(mix.taken.values())):
            if (image, mix.image) not in self._donors:
                donor = Donor(self._client, image, self._marks(image), self._marks(mix.image), self._scratch)
                self._donors[image, mix.image] = self.enter_context(donor)
            yield from self._donors[image, mix.image].entries([it for it, of in mix.taken.items() if of == image])
        for path, (source, place) in mix.fetched.items():
            yield _entry(path, Path(source), place)

    def _make(self, root: str, mix: Mix) -> str:
        client = self._client
        confined = client.create_host_config(network_mode="none", cap_drop=["ALL"], cap_add=["DAC_OVERRIDE", "FOWNER"])
        settings = {"entrypoint": ["/bin/sh", _SCRIPT], "command": [], "user": "0:0", "host_config": confined}
        with (
            engine.errors("putting packages into an image"),
            engine.container(client, root, healthcheck={"Test": ["NONE"]}, **settings) as container,
            tempfile.TemporaryFile(dir=self._scratch) as file,
        ):
            script = self.write(mix, file) + f"rm -f {_SCRIPT}\n"
            file.seek(0)
            client.put_archive(container, "/", file)
            client.put_archive(container, "/", _archive(_SCRIPT, script.encode()))
            _finish(client, container)
            return str(client.commit(container, changes=[f"LABEL {engine.MIX_LABEL}=1"])["Id"])

    def _discard_down_to(self, count: int) -> None:
        while len(self._made) > count:
            engine.discard_image(self._client, self._made.pop(next(iter(self._made))))


def _finish(client: Any, container: str) -> None:
    """A mix in which not even the shell starts is untestable."""
    try:
        client.start(container)
        said = client.logs(container).decode(errors="replace") if client.wait(container)["StatusCode"] else None
    except APIError as error:
        if "exec" not in str(error):
            raise
        said = str(error.explanation)
    if said is not None:
        raise Untestable(f"the image's own programs do not run in this mix: {' '.join(said.split())[:300]}")


def _marks(found: Installation) -> dict[str, str]:
    return found.unowned | {path: mark for package in found.packages.values() for path, mark in package.files.items()}


def _place(mix: Mix, member: Member, site: str, tree: Listed) -> None:
    assert member.layer
    home = site.rpartition("/lib")[0] if member.package.manager == "pip" else ""
    for at, source in member.placed.paths.items():
        folder, name = posixpath.split(site + at.removeprefix(SITE) if at.startswith(SITE) else f"{home}/{at}")
        path = posixpath.join(real(tree, folder), name)
        mix.removed.discard(path)
        # The system's Python installs into /usr/local, and lies elsewhere.
        scripted = home if at in member.placed.prefixed and f"{home}/bin/python3" in mix.marks else ""
        mix.fetched[path] = source, scripted
        mix.marks[path] = f"644 {member.layer.files[at]}" if at in member.layer.files else LINK + member.layer.links[at]
        if member.factor:
            mix.owners[path] = member.factor


def _entry(path: str, source: Path, place: str) -> tuple[tarfile.TarInfo, IO[bytes] | None]:
    member = tarfile.TarInfo(path.lstrip("/"))
    if source.is_symlink():
        member.type, member.linkname = tarfile.SYMTYPE, str(source.readlink())
        return member, None
    content = relocated(source.read_bytes(), "", place) if place else source.read_bytes()
    status = source.stat()
    member.size, member.mode, member.mtime = len(content), status.st_mode & 0o555 | 0o200, int(status.st_mtime)
    return member, io.BytesIO(content)


def _archive(path: str, content: bytes) -> bytes:
    member, packed = tarfile.TarInfo(path.lstrip("/")), io.BytesIO()
    member.size = len(content)
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()
