"""The source `conda`. The user's micromamba, mamba or conda chooses the packages; they are unpacked, never linked."""

import json
import math
import os
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bisect_env import process
from bisect_env.errors import MachineError, Untestable
from bisect_env.model.layer import Artifact
from bisect_env.model.source import CondaSource
from bisect_env.redact import MASK, redact
from bisect_env.sources.supplier import Contents, Request, Supplier, merged
from bisect_env.store import packages
from bisect_env.store.cache import FRESH_FOR, Cache, Unreachable
from bisect_env.store.fetch import Client, host, local_path, login
from bisect_env.store.objects import Objects
from bisect_env.store.packages import PackageFile, Unpacked
from bisect_env.store.tree import File, Tree
from bisect_env.versions import version_key

INSTALL_TIP = (
    "Install micromamba, which needs no root: `bash <(curl -L https://micro.mamba.pm/install.sh)`, "
    "then open a new shell. mamba or conda on PATH serves too."
)
_CHANNEL = "conda-forge"
_FIELDS = ("name", "version", "fn", "url", "sha256", "size", "depends")
_PLACEHOLDER = re.compile(rb"\A#! ?/\S*(?:placehold|anaconda1anaconda2anaconda3)\S*/bin/")
# On the search path these would replace the image's own for every program, and they are in every image.
_BASE = ("libgcc", "libgcc-ng", "libstdcxx", "libstdcxx-ng", "pip")
_UNSOLVABLE = r"solver_problems|ould not solve|not available from|incompatible|conflict"
_Record = dict[str, Any]


def find_client() -> str | None:
    named = (os.environ.get("MAMBA_EXE"), "micromamba", "mamba", os.environ.get("CONDA_EXE"), "conda")
    return next(filter(None, (shutil.which(name) for name in named if name)), None)


def _ask(channel: str | None, *arguments: str, patient: bool) -> tuple[Any, str]:
    """The client's JSON answer, and what it said besides."""
    client = find_client()
    if client is None:
        raise Unreachable("the source `conda` needs micromamba, mamba or conda", INSTALL_TIP)
    # Packages are chosen for the trial's image, not for this machine's glibc.
    env = {"CONDA_OVERRIDE_GLIBC": "2.39"}
    options = ["--override-channels", "--channel", channel] if channel else ["--channel", _CHANNEL]
    if not patient:
        env |= {"CONDA_REMOTE_MAX_RETRIES": "0", "CONDA_REMOTE_CONNECT_TIMEOUT_SECS": "3"}
    if not patient and Path(client).name == "micromamba":
        options += ["--remote-max-retries", "0", "--remote-connect-timeout-secs", "3"]
    done = process.run([client, *arguments, "--json", *options], env=env, timeout=900, check=False)
    try:
        answer = dict(json.loads(done.stdout))
    except (ValueError, TypeError):
        answer = {}
    # With --json, micromamba puts its complaints in the answer.
    logged = [str(entry.get("message")) for entry in answer.get("log_history", ()) if entry.get("level") != "warning"]
    complaints = "\n".join([*logged, str(answer.get("message") or ""), done.stderr]).strip()
    said = redact(" ".join(line.strip() for line in complaints.splitlines()[:4]))
    if not answer or re.search(r"not loaded|Download error|HTTP ?Error|HTTP \d{3}", complaints):
        raise Unreachable(f"{Path(client).name} could not read its channels: {said}", "Check the network.")
    return answer, said


def _solve(cache: Cache, channel: str | None, spec: str) -> list[_Record]:
    def ask(patient: bool) -> list[_Record]:
        with cache.scratch() as scratch:
            answer, said = _ask(channel, "create", "--dry-run", "-y", "-p", str(scratch / "env"), spec, patient=patient)
        if not answer.get("success") and not re.search(_UNSOLVABLE, f"{list(answer)} {said}"):
            raise MachineError(f"conda cannot choose the packages for {spec}: {said}")
        if not answer.get("success"):
            problems = "; ".join(answer.get("solver_problems") or [said])
            raise Untestable(f"the conda package {spec} cannot be installed: {redact(problems)}")
        fetched = {record["name"]: record for record in answer["actions"].get("FETCH", ())}
        records = [{**fetched.get(record["name"], {}), **record} for record in answer["actions"]["LINK"]]
        # conda describes in full only what its own cache lacks.
        records = [record if "url" in record else _lookup(channel, record, patient) for record in records]
        return [{field: record.get(field) for field in _FIELDS} for record in records]

    local = channel and channel.startswith(("/", "file:"))
    return cache.remember(("conda", channel, spec), ask, fresh_for=0 if local else math.inf)


def search(channel: str | None, name: str, patient: bool) -> list[_Record]:
    answer, said = _ask(channel, "search", name, patient=patient)
    if not {"result", name} & answer.keys() and "not available from" not in said:
        raise Unreachable(f"conda cannot search for {name}: {said}")
    found = answer.get("result", {}).get("pkgs") or answer.get(name) or []
    return [record for record in found if record["name"] == name]


def _lookup(channel: str | None, wanted: _Record, patient: bool) -> _Record:
    for record in search(channel, wanted["name"], patient):
        if (record["version"], record["build"]) == (wanted["version"], wanted["build_string"]):
            return record
    raise MachineError(f"conda does not say where {wanted['name']} {wanted['version']} is", "Install micromamba.")


def _needed(records: list[_Record], name: str, leaves_out: Callable[[str], bool]) -> list[_Record]:
    by_name = {record["name"]: record for record in records}
    names = [name]
    for current in names:
        for dependency in by_name[current]["depends"] or ():
            needed = re.split(r"[ <>=!\[]", dependency)[0]
            if needed in by_name and needed not in names and not leaves_out(needed):
                names.append(needed)
    return [by_name[name] for name in names]


def files_of(cache: Cache, channel: str | None, records: list[_Record]) -> list[PackageFile]:
    client = Client(cache, auth={host(channel): login(channel)} if channel and login(channel) else {})
    found = []
    for record in records:
        url = record["url"]
        if channel and "://" in channel and (MASK in url or "/t/" in channel) and not local_path(url):
            url = "/".join([channel.rstrip("/"), *url.split("/")[-2:]])
        artifact = Artifact(record["name"], record["version"], record["fn"], None, record["sha256"], record["size"])
        found.append(packages.at_url(client, url, artifact))
    return found


def python(cache: Cache, version: str) -> list[PackageFile]:
    """An interpreter that runs from any folder, in any image."""
    records = _solve(cache, _CHANNEL, f"python={version}")
    return files_of(cache, None, _needed(records, "python", lambda name: name in _BASE or name.startswith("ld_impl")))


def install(objects: Objects, unpacked: Sequence[Unpacked], scratch: Path) -> Tree:
    """The packages' files under one prefix. Scripts find their interpreter on PATH, since the prefix varies."""
    tree = merged({path: e for path, e in p.tree.items() if not path.startswith("info/")} for p in unpacked)
    site = next((m[0] for path in tree if (m := re.match(r"lib/python3\.\d+/", path))), "lib/python3/")
    placed: Tree = {}
    for path, entry in tree.items():
        path = re.sub(r"^site-packages/", f"{site}site-packages/", re.sub(r"^python-scripts/", "bin/", path))
        if path.startswith("bin/") and isinstance(entry, File) and not entry.elf:
            content, changed = _PLACEHOLDER.subn(b"#!/usr/bin/env ", objects.path(entry).read_bytes())
            entry = objects.add_bytes(content, True, scratch) if changed else entry
        # Byte code is valid only beside a source file with its original time.
        if not (path.endswith(".pyc") and "/__pycache__/" in path):
            placed[path] = entry
    return placed


class Conda(Supplier[CondaSource]):
    def __str__(self) -> str:
        return redact(f"the conda package {self.source.package} of {self.source.channel or _CHANNEL}")

    def published(self, fresh: bool) -> list[str]:
        def ask(patient: bool) -> list[str]:
            found = search(self.source.channel, self.source.package, patient)
            return sorted({record["version"] for record in found}, key=version_key)

        return self.cache.remember(("versions", self.source), ask, fresh_for=0 if fresh else FRESH_FOR)

    def packages(self, request: Request) -> list[PackageFile]:
        name, channel = self.source.package, self.source.channel
        unwanted = {*_BASE, *self.described.unneeded} - {*self.described.brings} if self.described else {*_BASE}
        records = _solve(self.cache, channel, f"{name}=={request.version}")
        kept = _needed(records, name, lambda package: package in unwanted or request.leaves_out("conda", package))
        return files_of(self.cache, channel, kept)

    def contents(self, request: Request) -> Contents:
        unpacked = packages.obtain(self.cache, self.packages(request))
        with self.cache.scratch() as scratch:
            tree = install(self.cache.objects, unpacked, scratch)
        return Contents(tree, request.version, frozenset(unpacked[0].tree), unpacked, "conda")
