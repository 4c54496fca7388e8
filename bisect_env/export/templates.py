"""Fills the templates of `dockerfiles/`. Text from a matrix reaches a script only through `sh` or `said`."""

import re
import shlex
from functools import cache
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from bisect_env import files
from bisect_env.redact import redact
from bisect_env.reports import plain


def word(text: object) -> str:
    """One word for the shell, with exactly this value. Control codes are spelled out, so the script is safe to read."""
    parts = re.split("([\x01-\x08\x0b-\x1f\x7f-\x9f]+)", redact(str(text)))
    spelled = (
        "\"$(printf '" + "".join(f"\\{byte:03o}" for byte in part.encode()) + "')\""
        if number % 2
        else shlex.quote(part)
        for number, part in enumerate(parts)
        if part
    )
    return "".join(spelled) or "''"


def comment(text: object) -> str:
    """For a comment in a Dockerfile or a script: one line, which no builder could take as continued."""
    return plain(str(text)).rstrip("\\ ")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(files.shipped("dockerfiles")),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(sh=word, comment=comment, said=lambda text: word(plain(text)))
    return environment


def render(name: str, /, **values: Any) -> str:
    return _environment().get_template(f"export/{name}.j2").render(**values)
