"""`snapshot` of this host, and `diff` of files. Every release must read the stored one, which is invented."""

import json
import socket
from pathlib import Path

import pytest

from bisect_env import catalog, matrix, plan
from bisect_env.environments import anonymous
from bisect_env.sources import Sources
from tests.sources import made

STORED = Path(__file__).with_name("snapshot-format-1.json")


def other_machine(folder, *changes):
    text = STORED.read_text()
    for old, new in changes:
        text = text.replace(old, new)
    (folder / "other.json").write_bytes(text.encode("utf-16"))
    return "other.json"


def test_a_snapshot_has_the_gpu_and_relevant_variables_and_no_name_or_secret(program, sysroot, tmp_path):
    sysroot.add_b70()
    sysroot.log("xe 0000:03:00.0: [drm] GT0: Using GuC firmware from xe/bmg_guc_70.bin version 70.44.1")
    host, home = socket.gethostname(), tmp_path / "people/jdoe"
    scratch = made.folder(tmp_path / f"scratch/jdoe-on-{host}/lib", {"libigc.so.2": b"igc"})
    made.folder(home, {".local/lib/libsycl.so.8": b"sycl"})
    env = {
        "HOME": str(home),
        "LOGNAME": "jdoe",
        "LD_LIBRARY_PATH": f"{home}/.local/lib:{scratch}",
        "ZE_AFFINITY_MASK": "0",
        "NEOReadDebugKeys": "1",
        "EnableDirectSubmission": "0",
        "TORCH_HUB_TOKEN": "swordfish",
        "TORCH_INDEX": "https://jdoe:swordfish@mirror.example/whl",
        "UNRELATED": "swordfish",
    }
    text = program("snapshot", env=env).stdout
    assert [word for word in ("jdoe", f"on-{host}", "swordfish", "UNRELATED") if word in text] == []
    snapshot = json.loads(text)
    (gpu,) = snapshot["machine"]["gpus"]
    assert (gpu["pci_id"], gpu["driver"]) == ("0xe223", "xe") and "70.44.1" in gpu["firmware"]
    found = snapshot["installed"]
    assert (found["env"]["ZE_AFFINITY_MASK"], found["env"]["EnableDirectSubmission"]) == ("0", "0")
    assert found["components"]["libsycl"][0]["libraries"] == {"~/.local/lib/libsycl.so.8": made.sha256(b"sycl")}
    assert found["components"]["igc"][0]["prefix"].endswith("/scratch/<user>-on-<host>")
    assert "dpkg:libc6" in found["packages"]


def test_dpctl_tells_the_devices_where_it_is_installed(program, cache, tmp_path):
    with Sources(catalog.load(), cache) as store:
        wanted = {"libsycl": "2025.3.2", "opencl-cpu": "2025.3.2", "dpctl": "0.18.3"}
        layers = [made.get(store, name, None, version, wanted.keys() - {name}) for name, version in wanted.items()]
        driver = layers[1].folder / layers[1].drivers["opencl"][0]
        vendors = made.folder(tmp_path / "vendors", {"cpu.icd": bytes(driver)})
        snapshot = json.loads(
            program("snapshot", env=made.environment(*layers) | {"OCL_ICD_VENDORS": str(vendors)}).stdout
        )
    (device,) = snapshot["machine"]["sycl_devices"]
    assert (device["backend"], device["type"]) == ("opencl", "cpu") and "fp64" in device["aspects"]
    assert snapshot["installed"]["components"]["opencl-cpu"][0]["found_by"] == ["OpenCL vendors"]


def test_two_machines_give_every_difference_and_a_matrix_for_one(program, tmp_path, cache, sysroot):
    changes = ("2026.0.0", "2025.3.2"), ("1111", "3333"), ("e211", "e223"), ("B60", "B70"), ("70.44.1", "70.58.0")
    other = other_machine(tmp_path, *changes, ("6.14.0-33", "6.17.0-14"), ('T": "1', 'T": "0'), ("8.5", "8.6"))
    shown = " ".join(program("diff", STORED, other).stdout.split())
    assert "libsycl 2026.0.0 -> 2025.3.2" in shown and "firmware GuC 70.44.1 -> GuC 70.58.0" in shown
    assert "More than one thing differs: 6 do" in shown
    text = program("diff", STORED, other, "--matrix").stdout
    resolved = plan.resolve(matrix.parse(text, tmp_path / "m.yaml"), cache=cache, dry=True)
    assert {
        name: (resolved.baseline[name], resolved.candidate[name])
        for name in resolved.baseline.differences(resolved.candidate)
    } == {
        "libsycl": ("2026.0.0", "2025.3.2"),
        "env.SYCL_CACHE_PERSISTENT": ("1", "0"),
        "device": ("virtual:0xe211", "virtual:0xe223"),
    }
    assert resolved.baseline["compute-runtime"] == "26.14.37833.4"
    assert "does not vary them: kernel release, firmware, libc6 (dpkg)" in text


@pytest.mark.slow
def test_one_version_from_two_builders_is_a_difference(program, tmp_path):
    other = other_machine(tmp_path, ("2222", "4444"))
    shown = program("diff", STORED, other).stdout
    assert "one version, other bytes" in shown and "One thing differs: compute-runtime." in shown
    assert (
        '# compute-runtime: {source: {path: "compute-runtime/{version}"}'
        in program("diff", STORED, other, "--matrix").stdout
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "said"),
    [
        (('"format": 1', '"format": 2'), "has format 2, and this release reads up to 1"),
        (('"format": 1,', ""), "no format number"),
        (('"kind": "host"', '"kind": 7'), "is no snapshot: kind"),
        (('["pip:intel', '["pip:other'), "lacks the package"),
        (("{", "{{"), "it is not JSON"),
    ],
)
def test_a_file_that_is_no_snapshot_is_refused_with_the_reason(program, tmp_path, change, said):
    assert said in program("diff", STORED, other_machine(tmp_path, change), code=2).stderr


def test_a_missing_snapshot_or_environment_is_bad_input(program):
    assert "there is no file or folder gone.json" in program("diff", STORED, "gone.json", code=2).stderr
    assert "is no Python environment" in program("snapshot", "--python", "gone", code=2).stderr


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("TOKENIZERS_PARALLELISM", "auto", "auto"),
        ("ONEAPI_DEVICE_SELECTOR", "level_zero:gpu", "level_zero:gpu"),
        ("DB_PASS", "hunter2", "***"),
        ("USER", "jdoe", "***"),
        ("ANYTHING", "ghp_abcdefghijkl0123", "***"),
        ("OPTIONS", "--password=hunter2", "--password=***"),
    ],
)
def test_a_variable_is_masked_by_its_name_or_by_the_look_of_its_value(name, value, shown):
    assert anonymous.variable(name, value) == shown
