"""The kernel-driver stand-in under Debian's builds of ANV and RADV."""

import shlex

import pytest

from bisect_env import catalog, devices
from bisect_env.devices.attachment import attach
from tests.devices.stacks import CACHE, debian, report, stack, write_matrix

HEADERS = debian("bookworm", "libvulkan-dev")
CLIENT = {
    "name": "client",
    "build": "gcc -w vulkan_client.c -l:libvulkan.so.1 -o $BUILD_DIR/client",
    "run": "$BUILD_DIR/client $WORK",
    "inputs": ["vulkan_client.c"],
}
EXECUTES = "bisect-env untestable: the probe needs the GPU to execute"
# The GPUs that each suite's Mesa knows, with one for every module and every generation of Radeon.
GPUS = {"bookworm": ("a770", "rx580", "rx7900"), "sid": ("a770", "b70", "rx580", "rx6800", "rx7900", "rx9070")}


@pytest.fixture(scope="module", params=GPUS)
def over_mesa(request, tmp_path_factory, sid_image):
    """Runs commands over one suite's Mesa, and names the GPUs to try."""
    mesa = debian(request.param, "mesa-vulkan-drivers")
    factors = {"mesa": [mesa], "headers": [HEADERS], "image": sid_image, "device": "virtual:a770"}
    with stack(tmp_path_factory.mktemp("mesa"), factors, CLIENT) as run:
        yield run, GPUS[request.param]


def client(name, use):
    """The command that uses another virtual GPU than the stack's."""
    device = devices.resolve(f"virtual:{name}")
    env = attach(catalog.load(), device, base="/", cache=CACHE, layers={}, contained=True, system_driver=True).env
    if name.startswith("rx"):
        env["VK_DRIVER_FILES"] = "/tmp/radeon.json"
    settings = " ".join(f"{key}={shlex.quote(value)}" for key, value in env.items())
    manifest = "sed s/libvulkan_intel/libvulkan_radeon/ /bisect-env/vulkan/libvulkan_intel.json > /tmp/radeon.json"
    return f"{manifest} && {settings} $BUILD_DIR/client {use}"


def test_each_gpu_makes_and_destroys_a_device_with_a_buffer_a_pipeline_and_a_semaphore(over_mesa):
    run, names = over_mesa
    seen = run(" && ".join(client(name, "timeline") for name in names))
    assert seen.exit_code == 0, seen.stdout + seen.stderr
    identities = [line.split()[0] for line in seen.stdout.splitlines()[::2]]
    assert identities == [devices.resolve(f"virtual:{name}").pci_id for name in names]


def test_work_is_untestable_however_the_program_waits(over_mesa):
    run, names = over_mesa
    uses = ("dispatch idle", "dispatch never", "fill timeout", "copy never")
    commands = [f"{client(name, use)}; echo $?" for name in names for use in uses]
    seen = run("\n".join(commands))
    assert seen.stdout.split() == ["125"] * len(commands)
    assert seen.stderr.count(EXECUTES) == len(commands)


def test_a_mesa_that_cannot_start_on_the_stand_in_is_not_blamed(program, tmp_path, sid_image):
    """With no shader engines, the stand-in itself crashes while RADV asks it about the GPU."""
    broken = "1" + " 0" * 20
    factors = {
        "mesa": [debian("bookworm", "mesa-vulkan-drivers")],
        "headers": [HEADERS],
        "env.WORK": "name",
        "env.BISECT_ENV_VIRTUAL_RADEON": broken,
        "env.NOISE": ["a", "b"],
        "image": sid_image,
        "device": "virtual:rx580",
    }
    (finding,) = report(program, write_matrix(tmp_path, factors, CLIENT), code=3)["probes"]
    assert "may be the stand-in's fault" in finding["trials"][0]["reason"]


def test_vulkan_with_no_mesa_in_the_stack_is_untestable(tmp_path, image):
    with stack(tmp_path, {"headers": [HEADERS], "image": image, "device": "virtual:rx7900"}, CLIENT) as run:
        seen = run("$BUILD_DIR/client name")
    assert (seen.exit_code, "add the factor mesa" in seen.stderr) == (125, True)


@pytest.mark.slow
def test_a_search_for_rocms_node_is_untestable_even_if_the_probe_passes(program, tmp_path):
    factors = {"env.NODE": ["/dev/null", "/dev/kfd"], "image": "host", "device": "virtual:rx7900"}
    probe = {"name": "look", "run": "cat $NODE || true"}
    (finding,) = report(program, write_matrix(tmp_path, factors, probe), code=3)["probes"]
    assert (finding["baseline"], finding["candidate"]) == ("pass", "untestable")


def test_an_intel_gpu_refuses_vulkan_too_and_is_never_left_to_an_images_lavapipe(cache):
    def env(**options):
        device = devices.resolve("virtual:b70")
        return attach(catalog.load(), device, base="/", cache=cache, layers={}, contained=True, **options).env

    assert "add the factor mesa" in env()["BISECT_ENV_NO_VULKAN"]
    assert env(system_driver=True)["VK_LOADER_DRIVERS_SELECT"] == "*intel*"
