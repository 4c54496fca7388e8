"""Runners turn a Launch into an Observation: as local processes, in a container, or on a booted kernel."""

from typing import Protocol

from bisect_env.model.launch import Launch, Observation


class Runner(Protocol):
    def run(self, launch: Launch) -> Observation:
        """Trouble that is not the command's own is a MachineError.

        Writable mounts must be on the host when this returns, since the witness's log lies in one.
        """

    def digest(self, root: str, path: str) -> str | None:
        """The sha256 of one of the root's own files, or None if it has no such file."""
