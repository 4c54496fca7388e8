"""The image that a stack's Dockerfile starts from."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bisect_env import engine
from bisect_env.errors import MachineError
from bisect_env.export import saving
from bisect_env.model.events import OnEvent
from bisect_env.model.launch import HOST
from bisect_env.model.plan import GLIBC, IMAGE, Image, Plan
from bisect_env.model.trial import Trial
from bisect_env.prepare import images
from bisect_env.public_images import image_for_glibc
from bisect_env.redact import MASK, shown_variable
from bisect_env.runners.image_files import ImageFiles

_FOLDERS = ("/usr/bin", "/usr/local/bin")
_PROGRAMS = ("g++", "python3", "unzip", "dpkg-deb", "xz", "bzip2", "zstd")


@dataclass(frozen=True)
class Base:
    name: str  # as the user knows it
    image: Image  # its id is its name, if no engine could pin it
    programs: frozenset[str] = frozenset()  # those that a reproducer may need, and that it is known to have
    packages: tuple[str, ...] = ()  # still to be installed
    as_root: bool = False  # it is known to name no user
    builder: str | None = None  # the id of an image like it with a compiler, where the export carries that
    carried: bool = False  # the export has it, without its secrets

    @property
    def reference(self) -> str:
        return self.image.repo_digest or self.image.id

    @property
    def local(self) -> bool:
        """Whether it is known by its id alone, so that no registry can supply it."""
        return self.reference.startswith("sha256:")

    @property
    def secrets(self) -> dict[str, str]:
        """Its variables that hold one, as they are shown."""
        return {name: value for name, value in self.image.env.items() if MASK in value}

    @property
    def pinned(self) -> bool:
        return "sha256:" in self.reference


def find(client: Any, plan: Plan, trial: Trial, instead: str | None, cache: Path) -> Base:
    """The trial's own image, unless it ran on the host or another is asked for. `client` is None with no engine."""
    value = plan.value(trial.stack, IMAGE)
    assert value.image
    name, image = str(value.name), value.image
    if instead or image.id == HOST:
        # Whatever ran on the host loads under a glibc as new as the host's.
        name = instead or image_for_glibc(trial.witness.glibc or trial.stack.get(GLIBC) or "2.0")
        image = Image(name)
        try:
            image = engine.inspect(client, name) if client else image
        except MachineError:
            if instead:
                raise
    base = Base(name, _masked(engine.published(client, image)), packages=plan.container.packages)
    if not (client and engine.find(client, image.id)):
        return base
    with ImageFiles(client, cache) as found, engine.errors(f"reading {name}"):
        programs = (it for it in _PROGRAMS if any(found.sha256(image.id, f"{folder}/{it}") for folder in _FOLDERS))
        user = (client.inspect_image(image.id).get("Config") or {}).get("User")
        return replace(base, programs=frozenset(programs), as_root=not user)


def carried(client: Any, base: Base, folder: Path, on_event: OnEvent, *, builds: bool) -> Base:
    """`base` with all that it would install in place, and saved into `folder`."""
    if client is None or not engine.find(client, base.image.id):
        raise MachineError(
            f"an offline export carries the image {base.name}, and no container engine here has it",
            "Start the engine and load the image, or name one that it has with --image.",
        )
    root, builder = base.image.id, None
    if builds and "g++" not in base.programs:
        builder = images.derive(client, root, base.packages, on_event, compiler=True)
    if base.packages:
        root = images.derive(client, root, base.packages, on_event, compiler=False)
    folder.mkdir(exist_ok=True)
    root, builder = saving.save(client, root, folder), builder and saving.save(client, builder, folder)
    image = replace(base.image, id=root, repo_digest=None)
    return replace(base, image=image, packages=(), builder=builder, carried=True)


def _masked(image: Image) -> Image:
    return replace(image, env={name: shown_variable(name, value) for name, value in image.env.items()})
