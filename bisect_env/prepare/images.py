"""Images derived from the user's, for what it lacks: a compiler for builds, and `container.packages`."""

import io
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from bisect_env import engine, files
from bisect_env.model.events import Notice, OnEvent

REPOSITORY = "bisect-env-derived"


def dockerfile(base: str, packages: tuple[str, ...], *, compiler: bool) -> str:
    templates = Environment(
        loader=FileSystemLoader(files.shipped("dockerfiles")),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return templates.get_template("derived.Dockerfile.j2").render(base=base, packages=packages, compiler=compiler)


def derive(client: Any, base: str, packages: tuple[str, ...], on_event: OnEvent, *, compiler: bool) -> str:
    """The id of `base` with the packages added. It is built once: its tag is the hash of its Dockerfile."""
    text = dockerfile(base, packages, compiler=compiler)
    tag = f"{REPOSITORY}:{files.digest(text)[:24]}"
    if found := engine.find(client, tag):
        return found.id
    what = f"an image with {', '.join(('g++', *packages) if compiler else packages)}"
    on_event(Notice(f"Building {what}, once."))
    # On the host's network, the package manager reaches the same mirrors and proxies as the user's own.
    return engine.build(client, what, fileobj=io.BytesIO(text.encode()), tag=tag, network_mode="host")
