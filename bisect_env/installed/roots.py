"""The two things that can be surveyed: an image and this host."""

import os
import tarfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import docker
import urllib3
from pydantic import TypeAdapter, ValidationError

from bisect_env import catalog, engine, files
from bisect_env.errors import MachineError
from bisect_env.installed import lookup
from bisect_env.installed.copies import survey
from bisect_env.installed.installation import Installation
from bisect_env.installed.tree import Archived, Mounted
from bisect_env.model.events import Notice, OnEvent, ignore
from bisect_env.model.plan import Image

_JSON = TypeAdapter(Installation)
_SYSTEM = ("/usr/lib", "/usr/lib64", "/lib", "/lib64", "/usr/local", "/opt/intel", "/var/lib/pacman/local")
_PREFIXES = ("VIRTUAL_ENV", "CONDA_PREFIX", "ONEAPI_ROOT")


def _surveyor() -> str:
    """Changes with the catalog and with this package's code, so that a newer release surveys an image anew."""
    sources = [*Path(__file__).parent.glob("*.py"), *Path(catalog.__file__).parent.glob("*.t*")]
    return files.digest([files.sha256(source) for source in sorted(sources)])


def in_image(client: docker.APIClient, image: Image, cache: Path, on_event: OnEvent = ignore) -> Installation:
    """Read through the engine, once for each image id. Nothing of the image runs."""
    stored = cache / "installed" / f"{files.digest(image.id, _surveyor())[:32]}.json"
    with suppress(OSError, ValidationError):
        return _JSON.validate_json(stored.read_bytes())
    on_event(Notice(f"Reading the files of the image {image.id.removeprefix('sha256:')[:12]}"))
    with engine.unstarted(client, image.id) as container:
        try:
            tree = Archived(client.export(container))
        except (tarfile.TarError, urllib3.exceptions.HTTPError) as error:
            raise MachineError(f"the engine broke off sending the image {image.id}: {error}", "Try again.") from error
    found = survey(tree, image.env, whole=True)
    with suppress(OSError):  # a full disk costs only the next call's time
        files.write(stored, _JSON.dump_json(found), 0o600)  # the image's environment may hold secrets
    return found


def on_host(env: Mapping[str, str], python: str | None = None) -> Installation:
    """This host as a program started with `env` sees it; with `python`, a program of that environment."""
    env = {**env, "PATH": f"{python}/bin:{env.get('PATH', '')}"} if python else env
    bare = Mounted((), ())
    interpreter = lookup.python_prefix(bare, env)
    prefixes = [python] if python else [env.get(name, "") for name in _PREFIXES]
    home = env.get("HOME", "/nonexistent")
    trees = [*_SYSTEM, f"{home}/.local/lib", f"{home}/intel/oneapi"]
    trees += [f"{prefix}/{part}" for prefix in (*prefixes, interpreter) if prefix for part in ("lib", "conda-meta")]
    trees += filter(None, [env.get("ONEAPI_ROOT")])
    cached = lookup.cached_libraries(bare.content("/etc/ld.so.cache")).values()
    folders = ["/etc/OpenCL/vendors", *lookup.listed(env, "OCL_ICD_VENDORS"), *lookup.listed(env, "PATH")]
    folders += lookup.listed(env, "LD_LIBRARY_PATH")
    named = [path for name in ("LD_PRELOAD", "ZE_ENABLE_ALT_DRIVERS") for path in lookup.listed(env, name)]
    named += [path for path in lookup.opencl_drivers(Mounted((), folders), env) if path.startswith("/")]
    folders += sorted({str(Path(os.path.realpath(path)).parent) for path in (*cached, *named)})
    return survey(Mounted(trees, folders), env, whole=False, python_first=bool(python))
