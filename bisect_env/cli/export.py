"""`bisect-env export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.", show_default=False)],
    to: Annotated[Path, typer.Option(metavar="FOLDER", help="A new or empty folder.", show_default=False)],
    offline: Annotated[
        bool, typer.Option("--offline", help="Carry the layers and the image, for a receiver with no network.")
    ] = False,
    image: Annotated[
        str | None, typer.Option("--image", metavar="IMAGE", help="Start from this image, not from the run's.")
    ] = None,
    probe: Annotated[
        str | None, typer.Option(metavar="NAME", help="This probe, not the first that has a cause.")
    ] = None,
    cause: Annotated[int, typer.Option(metavar="N", help="Which of the probe's causes.")] = 1,
) -> None:
    """Write a reproducer that needs only Docker: the passing and the failing stack, the probe and run.sh."""
    from bisect_env import export, files, investigation
    from bisect_env.cli import options, progress
    from bisect_env.reports import terminal
    from bisect_env.reports.document import Paragraph

    report = investigation.report(folder)
    with progress.listen() as on_event:
        notes = export.export(
            report, to, files.cache_folder(), on_event, probe=probe, cause=cause, image=image, offline=offline
        )
    said = [*notes, f"The reproducer is in {to}. Try it with {to}/run.sh"]
    sys.stdout.write(terminal.write(map(Paragraph, said), options.width()))
