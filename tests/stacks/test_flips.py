"""Results that change between real releases, from matrices that give only versions, a device and a probe."""

import json
import subprocess

import pytest

from tests import project

HEAD = "#version 450\nlayout(local_size_x = 64) in;\nlayout(binding = 0) buffer Words { uint words[]; };\n"
FILES = {
    "odd.comp": HEAD + "void main() { uint at = gl_GlobalInvocationID.x; words[at] = words[at] * 2 + 1; }",
    "clusters.comp": HEAD.replace("\n", "\n#extension GL_KHR_shader_subgroup_clustered : require\n", 1)
    + "void main() { uint at = gl_LocalInvocationID.x; words[at] = subgroupClusteredAdd(words[at], 4); }",
    "matrix.comp": "#version 450\n#extension GL_KHR_cooperative_matrix : require\nvoid main() {}",
    # A loop over an array that is too large to stay in registers unless the compiler indexes them.
    "array.comp": HEAD
    + """void main() {
      float row[48];
      for (int at = 0; at < 48; at++) row[at] = uintBitsToFloat(words[gl_LocalInvocationID.x + 64 * at]);
      for (uint turn = 0; turn < words[9000]; turn++)
        for (int at = 0; at < 48; at++) row[at] = row[at] * row[(at + 7) % 48] + row[(at + 13) % 48];
      for (int at = 0; at < 48; at++) words[gl_LocalInvocationID.x + 64 * at] = floatBitsToUint(row[at]);
    }""",
}
LLAMA = (
    "llama: {name: sid, source: {apt: {packages: [llama.cpp-tools, libggml0-backend-vulkan], suite: sid, "
    "allow_expired: true}}}"
)


def use(name, **options):
    return {"use": name, "with": {key.replace("_", "-"): value for key, value in options.items()}}


def llama_says(text):
    backend = "$(find $BISECT_ENV_LLAMA_ROOT/ -name libggml-vulkan.so)"
    return {"run": f"GGML_BACKEND_PATH={backend} llama-bench --list-devices", "must_print": text}


# The factors, the probe, and the cause as factor, passing and failing.
FLIPS = {
    "a770-coopmat": (
        "mesa: 22.3.6..26.1.6, device: virtual:a770",
        use("vulkan", cooperative_matrix="any"),
        ("mesa", "25.0.7", "22.3.6"),
    ),
    "b70-unknown": ("mesa: 22.3.6..26.1.6, device: virtual:b70", use("vulkan"), ("mesa", "26.1.6", "25.0.7")),
    "b580-bf16": (
        "mesa: 25.0.7..26.1.6, device: virtual:b580",
        use("vulkan", cooperative_matrix="bf16"),
        ("mesa", "26.1.6", "25.0.7"),
    ),
    "llama-matrix-cores": (
        f"mesa: 22.3.6..25.0.7, device: virtual:rx7900, {LLAMA}",
        llama_says("matrix cores: KHR_coopmat"),
        ("mesa", "25.0.7", "22.3.6"),
    ),
    "llama-bf16": (
        f"mesa: 25.0.7..26.1.6, device: virtual:a770, {LLAMA}",
        llama_says("bf16: 1"),
        ("mesa", "26.1.6", "25.0.7"),
    ),
    "rx580-code-size": (
        "mesa: 25.0.7..26.1.6, shaderc: 2023.2, device: virtual:rx580",
        use("shader", file="array.comp", statistic="code-size"),
        ("mesa", "26.1.6", "25.0.7"),
    ),
    "lavapipe-clusters": (
        "mesa: 22.3.6..25.0.7, device: cpu",
        use("shader", file="clusters.comp", args=["uint[64] 0..3 -> 6"]),
        ("mesa", "25.0.7", "22.3.6"),
    ),
    "lavapipe-primitives": (
        "mesa: 25.0.7..26.1.6, device: cpu",
        use("vulkan", limit="maxPrimitiveCount >= 536870911"),
        ("mesa", "26.1.6", "25.0.7"),
    ),
    "glslc-coopmat": ("shaderc: 2023.2..2023.7", use("compile", file="matrix.comp"), ("shaderc", "2023.7", "2023.2")),
    "hiprtc-gfx1201": ("hip: [5.7.1, 6.3.3]", use("compile", target="gfx1201"), ("hip", "6.3.3", "5.7.1")),
    "hiprtc-6.1": ("hip: 6.1.0..6.3.3", use("compile", target="gfx1100"), ("hip", "6.3.3", "6.1.0")),
    "ptxas-sm61": ("ptxas: 12.9.86..13.0.88", use("compile", target="sm_61"), ("ptxas", "12.9.86", "13.0.48")),
    "nvrtc-sm61": ("nvrtc: 12.9.86..13.0.88", use("compile", target="sm_61"), ("nvrtc", "12.9.86", "13.0.48")),
}


@pytest.fixture
def report(program, tmp_path, cache, sysroot):
    def run(factors, probe, *arguments, code=0):
        for name, text in FILES.items():
            (tmp_path / name).write_text(text)
        (tmp_path / "m.yaml").write_text(f"factors: {{{factors}}}\nprobes: [{json.dumps(probe)}]\n")
        return json.loads(program("run", "m.yaml", "--format", "json", *arguments, code=code).stdout)

    return run


@pytest.mark.parametrize("name", FLIPS)
def test_a_flip_is_attributed_to_its_boundary(report, name):
    factors, probe, cause = FLIPS[name]
    assert project.changes(report(factors, probe)["probes"][0]) == [cause]


def test_old_mesa_needs_a_variable_for_a_new_gpu(report):
    factors = "mesa: [25.0.7, 26.1.6], env.INTEL_FORCE_PROBE: [null, b080], device: virtual:panther-lake"
    (cause,) = report(factors, use("vulkan"))["probes"][0]["causes"]
    failing = {change["factor"]: change["failing"] for change in cause["changes"]}
    assert failing == {"mesa": "25.0.7", "env.INTEL_FORCE_PROBE": None}


def test_a_change_of_builder_and_of_llvm_stands_beside_the_cause(report):
    made = report("mesa: [22.3.6, 25.3.5], device: cpu", use("vulkan", extension="VK_KHR_acceleration_structure"))
    assert {"builder", "LLVM"} <= set(made["probes"][0]["causes"][0]["changes"][0]["with"])
    assert "opencl-cpu" not in json.dumps(made["plan"])


@pytest.mark.parametrize("device", ["a770", "b580", "rx580", "rx9070"])
def test_a_dispatch_on_a_virtual_gpu_clears_nothing(report, device):
    probe = use("shader", file="odd.comp", args=["uint[] 0..3 -> 1 3 5 7"])
    found = report(f"mesa: [25.0.7, 26.1.6], device: virtual:{device}", probe, code=3)["probes"][0]
    assert {trial["outcome"] for trial in found["trials"]} == {"untestable"}
    assert not project.cleared(found)


def test_an_export_carries_the_glibc_that_mesa_needs(report, program, tmp_path, bare_image):
    factors = f"mesa: [25.0.7, 26.2], device: virtual:b70, image: '{bare_image}'"
    made = report(factors, use("vulkan"))
    assert "glibc" in made["probes"][0]["factors"]
    program("export", "bisect-env-runs/m", "--to", "out", "--offline")
    done = subprocess.run([tmp_path / "out/run.sh"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_matrix_with_one_libsycl_is_told_which_release_fixes_it(report):
    found = report("libsycl: 2025.3.2, device: virtual:b70", use("matrix-aspect"))["probes"][0]
    assert project.changes(found) == [("libsycl", "2026.0.0", "2025.3.3")]
    assert found["remedy"]["proved"]
    assert found["remedy"]["pins"][0]["lines"] == ["pip install intel-sycl-rt==2026.0.0"]
