"""The one way to run a program for the tool's own ends. Probes go through a runner instead."""

import ctypes
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from bisect_env.errors import MachineError

Argv = Sequence[str | Path]
_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


def _die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def start(argv: Argv, *, guarded: bool = True, **options: Any) -> "subprocess.Popen[bytes]":
    """Start a program in a session of its own, with `subprocess.Popen`'s options.

    A guarded program is killed when the thread that started it ends, so `kill -9` of the tool does not strand it.
    """
    options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("start_new_session", True)
    try:
        return subprocess.Popen(argv, preexec_fn=_die_with_parent if guarded else None, **options)
    except (FileNotFoundError, PermissionError) as error:
        raise MachineError(
            f"cannot start {argv[0]}: {error.strerror}", f"Install {Path(argv[0]).name} and put it on PATH."
        ) from error


def kill(child: "subprocess.Popen[bytes]") -> None:
    """End a started program with its process group, and reap it."""
    if child.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        child.kill()
    child.wait()


def run(
    argv: Argv,
    *,
    env: Mapping[str, str | None] | None = None,
    cwd: Path | None = None,
    stdin: bytes | None = None,
    timeout: float | None = None,
    check: bool = True,
) -> "subprocess.CompletedProcess[str]":
    """Run a program to its end. `env` changes the user's variables. With `check`, a failure is a MachineError."""
    changed = {name: value for name, value in {**os.environ, **(env or {})}.items() if value is not None}
    pipe = subprocess.PIPE
    source = subprocess.DEVNULL if stdin is None else pipe
    with start(argv, env=changed, cwd=cwd, stdin=source, stdout=pipe, stderr=pipe) as child:
        try:
            out, err = (data.decode(errors="replace") for data in child.communicate(stdin, timeout))
        except subprocess.TimeoutExpired as error:
            raise MachineError(f"{Path(argv[0]).name} did not finish within {timeout:g} s") from error
        finally:
            kill(child)
    if check and child.returncode:
        said = "\n".join((err.strip() or out.strip()).splitlines()[-12:])
        raise MachineError(f"{Path(argv[0]).name} exited with {child.returncode}:\n{said}")
    return subprocess.CompletedProcess(argv, child.returncode, out, err)


def output(argv: Argv, cwd: Path) -> bytes:
    """What a program prints, where that need not be UTF-8."""
    with start(argv, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        out, err = child.communicate()
    if child.returncode:
        raise MachineError(
            f"{Path(argv[0]).name} exited with {child.returncode}: {err.decode(errors='replace').strip()}"
        )
    return out
