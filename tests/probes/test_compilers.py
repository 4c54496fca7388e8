"""The probes that ask the real IGC: compile and joint-matrix."""

import shutil
import subprocess
from pathlib import Path

import pytest

from bisect_env.probes import PROGRAMS
from tests.probes.stacks import NEW, OLD, cpu, driver, loaded, said, write

NOT_EXECUTED = "not executed"


def test_compile_builds_its_sample_for_the_stacks_gpu(trial, sid_image):
    result = trial("compile", driver(sid_image))
    said(result, 0)
    assert loaded(result, "libigc") == {"igc"}
    assert any(NOT_EXECUTED in note for note in result.output.notes)


def test_compile_tells_a_wrong_kernel_from_an_unknown_gpu(trial, sid_image, tmp_path):
    (tmp_path / "my kernel.cl").write_text("kernel void k(global int *out) { *out = VALUE + OTHER; }")
    stack, own = driver(sid_image) | {"device": "none"}, {"file": "my kernel.cl", "target": "a770"}
    said(trial("compile", stack, **own, options="-DVALUE=1 -DOTHER=2"), 0)
    assert "VALUE" in said(trial("compile", stack, **own), 1)
    assert "does not know the GPU xyz" in said(trial("compile", stack, target="xyz"), 125)


def test_compile_says_what_the_stack_lacks(trial, bare_image):
    stack = {"image": bare_image, "device": "none"}
    assert "give the option target" in said(trial("compile", stack), 125)
    assert "the stack has no ocloc" in said(trial("compile", stack, target="b70"), 125)


@pytest.mark.parametrize(("left", "code"), [("int8_t", 0), ("uint8_t", 1)])
def test_the_tiles_reference_catches_a_product_with_the_wrong_sign(tmp_path, left, code):
    """Few devices execute joint_matrix, so the host plays the kernel."""
    source = Path(__file__).with_name("host_tile.cpp")
    subprocess.run(["g++", "-std=c++17", f"-I{PROGRAMS}", f"-DLEFT={left}", source, "-o", tmp_path / "a"], check=True)
    assert subprocess.run([tmp_path / "a"]).returncode == code


def test_joint_matrix_runs_on_a_cpu_only_if_that_has_matrix_hardware(trial):
    result = trial("joint-matrix", cpu())
    if "ext_intel_matrix = yes" in result.observation.stdout + result.observation.stderr:
        assert "amx_int8" in Path("/proc/cpuinfo").read_text()
        assert "the product is right" in said(result, 0)
    else:
        assert "this device has no matrix hardware" in said(result, 125)


def test_joint_matrix_is_untestable_where_it_cannot_be_tried(trial, sid_image):
    no_driver = trial("joint-matrix", {"device": "virtual:b70", "libsycl": NEW})
    assert "add the factor compute-runtime" in said(no_driver, 125)
    alchemist = trial("joint-matrix", driver(sid_image, "a770") | {"libsycl": NEW})
    assert "no int8 8x16x32 tile" in said(alchemist, 125)
    no_compiler = trial("joint-matrix", driver(sid_image) | {"libsycl": NEW}, aot="true")
    assert "needs a sycl-compiler" in no_compiler.obstacle.reason


@pytest.mark.parametrize("aot", ["false", "true"])
def test_icpx_builds_the_tile_for_a_gpu_that_its_libsycl_knows(trial, sid_image, aot):
    result = trial("joint-matrix", driver(sid_image, "b60") | {"libsycl": OLD}, aot=aot)
    assert NOT_EXECUTED in said(result, 0)


def test_igc_takes_the_probes_kernels_over_level_zero_for_each_family(program, sid_image, tmp_path):
    """Nothing executes on a virtual GPU, so this is as near as the kernels get to an Intel GPU."""
    shutil.copytree(PROGRAMS, tmp_path / "programs")
    shutil.copy(Path(__file__).with_name("build_lanes.cpp"), tmp_path / "programs")
    build = "PROBE_DIR=$PWD/programs sh programs/build-sycl.sh build_lanes.cpp"
    write(tmp_path, driver(sid_image) | {"libsycl": NEW}, {"build": build, "run": "true"})
    for gpu in ("a770", "max-1100", "b70"):
        built = ("sh", "-c", "PROBE_DIR=$PWD/programs $BUILD_DIR/probe")
        output = program("shell", "m.yaml", "--set", f"device=virtual:{gpu}", "--", *built).stdout
        assert "Level-Zero" in output
        assert "built at size 32" in output
