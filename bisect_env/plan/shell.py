"""What a plan takes from the user's shell: the variables of `inherit`, and where its python3 is."""

import os
import re
import shutil
from dataclasses import replace

from bisect_env.journal.key import keyed
from bisect_env.matrix.spec import Matrix
from bisect_env.model.launch import HOST, STANDARD_PATH
from bisect_env.model.plan import IMAGE, Plan

# The shell's own, the tool's own, and the places where one trial would leave things to the next.
_ONLY_BY_NAME = re.compile(
    r"_|PWD|OLDPWD|SHLVL|BASH_FUNC_.*|BISECT_ENV_.*|BUILD_DIR|PROBE_DIR|HOME|TMPDIR|TMP|TEMP|XDG_(?:CACHE|STATE)_HOME"
)
# These differ from one login, terminal or CI job to the next, which is no reason to start a run anew.
_SESSION = re.compile(
    r"(?:SSH|XDG_SESSION|DBUS|TMUX|TERM|GNOME|KDE|KONSOLE|KITTY|WEZTERM|ALACRITTY|ITERM|VSCODE|WT|WSL|SUDO|SYSTEMD|GPG"
    r"|STARSHIP|ATUIN|DIRENV|GITHUB|RUNNER|ACTIONS|CI|BUILDKITE|SLURM|PBS|PYTEST_CURRENT|VTE)(?:_.*)?"
    r"|STY|WINDOW(?:ID)?|DISPLAY|WAYLAND_DISPLAY|XAUTHORITY|XDG_VTNR|SESSION_MANAGER|COLUMNS|LINES|COLORTERM|LS_COLORS"
    r"|INVOCATION_ID|JOURNAL_STREAM|MANAGERPID|HOSTNAME|MOTD_SHOWN|PS1|MAKELEVEL|BUILD_(?:ID|NUMBER|TAG|URL)"
)


def inherit(plan: Plan, matrix: Matrix) -> Plan:
    """`plan` with the shell's variables that the matrix asks for, and a note of those that are not set."""
    if matrix.inherit is True:
        asked = [name for name in os.environ if not _ONLY_BY_NAME.fullmatch(name)]
    else:
        asked = [str(name) for name in matrix.inherit]
    overridden = {
        name for factor in plan.factors for name in factor.values[0].env if all(name in it.env for it in factor.values)
    }
    found = {name: os.environ[name] for name in sorted(asked) if name in os.environ}
    watched = [
        name for name in found if name not in overridden and not (matrix.inherit is True and _SESSION.fullmatch(name))
    ]
    unset = [f"{name} is not set in this shell, so there is none to inherit." for name in asked if name not in found]
    plan = replace(
        plan,
        inherit=True if matrix.inherit is True else tuple(asked),
        inherited=found,
        inherited_digests={name: keyed(name, found[name]) for name in watched},
        notes=(*plan.notes, *unset),
    )
    return replace(plan, shell_python=None if plan.environment else _other_python(plan))


def _other_python(plan: Plan) -> str | None:
    """Links are not followed, since a virtual environment's python3 is a link to the system's."""
    shells = shutil.which("python3")
    if shells is None or any(value.image and value.image.id != HOST for value in plan.factor(IMAGE).values):
        return shells
    set_to = [value.env["PATH"] for factor in plan.factors for value in factor.values if "PATH" in value.env]
    trials = [
        shutil.which("python3", path=path or "") for path in set_to or [plan.inherited.get("PATH", STANDARD_PATH)]
    ]
    folders = {it and os.path.realpath(os.path.dirname(it)) for it in (shells, *trials)}  # noqa: PTH120
    return shells if len(folders) > 1 else None
