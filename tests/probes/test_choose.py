"""Choosing a built-in probe and its options."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bisect_env.errors import InputError
from bisect_env.probes import BUILTINS, arguments, builtin
from tests.machine import ROOT

HERE = Path(__file__).parent
OWN = {"file": "test_choose.py", "kernel": "k", "args": ["int[4] -> 1"]}


def refusal(name, options):
    with pytest.raises(InputError) as caught:
        builtin(name, options, HERE)
    return f"{caught.value} {caught.value.tip}"


@pytest.mark.parametrize(
    ("name", "options", "said"),
    [
        ("matrix-aspct", {}, "Did you mean 'matrix-aspect'?"),
        ("aspect", {}, "needs the option 'aspect'"),
        ("aspect", {"aspct": "fp64"}, "Did you mean 'aspect'?"),
        ("aspect", {"aspect": "fp64; true"}, "is not a name"),
        ("aspect", {"aspect": []}, "at least one value"),
        ("aspect", {"aspect": "fp64", "Aspect": "fp16"}, "given twice"),
        ("matrix-aspect", {"aspect": "fp64"}, "It takes none."),
        ("submit-latency", {"mode": "inorder"}, "Did you mean 'in-order'?"),
        ("submit-latency", {"mode": ["wait", "graph"]}, "one value, not 2"),
        ("graph", {"nodes": "0"}, "from 1 to 10000"),
        ("sub-group", {"size": "24"}, "not one of its values"),
        ("compile", {"file": "absent.cl"}, f"there is no file {HERE / 'absent.cl'}"),
        ("compile", {"target": "-x"}, "is not a GPU"),
        ("compile", {"options": "-DA\n-DB"}, "one line"),
        ("joint-matrix", {"target": "b70"}, "aot: true"),
        ("kernel", {"args": ["int 1"]}, "needs the option 'file'"),
        ("kernel", {"file": "test_choose.py"}, "needs the option 'kernel'"),
        ("kernel", {**OWN, "args": ["int[4] 1"]}, "no argument has expected values"),
        ("kernel", {**OWN, "global": "10", "local": "4"}, "divides in every dimension"),
        ("kernel", {**OWN, "tolerance": "nan"}, "not a fraction"),
        ("kernel", {**OWN, "args": ["flaot[2] -> 1"]}, "Did you mean 'float'?"),
        ("kernel", {**OWN, "args": ["uchar[2] -> 256"]}, "not a value of the type uchar"),
        ("kernel", {**OWN, "args": ["int[4] -> 1 2 3"]}, "3 values do not fill the 4 items"),
        ("kernel", {**OWN, "args": ["int 1 2"]}, "is a scalar"),
        ("kernel", {**OWN, "args": ["long[] -> 0..99999999999"]}, "a buffer takes 1 to"),
        ("kernel", {**OWN, "args": ["int[] -> " + "1000 " * 30_000]}, "longer than the limit"),
    ],
)
def test_a_mistake_is_named(name, options, said):
    assert said in refusal(name, options)


def test_names_and_values_are_taken_as_people_write_them():
    assert builtin("Matrix_Aspect", {}, HERE).name == "matrix-aspect"
    aspects = builtin("aspect", {"aspect": ["sycl::aspect::FP64", "ext-intel-matrix"]}, HERE)
    assert aspects.env == {"PROBE_ASPECT": "fp64\next_intel_matrix"}
    assert builtin("compile", {"target": "Arc Pro B70"}, HERE).env == {"PROBE_TARGET": "bmg-g31"}
    assert builtin("compile", {"target": "dg2-g10"}, HERE).env == {"PROBE_TARGET": "dg2-g10"}


def test_an_option_never_becomes_shell_text():
    probe = builtin("compile", {"options": "$(false) `false`"}, HERE)
    assert probe.run == BUILTINS["compile"].probe.run
    assert probe.env["PROBE_OPTIONS"] == "$(false) `false`"


def test_a_kernel_file_is_the_probes_only_input_and_needs_no_build():
    probe = builtin("kernel", OWN, HERE)
    assert probe.inputs == (__file__,)
    assert probe.files == {"PROBE_FILE": __file__}
    assert probe.build is None


def test_only_ahead_of_time_code_is_rebuilt_for_another_igc():
    assert "igc" not in builtin("joint-matrix", {}, HERE).builds_with
    assert builtin("joint-matrix", {"aot": "yes"}, HERE).builds_with is None


def test_a_buffer_takes_its_length_from_its_values():
    assert json.loads(arguments.argument("float[] 1, 2..4 -> 0.5")) == {
        "format": "f",
        "count": 4,
        "values": [1, [2, 4]],
        "expected": [0.5],
    }


@given(st.lists(st.sampled_from(["int", "half", "[", "]", "->", "..", " ", "-", "0", "7", "x", "e99", "²", "nan"])))
def test_any_argument_is_read_or_refused(pieces):
    try:
        read = json.loads(arguments.argument("".join(pieces)))
    except InputError as error:
        assert error.tip
    else:
        assert read["count"] or len(read["values"]) == 1


def test_the_command_and_the_manual_list_every_probe_and_option(program):
    listing, manual = program("probes").stdout, (ROOT / "docs/probes.md").read_text()
    assert max(map(len, program("probes", env={"COLUMNS": "80"}).stdout.splitlines())) <= 80
    for name, entry in BUILTINS.items():
        assert f"\n{name} " in f"\n{listing}"
        assert f"`{name}`" in manual
        for option in entry.options:
            assert f" {option.name}: " in listing
            assert f"`{option.name}`" in manual
    assert "Did you mean 'graph'?" in program("probes", "grahp", code=2).stderr
