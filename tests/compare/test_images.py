"""Two real images that differ in Debian packages, Python packages and files."""

import json
import subprocess

import pytest

from tests.compare.index import Index, lists, pinned, run
from tests.project import changes
from tests.sources import made
from tests.sources.server import serve
from tests.validate.images import Images

NOISE = 10
SITE = "/usr/local/lib/python3.13/dist-packages"


def contents(folder, index, old):
    """What one image gets. Each of `lib`, `tool-data` and /etc/app.conf breaks a probe of its own."""
    version = "1.0" if old else "1.3"
    debs = {
        f"noise{it}": made.deb(f"noise{it}", version, {f"usr/share/noise{it}": version.encode()}) for it in range(NOISE)
    }
    debs["data"] = made.deb("tool-data", version, {"usr/share/tool/data": version.encode()})
    debs["tool"] = made.deb(
        "tool", version, {"usr/bin/tool": b"#!/bin/sh\ngrep 1.0 /usr/share/tool/data"}, f"tool-data (>= {version})"
    )
    made.folder(folder, {f"debs/{name}.deb": it for name, it in debs.items()})
    made.folder(folder, {f"opt/many/{it // 50}/{it}": f"{it} {version}".encode() for it in range(400)})
    made.folder(folder, {"etc/app.conf": f"mode = {version}\n".encode()})
    pins = [f"{name}=={version}" for name in ("lib", *(f"pad{it}" for it in range(NOISE)))] + ([] if old else ["late"])
    index.uv("pip", "install", "--link-mode=copy", "--python=python3", f"--target={folder}{SITE}", *pins)
    (folder / SITE[1:] / ".lock").unlink(missing_ok=True)
    return folder


@pytest.fixture(scope="module")
def fleet(client, image, tmp_path_factory):
    with serve() as site, Images(client, image) as images, pytest.MonkeyPatch.context() as patch:
        index = Index(site)
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setenv("PIP_INDEX_URL", index.url)
        index.add("late", "1.0")
        for name in ("lib", *(f"pad{it}" for it in range(NOISE))):
            index.add(name, "1.0 1.1 1.2 1.3")
        folders = (contents(tmp_path_factory.mktemp("image"), index, old) for old in (True, False))
        yield [images.make(it, run="dpkg -i /debs/*.deb; rm -r /debs") for it in folders]


def validated(program, tmp_path, fleet, command):
    (tmp_path / "probes.yaml").write_text(json.dumps({"probes": [{"name": "smoke", "run": command}]}))
    done = program("validate", *fleet, "--device", "none", "--probes", "probes.yaml", "--format", "json", code=1)
    (cell,) = json.loads(done.stdout)["cells"]
    assert len(cell["report"]["factors"]) >= 25
    return changes(cell["report"]), pinned(cell)


def test_validate_names_a_python_package_and_its_release(program, tmp_path, fleet):
    found, pins = validated(program, tmp_path, fleet, "python3 -c 'import lib; assert lib.VERSION < (1, 2)'")
    assert (found, pins) == ([("pip.lib", "1.1", "1.2")], ["RUN pip install lib==1.1"])


def test_validate_names_a_debian_package(program, tmp_path, fleet):
    found, pins = validated(program, tmp_path, fleet, "tool")
    assert found == [("deb.tool-data", "1.0", "1.3")]
    assert [pin.split("--allow-downgrades ")[1].split()[0] for pin in pins] == ["tool-data=1.0", "tool=1.0"]


def test_validate_names_a_configuration_file(program, tmp_path, fleet):
    found, pins = validated(program, tmp_path, fleet, "grep 1.0 /etc/app.conf")
    assert found == [("file./etc/app.conf", *fleet)]
    assert pins == [f"COPY --from={fleet[0]} /etc/app.conf /etc/app.conf"]


def test_a_folder_is_narrowed_to_its_file_and_the_finding_is_exported(program, tmp_path, fleet):
    found = run(program, "--good", fleet[0], "--bad", fleet[1], "--", "grep", "1.0", "/opt/many/7/377")
    assert changes(found) == [("file./opt/many/7/377", *fleet)]
    assert any(name.endswith("/") for name in found["factors"])
    program("export", "bisect-env-runs/grep", "--to", "out")
    assert subprocess.run([tmp_path / "out/run.sh"], capture_output=True).returncode == 0


def test_a_package_that_was_added_is_really_absent_without_it(program, fleet):
    probe = "import importlib.util as it; assert not it.find_spec('late')"
    found = run(program, "--good", fleet[0], "--bad", fleet[1], "--quick", "--", "python3", "-c", probe)
    assert changes(found) == [("pip.late", None, "1.0")]


def test_a_list_is_compared_with_an_image_inside_that_image(program, tmp_path, fleet):
    lists(tmp_path, "lib==1.0", "")
    probe = "import lib; assert lib.VERSION < (1, 2)"
    found = run(program, "--good", "good.txt", "--bad", fleet[1], "--quick", "--", "python3", "-c", probe)
    assert changes(found) == [("pip.lib", "1.1", "1.2")]
