"""Which of the shell's variables reach a build or a trial, and where they stand among the others."""

import os
import re
from pathlib import Path

from bisect_env.journal.key import keyed
from bisect_env.model.launch import HOST
from bisect_env.model.plan import Image, Plan
from bisect_env.redact import secret_variable

_SEARCH_PATH = re.compile(r"[A-Z]*PATH|.*(?:LIBRARY|CONFIG|PREFIX|INCLUDE)_PATH")
_OWN_FOLDERS = ("HOME", "TMPDIR")
# These say where things are on this machine, or who its user is, and would mislead a program in an image.
_OF_THIS_MACHINE = re.compile(
    rf"{_SEARCH_PATH.pattern}|LD_.*|HOME|TMPDIR|PYTHONHOME|CONDA_.*|VIRTUAL_ENV.*|SHELL|USER|LOGNAME|HOSTNAME"
    r"|LANG|LANGUAGE|LC_.*"
)


def added(plan: Plan, image: Image, env: dict[str, str], *, contained: bool) -> dict[str, str]:
    """`env`, which has the image's variables and the tool's defaults, with the inherited ones.

    Layers and the matrix's own variables come on top of the result.
    """
    passed = dict(plan.inherited)
    if plan.inherit is True:
        passed = {name: value for name, value in passed.items() if name not in plan.known.env}
    if contained:
        passed = {name: value for name, value in passed.items() if name not in _OWN_FOLDERS}
    if image.id == HOST:
        return env | passed
    if plan.inherit is True:
        # The image's own variables win, or the shell could hide the very difference between two images.
        return {name: value for name, value in passed.items() if not _points_here(name, value)} | env
    searched = [name for name in passed if _SEARCH_PATH.fullmatch(name) and name in env]
    return env | passed | {name: f"{env[name]}:{passed[name]}" for name in searched if passed[name]}


def home(plan: Plan, temporary: str) -> dict[str, str]:
    """The user's own home, but for what was compiled into it: that would outlive the compiler that made it."""
    places = {name: os.environ[name] for name in ("XDG_CACHE_HOME", "XDG_STATE_HOME") if name in os.environ}
    return {"HOME": str(Path.home()), **places, **{name: f"{temporary}/{name.lower()}" for name in plan.known.caches}}


def of_this_machine(name: str) -> bool:
    return bool(_OF_THIS_MACHINE.fullmatch(name))


def _points_here(name: str, value: str) -> bool:
    return of_this_machine(name) or (value.startswith("/") and not secret_variable(name, value))


def for_key(plan: Plan, env: dict[str, str]) -> dict[str, str]:
    """A launch's variables as they go into a stored hash: with no secret to guess, and nothing of the login session."""
    session = {name for name in plan.inherited.keys() - plan.inherited_digests if env.get(name) == plan.inherited[name]}
    set_by_matrix = {name for factor in plan.factors for value in factor.values for name in value.env}
    return {
        name: keyed(value) if name in plan.inherited or secret_variable(name, value) else value
        for name, value in env.items()
        if name not in session - set_by_matrix
    }
