"""Two lists of packages and a command."""

import json
import subprocess

import pytest

from tests.compare.index import lists, pinned, python, report, run
from tests.project import changes
from tests.sources import made

RELEASES = " ".join(f"1.{it}" for it in range(16))
BREAKS = "import lib; assert lib.VERSION < (1, 6), 'the call is gone'"


@pytest.fixture
def two(index, tmp_path):
    index.add("lib", RELEASES)
    index.add("other", "1.0 2.0 3.0")
    index.add("same", "1.0")
    return lists(tmp_path, "lib==1.0 other==1.0 same==1.0", "lib==1.15 other==3.0 same==1.0")


def test_the_package_is_narrowed_to_adjacent_releases_and_its_pin_is_proved(program, index, two, tmp_path):
    found = run(program, *two, *python(BREAKS))
    assert changes(found) == [("pip.lib", "1.5", "1.6")]
    assert "the call is gone" in found["causes"][0]["bug"]
    assert pinned(found) == ["pip install lib==1.5"]
    assert found["factors"]["pip.other"] == "bystander"
    assert len([it for it in index.downloaded() if it.startswith("lib-")]) <= 6
    assert "other-2.0" not in index.downloaded()

    for format in ("table", "markdown", "html"):
        assert "pip install lib==1.5" in program("report", "bisect-env-runs/command", "--format", format).stdout
    index.site.close()
    assert changes(run(program, "bisect-env-runs/command/matrix.yaml", "--out", "again")) == changes(found)


@pytest.mark.slow
def test_a_run_that_was_stopped_goes_on_with_the_releases_that_it_had_listed(program, index, two):
    stopped = report(program, *two, "--max-trials", "5", *python(BREAKS), code=3)
    assert ".." not in [value for factor in stopped["plan"]["factors"] for value in factor["values"]]
    found = run(program, *two, *python(BREAKS))
    assert changes(found) == [("pip.lib", "1.5", "1.6")]
    assert found["trials"][:5] == stopped["probes"][0]["trials"]


def test_plan_fetches_nothing_and_prints_a_matrix_that_means_the_same(program, index, two, tmp_path):
    assert "pip.lib" in program("plan", *two, *python(BREAKS)).stdout
    flags = ("--fails-with", "gone", "--timeout", "90s", "--flaky", "20%", "--must-not-print", "a: b")
    (tmp_path / "m.yaml").write_text(program("plan", "--matrix", *two, *flags, *python(BREAKS)).stdout)
    assert program("plan", "m.yaml").stdout == program("plan", *two, *flags, *python(BREAKS)).stdout
    assert "fails_with: gone" in (tmp_path / "m.yaml").read_text()
    assert not index.site.requests


@pytest.mark.slow
def test_a_mix_that_a_requirement_forbids_is_never_tried(program, index, tmp_path):
    index.add("base", "1.0 1.9 2.0 2.2")
    index.add("frames", "1.0 2.0", lambda version: ["base<2" if version == "1.0" else "base>=1"])
    ends = lists(tmp_path, "base==1.0 frames==1.0", "base==2.2 frames==2.0")
    found = run(program, *ends, *python("import base; assert base.VERSION < (2, 0)"))
    assert changes(found) == [("pip.base", "1.9", "2.0")]
    assert found["factors"]["pip.frames"] == "bystander"
    assert not [it for it in found["trials"] if it["stack"]["pip.frames"] == "1.0" and it["stack"]["pip.base"] >= "2"]


@pytest.mark.slow
@pytest.mark.parametrize("culprit", ["model", "core"])
def test_an_exact_pin_moves_along_and_is_tied_only_where_it_changes(program, index, tmp_path, culprit):
    cores = {"1.0": "5.0", "1.1": "5.1", "1.2": "5.1", "1.3": "5.2", "1.4": "5.3"}
    index.add("core", "5.0 5.1 5.2 5.3")
    index.add("model", " ".join(cores), lambda version: [f"core=={cores[version]}"])
    ends = lists(tmp_path, "model==1.0 core==5.0", "model==1.4 core==5.3")
    test = "model.VERSION < (1, 2)" if culprit == "model" else "core.VERSION < (5, 2)"
    found = run(program, *ends, *python(f"import model, core; assert {test}"), code=0 if culprit == "model" else 3)
    assert all(it["stack"]["pip.core"] == cores[it["stack"]["pip.model"]] for it in found["trials"])
    if culprit == "model":
        assert changes(found) == [("pip.model", "1.1", "1.2")]
    else:
        assert not found["causes"]
        assert "pip.model 1.2 -> 1.3, pip.core 5.1 -> 5.2" in found["reason"]
    assert len(pinned(found)) == 2


@pytest.mark.slow
def test_a_release_between_the_ends_gets_what_only_it_requires(program, index, tmp_path):
    def code(version):
        needs = "import once\n" if version in ("1.1", "1.2") else ""
        return {"lib.py": f"{needs}VERSION = {version}\n"}

    index.add("once", "1.0")
    index.add("lib", "1.0 1.1 1.2 1.3", lambda version: ["once"] * (version in ("1.1", "1.2")), code)
    found = run(program, *lists(tmp_path, "lib==1.0", "lib==1.3"), *python("import lib; assert lib.VERSION < 1.2"))
    assert changes(found) == [("pip.lib", "1.1", "1.2")]
    assert pinned(found) == ["pip install lib==1.1", "pip install once==1.0"]


@pytest.mark.slow
@pytest.mark.parametrize("added", [True, False])
def test_a_package_that_matters_by_being_there_is_named(program, index, tmp_path, added):
    index.add("lib", "1.0 2.0")
    index.add("plugin", "1.0")
    sides = ("lib==1.0", "lib==2.0 plugin==1.0") if added else ("lib==1.0 plugin==1.0", "lib==2.0")
    probe = f"import importlib.util as it; assert (it.find_spec('plugin') is None) is {added}"
    found = run(program, *lists(tmp_path, *sides), *python(probe))
    assert changes(found) == [("pip.plugin", None, "1.0") if added else ("pip.plugin", "1.0", None)]
    assert pinned(found) == ["pip uninstall --yes plugin" if added else "pip install plugin==1.0"]


@pytest.mark.slow
def test_what_cannot_be_had_is_held_and_named_and_what_is_required_is_added(program, index, tmp_path):
    index.add("lib", "1.5 1.6", lambda version: ["needed>=1"])
    index.add("needed", "1.0")
    index.add("fast", "1.0")
    ends = lists(tmp_path, "lib==1.5 fast==1.0 private==1", "lib==1.6 fast==2.0+cu128 private==1")
    done = report(program, *ends, *python(f"import needed, fast; {BREAKS}"))
    assert changes(done["probes"][0]) == [("pip.lib", "1.5", "1.6")]
    assert done["probes"][0]["factors"]["pip.fast"] == "held"
    notes = " ".join(done["notes"])
    assert all(it in notes for it in ("pip.fast is held at 1.0", "--extra-index-url", "private 1 cannot", "needed 1.0"))


BACKEND = """
import pathlib, zipfile
def build_wheel(folder, config_settings=None, metadata_directory=None):
    import helper
    pathlib.Path({mark!r}).touch()
    name, info = "built-{version}-py3-none-any.whl", "built-{version}.dist-info/"
    with zipfile.ZipFile(pathlib.Path(folder, name), "w") as wheel:
        wheel.writestr("built.py", "VERSION = {version}")
        wheel.writestr(info + "METADATA", "Metadata-Version: 2.1\\nName: built\\nVersion: {version}\\n")
        wheel.writestr(info + "WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(info + "RECORD", "")
    return name
"""


def source_files(version, mark):
    settings = '[build-system]\nrequires = ["helper"]\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    return {"pyproject.toml": settings.encode(), "backend.py": BACKEND.format(version=version, mark=str(mark)).encode()}


@pytest.mark.slow
def test_a_release_with_no_wheel_is_built_by_run_and_never_by_plan(program, index, tmp_path, tmp_path_factory):
    mark = tmp_path_factory.mktemp("marks") / "built"
    index.add("helper", "1.0")
    for version in ("1.0", "1.1", "1.2", "1.3"):
        entries = source_files(version, mark) if version != "1.1" else {"setup.py": b"raise SystemExit('error: no')"}
        index.publish(f"built-{version}.tar.gz", made.tar({f"built-{version}/{at}": it for at, it in entries.items()}))
    arguments = (*lists(tmp_path, "built==1.0", "built==1.3"), *python("import built; assert built.VERSION < 1.3"))
    program("plan", *arguments)
    program("plan", "--set", "pip.built=1.0..1.3", *arguments[4:])
    assert not mark.exists()
    assert changes(run(program, *arguments)) == [("pip.built", "1.2", "1.3")]
    assert mark.exists()


def git(folder, *arguments):
    command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


@pytest.mark.slow
def test_two_commits_of_a_git_line_are_built_and_an_editable_project_is_held(
    program, index, tmp_path, tmp_path_factory
):
    index.add("helper", "1.0")
    repository, commits = tmp_path_factory.mktemp("repository"), []
    git(repository, "init")
    for version in ("1.0", "2.0"):
        made.folder(repository, source_files(version, repository / "mark"))
        git(repository, "add", "-A")
        git(repository, "commit", "-m", version)
        commits.append(git(repository, "rev-parse", "HEAD"))
    project = b'[project]\nname = "mine"\nversion = "1"\nscripts = {check = "mine:main"}\n'
    made.folder(
        tmp_path, {"pyproject.toml": project, "src/mine.py": b"import built\ndef main(): assert built.VERSION < 2"}
    )
    for name, commit in zip(("good", "bad"), commits, strict=True):
        (tmp_path / f"{name}.txt").write_text(f"built @ git+file://{repository}@{commit}\n-e .\n")
    done = report(program, "--good", "good.txt", "--bad", "bad.txt", "--", "check")
    assert changes(done["probes"][0]) == [("pip.built", commits[0][:12], commits[1][:12])]
    assert any("pip.mine is held" in note for note in done["notes"])
    assert not list(tmp_path.glob("**/*.egg-info"))


@pytest.mark.slow
def test_a_lock_at_two_revisions_gives_the_line_for_uv(program, index, two, tmp_path):
    git(tmp_path, "init")
    for pins in ('"lib==1.0", "other==1.0"', '"lib==1.15", "other==3.0"'):
        text = f'[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.8"\ndependencies = [{pins}]\n'
        (tmp_path / "pyproject.toml").write_text(text)
        index.uv("lock", "--python=python3", cwd=tmp_path)
        git(tmp_path, "add", "uv.lock")
        git(tmp_path, "commit", "-m", "lock")
    found = run(program, "--good", "HEAD~1:uv.lock", "--bad", "uv.lock", *python(BREAKS))
    assert changes(found) == [("pip.lib", "1.5", "1.6")]
    assert pinned(found) == ["uv add lib==1.5"]
    assert "1.0 -> 1.15" in program("diff", "HEAD~1:uv.lock", "uv.lock").stdout


@pytest.mark.slow
def test_a_files_own_index_and_its_password_serve_and_are_not_kept(program, index, tmp_path, empty_cache, monkeypatch):
    index.add("lib", "1.5+xpu 1.6+xpu 1.6+cu128 1.7+xpu")
    index.site.authorization = "Basic bWU6aHVudGVyMg=="
    monkeypatch.setenv("PIP_INDEX_URL", "file:///nowhere")
    option = f"--extra-index-url={index.url.replace('://', '://me:hunter2@')}"
    arguments = (*lists(tmp_path, f"{option} lib==1.5+xpu", f"{option} lib==1.7+xpu"), "--out", "out")
    run(program, *arguments, "--max-trials", "2", *python(BREAKS), code=3)
    assert changes(run(program, *arguments, *python(BREAKS))) == [("pip.lib", "1.5+xpu", "1.6+xpu")]
    assert not made.holds(tmp_path / "out", "hunter2") + made.holds(empty_cache, "hunter2")


@pytest.mark.slow
def test_a_slowdown_is_measured_with_the_bytecode_in_place(program, two, empty_cache):
    probe = "import lib; print('rate', 50 if lib.VERSION >= (1, 6) else 100)"
    found = run(program, *two, "--metric", r"rate (\d+)", "--better", "higher", *python(probe))
    assert changes(found) == [("pip.lib", "1.5", "1.6")]
    assert pinned(found) == ["pip install lib==1.5"]
    assert list(empty_cache.glob("layers/trees/pip_lib-*/**/lib/__pycache__/__init__.*.pyc"))
    assert "damaged" not in program("cache", "verify").stdout


def test_a_list_is_a_snapshot_too_and_diff_gives_a_matrix_with_its_packages(program, two, tmp_path):
    (tmp_path / "good.json").write_text(program("snapshot", "good.txt").stdout)
    assert json.loads((tmp_path / "good.json").read_text())["format"] == 1
    assert "lib (pip)    1.0 -> 1.15" in program("diff", "good.json", "bad.txt").stdout
    (tmp_path / "m.yaml").write_text(program("diff", "good.json", "bad.txt", "--matrix").stdout)
    assert "pip.other" in program("plan", "m.yaml", "--", "true").stdout
    assert program("versions", "pip.Other").stdout.split() == ["1.0", "2.0", "3.0"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("--good", "godo.txt", "--", "true"), "Did you mean 'good.txt'?"),
        (("--good", "good.txt"), "a command after --"),
        (("--good", "good.txt", "--timeout", "soon", "--", "true"), "--timeout"),
        (("--good", "good.txt", "--better", "higher", "--", "true"), "--better needs --metric"),
        (("--good", "v1:uv.lock", "--", "true"), "git knows no revision v1"),
        (("--set", "pip.lib=1.20", "--", "true"), "The nearest are 1.14, 1.15"),
        (("--set", "numpy=1..2", "--", "true"), "write pip.numpy"),
        (("--set", "deb.libc6=[1, 2]", "--", "true"), "only be replaced in an image"),
    ],
)
def test_a_mistake_in_the_arguments_is_named(program, two, arguments, said):
    assert said in program("run", *arguments, code=2).stderr
