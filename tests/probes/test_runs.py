"""Whole runs with built-in probes, and with the components that probes bring."""

import pytest

from tests.machine import ROOT
from tests.probes.stacks import NEW, OLD, cpu, write
from tests.project import changes, finding, reasons


@pytest.mark.slow
def test_a_metric_is_attributed_to_an_environment_variable(program):
    found = finding(program, matrix=ROOT / "matrices/disable-graph.yaml")
    assert changes(found) == [("env.DECODE_DISABLE_GRAPH", "1", "0")]
    assert found["causes"][0]["changes"][0]["effect"]["high"] < 1


def test_the_report_shows_what_changed_in_the_device(program, tmp_path):
    write(tmp_path, {"libsycl": NEW, "device": ["virtual:a770", "virtual:b70"]}, "device")
    assert "sub group sizes: 8, 16, 32 -> 16, 32" in program("run", "m.yaml").stdout


@pytest.mark.slow
def test_a_built_in_probe_is_built_once_for_all_runs(program, tmp_path):
    write(tmp_path, {"libsycl": [OLD, NEW], "device": "virtual:b70"}, "matrix-aspect")
    assert "Building" in program("run", "m.yaml", "--fresh").stderr
    # A build holds its workspace's paths, and another test's run may have taken that workspace.
    assert any("Building" not in program("run", "m.yaml").stderr for _ in range(4))


def test_joint_matrix_on_a_b70_is_attributed_to_libsycl_with_the_compiler_beside_it(program, sid_image):
    example = ROOT / "matrices/joint-matrix.yaml"
    found = finding(program, "--set", f"image={sid_image}", matrix=example)
    assert changes(found) == [("libsycl", NEW, OLD)]
    change = found["causes"][0]["changes"][0]
    assert "sycl-compiler" in change["with"]
    passing = next(trial for trial in found["trials"] if trial["id"] == change["pair"][0])
    paths = {(library["owner"], library["path"].rpartition("/")[2][:10]) for library in passing["witness"]["libraries"]}
    assert {("igc", "libigc.so."), ("libsycl", "libsycl-ji")} <= paths
    table = " ".join(program("report", "bisect-env-runs/joint-matrix").stdout.split())
    assert "no matrix hardware on the target device" in table
    assert "compiled and submitted, not executed" in table


@pytest.mark.slow
def test_an_application_that_needs_the_older_soname_is_untestable_on_the_newer(program, tmp_path):
    application = {"source": {"pypi": "dpctl"}, "values": ["0.21"]}
    probe = {"name": "app", "run": "python3 -c 'import dpctl; dpctl.SyclDevice(\"cpu\")'"}
    write(tmp_path, cpu([OLD, NEW]) | {"my-app": application}, probe)
    found = finding(program, code=3)
    assert (found["conclusion"], found["baseline"], found["candidate"]) == ("inconclusive", "pass", "untestable")
    assert "my-app needs libsycl.so.8" in found["reason"]
    libraries = next(trial for trial in found["trials"] if trial["outcome"] == "pass")["witness"]["libraries"]
    assert {library["owner"] for library in libraries if "/libsycl.so" in library["path"]} == {"libsycl"}


@pytest.mark.slow
def test_a_users_sycl_source_is_untestable_where_no_compiler_fits(program, tmp_path):
    (tmp_path / "one.cpp").write_text(
        "#include <sycl/sycl.hpp>\nint main() { sycl::queue{}.single_task([] {}).wait(); }"
    )
    probe = {"name": "own", "build": "$SYCL_CXX -fsycl one.cpp -o $BUILD_DIR/one", "run": "$BUILD_DIR/one"}
    write(tmp_path, cpu([OLD, NEW]), probe | {"inputs": ["one.cpp"]})
    found = finding(program, code=3)
    assert (found["baseline"], found["candidate"]) == ("pass", "untestable")
    assert "sycl-compiler" in reasons(found)
