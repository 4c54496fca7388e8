"""The default suite, on images that hold a vendor's real packages and nothing to build or script with."""

import shutil
import subprocess
import sys

import pytest

from bisect_env import catalog, devices, environments
from bisect_env.compare.pair import ImagePair, Side
from bisect_env.model.device import Device, Gpu
from bisect_env.sources import Sources
from bisect_env.validate import suite
from tests.project import changes, compile_c
from tests.validate.conftest import results

B60, B70 = "virtual:b60", "virtual:b70"
UNUSED = shutil.ignore_patterns("libsycl-jit*", "libsycl-preview*", "icx-lto*", "*level_zero*", "clang", "*.a", "*.o")
HARMLESS = [
    {"env": {"RELEASE": "1", "TZ": "UTC"}, "files": {"/etc/motd": "old"}},
    {"env": {"RELEASE": "2", "WORKERS": "8"}, "files": {"/etc/motd": "new", "/srv/notes": ""}},
]


@pytest.mark.slow
def test_a_libsycl_with_no_package_no_headers_and_no_search_path_is_named(images, validate, tmp_path, cache):
    def image(version, harmless):
        with Sources(catalog.load(), cache) as store:
            layer = store.layer("libsycl", store.resolve("libsycl", None, version))
            shutil.copytree(layer.folder / "lib", tmp_path / version / "opt/intel/lib", symlinks=True, ignore=UNUSED)
        name = images.make(tmp_path / version, **harmless)
        shutil.rmtree(tmp_path / version)
        return name

    pair = list(map(image, ("2026.0.0", "2025.3.2"), HARMLESS))
    grid = validate(*pair, "--device", B60, "--device", B70, code=1)
    assert results(grid) == {
        (B60, "device"): "unchanged",
        (B60, "matrix-aspect"): "unchanged",
        (B60, "sub-group"): "not-tested",
        (B70, "device"): "unchanged",
        (B70, "matrix-aspect"): "regression",
        (B70, "sub-group"): "not-tested",
    }
    cell = grid["cells"][4]
    assert [factor for factor, *_ in changes(cell["report"])] == ["libsycl"]
    assert cell["remedy"]["proved"]
    assert all(it["report"]["candidate"] == "pass" for it in grid["cells"] if it["result"] == "unchanged")
    assert [it["device"] for it in grid["virtual"]] == [B60, B70]


@pytest.fixture(scope="module")
def wheels(images, tmp_path_factory):
    """libsycl 2026.0.0, then 2025.3.2, as pip installs them into an environment."""

    def image(version, harmless):
        root = tmp_path_factory.mktemp("root")
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--ignore-installed", "--no-cache-dir"]
        subprocess.run([*pip, "--prefix", root / "opt/venv", f"intel-sycl-rt=={version}"], check=True)
        env = {**harmless["env"], "LD_LIBRARY_PATH": "/opt/venv/lib"}
        name = images.make(root, env=env, files=harmless["files"])
        shutil.rmtree(root)
        return name

    return list(map(image, ("2026.0.0", "2025.3.2"), HARMLESS))


@pytest.mark.slow
def test_an_older_libsycl_is_safe_on_a_b60(wheels, validate):
    assert validate(*wheels, "--device", B60)["verdict"] == "safe"


@pytest.mark.slow
@pytest.mark.parametrize("probes", [(), ({"use": "matrix-aspect"},)], ids=["default suite", "built in the image"])
def test_an_older_libsycl_is_held_back_on_a_b70(wheels, validate, tmp_path, probes):
    grid = validate(*wheels, "--device", B70, "--out", "out", probes=probes, code=1)
    (cell,) = (it for it in grid["cells"] if it["result"] == "regression")
    assert changes(cell["report"]) == [("libsycl", "2026.0.0", "2025.3.2")]
    bystanders = ("image", "env.RELEASE", "env.TZ", "env.WORKERS")
    assert {cell["report"]["factors"][name] for name in bystanders} == {"cleared"}
    assert cell["remedy"]["proved"]
    (line,) = cell["remedy"]["pins"][0]["lines"]
    assert "pip install" in line
    assert "intel-sycl-rt==2026.0.0" in line
    assert line in (tmp_path / "out" / "report.txt").read_text()


@pytest.mark.slow
def test_kernels_run_on_a_device_that_executes(wheels, validate):
    grid = validate(*wheels, "--device", "cpu")
    assert {it["probe"]: it["report"]["candidate"] for it in grid["cells"]}["kernel"] == "pass"


def test_an_image_that_lost_its_compiler_no_longer_compiles_for_the_gpu(images, sid_image, validate):
    packages = "intel-opencl-icd libze-intel-gpu1 intel-ocloc libze1 ocl-icd-libopencl1"
    update = "apt-get -o Acquire::Check-Valid-Until=false update"
    current = images.make(base=sid_image, run=f"{update} && apt-get install -y --no-install-recommends {packages}")
    next = images.make(base=current, run="dpkg --force-depends --purge libigdfcl2", env={"RELEASE": "2"})
    grid = validate(current, next, "--device", B70, code=1)
    assert {it["probe"]: it["report"] and it["report"]["baseline"] for it in grid["cells"]} == {
        "level-zero": "pass",
        "opencl": "pass",
        "compile": "pass",
        "kernel": None,
    }
    assert results(grid)[B70, "compile"] == "regression"
    for cell in (it for it in grid["cells"] if it["result"] == "regression"):
        assert {factor for factor, *_ in changes(cell["report"])} <= {"igc", "image"}


VULKAN = ["vulkan", "cooperative-matrix", "pipeline", "shader"]
LIBRARIES = "/usr/lib/x86_64-linux-gnu"


def real_gpu(vendor_id, driver):
    gpu = Gpu("0000:03:00.0", vendor_id, "0x0001", "a GPU", driver)
    return Device(gpu.address, "real", (gpu,), gpu.pci_id, (driver,))


def test_each_device_gets_the_probes_of_what_the_image_holds_for_it(images, tmp_path, cache):
    libraries = [f"{LIBRARIES}/{name}" for name in ("libvulkan.so.1", "libvulkan_radeon.so", "libvulkan_lvp.so")]
    libraries += ["/opt/rocm/lib/libamdhip64.so.6", "/opt/rocm/lib/libhiprtc.so.6"]
    libraries += ["/usr/local/cuda/lib64/libcudart.so.12", "/usr/local/cuda/lib64/libnvrtc.so.12"]
    for path in libraries:
        soname = f"-Wl,-soname,{path.rpartition('/')[2]}"
        compile_c("int unused;", tmp_path / "root" / path.lstrip("/"), "-shared", "-fPIC", soname)
    side = Side(environments.of_image(images.make(tmp_path / "root"), cache))
    pair = ImagePair(side, side)

    def names(device):
        return [spec.fields.get("name", spec.use) for spec in suite.default(pair, device)]

    assert names(devices.resolve("cpu")) == ["vulkan", "pipeline", "shader"]
    assert names(devices.resolve("virtual:rx7900")) == ["hiprtc", *VULKAN]
    assert names(devices.resolve(B70)) == []
    assert names(real_gpu("0x1002", "amdgpu")) == ["hip", "hiprtc", *VULKAN]
    assert names(real_gpu("0x10de", "nvidia")) == ["cuda", "nvrtc", "cuda-warp"]
    assert suite.search_folders(pair)[0] == {"PROBE_FOLDERS": "/opt/rocm/lib:/usr/local/cuda/lib64"}
