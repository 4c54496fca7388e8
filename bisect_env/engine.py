"""The one Docker client, and what the tool asks of images."""

import io
import json
import os
import re
import tarfile
import uuid
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import docker
import docker.errors
import requests
from docker.context import ContextAPI

from bisect_env.errors import InputError, MachineError
from bisect_env.model.plan import Image

# Every container carries its starter's identity, so that the next start can tell which ones a kill left behind.
OWNER_LABEL = "bisect-env.owner"
_TIP = "Start Docker or Podman, or set `image: host` to run without containers."


def _address() -> str:
    if chosen := os.environ.get("DOCKER_HOST"):
        return chosen
    with suppress(OSError, ValueError, docker.errors.DockerException):
        settings = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker") / "config.json"
        name = os.environ.get("DOCKER_CONTEXT") or json.loads(settings.read_bytes()).get("currentContext")
        if name and name != "default" and (context := ContextAPI.get_context(name)) and context.Host:
            return str(context.Host)
    runtime = os.environ.get("XDG_RUNTIME_DIR", f"/run/user/{os.getuid()}")
    sockets = ("/var/run/docker.sock", f"{runtime}/podman/podman.sock", "/run/podman/podman.sock")
    return "unix://" + next((path for path in sockets if os.access(path, os.W_OK)), sockets[0])


@contextmanager
def errors(doing: str) -> Iterator[None]:
    """An engine's failure is the machine's, never a probe's."""
    try:
        yield
    except docker.errors.APIError as error:
        raise MachineError(f"the container engine failed {doing}: {error.explanation or error}") from error
    except (docker.errors.DockerException, requests.RequestException, ConnectionError) as error:
        raise MachineError(f"the container engine did not answer while {doing}: {error}", _TIP) from error


@contextmanager
def connect() -> Iterator[docker.APIClient]:
    address = _address()
    if not address.startswith(("unix://", "http+unix://")):
        raise MachineError(
            f"the container engine at {address} is remote, so it cannot see this machine's GPU and layers",
            "Run bisect-env on that machine, or unset DOCKER_HOST.",
        )
    try:
        client = docker.APIClient(base_url=address, version="auto", timeout=600)
    except docker.errors.DockerException as error:
        raise MachineError(f"no container engine answers at {address}", _TIP) from error
    with client:
        yield client


def answers() -> bool:
    try:
        with connect():
            return True
    except MachineError:
        return False


def _identity(pid: int) -> str | None:
    """Names a live process for good: ids are reused, start times within one boot are not."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    return None if fields[0] == b"Z" else f"{pid}:{fields[19].decode()}"


def _namespace() -> str:
    return str(Path("/proc/self/ns/pid").stat().st_ino)


def labels() -> dict[str, str]:
    return {OWNER_LABEL: f"{_namespace()}:{_identity(os.getpid())}"}


def discard(client: docker.APIClient, container: str) -> None:
    """Remove a container, running or not. If the engine is gone, `sweep` does it at the next start."""
    with suppress(docker.errors.DockerException, requests.RequestException):
        client.remove_container(container, v=True, force=True)


def sweep(client: docker.APIClient) -> None:
    """Remove the containers of runs that were killed."""
    with errors("listing containers"):
        found = client.containers(all=True, filters={"label": OWNER_LABEL})
    for entry in found:
        owner = re.fullmatch(r"(\d+):((\d+):\d+)", entry["Labels"][OWNER_LABEL])
        if owner and owner[1] == _namespace() and _identity(int(owner[3])) != owner[2]:
            discard(client, entry["Id"])


@contextmanager
def container(client: docker.APIClient, image: str, **settings: Any) -> Iterator[str]:
    """A new container, removed on the way out. It is made in a thread, so that Ctrl-C cannot lose track of it."""
    name = f"bisect-env-{uuid.uuid4().hex[:16]}"
    with ThreadPoolExecutor(1) as maker:
        making = maker.submit(client.create_container, image, name=name, labels=labels(), **settings)
        try:
            yield making.result()["Id"]
        finally:
            wait([making])
            discard(client, name)


@contextmanager
def unstarted(client: docker.APIClient, image: str) -> Iterator[str]:
    """A container that never runs, through which an image's files are read."""
    with errors(f"reading {image}"), container(client, image, entrypoint=["none"], network_disabled=True) as made:
        yield made


def build(client: docker.APIClient, what: str, **options: Any) -> str:
    """Build an image with the SDK's options and return its id. `what` names it in errors."""
    said: deque[str] = deque(maxlen=12)
    built = ""
    with errors(f"building {what}"):
        for message in client.build(decode=True, rm=True, forcerm=True, **options):
            if "error" in message:
                raise MachineError(f"cannot build {what}: {message['error'].strip()}\n{''.join(said).rstrip()}")
            said.append(message.get("stream", ""))
            built = message.get("aux", {}).get("ID", built)
    return built


def find(client: Any, name: str) -> Image | None:
    """An image that the engine has, pinned by id. Its glibc is left for the caller to look up."""
    with errors(f"looking up the image {name}"):
        try:
            found = client.inspect_image(name)
        except docker.errors.NotFound:
            return None
        except docker.errors.APIError as error:
            if error.status_code != 400:
                raise
            raise InputError(f"'{name}' is not the name of an image: {error.explanation}") from error
    env = dict(entry.partition("=")[::2] for entry in (found.get("Config") or {}).get("Env") or ())
    return Image(id=found["Id"], env=env, repo_digest=next(iter(found.get("RepoDigests") or ()), None))


def read_file(client: docker.APIClient, container: str, path: str) -> bytes | None:
    """A regular file of a container, through any links. None if there is none."""
    for _ in range(40):
        try:
            chunks, status = client.get_archive(container, path)
        except docker.errors.NotFound:
            return None
        with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as archive:
            member = archive.next()
            if member and member.isfile() and (content := archive.extractfile(member)):
                return content.read()
        if not (member and member.issym()):
            return None
        path = (status or {}).get("linkTarget") or str(Path(path).parent / member.linkname)
    return None


def inspect(client: docker.APIClient, name: str) -> Image:
    """Like `find`, but pulls an image that the engine lacks."""
    if image := find(client, name):
        return image
    reason = "the pull did not finish"
    with errors(f"pulling {name}"):
        try:
            client.pull(name)
        except docker.errors.APIError as error:
            reason = error.explanation or str(error)
    if image := find(client, name):
        return image
    raise MachineError(
        f"the engine has no image {name} and cannot pull it: {reason}",
        "Check the name, log in to its registry, or load it with `docker load`.",
    )
