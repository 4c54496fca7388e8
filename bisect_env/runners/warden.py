"""The tool's side of `warden.c`, which stands between a runner and every command."""

import math
import os
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_env import native
from bisect_env.model.launch import Launch, Observation
from bisect_env.runners import ending
from bisect_env.runners.output import Capture

NO_SHELL = 2  # the warden's exit code when /bin/sh cannot be run
HEADERS = (native.FREESTANDING_HEADER, *(Path(__file__).with_name(name) for name in ("copy_tree.h", "oom_kills.h")))


@dataclass(frozen=True)
class Warden:
    program: Path
    folder: Path  # holds the job and the status

    def give(self, launch: Launch) -> None:
        entries = (launch.command, *(f"{name}={value}" for name, value in launch.env.items()))
        (self.folder / "status").unlink(missing_ok=True)
        (self.folder / "job").write_bytes(b"".join(os.fsencode(entry) + b"\0" for entry in entries))
        (self.folder / "job").chmod(0o644)

    def ending(self, stdout: Capture, stderr: Capture) -> Observation | None:
        """None when the warden did not see the command to its end."""
        try:
            status, timed_out, wall, cpu, kills = map(int, (self.folder / "status").read_bytes().split())
        except (FileNotFoundError, ValueError):
            return None
        code = None if timed_out else os.waitstatus_to_exitcode(status)
        seen = ending.observation(code, stdout, stderr, wall=wall / 1e6, cpu=cpu / 1e6)
        return replace(seen, out_of_memory=kills > 0)


def build(cache: Path) -> Path:
    flags = ("-static", "-nostdlib", "-fno-pie", "-no-pie", *native.FREESTANDING)
    return native.build(cache, "warden", [Path(__file__).with_suffix(".c"), *HEADERS], flags)


def hire(cache: Path, folder: Path) -> Warden:
    folder.mkdir(parents=True, exist_ok=True)
    return Warden(build(cache), folder)


def arguments(folder: str, timeout: float | None, parent: int = 0) -> list[str]:
    """`folder` is the warden's as the trial sees it. With no timeout the command is interactive."""
    return [f"{folder}/job", f"{folder}/status", str(math.ceil((timeout or 0) * 1000)), str(parent)]
