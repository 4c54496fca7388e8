"""The three factors that every stack has: image, device and kernel driver."""

import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from bisect_env import devices, engine
from bisect_env.errors import InputError, MachineError
from bisect_env.matrix.spec import FactorSpec, Matrix, ValueSpec
from bisect_env.matrix.text import mistake
from bisect_env.model.device import Device
from bisect_env.model.events import Notice, OnEvent
from bisect_env.model.launch import HOST
from bisect_env.model.plan import DEVICE, IMAGE, KERNEL_DRIVER, Container, Factor, Image, Kind, Value
from bisect_env.model.source import ImageSource
from bisect_env.plan import values
from bisect_env.public_images import DEFAULT_IMAGE
from bisect_env.runners.image_files import ImageFiles
from bisect_env.sources import Sources

_KERNEL = re.compile(r"(?:([A-Za-z][\w-]*)(?:@|$))?(?:v?(\d[\w.+~-]*))?", re.ASCII)


def resolve(
    matrix: Matrix, sources: Sources, cache: Path, notes: list[str], on_event: OnEvent, *, dry: bool
) -> list[Factor]:
    specs = {spec.name: spec for spec in matrix.factors}

    def factor(name: Kind, default: str, read: values.Reader) -> Factor:
        spec = specs.get(name) or FactorSpec(name, name, (ValueSpec(default),))
        return replace(values.factor(spec, sources, read), declared=name in specs)

    device = factor(DEVICE, "auto", lambda entry: [_device(str(entry.name), notes, dry=dry)])
    real = any(value.device and value.device.kind == "real" for value in device.values)
    default = DEFAULT_IMAGE if IMAGE not in specs and real and engine.answers() else HOST
    with _Images(cache, notes, on_event, dry=dry) as images:
        image = factor(IMAGE, default, lambda entry: [Value(entry.name, image=images.pin(entry))])
    if real and IMAGE not in specs:
        where = "as local processes, since no container engine answers" if default == HOST else f"in {default}"
        notes.append(f"The matrix names no image, so trials run {where}.")
    driver = factor(KERNEL_DRIVER, HOST, lambda entry: _kernels(specs.get(KERNEL_DRIVER), entry, sources))
    local = all(value.name == HOST for value in image.values) and not any(value.source for value in driver.values)
    if local and matrix.container != Container():
        notes.append("`container` has no effect, since trials run on the host. Name an `image` to use it.")
    sides = {(value.module, value.release) for value in driver.values}
    if all(len(set(side)) > 1 for side in zip(*sides, strict=True)):
        message = "kernel-driver varies the module or the release, never both"
        raise mistake(specs[KERNEL_DRIVER].name, message, "Hold one of them, as in [xe@6.16, xe@6.17].")
    return [image, device, driver]


def suite(image: Factor, specs: Sequence[FactorSpec], cache: Path) -> str | None:
    """The image's release of Debian or Ubuntu, where a `deb.` factor needs to know it."""
    found = image.values[-1].image
    if not any(spec.name.startswith("deb.") for spec in specs) or found is None or found.id == HOST:
        return None
    with engine.connect() as client, ImageFiles(client, cache) as files:
        named = re.search(r"^VERSION_CODENAME=\W?(\w+)", files.text(found.id, "/etc/os-release"), re.MULTILINE)
    return named[1] if named else None


def _device(name: str, notes: list[str], *, dry: bool) -> Value:
    try:
        device = devices.resolve(name)
    except MachineError as error:
        if not dry:
            raise
        notes.append(f"It cannot run here: {error}.")
        device = Device(name, "real")
    if name == "auto" and device.kind == "none":
        notes.append("No GPU was found, so trials run with the device `none`.")
    return Value(device.name if name == "auto" else name, device=device)


def _kernels(spec: FactorSpec | None, entry: ValueSpec, sources: Sources) -> list[Value]:
    name = str(entry.name)
    if name == HOST and not entry.source:
        return [Value(HOST)]
    if spec and (entry.source or spec.source):
        # With a source the text after the @ names a package's version, which need not look like a release.
        module, _, version = name.rpartition("@")
        span = entry.span and (entry.span[0].rpartition("@")[2], entry.span[1].rpartition("@")[2])
        module = entry.span[0].rpartition("@")[0] if entry.span else module
        found = values.layered(spec, replace(entry, name=version, span=span), sources)
        prefix = f"{module}@" if module else ""
        return [replace(it, name=f"{prefix}{it.name}", module=module or None, release=it.name) for it in found]
    if entry.span:
        raise InputError("a range of kernels needs a `source` that publishes them", "Give one, or list the releases.")
    if not (match := _KERNEL.fullmatch(name)) or name.endswith("@"):
        raise InputError(f"'{name}' is not a kernel driver", "Write host, a module, a release, or both as xe@6.17.8.")
    return [Value(name, module=match[1] and match[1].lower(), release=match[2])]


class _Images(ExitStack):
    """Pins images by id, and reaches for the engine only when one is named."""

    def __init__(self, cache: Path, notes: list[str], on_event: OnEvent, *, dry: bool) -> None:
        super().__init__()
        self._cache, self._notes, self._on_event, self._dry = cache, notes, on_event, dry

    @cached_property
    def _files(self) -> ImageFiles:
        return self.enter_context(ImageFiles(self.enter_context(engine.connect()), self._cache))

    def pin(self, entry: ValueSpec) -> Image:
        name = entry.source.image if isinstance(entry.source, ImageSource) else str(entry.name)
        if name == HOST and not entry.dockerfile:
            return Image(HOST, glibc=(os.confstr("CS_GNU_LIBC_VERSION") or "").partition(" ")[2] or None)
        if entry.dockerfile and not entry.dockerfile.is_file():
            raise InputError(f"there is no Dockerfile at {entry.dockerfile}")
        if self._dry and (entry.dockerfile or not engine.answers() or not engine.find(self._files.client, name)):
            self._notes.append(
                f"The image {name} is not here yet; `run` {'builds' if entry.dockerfile else 'pulls'} it."
            )
            return Image(name)
        client = self._files.client
        if entry.dockerfile:
            self._on_event(Notice(f"Building the image of {name}."))
            context = {"path": str(entry.dockerfile.parent), "dockerfile": entry.dockerfile.name}
            name = engine.build(client, f"the image of {name}", network_mode="host", **context)
        elif not engine.find(client, name):
            self._on_event(Notice(f"Pulling {name}."))
        image = engine.inspect(client, name)
        return replace(image, glibc=self._files.glibc(image.id))
