"""Turns the way a shell ended into an Observation."""

from bisect_env.model.launch import Observation
from bisect_env.runners.output import Capture


def observation(
    status: int | None, stdout: Capture, stderr: Capture, *, wall: float, cpu: float | None = None
) -> Observation:
    """`status` is the shell's exit code, minus the signal that killed it, or None after a timeout.

    A shell reports its child's signal as 128 plus the number, unless it replaced itself with that child. Which of the
    two it does depends on the shell, so both must read the same or one crash would look like two bugs.
    """
    if status is not None and 128 < status < 160:
        status = 128 - status
    return Observation(
        exit_code=status if status is not None and status >= 0 else None,
        signal=-status if status is not None and status < 0 else None,
        timed_out=status is None,
        stdout=stdout.text(),
        stderr=stderr.text(),
        dropped=stdout.dropped + stderr.dropped,
        wall=wall,
        cpu=cpu,
    )
