"""Runs a launch as processes of this machine: no daemon, no root."""

import os
import selectors
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from bisect_env import files, process
from bisect_env.errors import MachineError
from bisect_env.model.launch import Launch, Observation
from bisect_env.runners import memory, warden
from bisect_env.runners.isolation import Isolation, host
from bisect_env.runners.output import Capture


class LocalRunner:
    """A mount becomes a link, so its target must be the source itself or lie in a folder that the tool owns."""

    def __init__(self, cache: Path, scratch: Path, isolation: Isolation | None = None) -> None:
        """`isolation` is for the launches that start in its folder."""
        self._isolation = isolation
        self._warden = warden.hire(cache, scratch / "local")
        self._links: dict[Path, Path] = {}

    def run(self, launch: Launch) -> Observation:
        stdout, stderr, kills = Capture(), Capture(), memory.Kills()
        with (
            self._started(launch, launch.timeout, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child,
            selectors.DefaultSelector() as selector,
        ):
            assert child.stdout and child.stderr
            selector.register(child.stdout, selectors.EVENT_READ, stdout)
            selector.register(child.stderr, selectors.EVENT_READ, stderr)
            # A process stuck in the driver keeps the pipes open after the warden has given up on it.
            while selector.get_map() and ((ready := selector.select(0.5)) or child.poll() is None):
                for key, _ in ready:
                    if data := os.read(key.fd, 1 << 16):
                        key.data.add(data)
                    else:
                        selector.unregister(key.fileobj)
            child.wait()
        seen = self._ending(stdout, stderr)
        left_behind = self._way.left_behind() if self._isolates(launch) else ()
        return replace(seen, out_of_memory=kills.explain(seen), left_behind=left_behind)

    def interact(self, launch: Launch) -> Observation:
        """Run on the tool's own standard streams, with no timeout."""
        with self._started(launch, None, stdin=None, start_new_session=False) as child:
            child.wait()
        if self._isolates(launch):
            self._way.left_behind()
        return self._ending(Capture(), Capture())

    def digest(self, root: str, path: str) -> str | None:
        return files.current_sha256(Path(path))

    @cached_property
    def _way(self) -> host.Overlaid | host.Watched:
        assert self._isolation
        return host.choose(self._isolation)

    def _isolates(self, launch: Launch) -> bool:
        return self._isolation is not None and Path(launch.cwd).resolve() == self._isolation.folder

    @contextmanager
    def _started(self, launch: Launch, timeout: float | None, **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
        self._link(launch)
        self._warden.give(launch)
        if not Path(launch.cwd).is_dir():
            raise MachineError(f"the folder {launch.cwd} is gone")
        covers = [mount for mount in launch.mounts if mount.covers]
        start = self._way.start(covers) if self._isolates(launch) else host.Entry(launch.cwd)
        arguments = warden.arguments(str(self._warden.folder), timeout, os.getpid())
        argv = [*start.prefix, str(self._warden.program), *arguments]
        with process.start(argv, guarded=False, cwd=start.cwd, env={}, **options) as child:
            try:
                yield child
            finally:
                child.terminate()
                child.wait()

    def _link(self, launch: Launch) -> None:
        wanted = {Path(it.target): it.source for it in launch.mounts if Path(it.target) != it.source and not it.covers}
        for target, source in list(self._links.items()):
            if wanted.get(target) != source or not target.is_symlink():
                files.remove(target)
                del self._links[target]
        for target, source in wanted.items():
            if target not in self._links:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.symlink_to(source)
                self._links[target] = source

    def _ending(self, stdout: Capture, stderr: Capture) -> Observation:
        if observation := self._warden.ending(stdout, stderr):
            return observation
        raise MachineError(
            f"the trial's end was not recorded{stderr.last_words()}",
            "It could not start, it was killed from outside, or the cache's disk is full. Run the same command again.",
        )
