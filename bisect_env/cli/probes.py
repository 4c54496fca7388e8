"""`bisect-env probes`."""

import shutil
import sys
import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from bisect_env.probes import Builtin

_INDENT = 16


def _describe(name: str, entry: "Builtin", width: int) -> str:
    def wrapped(label: str, text: str, hanging: int = 2) -> str:
        first, rest = label.ljust(_INDENT), " " * (_INDENT + hanging)
        return textwrap.fill(text, width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False)

    lines = [wrapped(name, entry.description, hanging=0), wrapped("  needs", entry.needs)]
    for number, option in enumerate(entry.options):
        usual = " (required)" if option.required else f" (default: {option.default})" if option.default else ""
        lines.append(wrapped("" if number else "  with", f"{option.name}: {option.description}{usual}"))
    return "\n".join(lines) + "\n"


def command(name: Annotated[str | None, typer.Argument(metavar="[PROBE]", help="Show only this one.")] = None) -> None:
    """List the built-in probes, with what each detects, what it needs and its options."""
    from bisect_env import probes

    entries = probes.BUILTINS.values() if name is None else [probes.find(name)]
    width = min(max(shutil.get_terminal_size((100, 24)).columns, 50), 100)
    sys.stdout.write("\n".join(_describe(entry.probe.name, entry, width) for entry in entries))
