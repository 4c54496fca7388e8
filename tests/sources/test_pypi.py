import json
import os
import subprocess
import sys

import pytest

from bisect_env import catalog
from bisect_env.errors import InputError, MachineError, Untestable
from bisect_env.model.source import PypiSource
from bisect_env.sources import Sources, provides
from tests.sources import made

APP = PypiSource("My_App")


def runtime(version):
    return made.wheel(
        "intel-sycl-rt", version, data={"lib/libsycl.so.8": made.library("libsycl.so.8")}, requires=["umf"]
    )


def app(version, *requires):
    code = f"import helper\ndef main(): print('{version}', helper.VERSION)\n"
    return made.wheel("my-app", version, {"my_app.py": code}, requires, entry_points="my-app = my_app:main")


def helper(version, *requires):
    return made.wheel("helper", version, {"helper.py": f"VERSION = '{version}'\n"}, requires)


WHEELS = dict([
    app("1.0", "helper<2"),
    app("1.9", "helper", "intel-sycl-rt==2025.1", "absent; sys_platform == 'win32'", "umf; extra == 'pool'"),
    app("1.10", "helper"),
    app("2.0rc1", "helper"),
    app("2.0", "helper>9"),
    made.wheel("my-app", "3.0", tag="py3-none-win_amd64"),
    helper("1.0"),
    helper("2.0"),
    helper("3.0", "absent"),
    made.wheel("umf", "1.0", data={"lib/libumf.so.1": made.library("libumf.so.1")}),
    runtime("2025.1"),
    runtime("2025.2"),
])  # fmt: skip


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")


def publish(site, as_json=False):
    projects = {}
    for name, content in WHEELS.items():
        site.pages[f"/files/{name}"] = content
        entry = {"filename": name, "url": f"../../files/{name}", "hashes": {"sha256": made.sha256(content)}}
        projects.setdefault(name.split("-")[0].replace("_", "-"), []).append(entry | {"size": len(content)})
    for project, entries in projects.items():
        if as_json:
            answer = {"meta": {"api-version": "1.1"}, "name": project, "files": entries}
            page = 200, {"Content-Type": "application/vnd.pypi.simple.v1+json"}, json.dumps(answer).encode()
        else:
            links = (f'<a href="{e["url"]}#sha256={e["hashes"]["sha256"]}">{e["filename"]}</a>' for e in entries)
            page = 200, {"Content-Type": "text/html"}, "".join(links).encode()
        site.pages[f"/simple/{project}/"] = lambda request, page=page: page
    return f"{site.url}/simple"


@pytest.fixture
def index(site, monkeypatch):
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.setenv("PIP_INDEX_URL", publish(site))
    return site


@pytest.fixture
def links(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_FIND_LINKS", str(made.folder(tmp_path / "wheels", WHEELS)))
    return tmp_path / "wheels"


def downloads(site, name):
    return [headers for headers in site.asked(f"/files/{name}") if "Range" not in headers]


def test_versions_are_the_releases_that_have_a_wheel_for_linux(store, index):
    assert store.versions("app", APP) == ["1.0", "1.9", "1.10", "2.0"]
    assert [store.resolve("app", APP, spec).name for spec in ("1", "v1.9", "2.0RC1")] == ["1.10", "1.9", "2.0rc1"]
    with pytest.raises(InputError, match=r"no version 1\.5") as caught:
        store.resolve("app", APP, "1.5")
    assert caught.value.tip == "The nearest are 1.0, 1.9, 1.10."


def test_an_application_runs_with_the_newest_dependencies_that_can_be_had(store, links):
    old, new = (made.get(store, "app", APP, version) for version in ("1.0", "1.10"))
    assert [made.output("my-app", layer) for layer in (old, new)] == ["1.0 1.0", "1.10 2.0"]
    assert (old.parts, new.parts) == ({"helper": "1.0"}, {"helper": "2.0"})
    assert not new.library_only


def test_the_wheels_chosen_are_those_that_pip_chooses(store, links):
    asked = ["install", "--dry-run", "--ignore-installed", "--quiet", "--report", "-", "my-app==1.9"]
    report = json.loads(subprocess.check_output([sys.executable, "-m", "pip", *asked]))
    by_pip = {entry["download_info"]["url"].rpartition("/")[2] for entry in report["install"]}
    assert {artifact.file_name for artifact in made.get(store, "app", APP, "1.9").artifacts} == by_pip


def test_a_version_whose_dependencies_cannot_be_had_is_untestable(store, links):
    with pytest.raises(Untestable, match="depends on helper>9"):
        made.get(store, "app", APP, "2.0")


def test_a_factors_own_layer_replaces_the_copy_that_is_pinned(store, links):
    def packages(without, source=APP):
        return {artifact.name for artifact in made.get(store, "app", source, "1.9", without).artifacts}

    assert packages(()) == {"my-app", "helper", "intel-sycl-rt", "umf"}
    assert packages({"libsycl"}, PypiSource("my-app[pool]")) == {"my-app", "helper"}
    assert "helper" not in packages(provides("lib", store.resolve("lib", PypiSource("Helper"), "1.0")))
    assert made.get(store, "app", APP, "1.9").own == ()


def test_releases_with_the_same_files_are_equal_layers(store, links):
    one, two = (made.get(store, "libsycl", None, version) for version in ("2025.1", "2025.2"))
    assert one.digest == two.digest
    assert one.library_dirs == ("lib",)


def test_a_wheel_that_was_built_again_is_a_new_layer(store, links, empty_cache):
    made.get(store, "app", APP, "1.10")
    name, content = made.wheel("my-app", "1.10", {"mended.py": ""})
    (links / name).write_bytes(content)
    with Sources(catalog.load(), empty_cache) as later:
        assert any(path.endswith("mended.py") for path in made.get(later, "app", APP, "1.10").files)


@pytest.mark.parametrize("as_json", [True, False])
def test_the_size_is_known_beforehand_and_a_shared_wheel_is_fetched_once(store, site, as_json):
    source = PypiSource("intel-sycl-rt", publish(site, as_json))
    one, two = (store.resolve("libsycl", source, version) for version in ("2025.1", "2025.2"))
    sizes = {name.split("-py3")[0]: len(content) for name, content in WHEELS.items()}
    assert store.download_size("libsycl", one) == sizes["intel_sycl_rt-2025.1"] + sizes["umf-1.0"]
    assert not downloads(site, "")
    store.layer("libsycl", one)
    assert store.download_size("libsycl", two) == sizes["intel_sycl_rt-2025.2"]
    store.layer("libsycl", two)
    assert len(downloads(site, "umf")) == 1


def test_a_server_that_sends_no_parts_sends_each_wheel_once_and_only_for_a_layer(store, index):
    index.ranges = False
    value = store.resolve("app", APP, "1.0")
    assert store.download_size("app", value) is None
    assert not downloads(index, "")
    assert made.output("my-app", store.layer("app", value)) == "1.0 1.0"
    assert len(downloads(index, "my_app")) == len(downloads(index, "helper")) == 1


def test_an_altered_wheel_is_refused(store, index):
    name, _ = helper("1.0")
    index.pages[f"/files/{name}"] = made.wheel("helper", "1.0", {"helper.py": "VERSION = 'bad'\n"})[1]
    with pytest.raises(MachineError, match="truncated or altered"):
        made.get(store, "app", APP, "1.0")


def test_pips_own_settings_file_and_credentials_serve_and_are_not_kept(store, site, tmp_path, monkeypatch, empty_cache):
    site.authorization = "Basic bWU6aHVudGVyMg=="
    (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {publish(site).replace('://', '://me:hunter2@')}\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.delenv("PIP_NO_INDEX")
    assert "hunter2" not in repr(made.get(store, "app", APP, "1.0"))
    assert not made.holds(empty_cache, "hunter2")


@pytest.mark.parametrize("setting", ["PIP_TIMEOUT", "PIP_NO_INDEX"], ids=["server gone", "no index"])
def test_a_warm_cache_needs_no_network(store, index, empty_cache, monkeypatch, setting):
    versions, layer = store.versions("app", APP), made.get(store, "app", APP, "1.0")
    index.close()
    monkeypatch.setenv(setting, "1")
    with Sources(catalog.load(), empty_cache) as later:
        assert later.versions("app", APP) == versions
        assert [value.name for value in later.between("app", APP, "1.0", "1")] == versions[:3]
        assert made.get(later, "app", APP, "1.0", {"unrelated"}) == layer
        with pytest.raises(MachineError):
            made.get(later, "app", APP, "1.10")


def test_a_cold_cache_with_no_network_is_the_machines_error(store, index):
    index.close()
    with pytest.raises(MachineError, match="cannot reach"):
        store.resolve("app", APP, "1.0")
