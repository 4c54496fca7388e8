"""Whole runs over Debian's builds of compute-runtime and IGC, in containers."""

from tests.devices.stacks import (
    LEGACY_IGC,
    NEW_IGC,
    NEW_NEO,
    OLD_IGC,
    OLD_NEO,
    debian,
    hashes,
    only_change,
    pair,
    report,
    write_matrix,
)
from tests.machine import ROOT

BUILD = {"name": "build", "run": "python3 opencl.py build"}


def loaded(trial, owner, beginning):
    return any(name.startswith(beginning) for name in hashes(trial, owner))


def reasons(finding):
    return "\n".join(trial["reason"] for trial in finding["trials"] if trial["outcome"] == "untestable")


def test_libsycl_hides_the_b70s_matrix_hardware_over_one_and_the_same_driver(program, sid_image):
    found = report(program, ROOT / "matrices/b70-over-neo.yaml", "--set", f"image={sid_image}")
    (finding,) = found["probes"]
    change = only_change(finding)
    assert (change["factor"], change["failing"], change["passing"]) == ("libsycl", "2025.3.2", "2026.0.0")
    passing, failing = pair(finding)
    for owner, library in (("compute-runtime", "libze_intel_gpu"), ("igc", "libigc")):
        assert loaded(passing, owner, library)
        assert hashes(passing, owner) == hashes(failing, owner)
    assert [entry["device"] for entry in found["virtual"]] == ["virtual:b70"]


def test_compute_runtime_hides_the_a770s_matrix_hardware_and_libsycl_is_cleared(program, sid_image):
    (finding,) = report(program, ROOT / "matrices/a770-compute-runtime.yaml", "--set", f"image={sid_image}")["probes"]
    change = only_change(finding)
    assert (change["factor"], change["failing"], change["passing"]) == ("compute-runtime", "bookworm", "sid")
    assert all(any(name in moved for moved in change["with"]) for name in ("igc", "gmmlib"))
    assert finding["factors"]["libsycl"] == "cleared"


def test_igc_decides_whether_joint_matrix_compiles_under_one_compute_runtime(program, tmp_path, sid_image):
    factors = {"igc": [OLD_IGC, LEGACY_IGC], "compute-runtime": [OLD_NEO], "image": sid_image, "device": "none"}
    probe = {"use": "compile", "with": {"file": "joint-matrix.spv", "target": "pvc"}}
    (finding,) = report(program, write_matrix(tmp_path, factors, probe))["probes"]
    change = only_change(finding)
    assert (change["factor"], change["failing"], change["passing"]) == ("igc", "bookworm", "legacy")
    passing, failing = pair(finding)
    assert loaded(passing, "compute-runtime", "libocloc")
    assert hashes(passing, "compute-runtime") == hashes(failing, "compute-runtime")
    assert finding["factors"]["compute-runtime"] == "held"


def test_compute_runtime_and_igc_are_tied_where_no_mix_of_them_runs(program, tmp_path, sid_image):
    with_ocloc = debian("sid", "intel-opencl-icd", "intel-ocloc")
    factors = {"igc": [OLD_IGC, NEW_IGC], "compute-runtime": [OLD_NEO, with_ocloc], "image": sid_image}
    probe = {"use": "compile", "with": {"file": "dpas-builtin.cl", "target": "dg2-g10"}}
    (finding,) = report(program, write_matrix(tmp_path, {**factors, "device": "none"}, probe), code=3)["probes"]
    assert (finding["baseline"], finding["candidate"], finding["causes"]) == ("fail", "pass", [])
    assert (finding["factors"]["igc"], finding["factors"]["compute-runtime"]) == ("tied", "tied")
    (group,) = finding["tied"]
    assert {"compute-runtime", "igc"} <= set(group)


def test_an_igc_of_another_soname_is_untestable_and_not_the_cause(program, tmp_path, sid_image):
    factors = {"igc": [NEW_IGC, LEGACY_IGC], "compute-runtime": [NEW_NEO], "image": sid_image, "device": "virtual:b70"}
    (finding,) = report(program, write_matrix(tmp_path, factors, BUILD), code=3)["probes"]
    assert (finding["baseline"], finding["candidate"], finding["causes"]) == ("pass", "untestable", [])
    assert ".so.2, and igc 1.0." in reasons(finding)


def test_an_igc_with_the_right_soname_and_the_wrong_interface_is_untestable_too(program, tmp_path, sid_image):
    factors = {"igc": [OLD_IGC, LEGACY_IGC], "compute-runtime": [OLD_NEO], "image": sid_image, "device": "virtual:a770"}
    (finding,) = report(program, write_matrix(tmp_path, factors, BUILD), code=3)["probes"]
    assert (finding["baseline"], finding["candidate"], finding["causes"]) == ("pass", "untestable", [])
    assert "does not fit igc 1.0.17791" in reasons(finding)


def test_a_gmmlib_that_is_too_old_for_its_compute_runtime_is_untestable(program, tmp_path, sid_image):
    gmmlibs = [debian(suite, "libigdgmm12") for suite in ("sid", "bookworm")]
    factors = {"gmmlib": gmmlibs, "compute-runtime": [NEW_NEO], "image": sid_image, "device": "virtual:b70"}
    (finding,) = report(program, write_matrix(tmp_path, factors, BUILD), code=3)["probes"]
    assert (finding["baseline"], finding["candidate"]) == ("pass", "untestable")
    assert "or later, and crashes on gmmlib 22.3" in reasons(finding)


def test_a_driver_that_crashes_on_the_stand_in_is_not_blamed(program, tmp_path, sid_image):
    """A Data Center GPU Max needs Intel's own build of i915, and the stand-in plays the upstream one."""
    factors = {"compute-runtime": [NEW_NEO, OLD_NEO], "image": sid_image, "device": "virtual:max-1100"}
    (finding,) = report(program, write_matrix(tmp_path, factors, BUILD), code=3)["probes"]
    assert (finding["baseline"], finding["candidate"]) == ("pass", "untestable")
    assert "may be the stand-in's fault" in reasons(finding)


def test_a_glibc_that_is_too_old_is_told_before_any_trial_with_the_image_to_use(program, tmp_path, image):
    factors = {"compute-runtime": [NEW_NEO], "env.A": ["1", "2"], "image": image, "device": "virtual:b70"}
    done = program("plan", write_matrix(tmp_path, factors, BUILD), code=None)
    assert "needs glibc" in done.stdout + done.stderr
    assert "debian:sid" in done.stdout + done.stderr
