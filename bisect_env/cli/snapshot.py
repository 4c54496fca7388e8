"""`bisect-env snapshot`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from bisect_env.errors import InputError


def command(
    environment: Annotated[
        str | None,
        typer.Argument(metavar="[ENV]", help="Record this environment, as `diff` takes it.", show_default=False),
    ] = None,
    image: Annotated[str | None, typer.Option(metavar="IMAGE", help="Record this image instead.")] = None,
    python: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Record this host as the Python environment at PATH sees it.")
    ] = None,
) -> None:
    """Print the stack of this host or of an environment as JSON, with no host name, user name or secret."""
    from bisect_env import environments, files
    from bisect_env.cli import progress
    from bisect_env.environments import reader, snapshots

    if image is not None and python is not None:
        raise InputError("--image and --python exclude each other", "An image's snapshot holds all its environments.")
    if environment is not None and (image is not None or python is not None):
        raise InputError("name one environment: ENV, --image or --python")
    if image == "":
        raise InputError("--image needs the name of an image")
    with progress.listen() as on_event:
        if environment is not None:
            taken = snapshots.of(reader.read(environment, Path.cwd(), files.cache_folder(), on_event))
        else:
            taken = (
                environments.of_image(image, files.cache_folder(), on_event) if image else environments.of_host(python)
            )
    sys.stdout.write(environments.dump(taken))
