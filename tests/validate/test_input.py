"""What `validate` is given: addresses, waivers and probe files."""

import pickle
import subprocess
import sys
from dataclasses import replace
from datetime import date

import pytest

from bisect_env import matrix
from bisect_env.errors import InputError
from bisect_env.model.grid import Grid, GridCell, GridRow
from bisect_env.model.launch import Observation
from bisect_env.model.output import OutputMatches
from bisect_env.model.report import Remedy
from bisect_env.validate import address, job, waivers
from tests.reports import samples


@pytest.mark.parametrize(
    "given", ["tcp://127.0.0.1:8786", "127.8.0.1:1", "localhost:8786", "tcp://[::1]:8786", "tls://head.invalid:8786"]
)
def test_loopback_and_tls_need_no_leave(given):
    assert address.check(given, allow_insecure=False) is None


@pytest.mark.parametrize(
    "given",
    ["tcp://head.invalid:1", "head.invalid:1", "ws://192.0.2.1:1", "tcp://0.0.0.0:1", "127.0.0.1.invalid:1", "tls:1"],
)
def test_any_other_scheduler_needs_tls_unless_the_user_opts_out(given):
    with pytest.raises(InputError, match="needs TLS"):
        address.check(given, allow_insecure=False)
    address.check(given, allow_insecure=True)


@pytest.mark.parametrize("given", ["", "tcp://", "tcp://a.invalid@127.0.0.1:1", "tcp://127.0.0.1:x", "ucx://127.0.0.1"])
def test_what_is_no_address_is_refused(given):
    with pytest.raises(InputError, match="not the address"):
        address.check(given, allow_insecure=True)


def test_nothing_but_the_back_end_imports_dask():
    script = """
import pkgutil, sys, bisect_env
for module in pkgutil.walk_packages(bisect_env.__path__, "bisect_env."):
    if module.name not in ("bisect_env.validate.cluster", "bisect_env.__main__"):
        __import__(module.name)
assert "bisect_env.validate.local" in sys.modules
assert not {"dask", "distributed"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--every-host"], "needs --scheduler"),
        (["--device", "b70"], "virtual:b70"),
        (["--probes", "absent.yaml"], "absent.yaml"),
    ],
)
def test_bad_input_is_refused_before_any_image_is_looked_for(program, arguments, said):
    assert said in program("validate", "Not An Image", "Nor This", *arguments, code=2).stderr


def judged(tmp_path, text, result="regression", today=date(2030, 1, 31)):
    (tmp_path / "accept.yaml").write_text(text)
    cell = GridCell("node1", "virtual:b70", "p", result, report=samples.flip(["1", "2"], "2", "1", factor="igc"))
    grid = Grid("a", "b", (GridRow("node1", "virtual:b70", (cell,)),))
    return waivers.apply(grid, waivers.load(tmp_path / "accept.yaml"), today)


@pytest.mark.parametrize(
    ("entry", "result"),
    [
        ("probe: p, until: 2030-01-31", "accepted"),
        ("probe: p, until: 2030-01-30", "regression"),
        ("probe: q, until: 2030-01-31", "regression"),
        ("probe: p, device: virtual:b60, until: 2030-01-31", "regression"),
        ("probe: p, device: 'virtual:*', host: 'node*', cause: IGC, until: 2030-01-31", "accepted"),
        ("probe: p, cause: [libsycl], until: 2030-01-31", "regression"),
    ],
)
def test_a_waiver_covers_only_what_it_names_and_only_until_its_last_day(tmp_path, entry, result):
    assert judged(tmp_path, f"- {{{entry}, reason: known}}").cells[0].result == result


def test_what_was_not_tested_cannot_be_waived(tmp_path):
    grid = judged(tmp_path, "- {probe: p, reason: known, until: 2099-01-01}", result="not-tested")
    assert grid.verdict == "not-tested"
    assert "covers no regression" in grid.notes[0]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("- {probe: p, until: 2030-01-31}", "1:3: a waiver needs the key 'reason'"),
        ("- {probe: p, reason: known}", "needs the key 'until'"),
        ("- {probe: p, reason: ' ', until: 2030-01-31}", "'reason' must be text"),
        ("- {probe: p, reason: known, until: soon}", "'soon' is not a date"),
        ("- {prob: p}", "unknown key 'prob'"),
        ("probe: p", "not a list"),
        ("- p", "a waiver is a mapping"),
    ],
)
def test_a_waiver_without_its_reason_or_date_is_an_error(tmp_path, text, said):
    with pytest.raises(InputError, match=said):
        judged(tmp_path, text)


def test_a_probe_file_travels_with_its_files_and_without_its_data(tmp_path, empty_cache):
    folder = tmp_path / "user" / "checks"
    (folder / "lib").mkdir(parents=True)
    for path in (folder / "lib" / "run.sh", folder / "model.bin", folder.parent / "own.cl"):
        path.write_text(path.name)
    (folder / "lib" / "run.sh").chmod(0o755)
    probes = "[{run: lib/run.sh}, {use: compile, with: {file: ../own.cl}}]"
    (folder / "probes.yaml").write_text(f"data: {{MODEL: model.bin}}\nprobes: {probes}")
    carried = job.pack(matrix.load(folder / "probes.yaml", partial=True), empty_cache)
    there = job.unpack(carried, tmp_path / "worker")
    assert there.file.is_relative_to(tmp_path / "worker")
    assert (there.folder / "lib" / "run.sh").stat().st_mode & 0o777 == 0o755
    assert job.probe_names(job.Job("a", "b", there)) == ("probe", "compile")
    assert not (there.folder / "model.bin").exists()
    assert there.data == {"MODEL": folder / "model.bin"}


def packed(tmp_path, cache, text):
    (tmp_path / "probes.yaml").write_text(text)
    return job.pack(matrix.load(tmp_path / "probes.yaml", partial=True), cache)


def test_credentials_do_not_travel_and_are_named(tmp_path, empty_cache):
    key = "-----BEGIN OPENSSH PRIVATE KEY-----\nMADEUPb3BlbnNzaA\n"
    for name in (".env", ".env.local", ".netrc", "lib/.pypirc", ".ssh/config", ".aws/credentials", "deploy"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(key if name == "deploy" else "MADEUP")
    (tmp_path / "settings").symlink_to(".env")
    (tmp_path / "run.sh").write_text("true")
    carried = packed(tmp_path, empty_cache, "probes: [{run: sh run.sh}]")
    assert sorted(carried.contents) == [str(tmp_path / "probes.yaml"), str(tmp_path / "run.sh")]
    assert list(carried.notes()) == [
        "Credentials were not sent to the hosts: .aws, .env, .env.local, .netrc, .ssh, deploy, lib/.pypirc, settings."
    ]


def test_a_host_supplies_the_secret_variables_itself(tmp_path, tmp_path_factory, empty_cache, monkeypatch):
    text = """# the token is hf_MADEUPcomment0123456789abcdefghijk
factors: {env.HF_TOKEN: [MADEUP1, MADEUP2]}
inherit: [ACCESS]
probes: [{name: p, run: "API_KEY='MADEUP 3' MODE=fast ./serve", timeout: 2m}]
"""
    monkeypatch.setenv("ACCESS", "MADEUP4")
    monkeypatch.delenv("API_KEY", raising=False)
    carried = packed(tmp_path, empty_cache, text)
    assert b"MADEUP" not in pickle.dumps(carried)
    with pytest.raises(InputError, match="this host has no API_KEY"):
        job.unpack(carried, tmp_path_factory.mktemp("worker"))
    monkeypatch.setenv("API_KEY", "its own")
    there = job.unpack(carried, tmp_path_factory.mktemp("worker"))
    assert there.inherit == ("ACCESS", "API_KEY")
    assert there.probes[0].fields == {"name": "p", "run": 'API_KEY="$API_KEY" MODE=fast ./serve', "timeout": 120}


def test_a_command_with_a_secret_that_no_variable_holds_is_not_sent(tmp_path, empty_cache):
    with pytest.raises(InputError, match=r"probes\.yaml:2: this command holds a secret"):
        packed(tmp_path, empty_cache, "probes:\n- run: curl https://me:MADEUP@store.invalid/model")


def failing(trial_changes, **fields):
    """A regression whose failing trials all ended in the given way."""
    report = samples.flip(["1", "2"], "2", "1", factor="igc")
    (finding,) = report.probes
    trials = (replace(it, trial=replace(it.trial, **trial_changes)) for it in finding.trials if it.outcome == "fail")
    report = replace(report, probes=(replace(finding, trials=tuple(trials)),))
    return GridCell("node1", "virtual:b70", "p", "regression", report=report, **fields)


WRONG = {"observation": Observation(1), "output": OutputMatches(error="AssertionError: wrong sum")}
GONE = {"observation": Observation(127), "output": OutputMatches(error="bench: not found")}


@pytest.mark.parametrize(
    ("entry", "cell", "said"),
    [
        ("error: wrong sum", failing(WRONG), None),
        ("error: wrong sum", failing(GONE), "it is for the error 'wrong sum'"),
        ("host: '*'", failing(GONE), "no longer gets as far as its result"),
        ("error: not found", failing(GONE), None),
        ("cause: igc", failing(WRONG, remedy=Remedy((), False, "It passed 0 of 7 trials")), "may hide behind it"),
    ],
)
def test_a_waiver_does_not_cover_another_error(tmp_path, entry, cell, said):
    (tmp_path / "accept.yaml").write_text(f"- {{probe: p, reason: known, until: 2099-01-01, {entry}}}")
    grid = Grid("a", "b", (GridRow("node1", "virtual:b70", (cell,)),))
    grid = waivers.apply(grid, waivers.load(tmp_path / "accept.yaml"), date(2030, 1, 1))
    assert grid.verdict == ("regression" if said else "safe")
    assert [said in note for note in grid.notes] == ([True] if said else [])
