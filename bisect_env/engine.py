"""The one Docker client, and what the tool asks of images."""

import io
import json
import os
import re
import shutil
import tarfile
import uuid
import warnings
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.request import getproxies

import docker
import docker.errors
import requests
from docker.auth import AuthConfig
from docker.context import ContextAPI
from docker.credentials import StoreError
from urllib3.exceptions import HTTPError

from bisect_env.errors import InputError, MachineError
from bisect_env.model.plan import Image

# Every container carries its starter's identity, so that the next start can tell which ones a kill left behind.
OWNER_LABEL = "bisect-env.owner"
MIX_LABEL = "bisect-env.mix"  # on an image that is made for a few trials
_TIP = "Start Docker or Podman, or set `image: host` to run without containers."
_INSTALL_TIP = (
    "Run `sudo apt install docker.io && sudo usermod -aG docker $USER` and log in again, "
    "or set `image: host` to run without containers."
)
_GROUP_TIP = "Run `sudo usermod -aG docker $USER` and log in again, or set `image: host` to run without containers."
# Engines hand these to every build, and keep them out of the image and its history.
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy")
DAEMON_PROXY_TIP = (
    "Docker pulls through a proxy of its own: set HTTPS_PROXY for its service with `sudo systemctl edit docker`, "
    "and restart it."
)


@dataclass(frozen=True)
class Engine:
    podman: bool
    version: str
    rootless: bool
    snap: bool
    lacks_proxy: bool  # this shell has a proxy, and the engine has neither a proxy nor a mirror to pull through

    def __str__(self) -> str:
        return f"{'Podman' if self.podman else 'Docker'} {self.version}"


class _Logins(AuthConfig):
    """The user's registry logins. A missing or broken credential helper gives none: most images need none."""

    failure: str | None = None

    @contextmanager
    def _asking_helper(self) -> Iterator[None]:
        with warnings.catch_warnings(action="ignore"):
            try:
                yield
            except (StoreError, docker.errors.DockerException, ValueError) as error:
                self.failure = str(error.__cause__ or error)

    def resolve_authconfig(self, registry: str | None = None) -> Any:
        with self._asking_helper():
            return super().resolve_authconfig(registry)
        return AuthConfig({"auths": self.auths}).resolve_authconfig(registry)

    def get_all_credentials(self) -> Any:
        with self._asking_helper():
            return super().get_all_credentials()  # type: ignore[no-untyped-call]
        return dict(self.auths)


def _address() -> str:
    if chosen := os.environ.get("DOCKER_HOST"):
        return chosen
    with suppress(OSError, ValueError, docker.errors.DockerException):
        settings = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker") / "config.json"
        name = os.environ.get("DOCKER_CONTEXT") or json.loads(settings.read_bytes()).get("currentContext")
        if name and name != "default" and (context := ContextAPI.get_context(name)) and context.Host:
            return str(context.Host)
    runtime = os.environ.get("XDG_RUNTIME_DIR", f"/run/user/{os.getuid()}")
    sockets = (
        "/var/run/docker.sock",
        f"{runtime}/docker.sock",
        f"{runtime}/podman/podman.sock",
        "/run/podman/podman.sock",
    )
    return "unix://" + next((path for path in sockets if os.access(path, os.W_OK)), sockets[0])


def _said(error: docker.errors.APIError) -> str:
    return str(error.explanation or error)


@contextmanager
def errors(doing: str) -> Iterator[None]:
    """An engine's failure is the machine's, never a probe's."""
    try:
        yield
    except docker.errors.APIError as error:
        raise MachineError(f"the container engine failed {doing}: {_said(error)}") from error
    except (docker.errors.DockerException, requests.RequestException, HTTPError, ConnectionError) as error:
        raise MachineError(f"the container engine did not answer while {doing}: {error}", _TIP) from error


def _not_connected(address: str, error: BaseException) -> MachineError:
    causes = [error]
    while inner := causes[-1].__cause__ or causes[-1].__context__:
        causes.append(inner)
    for cause in causes:
        if isinstance(cause, docker.errors.APIError):
            return MachineError(f"the container engine at {address} refuses to work: {_said(cause)}")
    if isinstance(causes[-1], PermissionError):
        return MachineError(f"this user cannot open the container engine at {address}: permission denied", _GROUP_TIP)
    if shutil.which("docker"):
        tip = _TIP
    elif shutil.which("podman"):
        tip = "Run `systemctl --user enable --now podman.socket`, or set `image: host` to run without containers."
    else:
        tip = _INSTALL_TIP
    reason = "" if isinstance(causes[-1], FileNotFoundError) else f": {causes[-1]}"
    return MachineError(f"no container engine answers at {address}{reason}", tip)


@contextmanager
def connect() -> Iterator[docker.APIClient]:
    address = _address()
    if not address.startswith(("unix://", "http+unix://")):
        raise MachineError(
            f"the container engine at {address} is remote, so it cannot see this machine's GPU and layers",
            "Run bisect-env on that machine, or unset DOCKER_HOST.",
        )
    try:
        client: Any = docker.APIClient(base_url=address, version="auto", timeout=600)
    except docker.errors.DockerException as error:
        raise _not_connected(address, error) from error
    except (ValueError, TypeError, AttributeError) as error:
        raise MachineError(f"cannot read Docker's config.json: {error}", "Mend it, or move it away.") from error
    client._auth_configs = _Logins(client._auth_configs)
    with client:
        yield client


def describe(client: docker.APIClient) -> Engine:
    with errors("describing itself"):
        version, info = client.version(), client.info()
    podman = any("podman" in part["Name"].lower() for part in version.get("Components") or ())
    has_route = info.get("HttpsProxy") or (info.get("RegistryConfig") or {}).get("Mirrors")
    return Engine(
        podman=podman,
        version=version.get("Version", ""),
        rootless="name=rootless" in (info.get("SecurityOptions") or ()),
        snap=(info.get("DockerRootDir") or "").startswith("/var/snap/"),
        lacks_proxy="https_proxy" in _proxies() and not (podman or has_route),
    )


def _proxies() -> dict[str, str]:
    """The shell's proxy variables in both spellings, since apt reads only the lower case."""
    given = {f"{scheme}_proxy": address for scheme, address in getproxies().items()}
    known = {name: given[name] for name in _PROXY_VARIABLES if name in given}
    return known | {name.upper(): address for name, address in known.items()}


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


def discard_image(client: docker.APIClient, image: str) -> None:
    with suppress(docker.errors.DockerException, requests.RequestException):
        client.remove_image(image, force=True, noprune=True)


def sweep_mixes(client: docker.APIClient) -> None:
    """Remove the images that runs which were killed had made for their trials."""
    with errors("listing images"):
        found = client.images(filters={"label": MIX_LABEL})
    for entry in found:
        if _is_abandoned(entry):
            discard_image(client, entry["Id"])


def _is_abandoned(entry: dict[str, Any]) -> bool:
    owner = re.fullmatch(r"(\d+):((\d+):\d+)", entry["Labels"].get(OWNER_LABEL, ""))
    return owner is not None and owner[1] == _namespace() and _identity(int(owner[3])) != owner[2]


def sweep(client: docker.APIClient) -> None:
    """Remove the containers of runs that were killed."""
    with errors("listing containers"):
        found = client.containers(all=True, filters={"label": OWNER_LABEL})
    for entry in found:
        if _is_abandoned(entry):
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
    built = failure = ""
    with errors(f"building {what}"):
        for message in client.build(decode=True, rm=True, forcerm=True, buildargs=_proxies(), **options):
            failure = failure or _failure(message)
            said.append(message.get("stream", ""))
            built = message.get("aux", {}).get("ID", built)
    if failure:
        raise MachineError(f"cannot build {what}: {failure}\n{''.join(said)}".rstrip(), _login_tip(client))
    return built


def _failure(message: dict[str, Any]) -> str:
    """Once a stream has begun, the engine can report an error only inside it."""
    return str((message.get("errorDetail") or {}).get("message") or message.get("error") or "").strip()


def _login_tip(client: Any) -> str | None:
    failure = getattr(client._auth_configs, "failure", None)
    return failure and f"No login was used: {failure}. See `credsStore` and `credHelpers` in Docker's config.json."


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
    return Image(id=found["Id"], env=env, repo_digest=next(iter(_repo_digests(found)), None))


def _repo_digests(inspected: dict[str, Any]) -> list[str]:
    """Podman files a local tag under `localhost`, which is no registry."""
    return [name for name in inspected.get("RepoDigests") or () if not name.startswith("localhost/")]


def published(client: Any, image: Image) -> Image:
    """`image`, with a `repo_digest` only if a registry serves that. `client` is None with no engine.

    Docker's classic store records a digest only for a pull or a push. Podman and the containerd store, where an
    image's id is its digest, also make one up for a local tag, so there the registry is asked.
    """
    if image.repo_digest is None:
        return image
    is_own_id = image.repo_digest.endswith(f"@{image.id}")
    if client is None or not find(client, image.id):
        made_up = is_own_id or image.repo_digest.startswith("localhost/")
        return replace(image, repo_digest=None) if made_up else image
    podman = describe(client).podman
    if not (is_own_id or podman):
        return image
    with errors("looking up an image"):
        names = _repo_digests(client.inspect_image(image.id))
    return replace(image, repo_digest=next((name for name in names if _is_served(client, name, podman)), None))


def _is_served(client: Any, name: str, podman: bool) -> bool:
    with suppress(MachineError), errors(f"asking for {name}"):
        # Podman has no call that only asks. Its pull of an image that it has fetches just the manifest.
        return _pull(client, name) is None if podman else bool(client.inspect_distribution(name))
    return False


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


def _pull(client: docker.APIClient, name: str) -> str | None:
    """The engine's own words, if it fails."""
    with errors(f"pulling {name}"):
        try:
            failures = [_failure(message) for message in client.pull(name, stream=True, decode=True)]
        except docker.errors.APIError as error:
            return _said(error)
    return " ".join(filter(None, failures)) or None


def inspect(client: docker.APIClient, name: str) -> Image:
    """Like `find`, but pulls an image that the engine lacks."""
    if image := find(client, name):
        return image
    reason = _pull(client, name) or "the pull did not finish"
    if image := find(client, name):
        return image
    tips = ["Check the name, log in to its registry, or load it with `docker load`.", _login_tip(client)]
    with suppress(MachineError):
        tips += [DAEMON_PROXY_TIP] if describe(client).lacks_proxy else []
    raise MachineError(f"the engine has no image {name} and cannot pull it: {reason}", " ".join(filter(None, tips)))
