"""What trials, reports and snapshots get of real NVIDIA and AMD GPUs, which a folder stands in for."""

import json
import shutil

import pytest

from bisect_env import devices
from bisect_env.devices import real
from bisect_env.devices.nvidia import driver
from tests.devices.sysroot import B70, NVIDIA_REPORT, RADEON

OLD, NEW = "570.86.15", "580.95.05"


def attach(name, cache, *, contained):
    return real.attach(devices.resolve(name), "/base", cache, contained=contained)


def test_on_the_host_rocm_can_open_the_chosen_radeon_alone(sysroot, tmp_path):
    sysroot.add_radeon()
    sysroot.add_radeon("0000:0b:00.0", ("card3", "renderD131"))
    sysroot.add_b70()
    env = attach("0000:0b:00.0", tmp_path, contained=False).env
    assert (env["BISECT_ENV_NODES"], env["HIP_VISIBLE_DEVICES"]) == (":renderD131:card3:kfd:", "0")
    assert "kfd" not in attach(B70, tmp_path, contained=False).env["BISECT_ENV_NODES"]
    assert "HIP_VISIBLE_DEVICES" not in attach(RADEON, tmp_path, contained=True).env


@pytest.mark.parametrize("contained", [False, True])
def test_nvidias_vulkan_driver_comes_with_its_gpu(sysroot, tmp_path, monkeypatch, contained):
    sysroot.add_nvidia(monkeypatch)
    compiler = sysroot.write("lib/libnvidia-glvkspirv.so.570.86", "compiler")
    attachment = attach("auto", tmp_path, contained=contained)
    sources = {mount.target: mount.source for mount in attachment.mounts}
    (library,) = attachment.drivers["vulkan"]
    assert sources[library].read_text() == "vulkan"
    assert compiler in sources.values()


def test_vulkan_is_refused_where_it_could_take_another_nvidia_gpu(sysroot, tmp_path, monkeypatch):
    sysroot.add_nvidia(monkeypatch)
    start, end = NVIDIA_REPORT.index("  <gpu"), NVIDIA_REPORT.index("</nvidia_smi_log>")
    both = NVIDIA_REPORT[:end] + NVIDIA_REPORT[start:].replace("8B:", "8C:").replace(">3<", ">2<")
    sysroot.write("bin/nvidia-smi", f"#!/bin/sh\ncat <<'END'\n{both}END\n")
    assert "several NVIDIA GPUs" in attach("8b:00.0", tmp_path, contained=False).env["BISECT_ENV_NO_VULKAN"]
    assert "BISECT_ENV_NO_VULKAN" not in attach("8b:00.0", tmp_path, contained=True).env
    assert "BISECT_ENV_NO_VULKAN" not in attach("8b:00.0+8c:00.0", tmp_path, contained=False).env


def test_the_loaded_module_tells_the_drivers_version_before_nvidia_smi(sysroot, monkeypatch):
    assert driver.version() is None
    sysroot.add_nvidia(monkeypatch)
    assert driver.version() == "570.86"
    banner = "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  575.57.08  Release Build\nGCC version: 12.2.0\n"
    sysroot.write("proc/driver/nvidia/version", banner)
    assert driver.version() == "575.57.08"
    sysroot.write("sys/module/nvidia/version", f"{NEW}\n")
    assert driver.version() == NEW


@pytest.fixture
def install(sysroot, monkeypatch):
    """Replaces the module, and a program that comes with it under one path in every version."""
    sysroot.add_nvidia(monkeypatch)

    def installed(version):
        sysroot.write("sys/module/nvidia/version", version)
        shutil.copy(shutil.which("true" if version == OLD else "false"), sysroot.folder / "nvidia-smi")

    installed(OLD)
    return installed


def test_snapshots_of_two_drivers_differ_in_that_once(install, program, tmp_path):
    (tmp_path / "old.json").write_text(program("snapshot").stdout)
    install(NEW)
    (tmp_path / "new.json").write_text(program("snapshot").stdout)
    lines = [line for line in program("diff", "old.json", "new.json", code=None).stdout.splitlines() if NEW in line]
    assert len(lines) == 1
    assert "nvidia-driver" in lines[0]
    assert OLD in lines[0]


@pytest.mark.slow
def test_a_report_has_the_driver_though_the_probe_loads_none_of_it(install, program, tmp_path):
    (tmp_path / "m.yaml").write_text("factors: {image: host, env.A: [a, b]}\nprobes: [{name: p, run: test $A = a}]")
    assert f"nvidia-driver {OLD}" in " ".join(program("run", "m.yaml").stdout.split())


@pytest.mark.slow
def test_the_driver_is_a_factor_that_pauses_and_owns_its_files(install, sysroot, program, tmp_path):
    (tmp_path / "matrix").mkdir()
    (tmp_path / "matrix/m.yaml").write_text(
        f"factors: {{image: host, host.nvidia-driver: [{OLD}, 580], env.NOISE: [a, b]}}\n"
        f"probes: [{{name: p, run: {sysroot.folder}/nvidia-smi}}]"
    )

    def again(code):
        return program("run", "matrix/m.yaml", "--out", "out", "--format", "json", code=code)

    assert f"set nvidia-driver to 580 ({OLD} is loaded)" in again(5).stderr
    install("5800.1")
    assert "5800.1 is loaded" in again(5).stderr
    install(NEW)
    assert f"set nvidia-driver to {OLD}" in again(5).stderr
    install(OLD)
    (finding,) = json.loads(again(0).stdout)["probes"]
    (change,) = finding["causes"][0]["changes"]
    assert (change["factor"], change["passing"], change["failing"], change["with"]) == ("nvidia-driver", OLD, "580", [])
    assert finding["factors"]["env.NOISE"] == "cleared"
