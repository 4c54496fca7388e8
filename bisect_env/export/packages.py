"""Puts the packages of one side into a reproducer: a whole environment, or what a mix changes in an image."""

import io
import tarfile
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from bisect_env import catalog, files
from bisect_env.errors import InputError
from bisect_env.export import packing, python
from bisect_env.export.packing import Packed
from bisect_env.export.screening import Screen
from bisect_env.model.events import OnEvent
from bisect_env.model.launch import HOST
from bisect_env.model.plan import IMAGE, Plan
from bisect_env.model.stack import Stack
from bisect_env.prepare import Session, mix_script
from bisect_env.prepare.image_mix import Mix, Mixes
from bisect_env.redact import credential_name

FOLDER = "packages"
_LARGEST_TEXT = 2**20


@dataclass(frozen=True)
class Packages:
    environment: tuple[Packed, ...] = ()  # layers that all go into `python.PREFIX`
    mixed: bool = False  # FOLDER has the side's archive and script


def pack(
    plan: Plan,
    stack: Stack,
    side: str,
    start: str,
    screen: Screen,
    cache: Path,
    on_event: OnEvent,
    *,
    offline: bool,
    instead: bool,
) -> Packages:
    image = plan.value(stack, IMAGE).image
    if plan.environment is None or image is None:
        return Packages()
    with (
        tempfile.TemporaryDirectory() as scratch,
        Session(replace(plan, known=catalog.load(), home=False), cache, on_event) as session,
    ):
        if plan.baseline[IMAGE] == plan.candidate[IMAGE]:
            files.write(screen.folder / FOLDER / f"{side}.txt", python.listing(plan, stack))
        if image.id == HOST:
            found = python.layers(plan, stack, session.packages, Path(scratch), start)
            return Packages(tuple(packing.pack(layer, screen, offline=offline) for layer in found))
        if instead:
            raise InputError("the stacks are mixes of their images' packages, so --image cannot apply", "Leave it out.")
        mix = session.mixes.of(plan, stack, image.id)
        if not mix.is_empty:
            _write(session.mixes, mix, screen, side)
        return Packages(mixed=not mix.is_empty)


def _write(mixes: Mixes, mix: Mix, screen: Screen, side: str) -> None:
    folder, added = screen.folder / FOLDER, []
    folder.mkdir(exist_ok=True)
    with tarfile.open(folder / f"{side}.tar", "w") as archive:
        for member, content in mixes.entries(mix):
            path, place = f"/{member.name}", f"{FOLDER}/{side}.tar:/{member.name}"
            own = mix.owners.get(path, "").startswith("file.")  # no package brought it, so it may be anything
            if own and content and credential_name(path):
                screen.left_out.append(place)
                continue
            archive.addfile(member, _screened(member, content, place, screen) if own and content else content)
            added.append(path)
    files.write(folder / f"{side}.sh", mix_script.script(mix.removed, added, mix.marks))


def _screened(member: tarfile.TarInfo, content: IO[bytes], place: str, screen: Screen) -> IO[bytes]:
    screen.copied.append(place)
    if member.size > _LARGEST_TEXT:
        return content
    data = content.read()
    masked = data if b"\0" in data else screen.secrets.mask(data.decode("latin-1"), words=False).encode("latin-1")
    screen.masked += [place] * (masked != data)
    member.size = len(masked)
    return io.BytesIO(masked)
