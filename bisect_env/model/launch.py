"""What a runner is given, and what it gives back. Neither knows of factors."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

HOST = "host"
STANDARD_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Mount:
    """`source` on this machine appears at `target` in the trial. The local runner does it with a link."""

    source: Path
    target: str
    writable: bool = False
    isolated: bool = False  # the command can write to it, and `source` stays as it is
    covers: bool = False  # `target` is a file of the root, so on the host it takes a mount namespace


@dataclass(frozen=True)
class Launch:
    root: str  # HOST, or an image's id
    command: str  # for /bin/sh
    cwd: str
    env: dict[str, str] = field(default_factory=dict)  # the command's whole environment
    mounts: tuple[Mount, ...] = ()
    nodes: tuple[str, ...] = ()  # device nodes
    groups: tuple[int, ...] = ()  # that own those nodes
    timeout: float = 600.0
    network: bool = False
    shm: int | None = None  # bytes
    memory: int | None = None  # bytes
    multiprocess: bool = False  # as Container.multiprocess
    kernel: Path | None = None  # the layer of a kernel to boot
    guest_device: str | None = None  # for a booted kernel: virtio-gpu, or PCI addresses joined by +
    guest_module: str | None = None  # for a booted kernel: the module to bind that device to


@dataclass(frozen=True)
class Kernel:
    """The kernel side of a trial."""

    release: str
    module: str | None = None
    parameters: dict[str, str] = field(default_factory=dict)
    firmware: str | None = None

    def __str__(self) -> str:
        return f"{self.module}@{self.release}" if self.module else self.release


@dataclass(frozen=True)
class Observation:
    """How a launch ended. Exactly one of `exit_code`, `signal`, `timed_out` and `panicked` tells."""

    exit_code: int | None = None
    signal: int | None = None
    timed_out: bool = False
    panicked: bool = False
    stdout: str = ""
    stderr: str = ""
    dropped: int = 0  # bytes cut from the middle of the output
    wall: float = 0.0  # seconds
    cpu: float | None = None  # seconds, user and system
    kernel: Kernel | None = None  # from a runner that booted one
    kernel_log: tuple[str, ...] = ()  # the GPU's lines during a failure or hang
    out_of_memory: bool = False  # the kernel killed one of its processes for want of memory
    left_behind: tuple[str, ...] = ()  # files that it wrote and that could not be kept from later trials

    @classmethod
    def of_status(cls, status: int | None) -> Observation:
        """`status` is a shell's exit code, minus the signal that killed it, or None after a timeout.

        A shell reports its child's signal as 128 plus the number, unless it replaced itself with that child. Which of
        the two it does depends on the shell, so both must read the same or one crash would look like two bugs.
        """
        if status is None:
            return cls(timed_out=True)
        if 128 < status < 160:
            return cls(signal=status - 128)
        return cls(signal=-status) if status < 0 else cls(exit_code=status)
