"""The two stand-ins, under the real libsycl and the real compute-runtime."""

import shlex

import pytest

from bisect_env import catalog, devices
from bisect_env.devices.attachment import attach
from bisect_env.errors import Untestable
from tests.devices.stacks import CACHE, NEW_NEO, debian, report, stack, write_matrix

BACK_ENDS = ("level_zero", "opencl")
CLIENT = {
    "name": "client",
    "build": "g++ -std=c++17 -w client.cpp -lsycl -o $BUILD_DIR/client",
    "run": "true",
    "inputs": ["client.cpp"],
}
NO_HARDWARE = (
    "NEOReadDebugKeys=1 SetCommandStreamReceiver=1 UseAubStream=0 UseBindlessMode=0 HardwareInfoOverride=8x4x8 "
    "ProductFamilyOverride=bmg-g31 ForceDeviceId=e223 ONEAPI_DEVICE_SELECTOR=opencl:gpu LD_PRELOAD="
)


@pytest.fixture(scope="module")
def alone(tmp_path_factory, image):
    """libsycl and the OpenCL stand-in, in an image with no OpenCL loader."""
    factors = {"libsycl": "2026.0.0", "image": image, "device": "virtual:b70"}
    with stack(tmp_path_factory.mktemp("alone"), factors, CLIENT) as run:
        yield run


@pytest.fixture(scope="module")
def over_neo(tmp_path_factory, sid_image):
    factors = {"libsycl": "2026.0.0", "compute-runtime": [NEW_NEO], "image": sid_image, "device": "virtual:b70"}
    with stack(tmp_path_factory.mktemp("neo"), factors, CLIENT) as run:
        yield run


def client(use, name="b70", module=None, back_end="opencl"):
    """The command that uses another virtual GPU than the stack's."""
    device = devices.resolve(f"virtual:{name}")
    env = attach(
        catalog.load(), device, base="/", cache=CACHE, layers={}, module=module, contained=True, system_driver=True
    ).env
    settings = (f"{key}={shlex.quote(value)}" for key, value in env.items())
    return f"{' '.join(settings)} ONEAPI_DEVICE_SELECTOR={back_end}:gpu $BUILD_DIR/client {use}"


def test_the_opencl_stand_in_gives_an_identity_from_which_libsycl_draws_its_conclusions(alone):
    assert alone("ls /usr/lib/x86_64-linux-gnu/libOpenCL*").exit_code != 0
    seen = alone(f"$BUILD_DIR/client queue && {client('queue', 'tiger-lake')}")
    assert (seen.exit_code, seen.stderr) == (0, "")
    assert seen.stdout.splitlines() == [
        "backend=opencl id=0xe223 architecture=0x500800000 matrix=1 sub_groups=16,32,",
        "backend=opencl id=0x9a49 architecture=0x300000000 matrix=0 sub_groups=8,16,32,",
    ]


@pytest.mark.parametrize(
    ("command", "lacking"),
    [("$BUILD_DIR/client allocate", "clGetDeviceInfo"), ("python3 opencl.py build", "clCreateProgramWithSource")],
)
def test_what_the_opencl_stand_in_lacks_is_untestable(alone, command, lacking):
    seen = alone(command)
    assert seen.exit_code == 125
    assert lacking in seen.stderr.partition("bisect-env untestable: ")[2]


def test_the_opencl_stand_in_works_under_a_real_loader(program, tmp_path, image):
    factors = {"loader": [debian("bookworm", "ocl-icd-libopencl1")], "image": image, "device": "virtual:b70"}
    command = "python3 opencl.py name && LD_DEBUG=files python3 opencl.py name 2>&1 | grep 'init: .*libOpenCL'"
    output = program("shell", write_matrix(tmp_path, factors, {"name": "p", "run": "true"}), "--", "sh", "-c", command)
    assert output.stdout.startswith("Arc Pro B70\n")
    assert "/layers/loader/" in output.stdout


def test_a_script_that_swallows_the_stand_ins_answer_does_not_turn_it_into_a_failure(program, tmp_path, image):
    probe = {"name": "quiet", "run": "test $MODE = name || python3 opencl.py $MODE >/dev/null 2>&1 || exit 1"}
    factors = {"env.MODE": ["name", "build"], "image": image, "device": "virtual:b70"}
    (finding,) = report(program, write_matrix(tmp_path, factors, probe), code=3)["probes"]
    assert (finding["conclusion"], finding["candidate"]) == ("inconclusive", "untestable")


def test_a_module_that_cannot_drive_the_gpu_is_untestable():
    with pytest.raises(Untestable, match="i915 cannot drive virtual:b70"):
        client("identify", "b70", "i915")


def test_the_stand_ins_agree_with_neos_own_mode_for_no_hardware(over_neo, alone):
    expected = over_neo(f"{NO_HARDWARE} $BUILD_DIR/client identify").stdout.splitlines()[-1]
    assert "id=0xe223" in expected
    assert over_neo(client("identify")).stdout.strip() == expected
    assert alone("$BUILD_DIR/client identify").stdout.strip() == expected
    assert over_neo("$BUILD_DIR/client identify").stdout.strip() == expected.replace("opencl", "level_zero")


def test_real_igc_compiles_for_a_virtual_gpu_whose_results_are_never_read(over_neo):
    assert over_neo("python3 opencl.py build").exit_code == 0
    assert over_neo("python3 opencl.py run").exit_code == 125


def test_a_probe_that_is_killed_after_it_submitted_is_untestable(program, tmp_path, sid_image):
    factors = {"env.USE": ["build", "die"], "compute-runtime": [NEW_NEO], "image": sid_image, "device": "virtual:a770"}
    probe = {"name": "killed", "run": "python3 opencl.py $USE"}
    (finding,) = report(program, write_matrix(tmp_path, factors, probe), code=3)["probes"]
    assert (finding["baseline"], finding["candidate"]) == ("pass", "untestable")


def side_by_side(run, commands):
    """The exit code of each, and all that they printed. Most of their time is spent waiting."""
    script = "".join(f'({command}; echo "ended {name} $?") 2>&1 &\n' for name, command in commands.items())
    output = run(f"{script}wait").stdout
    ends = (line.split() for line in output.splitlines() if line.startswith("ended "))
    return {name: int(code) for _, name, code in ends}, output


@pytest.mark.parametrize(("name", "back_end"), [("b70", "level_zero"), ("a770", "opencl")])
def test_a_probe_that_needs_execution_is_untestable_however_it_waits(over_neo, name, back_end):
    uses = ("wait", "ask", "spin", "peek", "assert")
    codes, output = side_by_side(over_neo, {use: client(use, name, back_end=back_end) for use in uses})
    assert codes == dict.fromkeys(uses, 125), output
    assert output.count("bisect-env untestable: the probe needs the GPU to execute") == len(uses)
    assert "went on" not in output


@pytest.mark.parametrize(("name", "back_end"), [("b70", "level_zero"), ("a770", "opencl")])
@pytest.mark.parametrize("use", ["leave", "exit"])
def test_a_probe_that_submits_and_leaves_passes_with_a_label(over_neo, name, back_end, use):
    seen = over_neo(client(use, name, back_end=back_end))
    assert seen.exit_code == 0, seen.stderr
    assert "bisect-env note: compiled and submitted, not executed" in seen.stderr


def test_neo_sees_every_gpu_as_the_opencl_stand_in_states_it(over_neo, alone):
    models = [model for model in catalog.load().gpus if model.vendor_id == "0x8086"]
    lines = alone(" && ".join(client("identify", model.name) for model in models)).stdout.splitlines()
    stated = {model: line.partition(" ")[2] for model, line in zip(models, lines, strict=True)}
    assert all(line.startswith(f"id={model.pci_id} ") for model, line in stated.items())
    ways = [(model, module, back_end) for model in models for module in model.drivers for back_end in BACK_ENDS]
    seen = over_neo(" && ".join(client("allocate", model.name, *rest) for model, *rest in ways))
    assert seen.stdout.splitlines() == [f"backend={back_end} {stated[model]}" for model, _, back_end in ways]
    assert (seen.exit_code, seen.stderr) == (0, "")
