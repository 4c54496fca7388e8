"""The probes that run kernels, on the CPU device: each passes as it is, and fails with a wrong kernel."""

import subprocess

import pytest

from bisect_env.probes import PROGRAMS
from tests.probes.stacks import NEW, cpu, loaded, on_both_sonames, said

WRONG_STEP = ("step.spvasm", "%sum = OpIAdd", "%sum = OpISub")
WRONG_LANES = {
    "local id": ("OpLoad %uint %local_id", "OpLoad %uint %group_id"),
    "local range": ("OpLoad %uint %local_range", "OpLoad %uint %group_range"),
    "group id": ("OpLoad %uint %group_id", "OpLoad %uint %local_id"),
    "group range": ("OpLoad %uint %group_range", "OpLoad %uint %local_range"),
    "any": ("%any = OpGroupAny", "%any = OpGroupAll"),
    "all": ("%all = OpGroupAll", "%all = OpGroupAny"),
    "barrier": ("OpStore %mine_at %value_bits", ""),
    "broadcast": ("%subgroup %value %mask", "%subgroup %value %zero"),
    "reduce": ("Reduce", "InclusiveScan"),
    "inclusive scan": ("InclusiveScan", "ExclusiveScan"),
    "exclusive scan": ("ExclusiveScan", "InclusiveScan"),
    "shuffle": ("%value %source", "%other %source"),
    "shuffle up": ("%other %value %delta", "%value %value %delta"),
    "shuffle down": ("%value %other %delta", "%value %value %delta"),
    "shuffle xor": ("XorINTEL %{T} %value %mask", "XorINTEL %{T} %value %one"),
    "block load": ("%values %inputs %first", "%values %inputs %zero"),
    "block store": ("%stored_at %value_bits", "%stored_at %other_bits"),
}
AXPY = "kernel void axpy(global float *x, global float *y, float a, char b) { y[ITEM] = a * x[ITEM] + b; }"


@on_both_sonames
def test_sub_group_tries_every_size_and_type(trial, libsycl):
    result = trial("sub-group", cpu(libsycl))
    output, sizes = said(result, 0), result.output.facts["sub_group_sizes"].split(", ")
    assert {"8", "16"} <= set(sizes)
    for size in sizes:
        for kind in ("uint32", "uint64", "float", "double"):
            assert f"{kind} at size {size}: right" in output


@pytest.mark.parametrize("operation", WRONG_LANES)
def test_sub_group_names_the_one_operation_that_is_wrong(trial, spoiled, operation):
    result = trial("sub-group", cpu() | spoiled("sub_group.spvasm", *WRONG_LANES[operation]), size="16")
    assert f"\nwrong: {operation}\n" in said(result, 1)


def test_sub_group_catches_code_that_assumes_32_lanes(trial, spoiled):
    stack = cpu() | spoiled("sub_group.spvasm", "OpConstant %uint {size}", "OpConstant %uint 32")
    said(trial("sub-group", stack, size="32"), 0)
    assert "block load on uint32 at size 16" in said(trial("sub-group", stack, size="16"), 1)


def test_a_sub_group_size_that_the_device_lacks_is_untestable(trial):
    assert "no sub-group size 128" in said(trial("sub-group", cpu(), size="128"), 125)


@on_both_sonames
def test_graph_checks_the_replayed_values(trial, spoiled, libsycl):
    assert "3 replays of 8 nodes" in said(trial("graph", cpu(libsycl), replays="3"), 0)
    assert "wrong: the replayed graph" in said(trial("graph", cpu(libsycl) | spoiled(*WRONG_STEP)), 1)


@on_both_sonames
@pytest.mark.slow
def test_submit_latency_checks_every_mode(trial, spoiled, libsycl):
    result = trial("submit-latency", cpu(libsycl), kernels="20")
    assert f"wait: {result.output.metric:.3f} us" in said(result, 0)
    for mode in ("wait", "event-chain", "in-order", "graph"):
        assert f"\n{mode}: " in result.observation.stdout
        wrong = trial("submit-latency", cpu(libsycl) | spoiled(*WRONG_STEP), mode=mode, kernels="20")
        assert f"wrong: mode {mode}" in said(wrong, 1)


def test_an_option_that_the_matrix_sets_as_a_variable_is_checked_too(trial):
    assert "PROBE_MODE must be" in said(trial("submit-latency", cpu() | {"env.PROBE_MODE": "fast"}), 125)


@on_both_sonames
@pytest.mark.slow
def test_bandwidth_checks_every_route(trial, spoiled, libsycl):
    result = trial("bandwidth", cpu(libsycl), megabytes="1")
    assert f"pinned-to-device: {result.output.metric:.3f} GB/s" in said(result, 0)
    stack = cpu(libsycl) | spoiled("step.spvasm", "OpStore %at %new", "")
    for route in ("pinned-to-device", "pageable-to-device", "device-to-pinned", "device-to-pageable"):
        assert f"wrong: route {route}" in said(trial("bandwidth", stack, route=route, megabytes="1"), 1)
    assert "needs two GPUs" in said(trial("bandwidth", cpu(libsycl), route="device-to-device"), 125)


@on_both_sonames
def test_kernel_runs_its_sample_on_the_libsycl_under_test(trial, libsycl):
    result = trial("kernel", cpu(libsycl))
    assert "advance computed the right values" in said(result, 0)
    assert loaded(result, "libsycl.so") == {"libsycl"}


@on_both_sonames
@pytest.mark.slow
def test_kernel_checks_the_users_opencl_c(trial, tmp_path, libsycl):
    def axpy(source, *args, **options):
        (tmp_path / "my kernel.cl").write_text(source)
        own = {"file": "my kernel.cl", "kernel": "axpy", "options": "-DITEM=get_global_id(0)", "args": list(args)}
        return trial("kernel", cpu(libsycl), **own | options)

    args = ("float[] 1..4", "float[] -> 1 3 5 7", "float 2", "char -1")
    said(axpy(AXPY, *args), 0)
    assert "argument 2: item 0 is 3.0, expected 1.0" in said(axpy(AXPY.replace("+", "-"), *args), 1)
    if libsycl != NEW:
        return
    near = ("float[4] 1", "float[4] -> 1.001", "float 2", "char -1")
    said(axpy(AXPY, *near), 1)
    said(axpy(AXPY, *near, tolerance="1%"), 0)
    said(axpy(AXPY.replace("y[ITEM] =", ""), "float[4] 0", "float[4] -> 0", "float 0", "char 0"), 1)
    assert "did not build" in said(axpy("kernel void axpy(", *args), 3)
    assert "takes 4 arguments, and args lists 2" in said(axpy(AXPY, *args[:2]), 125)
    assert "no kernel named other" in said(axpy(AXPY, *args, kernel="other"), 125)


def test_kernel_counts_dimensions_as_opencl_does(trial, tmp_path):
    (tmp_path / "k.cl").write_text(
        "kernel void k(global int *n) { for (int d = 0; d < 2; d++) n[d] = get_local_size(d); }"
    )
    own = {"file": "k.cl", "kernel": "k", "args": "int[] -> 4 2", "global": ["8", "6"], "local": ["4", "2"]}
    said(trial("kernel", cpu(), **own), 0)


def test_kernel_checks_the_users_spirv(trial, spoiled, tmp_path):
    subprocess.run(["g++", "-std=c++17", PROGRAMS / "assemble.cpp", "-o", tmp_path / "assemble"], check=True)
    own = {"file": "step.spv", "kernel": "advance", "args": ["uint[4] 0 -> 10..13", "uint 10"]}
    spoiled(*WRONG_STEP)
    for folder, code in ((PROGRAMS, 0), (tmp_path / "spoiled", 1)):
        assemble = [tmp_path / "assemble", "step.spvasm", tmp_path / "step.spv"]
        subprocess.run(assemble, env={"PROBE_DIR": folder}, check=True)
        said(trial("kernel", cpu(), **own), code)


@pytest.mark.parametrize("probe", ["kernel", "sub-group", "submit-latency", "graph", "bandwidth", "free-memory"])
def test_a_probe_that_needs_execution_is_untestable_on_a_virtual_gpu(trial, probe):
    assert "virtual GPU" in trial(probe, {"device": "virtual:b70", "libsycl": NEW}).obstacle.reason
