"""`compile` with the real ptxas, NVRTC, hiprtc and glslc, and no GPU."""

import pytest

from tests.probes.stacks import loaded, said
from tests.project import changes, compile_c, finding


@pytest.mark.parametrize(
    ("component", "version", "known", "unknown"),
    [
        ("ptxas", "12.6.77", "sm_61", "sm_120"),
        ("nvrtc", "12.1.105", "sm_61", "sm_120"),
        ("hip", "6.3.3", "rx9070", "gfx9"),
    ],
)
def test_a_target_that_a_compiler_refuses_or_crashes_on_is_a_failure(trial, component, version, known, unknown):
    stack = {component: version, "device": "none"}
    assert "compiled, not executed" in said(trial("compile", stack, target=known), 0)
    assert "does not compile it" in said(trial("compile", stack, target=unknown), 1)


def test_hiprtc_compiles_for_a_virtual_radeon(trial):
    result = trial("compile", {"hip": "6.3.3", "device": "virtual:rx580"})
    said(result, 0)
    assert (result.output.facts["compiled for"], loaded(result, "libhiprtc.")) == ("gfx803", {"hip"})


@pytest.mark.parametrize(
    ("file", "text", "stack"),
    [
        ("k.cu", "__global__ void k(int *out) { *out = NUMBER; }", {"nvrtc": "12.1.105"}),
        ("k.comp", "#version 450\nvoid main() { int number = NUMBER; }", {}),
    ],
)
def test_a_file_is_compiled_with_its_options(trial, image, tmp_path, file, text, stack):
    (tmp_path / file).write_text(text)
    assert "NUMBER" in said(trial("compile", stack | {"device": "none", "image": image}, file=file), 1)
    said(trial("compile", stack | {"device": "none", "image": image}, file=file, options="-DOTHER -DNUMBER=4"), 0)


def test_a_compiler_that_does_not_run_at_all_is_untestable(trial, tmp_path):
    compile_c("int main(void) { __builtin_trap(); }", tmp_path / "bin/ptxas")
    stack = {"ptxas": "system", "device": "none", "env.PATH": "$PWD/bin:$PATH"}
    assert "does not even print its version" in said(trial("compile", stack, target="sm_61"), 125)


def test_an_earlier_folder_wins_over_a_newer_library(trial, tmp_path):
    (tmp_path / "libnvrtc.so.13").write_text("another copy, which does not load")
    stack = {"nvrtc": "12.1.105", "device": "none", "env.PROBE_FOLDERS": str(tmp_path)}
    result = trial("compile", stack, target="sm_61")
    said(result, 0)
    assert loaded(result, "libnvrtc.") == {"nvrtc"}


@pytest.mark.slow
def test_the_example_finds_the_ptxas_that_dropped_an_abs(program):
    program("init", "--example", "ptxas-abs")
    assert changes(finding(program, matrix="ptxas-abs.yaml")) == [("ptxas", "12.4.131", "12.5.40")]
