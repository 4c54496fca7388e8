"""Debian's builds of Intel's driver, as matrices name them, and the running of such matrices."""

import json
import shutil
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from bisect_env import matrix, plan
from bisect_env.prepare import Session
from tests.machine import TEST_CACHE

CACHE = TEST_CACHE / "cache"
CASES = Path(__file__).with_name("cases")


def debian(suite, *packages):
    """A value that is whatever the suite publishes today."""
    return {"name": suite, "source": {"apt": {"packages": packages, "suite": suite, "allow_expired": True}}}


OLD_NEO = debian("bookworm", "intel-opencl-icd")
NEW_NEO = debian("sid", "intel-opencl-icd", "libze-intel-gpu1")
OLD_IGC = debian("bookworm", "libigc1", "libigdfcl1")
LEGACY_IGC = debian("sid", "libigc1", "libigdfcl1") | {"name": "legacy"}
NEW_IGC = debian("sid", "libigc2", "libigdfcl2")


def write_matrix(folder, factors, *probes):
    shutil.copytree(CASES, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    listed = {name: {"values": value} if isinstance(value, list) else value for name, value in factors.items()}
    path = folder / "matrix.json"
    path.write_text(json.dumps({"factors": listed, "probes": probes}))
    return path


@contextmanager
def stack(folder, factors, probe):
    """Runs commands in the one stack of a matrix, with its probe built."""
    resolved = plan.resolve(matrix.load(write_matrix(folder, factors, probe)), cache=CACHE)
    with Session(resolved, CACHE) as session:
        assembly = session.assemble(resolved.baseline, resolved.probes[0])
        failure = session.build(assembly, resolved.probes[0]).failure
        assert failure is None, failure.stderr
        launch = session.launch(assembly)

        def run(command):
            session.workspace.renew_scratch()
            return session.runner(launch).run(replace(launch, command=command, timeout=300))

        yield run


def report(program, path, *arguments, code=0):
    return json.loads(program("run", path, "--format", "json", *arguments, code=code).stdout)


def only_change(finding):
    (cause,) = finding["causes"]
    (change,) = cause["changes"]
    return change


def pair(finding):
    """The passing and the failing trial of the only change."""
    trials = {trial["id"]: trial for trial in finding["trials"]}
    return [trials[number] for number in only_change(finding)["pair"]]


def hashes(trial, owner):
    libraries = trial["witness"]["libraries"]
    return {Path(library["path"]).name: library["sha256"] for library in libraries if library["owner"] == owner}
