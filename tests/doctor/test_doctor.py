import re
import shutil

import pytest

from tests.devices.sysroot import B70


@pytest.fixture
def doctor(program, sysroot):
    def run(code=0, **env):
        output = program("doctor", code=code, env=env).stdout
        return re.sub(r"\s+", " ", output)

    return run


def test_a_ready_machine_has_each_part_listed(doctor, sysroot, client):
    sysroot.add_b70()
    output = doctor()
    assert f"ok GPU {B70} Arc Pro B70 (0xe223, driver xe, /dev/dri/renderD129, BAR 32768 MiB)" in output
    assert all(words in output for words in ("ok engine", "ok compiler", "ok node", "GiB free", "libraries"))


def test_what_rules_out_only_some_matrices_is_a_warning_with_its_remedy(doctor, sysroot, tmp_path):
    sysroot.add_b70(bar=2**28)
    sysroot.add("0000:04:00.0", "0xe20b")
    output = doctor(DOCKER_HOST=f"unix://{tmp_path}/nothing")
    assert re.search(r"warning engine no container engine answers at \S+ Start Docker or Podman", output)
    assert "small BAR, which compute-runtime may refuse Turn on Resizable BAR" in output
    assert "no driver is bound See what `dmesg` says" in output
    assert "2 GPUs for `device: auto` to choose from" in output


def test_what_rocm_and_vulkan_lack_is_told_with_nvidias_version(doctor, sysroot, monkeypatch):
    sysroot.add_radeon(bar=2**28)
    sysroot.add_nvidia(monkeypatch)
    ready = doctor()
    assert "driver nvidia 570.86" in ready
    assert "warning driver" not in ready
    assert "small BAR" not in ready
    (sysroot.folder / "dev/kfd").unlink()
    (sysroot.folder / "lib/libGLX_nvidia.so.0").unlink()
    lacking = doctor()
    assert "warning driver /dev/kfd is missing" in lacking
    assert "libGLX_nvidia.so.0 is not on this machine" in lacking


def test_a_machine_with_no_compiler_or_cache_is_not_ready(doctor, tmp_path):
    (tmp_path / "file").touch()
    output = doctor(code=4, PATH=str(tmp_path), BISECT_ENV_CACHE=f"{tmp_path}/file/cache")
    assert re.search("problem compiler .* Install g", output)
    assert re.search("problem disk cannot write .* set BISECT_ENV_CACHE", output)


@pytest.mark.slow
def test_a_copy_that_shadows_another_is_named_with_both_files(doctor, tmp_path):
    for folder, version in (("leftover", "2.7.11"), ("wanted", "2.34.4"), ("legacy", "1.0.1")):
        (library := tmp_path / folder / "lib" / f"libigc.so.{version}").parent.mkdir(parents=True)
        library.write_text(version)
        library.with_name(f"libigc.so.{version[0]}").symlink_to(library.name)
    path = ":".join(f"{tmp_path}/{folder}/lib" for folder in ("legacy", "leftover", "wanted"))
    output = doctor(LD_LIBRARY_PATH=path)
    assert f"{tmp_path}/leftover/lib/libigc.so.2.7.11 shadows igc 2.34.4 at {tmp_path}/wanted/lib/" in output
    assert f"take {tmp_path}/leftover/lib out of LD_LIBRARY_PATH" in output
    assert "legacy" not in output

    shutil.rmtree(tmp_path / "leftover")
    assert str(tmp_path) not in doctor(LD_LIBRARY_PATH=path).partition("libraries")[2]
