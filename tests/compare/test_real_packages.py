"""Real releases from PyPI and conda-forge."""

import subprocess
import venv
from pathlib import Path

import pytest

from bisect_env.sources import conda
from tests.compare.index import pinned, python, run
from tests.machine import require
from tests.project import changes

REAL = Path(__file__).with_name("real")
PROBES = {
    "abi-decoy": "import numpy, pandas; pandas.Series([1]).to_numpy(dtype=numpy.float_)",
    "held-client": "import openai; openai.OpenAI(api_key='unused', base_url='http://127.0.0.1:9')",
}


def ends(case):
    return "--good", REAL / case / "good.txt", "--bad", REAL / case / "bad.txt"


def test_numpy_is_named_and_the_mix_that_breaks_its_abi_is_never_tried(program, cache):
    found = run(program, *ends("abi-decoy"), *python(PROBES["abi-decoy"]))
    assert changes(found) == [("pip.numpy", "1.26.4", "2.0.0")]
    assert "np.float_" in found["causes"][0]["bug"]
    assert pinned(found) == ["pip install numpy==1.26.4"]
    assert "dtype size changed" not in str(found["trials"])


def test_httpx_is_named_though_the_traceback_is_in_openai_and_the_export_reproduces(
    program, cache, bare_image, tmp_path
):
    found = run(program, *ends("held-client"), *python(PROBES["held-client"]))
    assert changes(found) == [("pip.httpx", "0.27.2", "0.28.0")]
    assert "proxies" in found["causes"][0]["bug"]
    assert pinned(found) == ["pip install httpx==0.27.2"]

    program("export", "bisect-env-runs/command", "--to", "out", "--image", bare_image, "--offline")
    done = subprocess.run([tmp_path / "out/run.sh"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "pip.httpx" in program("plan", "out/matrix.yaml").stdout


@pytest.mark.parametrize("good", [(), ("--good", "2024-09-01")])
def test_httpx_is_pinned_with_no_good_environment(program, cache, good):
    found = run(program, *good, "--bad", REAL / "held-client/bad.txt", *python(PROBES["held-client"]))
    assert pinned(found) == ["pip install httpx==0.27.2"]


@pytest.fixture
def shell(tmp_path_factory, monkeypatch):
    """A shell whose Python has no packages."""
    folder = tmp_path_factory.mktemp("shell")
    venv.create(folder, symlinks=True)
    monkeypatch.setenv("PATH", str(folder / "bin"), prepend=":")


@pytest.fixture
def micromamba():
    require(conda.find_client(), "no conda client is installed")
    return conda.find_client()


def test_a_conda_pair_names_its_package_from_two_prefixes_and_from_their_exports(
    program, cache, micromamba, tmp_path_factory
):
    top = tmp_path_factory.mktemp("conda")
    for name, specs in (("old", ("packaging=21.3", "six=1.16")), ("new", ("packaging=24.2", "six=1.17"))):
        made = [micromamba, "create", "-y", "-q", "-p", top / name, "-c", "conda-forge", "python=3.11", *specs]
        subprocess.run(made, check=True, capture_output=True)
        listed = subprocess.check_output([micromamba, "env", "export", "-p", top / name, "--explicit"])
        (top / f"{name}.txt").write_bytes(listed)
    probe = python("from packaging.version import LegacyVersion")
    for good, bad in (("old", "new"), ("old.txt", "new.txt")):
        found = run(program, "--good", top / good, "--bad", top / bad, *probe)
        ((factor, passing, _),) = changes(found)
        assert (factor, passing) == ("conda.packaging", "21.3")
        assert pinned(found)[0].startswith("conda install --yes packaging=21.3")


def test_the_interpreter_is_a_factor(program, cache, micromamba, shell):
    found = run(program, "--set", "python=3.11..3.12", *python("import imp"))
    assert changes(found) == [("python", "3.11", "3.12")]
