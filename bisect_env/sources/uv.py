"""What uv does for the tool: it resolves requirements, builds and installs what has no wheel, and finds Pythons."""

import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version
from uv import find_uv_bin

from bisect_env import metadata, process
from bisect_env.errors import Error, MachineError, Unavailable, Untestable
from bisect_env.redact import redact
from bisect_env.sources import wheel_tags
from bisect_env.sources.index import Index, Wheel
from bisect_env.sources.relay import Relay
from bisect_env.store import packages
from bisect_env.store.cache import Cache

_BUILD_TIMEOUT = 4 * 3600.0
_NAME = re.compile(r"\s*([\w.-]+)")
_NETWORK = re.compile(r"Could not resolve host|Failed to connect|unable to access|Connection (?:refused|timed out)")


def _run(scratch: Path, *arguments: str, stdin: str = "", timeout: float = 900) -> "subprocess.CompletedProcess[str]":
    """With none of the user's settings for uv, and a cache that is thrown away."""
    env: dict[str, str | None] = {name: None for name in os.environ if name.startswith("UV_")}
    direct = ",".join(filter(None, ("127.0.0.1", os.environ.get("no_proxy"), os.environ.get("NO_PROXY"))))
    env |= {"no_proxy": direct, "NO_PROXY": direct, "UV_HTTP_TIMEOUT": "3600", "GIT_TERMINAL_PROMPT": "0"}
    options = ("--no-config", "--no-python-downloads", "--color=never", f"--cache-dir={scratch}/uv")
    command = [find_uv_bin(), *arguments, *options]
    return process.run(command, env=env, cwd=scratch, stdin=stdin.encode(), timeout=timeout, check=False)


def _said(stderr: str) -> str:
    return redact(" ".join(re.sub(r"[^\x00-\x7f]", " ", stderr).split()))


def resolve(
    cache: Cache,
    index: Index,
    wanted: Sequence[str],
    minor: int,
    leaves_out: Callable[[str], bool],
    may_download: bool,
    allows: Callable[[Wheel], bool] = bool,
) -> list[Wheel]:
    """The wheels for the requirements `wanted`, less what `leaves_out` names and what only that needs."""
    offers: dict[str, dict[Version, Wheel]] = {}
    widened: set[str] = set()

    def offered(project: str) -> list[Wheel]:
        fresh = project in widened
        listed = [*(index.elsewhere(project) if fresh else ()), *index.wheels(project, fresh)]
        offers[project] = wheel_tags.best(list(filter(allows, listed)), minor)
        return list(offers[project].values())

    def described(wheel: Wheel) -> str:
        fields = metadata.fields(index.metadata(wheel, may_download))
        needs = (" ".join(line.split()) for line in fields.get_all("Requires-Dist", ()))
        kept = [line for line in needs if (name := _NAME.match(line)) and not leaves_out(canonicalize_name(name[1]))]
        lines = [f"Requires-Dist: {it}" for it in kept] + [
            f"Provides-Extra: {it}" for it in fields.get_all("Provides-Extra", ())
        ]
        return "\n".join(["Metadata-Version: 2.1", f"Name: {wheel.name}", f"Version: {wheel.version}", *lines, ""])

    while True:
        done = _compile(cache, Relay(offered, metadata=described), wanted, minor)
        if done.returncode == 0:
            pins = (line.partition("==") for line in done.stdout.split())
            return [offers[name][Version(version)] for name, _, version in pins]
        # What stood in the way is asked for again, and also of the indexes behind the one that the matrix names.
        blamed = offers.keys() & set(re.findall(r"[\w-]+", done.stderr))
        if blamed <= widened:
            why = _said(done.stderr).rpartition("dependencies")[2].lstrip(": ").removeprefix("cause: ")
            tip = "This source builds no source distribution: put a wheel where pip's find-links looks."
            raise Untestable(f"no published wheels satisfy {wanted[0]}: {why}", tip)
        widened |= blamed


def _compile(cache: Cache, relay: Relay, wanted: Sequence[str], minor: int) -> "subprocess.CompletedProcess[str]":
    with cache.scratch() as scratch, relay.serving() as address:
        options = ("--no-header", "--no-annotate", "--only-binary=:all:", f"--default-index={address}")
        python = (f"--python={sys.executable}", f"--python-version=3.{minor}.99")
        done = _run(scratch, "pip", "compile", "-", *options, *python, stdin="\n".join(wanted))
    if done.returncode and relay.failures:
        raise relay.failures[0]
    return done


def install(cache: Cache, index: Index, requirement: str, python: str, minor: int, scratch: Path) -> Path:
    """Builds a source distribution, a project or a git commit, which runs its code. Gives the prefix that has it."""
    fetched: dict[str, Path] = {}
    guard = threading.Lock()

    def fetch(wheel: Wheel) -> Path:
        with guard:
            if wheel.file_name not in fetched:
                fetched[wheel.file_name] = packages.checked(cache, index.package(wheel), scratch / wheel.file_name)[0]
            return fetched[wheel.file_name]

    relay = Relay(lambda project: list(wheel_tags.usable(index.files(project), minor).values()), fetch=fetch)
    with relay.serving() as address:
        options = ("--no-deps", "--link-mode=copy", f"--default-index={address}", f"--prefix={scratch}/prefix")
        done = _run(
            scratch,
            "pip",
            "install",
            "-r",
            "-",
            f"--python={python}",
            *options,
            stdin=requirement,
            timeout=_BUILD_TIMEOUT,
        )
    if done.returncode == 0:
        return scratch / "prefix"
    if failure := next((it for it in relay.failures if isinstance(it, Error)), None):
        raise failure
    lines = [line.strip() for line in done.stderr.splitlines() if re.search(r"error|fatal", line, re.IGNORECASE)]
    why = _said((lines or [done.stderr])[-1])[:300]
    if _NETWORK.search(done.stderr) or "No space left" in done.stderr:
        raise MachineError(f"cannot build {redact(requirement)}: {why}", "Check the network and the disk.")
    raise Unavailable(f"it does not build: {why}")


def find_python(cache: Cache, version: str) -> str | None:
    """An interpreter that this machine has already."""
    with cache.scratch() as scratch:
        done = _run(scratch, "python", "find", "--system", "--no-project", f"cpython@{version}")
    return done.stdout.strip() if done.returncode == 0 else None
