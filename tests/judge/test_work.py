import subprocess
import sys

import pytest

from bisect_env import catalog
from bisect_env.judge import work
from bisect_env.model.launch import Observation

SUITE = """
import os, unittest
class Cases(unittest.TestCase):
    def test_a(self): pass
    def test_b(self):
        if os.environ["B"] == "skips": self.skipTest("no")
        assert os.environ["B"] == "passes"
    def test_c(self): self.skipTest("needs a second GPU")
    def test_d(self): pass
"""


def of(text="", *libraries):
    return work.read(Observation(exit_code=0, stdout=text), libraries, catalog.load().messages)


@pytest.mark.parametrize("runner", ["pytest -x", "pytest -q -rs", "pytest -v", "unittest -f", "unittest -v"])
def test_a_skip_of_the_test_that_failed_is_told_from_one_that_was_always_there(tmp_path, runner):
    (tmp_path / "test_it.py").write_text(SUITE)

    def ran(how):
        env = {"B": how, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = subprocess.run([sys.executable, "-m", *runner.split()], cwd=tmp_path, env=env, capture_output=True)
        return of((done.stdout + done.stderr).decode())

    failing = ran("fails")
    assert work.left_out(failing, ran("passes")) is None
    assert work.left_out(failing, ran("skips")) == "it skips a test that failed"


@pytest.mark.parametrize(
    "line",
    [
        "WARNING: An NVIDIA GPU may be present on this machine, but jaxlib has no CUDA. Falling back to cpu.",
        "Using device: cpu",
        "CUDA is not available",
        "ggml_vulkan: No devices found",
        "found 0 SYCL devices",
        "Skipping the GPU part",
    ],
)
def test_a_new_word_of_doing_without_the_gpu_is_no_fix(line):
    assert line in work.left_out(of("starting"), of(f"starting\n{line}\ndone"))
    assert work.left_out(of(line), of(f"{line}\ndone")) is None


@pytest.mark.parametrize("line", ["Using device: cuda:0", "cpu time 0.3 s", "copied to the device", "1 GPU found"])
def test_other_words_are_harmless(line):
    assert work.left_out(of(), of(line)) is None


def test_the_gpus_driver_must_still_load():
    failing = of("", work.GPU_DRIVER, work.GPU_RUNTIME)
    assert work.left_out(failing, failing) is None
    assert "no longer loads a GPU driver" in work.left_out(failing, of("", work.GPU_RUNTIME))
    assert "driver for the CPU" in work.left_out(failing, of("", *failing.libraries, work.CPU_DRIVER))


def test_a_suite_that_lost_the_test_is_no_fix():
    failing = of("[  PASSED  ] 3 tests.\n[  FAILED  ] 1 test, listed below:")
    assert work.left_out(failing, of("[  PASSED  ] 4 tests.")) is None
    assert work.left_out(failing, of("[  PASSED  ] 3 tests.")) == "it runs fewer tests"
