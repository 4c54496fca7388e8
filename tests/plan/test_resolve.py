"""From a matrix to its plan."""

import pytest

from bisect_env import matrix, plan
from bisect_env.errors import InputError
from tests import project


@pytest.fixture
def resolve(tmp_path, cache):
    def resolved(*factors, more="", **options):
        path = project.write(tmp_path, *factors, run="true", more=more)
        return plan.resolve(matrix.load(path), cache=cache, **options)

    return resolved


def test_a_stack_lists_the_defaults_too(resolve):
    made = resolve("env.A: [1, null]", "device: none")
    assert made.baseline == {"env.A": "1", "image": "host", "device": "none", "kernel-driver": "host"}
    assert made.candidate.differences(made.baseline) == ("env.A",)


def test_a_range_is_what_is_published_and_a_prefix_is_its_newest_release(resolve):
    made = resolve("libsycl: [v2025.1, 2025.3.2..2026.0.0]", more="baseline: {libsycl: 2025.3}")
    assert [it.name for it in made.factor("libsycl").values] == ["2025.1.1", "2025.3.2", "2025.3.3", "2026.0.0"]
    assert made.baseline["libsycl"] == "2025.3.3"


def test_an_unknown_version_is_placed_and_lists_its_neighbours(resolve):
    with pytest.raises(InputError) as caught:
        resolve("libsycl: [2025.3.2, 2025.3.9]")
    assert "m.yaml:2:23: " in caught.value.message
    assert all(version in f"{caught.value.message} {caught.value.tip}" for version in ("2025.3.3", "2026.0.0"))


def test_two_spellings_of_one_value_are_a_repeat(resolve):
    with pytest.raises(InputError, match=r"has the value '2025\.3\.3' twice"):
        resolve("libsycl: [2025.3.3, 2025.3]")


def test_igc_and_gmmlib_follow_the_runtime_and_the_loader_is_held_at_the_newest_pin(resolve):
    made = resolve("compute-runtime: [26.05.37020.3, 26.18.38308.1]")
    wanted = ("igc", "gmmlib", "level-zero")
    assert [made.baseline[name] for name in wanted] == ["2.28.4", "22.9.0", "1.28.2"]
    assert [made.candidate[name] for name in wanted] == ["2.34.4", "22.10.0", "1.28.2"]
    assert [factor.name for factor in made.factors if factor.free] == ["compute-runtime"]


def test_the_cpu_device_brings_its_runtime_for_itself_alone(resolve):
    made = resolve("device: [cpu, 'virtual:b70']")
    assert (made.baseline["opencl-cpu"], made.candidate["opencl-cpu"]) == ("2025.3.2", "system")


def test_a_setting_keeps_a_listed_values_variables_and_drops_what_it_outdates(resolve):
    factor = "mode: [plain, {name: debug, env: {DEBUG: 1}}]"
    made = resolve(factor, more="baseline: {mode: plain}\nexclude: [{mode: other}]", settings=["mode=debug"])
    assert made.value(made.baseline, "mode").env == {"DEBUG": "1"}
    assert not made.excluded(made.baseline)


@pytest.mark.parametrize(
    ("factors", "more", "words"),
    [
        (["env.A: [one, two]"], "candidate: {env.A: tow}", "Did you mean 'two'"),
        (["env.A: [1, 2]"], "exclude: [{env.A: 2}]", "rules out the candidate"),
        (["env.A: [1, 2]", "build.A: [3]"], "", "both 'env.A' and 'build.A' set the variable A"),
        (["kernel-driver: [i915@6.1, xe@6.2]"], "", "never both"),
        (["kernel-driver: 6.1..6.2"], "", "needs a `source`"),
        (["device: virtual:b7o"], "", "Did you mean"),
        (["env.A: [1]"], "data: {MODEL: gone}", "the data MODEL is not at"),
    ],
)
def test_what_cannot_be_planned_says_why(resolve, factors, more, words):
    with pytest.raises(InputError) as caught:
        resolve(*factors, more=more)
    assert words in f"{caught.value.message} {caught.value.tip}"


def test_the_default_inputs_leave_out_runs_data_and_layers(resolve, tmp_path):
    for name in ("data.bin", "out/.bisect-env-run", "out/report.txt", "sub/kept.h"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    made = resolve(project.answers(tmp_path, 1, 1), more="data: {D: data.bin}")
    assert set(made.inputs["p"]) == {str(tmp_path / "main.c"), str(tmp_path / "sub/kept.h")}
