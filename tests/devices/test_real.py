"""What a trial sees of real GPUs, whose nodes are played by devices with the numbers of /dev/zero."""

import os

import pytest

from bisect_env import catalog, devices, process
from bisect_env.devices.attachment import attach as attach_device
from bisect_env.errors import MachineError
from bisect_env.model.device import Attachment
from tests.devices.stacks import report, write_matrix
from tests.devices.sysroot import B70, LUNAR_LAKE, RENDER_GROUP
from tests.machine import require


@pytest.fixture
def inside(program, tmp_path, bare_image):
    """What a command prints in a container that has a device."""

    def run(device, command):
        matrix = write_matrix(tmp_path, {"image": bare_image, "device": device}, {"name": "unused", "run": "true"})
        return program("shell", matrix, "--", "sh", "-ec", command).stdout.split()

    return run


def attach(name, cache, *, contained):
    return attach_device(
        catalog.load(), devices.resolve(name), base="/base", cache=cache, layers={}, contained=contained
    )


def test_a_probe_in_a_container_opens_its_gpu_through_the_group_and_sees_no_other(
    sysroot, program, tmp_path, bare_image
):
    sysroot.add_b70()
    sysroot.add_lunar_lake()
    sysroot.make_nodes_real()
    opens = "test $(id -u) != 0 && : <> /dev/dri/renderD129 && test ! -e /dev/dri/renderD128"
    probe = {"name": "open", "run": f"({opens}) || exit 1"}
    matrix = write_matrix(tmp_path, {"image": bare_image, "device": [B70, LUNAR_LAKE]}, probe)
    (finding,) = report(program, matrix)["probes"]
    assert {(trial["stack"]["device"], trial["outcome"]) for trial in finding["trials"]} == {
        (B70, "pass"),
        (LUNAR_LAKE, "fail"),
    }


def test_a_container_has_the_chosen_nodes_their_links_and_their_group(sysroot, inside):
    sysroot.add_b70()
    sysroot.add_lunar_lake()
    sysroot.make_nodes_real()
    assert inside(B70, "ls /dev/dri /dev/dri/by-path; realpath /dev/dri/by-path/*-render; id -G | cut -d' ' -f2") == [
        *("/dev/dri:", "by-path", "card0", "renderD129"),
        *("/dev/dri/by-path:", f"pci-{B70}-card", f"pci-{B70}-render"),
        *("/dev/dri/renderD129", str(RENDER_GROUP)),
    ]


def test_a_container_has_an_nvidia_gpus_nodes_and_the_hosts_driver(sysroot, inside, monkeypatch):
    sysroot.add_nvidia(monkeypatch)
    sysroot.make_nodes_real()
    command = "echo /dev/nvidia* $CUDA_VISIBLE_DEVICES; cd ${LD_LIBRARY_PATH%%:*}; echo *; cat libcuda.so.1"
    assert inside("auto", command) == [
        *("/dev/nvidia-uvm", "/dev/nvidia3", "/dev/nvidiactl", "GPU-0a1b"),
        *("libGLX_nvidia.so.0", "libcuda.so.1", "libcuda.so.570.86", "driver"),
    ]


def test_a_container_under_wsl_has_its_node_and_libraries(sysroot, inside):
    sysroot.write("dev/dxg", "")
    sysroot.write("usr/lib/wsl/lib/libdxcore.so", "dxcore")
    sysroot.make_nodes_real()
    assert inside("auto", ": < /dev/dxg; cat $LD_LIBRARY_PATH/libdxcore.so") == ["dxcore"]


def test_a_local_trial_can_open_only_the_chosen_gpu(sysroot, cache, client, bare_image):
    sysroot.add_b70()
    sysroot.add_lunar_lake()
    (sysroot.folder / "dev/dri/by-path").mkdir()
    for name, node in ((B70, "renderD129"), (LUNAR_LAKE, "renderD128")):
        (sysroot.folder / f"dev/dri/by-path/pci-{name}-render").symlink_to(f"../{node}")
    attachment = attach(B70, cache, contained=False)
    (mount,), (library,) = attachment.mounts, attachment.preload
    # A container plays the host, since a test has no other way to a /dev/dri with two GPUs.
    settings = [f"-e{name}={value}" for name, value in {**attachment.env, "LD_PRELOAD": library}.items()]
    mounts = [f"-v{mount.source}:{mount.target}", f"-v{sysroot.folder}/dev/dri:/dev/dri"]
    command = "for node in /dev/dri/render* /dev/dri/by-path/*; do cat $node 2>/dev/null && echo $node; done"
    opened = process.run(["docker", "run", "--rm", *settings, *mounts, bare_image, "sh", "-c", command]).stdout
    assert opened.split() == ["/dev/dri/renderD129", f"/dev/dri/by-path/pci-{B70}-render"]


def test_the_only_gpu_needs_no_filter(sysroot, cache):
    sysroot.add_b70()
    assert attach(B70, cache, contained=False).preload == ()


def test_a_gpu_with_no_driver_stops_the_run_instead_of_failing_each_trial(sysroot, program, tmp_path):
    sysroot.add(B70, "0xe223")
    matrix = write_matrix(tmp_path, {"image": "host", "env.A": ["1", "2"]}, {"name": "any", "run": "true"})
    assert "no driver is bound" in program("run", matrix, code=4).stderr


def test_a_node_that_a_container_was_not_given_is_told(sysroot, cache):
    sysroot.add_b70(in_dev=False)
    with pytest.raises(MachineError, match="missing from /dev"):
        attach(B70, cache, contained=True)


@pytest.mark.slow
def test_a_user_outside_the_nodes_group_is_told_to_join_it(sysroot, monkeypatch):
    require(os.geteuid() == 0, "only root can act as another user")
    sysroot.add_b70()
    sysroot.make_nodes_real()
    (gpu,) = devices.discover()
    sysroot.folder.chmod(0o755)
    monkeypatch.chdir(sysroot.folder)  # the folders above it are root's alone
    monkeypatch.setenv("BISECT_ENV_SYSROOT", "/proc/self/cwd")
    os.setresuid(65534, 0, 0)  # access() goes by the real id
    try:
        trouble = devices.obstacle(gpu, as_this_user=True)
    finally:
        os.setresuid(0, 0, 0)
    assert f"usermod -aG {RENDER_GROUP}" in trouble.tip
    assert devices.obstacle(gpu, as_this_user=True) is None


def test_cpu_sets_the_selector_and_none_gives_nothing(cache):
    assert attach("cpu", cache, contained=True).env["ONEAPI_DEVICE_SELECTOR"] == "opencl:cpu"
    assert attach("none", cache, contained=True) == Attachment(env={"BISECT_ENV_DEVICE": "none"})
