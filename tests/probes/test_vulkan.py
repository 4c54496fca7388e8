"""The Vulkan probes, on real lavapipe, RADV and ANV."""

import csv
import re
import subprocess

import pytest

from bisect_env import catalog
from bisect_env.model.source import CondaSource
from bisect_env.probes import PROGRAMS
from bisect_env.probes.vulkan_options import LIMITS
from bisect_env.sources import Sources
from tests.probes.stacks import loaded, said
from tests.project import compile_c

LAVAPIPE = {"mesa": "25.3.5", "device": "cpu"}
SCALED = """#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const float shift = 0.0;
layout(binding = 0) buffer A { float16_t a[]; };
layout(binding = 1) uniform B { int b; };
layout(binding = 2) buffer C { float c[]; };
layout(push_constant) uniform Numbers { int16_t unused; double scale; };
void main() { c[gl_GlobalInvocationID.x] = float(a[gl_GlobalInvocationID.x]) * float(scale) + b + shift; }
"""


@pytest.fixture
def lavapipe(image):
    """In an image whose libstdc++ suits the newest glslc."""
    return LAVAPIPE | {"image": image}


def test_a_query_needs_nothing_of_the_image(trial, bare_image):
    asked = {"extension": "VK_KHR_8bit_storage", "limit": ["maxPrimitiveCount >= 1", "minTexelOffset < 0"]}
    result = trial("vulkan", LAVAPIPE | {"image": bare_image}, **asked)
    said(result, 0)
    assert result.output.facts["driver version"].startswith("Mesa 25.3.5")
    assert loaded(result, "libvulkan") == {"mesa", "vulkan-loader"}


def test_a_query_names_all_that_is_missing_and_nothing_else(trial):
    limits = ["maxComputeWorkGroupSize[2] < 64", "maxComputeWorkGroupSize[1] != 1", "maxComputeSharedMemorySize = 1"]
    asked = {"extension": "VK_NV_cooperative_matrix2", "sub-group-size": "128", "limit": limits}
    result = trial("vulkan", LAVAPIPE | {"mesa": "26.0.3"}, **asked, **{"cooperative-matrix": ["f16 f32", "3x3x3"]})
    assert said(result, 1).partition("the device lacks: ")[2].splitlines()[0].split(", ") == [
        "VK_NV_cooperative_matrix2",
        "sub-group size 128",
        "cooperative matrix 3x3x3:*/*/*",
        "maxComputeWorkGroupSize[2] < 64",
        "maxComputeSharedMemorySize = 1",
    ]


def test_a_limit_of_an_absent_extension_is_untestable(trial):
    assert "VK_NV_shader_sm_builtins" in said(trial("vulkan", LAVAPIPE, limit="shaderSMCount > 0"), 125)


def test_lavapipe_does_not_stand_in_for_a_gpu(trial):
    result = trial("vulkan", LAVAPIPE | {"env.BISECT_ENV_DEVICE": "0000:03:00.0"})
    assert "Vulkan offers only llvmpipe" in said(result, 2)


def test_the_sample_runs_with_no_compiler(trial, bare_image):
    assert "right values" in said(trial("shader", LAVAPIPE | {"image": bare_image}), 0)


def test_the_sample_goes_through_a_shaderc_that_the_matrix_names(trial, lavapipe, spoiled):
    factors = lavapipe | {"shaderc": "latest"} | spoiled("vulkan/step.comp", "+ addend + item", "+ addend")
    assert "wrong: argument 1: item 1 is" in said(trial("shader", factors), 1)


@pytest.mark.parametrize(("last", "code", "words"), [("12.5", 0, "right values"), ("12.6", 1, "item 5 is 12.5")])
def test_a_shader_gets_its_buffers_scalars_and_constants(trial, lavapipe, tmp_path, last, code, words):
    (tmp_path / "scaled.comp").write_text(SCALED)
    args = ["half[] -2..3", "short 9", "int[] 6", "double 2", f"float[] -> 2.5 4.5 6.5 8.5 10.5 {last}"]
    result = trial("shader", lavapipe, file="scaled.comp", args=args, constants=["0=4", "1=0.5"])
    assert words in said(result, code)


def test_a_shader_that_writes_nothing_is_wrong(trial, lavapipe, tmp_path):
    (tmp_path / "idle.glsl").write_text("#version 450\nlayout(binding = 0) buffer A { uint a[]; };\nvoid main() {}")
    assert "wrong: argument 1: item 0" in said(trial("shader", lavapipe, file="idle.glsl", args="uint[4] -> 0"), 1)


@pytest.mark.parametrize(("gpu", "mesa"), [("rx580", "25.0.7"), ("a770", "25.0.7"), ("a770", "26.1.6")])
def test_a_statistic_has_one_name_for_every_driver(trial, bare_image, gpu, mesa):
    result = trial("shader", {"mesa": mesa, "device": f"virtual:{gpu}", "image": bare_image}, statistic="instructions")
    said(result, 0)
    assert result.output.metric == float(result.output.facts["instructions"]) > 0
    assert {"registers", "spills", "cycles"} <= result.output.facts.keys()


def test_a_driver_with_no_statistics_is_untestable(trial):
    assert "no statistics" in said(trial("shader", LAVAPIPE, statistic="spills"), 125)


def test_sub_group_operations_are_right_and_a_wrong_one_is_named(trial, lavapipe, spoiled):
    assert "double at size" in said(trial("sub-group", lavapipe), 0)
    wrong = spoiled("vulkan/lanes.comp", "subgroupExclusiveAdd", "subgroupInclusiveAdd")
    assert "\nwrong: exclusive scan\n" in said(trial("sub-group", lavapipe | wrong), 1)


def test_latency_is_measured_with_a_wait_after_each_dispatch_and_in_a_batch(trial):
    result = trial("submit-latency", LAVAPIPE, kernels="5")
    times = dict(re.findall(r"^(\w+): ([0-9.]+) us$", said(result, 0), re.MULTILINE))
    assert list(times) == ["wait", "batch"]
    assert result.output.metric == float(times["wait"]) > 0


@pytest.fixture
def real_header(cache):
    source = CondaSource(package="libvulkan-headers", channel="conda-forge")
    with Sources(catalog.load(), cache) as store:
        layer = store.layer("headers", store.resolve("headers", source, "latest"))
    return layer.folder / "include/vulkan/vulkan_core.h"


def evaluated(expressions, header, folder):
    """What each C expression comes to, given that header."""
    lines = "".join(f'printf("%lld\\n", (long long)({it}));' for it in expressions)
    source = f'#include <stdio.h>\n#include "{header}"\nint main(void) {{ {lines} }}'
    program = compile_c(source, folder / "evaluate", f"-I{header.parent.parent}")
    return dict(zip(expressions, subprocess.check_output([program], text=True).split(), strict=True))


def test_the_declarations_agree_with_vulkans_own_header(real_header, tmp_path):
    own = PROGRAMS / "vulkan/api.h"
    expressions = re.findall(r"(VK_\w+) =", own.read_text())
    for body, name in re.findall(r"typedef struct \{(.*?)\} (\w+);", own.read_text(), re.DOTALL):
        members = re.findall(r"\b(?!unused|CHAINED)(\w+)(?:\[\d+\])?[,;]", body)
        expressions += [f"sizeof({name})", *(f"offsetof({name}, {member})" for member in members)]
        expressions += (f"sizeof((({name} *)0)->{member})" for member in members)
    assert evaluated(expressions, own, tmp_path) == evaluated(expressions, real_header, tmp_path)


def test_each_limit_lies_where_vulkans_own_header_has_it(real_header, tmp_path):
    expected = {}
    for row in csv.DictReader(LIMITS.read_text().splitlines(), delimiter="\t"):
        structure, member = f"VkPhysicalDevice{row['structure']}", row["name"]
        if row["structure"] == "Limits":
            structure, member = "VkPhysicalDeviceProperties2", f"properties.limits.{member}"
        expected[f"offsetof({structure}, {member})"] = row["offset"]
        formats = "uint32_t: 'I', int32_t: 'i', uint64_t: 'Q', float: 'f'"
        expected[f"_Generic((({structure} *)0)->{member}, {formats})"] = str(ord(row["format"]))
    assert evaluated(list(expected), real_header, tmp_path) == expected
