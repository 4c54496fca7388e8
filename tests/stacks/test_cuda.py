"""CUDA's real libraries, which answer with no GPU."""

import subprocess

import pytest

from bisect_env import catalog, matrix, plan
from bisect_env.sources import Sources
from tests import project

ASKS = """
#include <stdio.h>
int nvJitLinkVersion(unsigned *, unsigned *);
int main(void) { unsigned major, minor; nvJitLinkVersion(&major, &minor);
  printf("%u.%u\\n", major, minor); return minor > 6; }
"""


@pytest.fixture
def own_copy(cache):
    """The nvJitLink that an application brings itself."""
    with Sources(catalog.load(), cache) as sources:
        layer = sources.layer("nvjitlink", sources.resolve("nvjitlink", None, "12.6.85"))
    return layer.folder / layer.library_dirs[0] / "libnvJitLink.so.12"


@pytest.mark.parametrize("way", ["rpath", "full path"])
def test_a_library_reaches_a_program_that_names_another_copy(program, tmp_path, own_copy, way):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / own_copy.name).write_bytes(own_copy.read_bytes())
    if way == "rpath":
        flags = (str(own_copy), f"-Wl,--disable-new-dtags,-rpath,{tmp_path}/own")
        run = project.compile_c(ASKS, tmp_path / "asks", *flags)
    else:
        opens = f"#include <dlfcn.h>{ASKS}".replace(
            "nvJitLinkVersion(&",
            f'((int (*)())dlsym(dlopen("{tmp_path}/own/{own_copy.name}", 2), "nvJitLinkVersion"))(&',
        )
        run = project.compile_c(opens, tmp_path / "asks", "-ldl")
    assert subprocess.run([run], capture_output=True, text=True, check=True).stdout == "12.6\n"
    project.write(tmp_path, "nvjitlink: [12.6.85, 12.8.61]", "device: none", run="./asks")
    assert project.changes(project.finding(program)) == [("nvjitlink", "12.6.85", "12.8.61")]


def test_ranges_run_across_the_names_of_cuda_12_and_13(cache):
    with Sources(catalog.load(), cache) as sources:
        for name in ("ptxas", "cuda-runtime", "nvjitlink", "cublas"):
            wheels = [value.source.package for value in sources.between(name, None, "12.9", "13.0")]
            assert wheels[0].endswith("-cu12")
            assert wheels[-1] == wheels[0].removesuffix("-cu12")
        assert {it.source.package for it in sources.between("nccl", None, "2.26", "2.28")} == {"nvidia-nccl-cu12"}


def test_cudnn_is_the_build_for_the_cuda_that_the_stack_has(tmp_path, cache):
    for cuda, wheel in (("12.9", "nvidia-cudnn-cu12"), ("13.0", "nvidia-cudnn-cu13")):
        path = project.write(tmp_path, "cudnn: 9.13..9.14", f"cuda-runtime: '{cuda}'", "device: none", run="true")
        made = plan.resolve(matrix.load(path), dry=True)
        assert {value.source.package for value in made.factor("cudnn").values} == {wheel}


def test_a_layer_leaves_the_probes_other_nvidia_packages_in_sight(program, tmp_path, cache):
    (tmp_path / "own/nvidia/other").mkdir(parents=True)
    for package in ("nvidia", "nvidia/other"):
        (tmp_path / "own" / package / "__init__.py").touch()
    run = """python3 -c 'import sys; sys.path.append("own"); import nvidia.other, nvidia.nvjitlink'"""
    project.write(tmp_path, "nvjitlink: [12.6.85, 12.8.61]", "device: none", run=run)
    assert {trial["outcome"] for trial in project.finding(program, "--quick")["trials"]} == {"pass"}
