"""Runs each launch in a new container: not as root, with no capabilities, and with no network unless asked."""

import os
import selectors
import socket
import struct
import sys
import termios
import threading
import time
import tty
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from docker.types import LogConfig
from docker.types import Mount as EngineMount

from bisect_env import engine
from bisect_env.errors import InputError, MachineError
from bisect_env.model.launch import Launch, Mount, Observation
from bisect_env.runners import warden
from bisect_env.runners.image_files import ImageFiles
from bisect_env.runners.output import Capture

NOBODY = 65534
_WARDEN = "/.bisect-env-warden"
_CONTROL = "/.bisect-env-control"
_GRACE = 60.0  # seconds that the engine may take beyond the timeout, which the warden enforces
_FRAME = struct.Struct(">BxxxL")  # the stream's number and the length of what follows


class DockerRunner(ExitStack):
    def __init__(self, cache: Path, scratch: Path, user: tuple[int, int]) -> None:
        super().__init__()
        self._user = user
        self._warden = warden.hire(cache, scratch / "docker")
        self._warden.folder.chmod(0o777)
        self.client = self.enter_context(engine.connect())
        self.files = self.enter_context(ImageFiles(self.client, cache))
        engine.sweep(self.client)

    def run(self, launch: Launch) -> Observation:
        stdout, stderr = Capture(), Capture()
        with self._started(launch, launch.timeout) as (container, stream):
            in_time = _pump(stream, _splitter(stdout.add, stderr.add), time.monotonic() + launch.timeout + _GRACE)
            return self._ending(container, stdout, stderr, ended=in_time)

    def interact(self, launch: Launch) -> Observation:
        """Run on the tool's own standard streams, with no timeout."""
        terminal = sys.stdin.isatty() and sys.stdout.isatty()
        out, err = (_writer(stream.fileno()) for stream in (sys.stdout, sys.stderr))
        with self._started(launch, None, stdin_open=True, tty=terminal) as (container, stream), ExitStack() as undo:
            if terminal:
                columns, lines = os.get_terminal_size()
                with suppress(MachineError), engine.errors("sizing a terminal"):  # a quick command has ended by now
                    self.client.resize(container, lines, columns)
                undo.callback(termios.tcsetattr, sys.stdin, termios.TCSADRAIN, termios.tcgetattr(sys.stdin))
                tty.setraw(sys.stdin, termios.TCSANOW)
            threading.Thread(target=_forward_input, args=(stream,), daemon=True).start()
            _pump(stream, out if terminal else _splitter(out, err), None)
            return self._ending(container, Capture(), Capture(), ended=True)

    def digest(self, root: str, path: str) -> str | None:
        return self.files.sha256(root, path)

    @contextmanager
    def _started(self, launch: Launch, timeout: float | None, **options: Any) -> Iterator[tuple[str, socket.socket]]:
        self._warden.give(launch)
        with engine.errors("running a container"):
            settings = {
                "entrypoint": [_WARDEN],
                "command": warden.arguments(_CONTROL, timeout),
                "user": "{}:{}".format(*self._user),
                "working_dir": launch.cwd,
                "hostname": "trial",
                "healthcheck": {"Test": ["NONE"]},
                "host_config": self._confinement(launch),
            }
            with engine.container(self.client, launch.root, **settings, **options) as container:
                streams = {"stdin": int(timeout is None), "stdout": 1, "stderr": 1, "stream": 1}
                attached: Any = self.client.attach_socket(container, streams)
                with attached, attached._response:
                    self.client.start(container)
                    yield container, attached._sock

    def _confinement(self, launch: Launch) -> Any:
        mounts = (*launch.mounts, Mount(self._warden.program, _WARDEN), Mount(self._warden.folder, _CONTROL, True))
        config = self.client.create_host_config(
            mounts=[EngineMount(m.target, str(m.source), type="bind", read_only=not m.writable) for m in mounts],
            devices=[f"{node if ':' in node else f'{node}:{node}'}:rw" for node in launch.nodes],
            group_add=[] if self._rootless_podman else [str(group) for group in launch.groups],
            cap_drop=["ALL"],
            security_opt=["no-new-privileges", "label=disable"],
            network_mode="bridge" if launch.network else "none",
            shm_size=launch.shm,
            mem_limit=launch.memory,
            log_config=LogConfig(type="none"),
        )
        if self._rootless_podman:
            # Its user namespace cannot name the host's groups, but it can keep those that the user has.
            config.update(UsernsMode="keep-id", Annotations={"run.oci.keep_original_groups": "1"})
        return config

    @cached_property
    def _rootless_podman(self) -> bool:
        podman = any("podman" in part["Name"].lower() for part in self.client.version().get("Components") or ())
        return podman and "name=rootless" in (self.client.info().get("SecurityOptions") or ())

    def _ending(self, container: str, stdout: Capture, stderr: Capture, *, ended: bool) -> Observation:
        if observation := self._warden.ending(stdout, stderr):
            return observation
        if ended and self.client.wait(container)["StatusCode"] == warden.NO_SHELL:
            raise InputError("the image has no /bin/sh to run the probe with", "Use an image that has a shell.")
        raise MachineError(
            "the trial's container was stopped from outside, the engine went away, or the cache's disk is full",
            "Check the engine and the disk, then run the same command again to go on.",
        )


def container_user(folder: Path) -> tuple[int, int]:
    """Who runs trials: the user, or for root the owner of `folder`, or nobody."""
    if os.getuid():
        return os.getuid(), os.getgid()
    status = folder.stat()
    return (status.st_uid, status.st_gid or NOBODY) if status.st_uid else (NOBODY, NOBODY)


def _pump(stream: socket.socket, sink: Callable[[bytes], None], deadline: float | None) -> bool:
    """Pass on all that arrives. False if the deadline came before the end."""
    with selectors.DefaultSelector() as selector:
        selector.register(stream, selectors.EVENT_READ)
        while selector.select(deadline and deadline - time.monotonic()):
            if not (data := stream.recv(1 << 18)):
                return True
            sink(data)
    return False


def _splitter(stdout: Callable[[bytes], None], stderr: Callable[[bytes], None]) -> Callable[[bytes], None]:
    """Parts the two streams, which the engine sends in frames over one socket."""
    pending = bytearray()

    def split(data: bytes) -> None:
        pending.extend(data)
        while len(pending) >= _FRAME.size:
            number, length = _FRAME.unpack_from(pending)
            if len(pending) < (end := _FRAME.size + length):
                return
            (stdout if number == 1 else stderr)(bytes(pending[_FRAME.size : end]))
            del pending[:end]

    return split


def _writer(descriptor: int) -> Callable[[bytes], None]:
    def write(data: bytes) -> None:
        while data:
            data = data[os.write(descriptor, data) :]

    return write


def _forward_input(stream: socket.socket) -> None:
    with suppress(OSError):  # the command may end before its input does
        while data := os.read(0, 1 << 16):
            stream.sendall(data)
        stream.shutdown(socket.SHUT_WR)
