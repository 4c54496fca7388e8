"""Which form a probe takes for its options and its stack."""

import pytest

from bisect_env import matrix
from bisect_env.errors import InputError
from bisect_env.plan import probes
from tests.probes.stacks import write

VULKAN = ("vulkan-loader", "mesa")
RUNS = {"file": "a.comp", "args": ["uint[4] -> 1"]}


@pytest.fixture
def settled(tmp_path):
    def settle(name, options, factors=None):
        if "file" in options:
            (tmp_path / options["file"]).write_bytes(b"\x03\x02\x23\x07" if "spv" in options["file"] else b"text")
        factors = {"env.UNRELATED": ["1", "2"], **(factors or {})}
        return probes.resolve(matrix.load(write(tmp_path, factors, {"use": name, "with": options})))[0]

    return settle


@pytest.mark.parametrize(
    ("options", "factors", "needs"),
    [
        ({}, {}, ()),
        ({"file": "k.cl"}, {"nvrtc": "12.9.86"}, ()),
        ({"file": "k.ptx"}, {"nvrtc": ["12.9.86", "13.0.88"]}, ("ptxas",)),
        ({"file": "k.cu"}, {}, ("nvrtc",)),
        ({"file": "k.cu", "target": "gfx1100"}, {}, ("hip",)),
        ({"file": "k.hip"}, {}, ("hip",)),
        ({"file": "k.comp"}, {}, ("shaderc",)),
        ({"target": "sm_61"}, {}, ("nvrtc",)),
        ({"target": "sm_61"}, {"nvrtc": "12.9.86", "ptxas": ["12.9.86", "13.0.48"]}, ("ptxas",)),
        ({"target": "rx9070"}, {}, ("hip",)),
        ({}, {"device": "virtual:rx580"}, ("hip",)),
        ({}, {"shaderc": "2025.3"}, ("shaderc",)),
        ({"compiler": "ptxas"}, {"nvrtc": ["12.9.86", "13.0.88"]}, ("ptxas",)),
    ],
)
def test_the_file_then_the_target_then_the_stack_chooses_the_compiler(settled, options, factors, needs):
    assert settled("compile", options, factors).needs == needs


def test_two_varied_compilers_are_not_guessed_between(settled):
    with pytest.raises(InputError, match="nvrtc and ptxas"):
        settled("compile", {"target": "sm_61"}, {name: ["12.9.86", "13.0.48"] for name in ("nvrtc", "ptxas")})


@pytest.mark.parametrize(
    ("options", "factors", "executes", "needs_glslc"),
    [
        ({}, {}, True, False),
        ({}, {"shaderc": ["2025.3", "2026.2"]}, True, True),
        (RUNS, {}, True, True),
        (RUNS | {"file": "a.spv"}, {"shaderc": "2025.3"}, True, False),
        ({"file": "a.comp", "run": "false"}, {}, False, True),
        ({"statistic": "Code size"}, {}, False, False),
    ],
)
def test_a_shader_asks_only_for_what_it_uses(settled, options, factors, executes, needs_glslc):
    probe = settled("shader", options, factors)
    assert (probe.executes, probe.needs) == (executes, (*VULKAN, "shaderc") if needs_glslc else VULKAN)
    assert (probe.metric is not None) == ("statistic" in options)


@pytest.mark.parametrize("name", ["sub-group", "submit-latency"])
@pytest.mark.parametrize(
    ("options", "factors", "is_vulkan"),
    [
        ({}, {}, False),
        ({}, {"mesa": "25.3.5"}, True),
        ({}, {"vulkan-loader": "system"}, True),
        ({}, {"mesa": "25.3.5", "libsycl": "2026.0.0"}, False),
        ({"api": "vulkan"}, {"libsycl": "2026.0.0"}, True),
        ({"api": "sycl"}, {"mesa": "25.3.5"}, False),
    ],
)
def test_the_api_follows_the_stack_unless_it_is_given(settled, name, options, factors, is_vulkan):
    probe = settled(name, options, factors)
    assert ("mesa" in probe.needs, "libsycl" in probe.builds_with) == (is_vulkan, not is_vulkan)


@pytest.mark.parametrize(
    ("typed", "pattern"),
    [
        ("any", "*"),
        ("8x16x16", "8x16x16:*/*/*"),
        ("BF16", "*:bf16/bf16/*"),
        ("8x8x32 int8 int32", "8x8x32:s8/s8/s32"),
        ("16x16x16:fp16*fp16+float32", "16x16x16:f16/f16/f32"),
    ],
)
def test_a_matrix_shape_is_taken_as_people_write_it(settled, typed, pattern):
    assert settled("vulkan", {"cooperative-matrix": typed}).env == {"PROBE_COOPERATIVE_MATRIX": pattern}


@pytest.mark.parametrize(
    ("name", "options", "said"),
    [
        ("vulkan", {"limit": "maxPrimitiveCuont >= 1"}, "Did you mean 'maxPrimitiveCount'?"),
        ("vulkan", {"limit": "maxPrimitiveCount"}, "is not a comparison"),
        ("vulkan", {"extension": "cooperative_matrix"}, "VK_KHR_cooperative_matrix"),
        ("vulkan", {"cooperative-matrix": "8x16 bf16"}, "is not a shape"),
        ("shader", {"file": "a.comp"}, "run: false"),
        ("shader", RUNS | {"args": ["uint[4] 1"]}, "no argument has expected values"),
        ("shader", {"args": ["uint[4] -> 1"]}, "needs the option 'file'"),
        ("shader", RUNS | {"statistic": "spills"}, "only compiled"),
        ("shader", {"run": "true", "statistic": "spills"}, "does not run"),
        ("shader", RUNS | {"file": "a.spv", "options": "-O"}, "SPIR-V already"),
        ("shader", {"constants": "0=4294967296"}, "32 bits"),
        ("compile", {"file": "k.ptx", "target": "rx580"}, "ptxas has no target such as 'gfx803'"),
        ("submit-latency", {"api": "vulkan", "mode": "graph"}, "all, wait, batch"),
    ],
)
def test_a_mistake_is_named(settled, name, options, said):
    with pytest.raises(InputError) as caught:
        settled(name, options)
    assert said in f"{caught.value} {caught.value.tip}"
