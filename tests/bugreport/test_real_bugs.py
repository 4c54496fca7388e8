"""Public bugs that need no GPU, from a short report through `import` and `run` to their boundaries, with no edit."""

import re
import shutil

import pytest

from bisect_env.versions import numbers
from tests.machine import ROOT

COMPILE_FOR_PASCAL = """
import os, pathlib, sys
from ctypes import CDLL, byref, c_char_p, c_void_p

library = CDLL(str(min(pathlib.Path(os.environ["BISECT_ENV_NVRTC_ROOT"]).rglob("libnvrtc.so.*"))))
source = c_void_p()
library.nvrtcCreateProgram(byref(source), b"__global__ void nothing() {}", None, 0, None, None)
sys.exit(library.nvrtcCompileProgram(source, 1, byref(c_char_p(b"--gpu-architecture=sm_61"))))
"""

ASK_THE_LIMIT = """
import sys
from ctypes import CDLL, Structure, addressof, byref, c_uint32, c_uint64, c_void_p

def chained(kind, *fields, **values):
    class Chained(Structure):
        _fields_ = [("kind", c_uint32), ("next", c_void_p), *fields]
    return Chained(kind=kind, **values)

vulkan = CDLL("libvulkan.so.1")
about = chained(0, ("names", c_uint32 * 7), ("api", c_uint32), api=1 << 22 | 2 << 12)
wish = chained(1, ("flags", c_uint32), ("about", c_void_p), ("lists", c_uint64 * 4), about=addressof(about))
instance, gpu = c_void_p(), c_void_p()
if vulkan.vkCreateInstance(byref(wish), None, byref(instance)):
    sys.exit(125)
vulkan.vkEnumeratePhysicalDevices(instance, byref(c_uint32(1)), byref(gpu))
rays = chained(1000150014, ("others", c_uint64 * 2), ("primitives", c_uint64), ("rest", c_uint32 * 6))
answer = chained(1000059001, ("rest", c_uint64 * 200), next=addressof(rays))
vulkan.vkGetPhysicalDeviceProperties2(gpu, byref(answer))
sys.exit(0 if rays.primitives >= 2**29 - 1 else 1 if rays.primitives else 125)
"""


@pytest.fixture
def verdict(program, tmp_path, cache, sysroot, github):
    def run(report, *command):
        (tmp_path / "imported.yaml").write_text(program("import", stdin=report).stdout)
        return program("run", "imported.yaml", "--", *command).stdout

    return run


@pytest.mark.parametrize(
    ("report", "boundary"),
    [
        ("abs is lost in jax 0.4.35 on an H100. Our ptxas is 12.6.77.", "Fails up to 12.6.77, passes from 12.6.85"),
        # The newest ptxas of CUDA 12.6 is mended, so both ends pass.
        ("ptxas loses an abs with CUDA 12.6. CUDA 12.4 is fine.", "Passes up to 12.4.131, fails from 12.5.40"),
    ],
    ids=["one version", "both ends pass"],
)  # fmt: skip
def test_ptxas_drops_an_abs(verdict, tmp_path, report, boundary):
    for name in ("ptxas-abs.sh", "ptxas-abs.ptx"):
        shutil.copy(ROOT / "matrices" / name, tmp_path)
    said = verdict(report, "sh", "ptxas-abs.sh")
    assert "ptxas decides it." in said and boundary in said


def test_nvrtc_drops_pascal(verdict, tmp_path):
    (tmp_path / "pascal.py").write_text(COMPILE_FOR_PASCAL)
    said = verdict(
        "Nothing compiles for my GTX 1070 any more. pip has nvidia-cuda-nvrtc 13.0.88.", "python3", "pascal.py"
    )
    assert "nvrtc decides it. Passes up to 12.9.86, fails from 13.0.48." in said


def test_lavapipe_states_too_low_a_limit(verdict, tmp_path):
    (tmp_path / "limit.py").write_text(ASK_THE_LIMIT)
    report = "lavapipe's maxPrimitiveCount is too low in Mesa 25.0.7.\n\nbo commented on Nov 20\nFixed in 25.2.7.\n"
    said = verdict(report, "python3", "limit.py")
    # Which releases lie around the fix depends on what the distributions have today.
    failing, passing = re.search(r"mesa decides it. Fails \D+(\S+), passes \D+(\S+)\.", said).groups()
    assert (25, 0, 7) <= numbers(failing) < (25, 2, 7) <= numbers(passing)
