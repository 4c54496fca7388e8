"""The matrices that reports lead to."""

import random
import re

import pytest
import yaml

from bisect_env import matrix
from bisect_env.errors import InputError
from bisect_env.versions import refines
from tests.bugreport.samples import SAMPLES, WHOLE, damaged


@pytest.fixture
def written(drafted):
    """A report's matrix as YAML reads it, with nothing looked up."""
    return lambda report: yaml.load(drafted(report), yaml.BaseLoader)


def values(resolved, factor):
    return [value.name for value in resolved.factor(factor).values]


def stacks(resolved):
    """The ends and the suspects."""
    suspects = (resolved.moved(resolved.baseline, changes) for changes in resolved.suspects)
    return [resolved.baseline, resolved.candidate, *suspects]


@pytest.mark.parametrize("name", WHOLE)
def test_a_sample_plans_with_each_side_among_the_stacks_that_are_tried(planned, name):
    report, facts = WHOLE[name]
    resolved = planned(report)
    for side in facts.values():
        # The catalog's table has only those releases of the others that compute-runtime was built with.
        stated = {key: side[key] for key in ("libsycl", "compute-runtime") if key in side}
        assert any(all(refines(stack[key], it) for key, it in stated.items()) for stack in stacks(resolved))


def test_every_form_of_matrix_that_a_short_sample_gives_plans(planned, drafted):
    reports = [report for name, (report, facts) in SAMPLES.items() if facts["bad"] and "nightly wheels" not in name]
    forms = {re.sub(r"#.*|device:.*|probes:.*|[\d.\s]", "", drafted(report)): report for report in reports}
    for report in forms.values():
        assert planned(report).probes, report


@pytest.mark.slow
def test_a_damaged_report_gives_a_matrix_that_reads_back_or_is_refused(drafted, tmp_path):
    rng = random.Random(0)
    for report in (damaged(rng) for _ in range(300)):
        try:
            text = drafted(report)
        except InputError as error:
            assert "states no version" in error.message
        else:
            assert matrix.parse(text, tmp_path / "m.yaml").probes, report


def test_the_sides_are_the_ends_and_a_partial_version_is_its_newest_release(planned):
    resolved = planned(WHOLE["prose"][0])
    ends = resolved.baseline["compute-runtime"], resolved.candidate["compute-runtime"]
    assert ends == ("24.39.31294.21", "24.45.31740.15")
    assert "24.45.31740.8" in values(resolved, "compute-runtime")


def test_a_good_side_that_is_newer_is_still_the_baseline(planned):
    resolved = planned(SAMPLES["the newer one is good"][0])
    assert (resolved.baseline["libsycl"], resolved.candidate["libsycl"]) == ("2026.0.0", "2025.3.2")


def test_an_end_without_its_own_igc_gets_the_pinned_one_marked_as_inferred(written, drafted):
    report = WHOLE["issue-template"][0]
    assert [written(report)[end]["igc"] for end in ("baseline", "candidate")] == ["~2.36.3", "~2.38.3"]
    assert "# inferred: what compute-runtime 26.22.38646.6 was built with" in drafted(report)
    assert "# - the good side: libsycl, igc, level-zero, gmmlib, kernel-release, kernel-module" in drafted(report)


@pytest.mark.parametrize("words", ["It hangs starting with", "The hang is fixed with", "Es hängt seit"])
def test_the_ends_lie_on_both_sides_of_a_lone_version_whatever_the_words(planned, words):
    resolved = planned(f"{words} NEO 26.09.37435.12 (IGC 2.30.1).")
    assert (resolved.baseline["compute-runtime"], resolved.baseline["igc"]) == ("26.05.37020.3", "2.28.4")
    assert resolved.candidate["compute-runtime"] == values(resolved, "compute-runtime")[-1] != "26.09.37435.12"
    assert {"compute-runtime": "26.09.37435.12", "igc": "2.30.1"} in resolved.suspects


def test_a_pasted_stack_is_the_baseline_and_both_newer_and_older_releases_are_tried(planned):
    resolved = planned("intel-sycl-rt==2025.2.1\n")
    tried = [stack["libsycl"] for stack in stacks(resolved)]
    assert tried == ["2025.2.1", values(resolved, "libsycl")[-1], "2025.1.1"]


def test_a_component_that_is_only_said_to_work_varies_from_there(planned):
    resolved = planned("Two cards crash after going from NEO 25.31 to 25.44. With oneAPI 2025.1.1 it does not crash.")
    assert resolved.baseline["libsycl"] == "2025.1.1"
    assert resolved.candidate["libsycl"] == values(resolved, "libsycl")[-1]


def test_versions_that_are_no_facts_are_still_tried(written):
    made = written(
        "NEO 25.13 works and 25.18 hangs.\n\nbo commented on Mar 4, 2026\n25.05 hangs for me. Could you try 25.40?\n"
    )
    assert made["factors"]["compute-runtime"] == "~25.05..~25.40"
    assert made["suspects"] == [{"compute-runtime": "~25.05"}, {"compute-runtime": "~25.40"}]


def test_every_row_of_a_table_is_tried(written):
    made = written(SAMPLES["more than two rows"][0])
    assert made["factors"]["igc"] == "~2.16.0..~2.28.4"
    assert {"igc": "~2.16.0", "compute-runtime": "~25.31.34666.3"} in made["suspects"]


def test_the_legacy_track_is_left_out_and_that_is_said(drafted):
    text = drafted(SAMPLES["a recipe with both tracks"][0])
    assert "24.35" not in text and "1.0.17537" not in text
    assert "The legacy packages for older GPUs (line 1, 3) are left out" in text


@pytest.mark.parametrize(
    ("report", "components", "device"),
    [
        ("ROCm 6.3.3 hangs on my RX 6700 XT with kernel 6.8.0-45-generic.", {"hip"}, "virtual:rx6800"),
        ("My RTX 4070 hangs with kernel 6.8.0-45-generic.", set(), "auto"),
        ("It hangs on an MI300X with kernel 6.8.0-45-generic.\nintel-sycl-rt==2025.1.1", set(), "auto"),
        ("NEO 25.18 hangs on an A380. My RTX 3080 (CUDA 12.4) works.", {"libsycl", "compute-runtime"}, "virtual:a380"),
        ("ANV in Mesa 25.1.4 draws noise on my Arc B580.", {"mesa"}, "virtual:b580"),
        ("lavapipe from Mesa 25.0.7 aborts, though the machine has an RX 580.", {"mesa"}, "cpu"),
        (SAMPLES["vulkaninfo with a Radeon and lavapipe"][0], {"mesa", "vulkan-loader"}, "virtual:rx6800"),
        (SAMPLES["rocminfo tells the GPU and no version of ROCm"][0], set(), "virtual:rx7900"),
        (SAMPLES["the CPU's driver on two sides"][0], {"opencl-cpu"}, "cpu"),
        (SAMPLES["old sycl-ls"][0], {"libsycl", "compute-runtime"}, "virtual:a770"),
        (SAMPLES["pip freeze with CUDA's wheels"][0], {"nvrtc", "cublas", "nccl"}, "auto"),
        ("ptxas drops a store with CUDA 12.5, and CUDA 12.4 is fine.", {"ptxas"}, "auto"),
        ("CUDA 12.5 fails and 12.4 works.", {"nvrtc", "ptxas", "cuda-runtime", "nvjitlink", "cublas"}, "auto"),
        ("NCCL 2.21.5 works and 2.23.4 hangs.\n\nCUDA: 12.4", {"nccl"}, "auto"),
        ("dpctl 0.19.0 works on my Arc 140V and 0.20.2 fails.", {"dpctl"}, "virtual:lunar-lake"),
        ("jax 0.4.30 works on my A100 and 0.4.35 fails.", {"pip.jax", "pip.jaxlib"}, "auto"),
        ("torch 2.6.0 works on my Arc A770 and 2.7.0 fails.\n\nintel-sycl-rt==2025.0.4", {"pip.torch"}, "virtual:a770"),
    ],
)  # fmt: skip
def test_a_report_gets_the_components_of_its_own_vendor(written, report, components, device):
    factors = written(report)["factors"]
    assert (factors.pop("device"), set(factors)) == (device, components)


def test_a_version_that_a_library_prints_as_one_number_is_read(written):
    factors = written("It found cuBLAS version 120205 but needs version 120304.\n\ncuDNN version: 8902")["factors"]
    assert (factors["cublas"], factors["cudnn"]) == ("~12.2..", "~8.9..")


def test_nightly_wheels_are_named_in_full(written):
    made = written(SAMPLES["nightly wheels of an application"][0])
    assert made["factors"]["pip.torch"] == ["2.8.0.dev20250410+xpu", "2.8.0.dev20250414+xpu"]


def test_two_releases_of_a_series_that_a_distribution_built_once_still_give_two_ends(planned):
    resolved = planned("lavapipe crashes with Mesa 25.2.6, and 25.2.7 is fine.")
    assert (resolved.baseline["mesa"], resolved.candidate["mesa"]) == ("25.2.8", "25.1.9")


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("BMG-G31", "b70"),
        ("Battlemage", "b580"),
        ("MTL", "meteor-lake"),
        ("LNL", "lunar-lake"),
        ("Arc 130V", "lunar-lake"),
        ("Arc 770", "a770"),
        ("Core Ultra 7 155H", "meteor-lake"),
        ("BMG (Arc Pro B60)", "b60"),
    ],
)
def test_a_code_name_picks_a_gpu_of_its_kind(written, name, model):
    assert written(f"NEO 26.09 aborts on {name}.")["factors"]["device"] == f"virtual:{model}"


def test_a_probe_that_must_execute_is_not_chosen_for_a_virtual_gpu(written, sysroot):
    report = "Sub-group shuffles give wrong values with NEO 26.14 on 8086:e223."
    assert written(report)["probes"] == ["device"]
    sysroot.add_b70()
    assert (written(report)["factors"]["device"], written(report)["probes"]) == ("0000:03:00.0", ["sub-group"])


def test_only_a_known_switch_with_a_known_value_becomes_a_factor(planned):
    resolved = planned(
        "oneAPI 2025.3.2 hangs. With SYCL_UR_USE_LEVEL_ZERO_V2=0 it works.\n\n"
        "export UR_L0_USE_COPY_ENGINE=0 LD_PRELOAD=/tmp/x.so ZE_FLAT_DEVICE_HIERARCHY=ROUND NCCL_P2P_DISABLE=1\n"
        "#export SYCL_CACHE_PERSISTENT=1\n"
    )
    switches = {it.name: values(resolved, it.name) for it in resolved.factors if it.kind == "env"}
    assert switches == {"env.SYCL_UR_USE_LEVEL_ZERO_V2": [None, "0"], "env.UR_L0_USE_COPY_ENGINE": [None, "0"]}
    assert [end["env.SYCL_UR_USE_LEVEL_ZERO_V2"] for end in (resolved.baseline, resolved.candidate)] == ["0", None]


@pytest.mark.parametrize(
    ("said", "printed"),
    [
        ('It throws "no matrix hardware (XMX) here".', "what(): no matrix hardware (XMX) here"),
        ("It fails with `unknown target sm_61`.", "fatal: unknown target sm_61"),
        (
            "```\nRuntimeError: cannot map 0x7f3a00 on this queue\n```",
            "RuntimeError: cannot map 0x55d100 on this queue",
        ),
        ("zeInit gave ZE_RESULT_ERROR_UNINITIALIZED", "ZE_RESULT_ERROR_UNINITIALIZED"),
    ],
)
def test_a_quoted_error_is_suggested_as_a_pattern_that_fits_another_run(drafted, said, printed):
    (suggestion,) = re.findall(r"^# (fails_with: .*)", drafted(f"NEO 25.18\n\n{said}\n"), re.MULTILINE)
    pattern = yaml.safe_load(suggestion)["fails_with"]
    assert re.search(pattern, printed) and not re.search(pattern, "error: something else")


def test_a_quoted_command_is_no_error(drafted):
    assert "train" not in drafted("With NEO 25.18 I get an error when I run `python train.py --fast`.")
