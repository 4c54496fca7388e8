"""One run at a time on a real GPU, since another's load or hang would pass for a result."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from bisect_env.devices import sysroot
from bisect_env.model.device import Device
from bisect_env.model.events import Notice, OnEvent, ignore


@contextmanager
def reserve(device: Device, on_event: OnEvent = ignore) -> Iterator[None]:
    """Wait until no other run uses the device's GPUs, and hold them.

    The lock is on the GPU's own sysfs folder: every user and cache shares it, and a kill leaves nothing behind.
    """
    folders = {
        folder if (folder := sysroot.pci(gpu.address)).is_dir() else sysroot.path("/dev"): gpu for gpu in device.gpus
    }
    with ExitStack() as held:
        for folder in sorted(folders):  # one order for all, so that two runs never wait for each other
            descriptor = os.open(folder, os.O_RDONLY)
            held.callback(os.close, descriptor)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                on_event(Notice(f"Waiting for another run to finish with the GPU at {folders[folder].address}."))
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
