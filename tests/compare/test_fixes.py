"""Only a command that fails, or a day on which it worked."""

import pytest

from bisect_env import engine, matrix, plan
from tests import project
from tests.compare.index import pinned, python, report, run
from tests.project import changes

RELEASES = " ".join(f"1.{it}" for it in range(24))


def bad(folder, pins):
    (folder / "bad.txt").write_text(pins.replace(" ", "\n") + "\n")
    return "--bad", "bad.txt"


def code_by_release(name, code):
    return lambda version: {f"{name}/__init__.py": code(int(version.partition(".")[2]))}


def test_the_shells_own_environment_is_told_the_nearest_release_that_works(program, index, tmp_path, monkeypatch):
    index.add("lib", RELEASES)
    index.add("unused", RELEASES)
    monkeypatch.setenv("PATH", str(index.venv(tmp_path / "own", "lib==1.10", "unused==1.10") / "bin"), prepend=":")
    done = program("run", *python("import lib; assert not (1, 4) <= lib.VERSION < (1, 13)"))
    assert "Looking for a fix among pip.lib: up to" in done.stderr.partition("  2 command")[0]
    assert "pip install lib==1.13" in done.stdout
    assert [it for it in index.downloaded() if it.startswith("unused")] in ([], ["unused-1.10"])


@pytest.mark.slow
def test_a_fix_brings_what_it_requires_and_breaks_nothing_that_requires_it(program, index, tmp_path):
    index.add("base", "1.0 2.0 3.0 4.0")
    index.add("app", "1.0 1.1 1.2", lambda version: ["base>=3"] if version == "1.2" else ["base"])
    index.add("capped", "1.0 2.0")
    index.add("holder", "1.0", lambda _: ["capped<2"])
    command = python("import app, base, capped; assert app.VERSION >= (1, 2) or capped.VERSION >= (2, 0)")
    found = run(program, *bad(tmp_path, "app==1.0 base==1.0 capped==1.0 holder==1.0"), *command)
    assert changes(found) == [("pip.app", "1.2", "1.1")]
    assert pinned(found) == ["pip install app==1.2", "pip install base==3.0"]


@pytest.mark.slow
def test_a_step_that_overshoots_into_another_error_goes_back(program, index, tmp_path):
    def code(minor):
        return "" if minor == 6 else "raise KeyError('new')" if minor > 6 else "raise ValueError('old')"

    index.add("lib", RELEASES, files=code_by_release("lib", code))
    assert pinned(run(program, *bad(tmp_path, "lib==1.0"), *python("import lib"))) == ["pip install lib==1.6"]


@pytest.mark.parametrize("real_fix", [pytest.param(True, marks=pytest.mark.slow), False])
def test_a_release_that_falls_back_to_the_cpu_is_no_fix(program, index, tmp_path, real_fix):
    def code(minor):
        if minor < 2:
            return "print('no usable GPU, falling back to the CPU')"
        return "" if real_fix and minor == 4 else "raise RuntimeError('kernel launch failed')"

    index.add("lib", "1.1 1.2 1.3 1.4", files=code_by_release("lib", code))
    found = run(program, *bad(tmp_path, "lib==1.2"), *python("import lib"), code=0 if real_fix else 3)
    assert "falling back to the CPU" in project.reasons(found)
    if real_fix:
        assert pinned(found) == ["pip install lib==1.4"]
    else:
        assert (found["causes"], found["remedy"]) == ([], None)
        assert "Tried: pip.lib (1.1, 1.3, 1.4)." in found["reason"]


@pytest.mark.slow
def test_a_stopped_search_for_a_fix_goes_on(program, index, tmp_path):
    index.add("lib", RELEASES)
    arguments = (*bad(tmp_path, "lib==1.10"), *python("import lib; assert lib.VERSION < (1, 5)"))
    stopped = report(program, "--max-trials", "4", *arguments, code=3)["probes"][0]
    found = run(program, *arguments)
    assert pinned(found) == ["pip install lib==1.4"]
    assert [it["stack"] for it in found["trials"][:4]] == [it["stack"] for it in stopped["trials"]]


@pytest.mark.slow
def test_an_image_alone_is_told_its_pin(program, index, image, client, tmp_path):
    index.add("lib", "1.0 1.1 1.2")
    index.uv("pip", "install", "--target", tmp_path / "site", "lib==1.2")
    (tmp_path / "Dockerfile").write_text(f"FROM {image}\nCOPY site /usr/local/lib/python3.13/dist-packages\n")
    made = engine.build(client, "the image", path=str(tmp_path))
    try:
        found = run(program, "--bad", made, "--", "python3", "-c", "import lib; assert lib.VERSION < (1, 2)")
    finally:
        client.remove_image(made, force=True)
    assert pinned(found) == ["RUN pip install lib==1.1"]


def test_a_switch_of_a_library_that_was_loaded_is_tried(program, tmp_path):
    body = 'char *getenv(const char *); return !getenv("CUDA_LAUNCH_BLOCKING");'
    library = project.library(tmp_path / "driver", body, "libcuda.so.1")
    project.compile_c(project.MAIN, tmp_path / "main", str(library), f"-Wl,-rpath,{library.parent}")
    project.write(tmp_path, "device: none", run="./main")
    found = project.finding(program)
    assert pinned(found) == ["export CUDA_LAUNCH_BLOCKING=1"]

    project.write(tmp_path, "device: none", run="./main", more="fix: false")
    assert project.finding(program, code=3)["remedy"] is None


def test_a_component_of_ones_own_is_moved_among_what_its_source_has(program, tmp_path):
    project.write(tmp_path, project.answers(tmp_path, 6, 3).replace("[1, 2, 3, 4, 5, 6]", "[5]"))
    assert changes(project.finding(program)) == [("answer", "2", "3")]


@pytest.fixture
def dated(index, tmp_path):
    index.add("app", "1.0 2.0", lambda _: ["lib"])
    index.add("lib", "1.0 1.1 1.2 1.3", lambda version: ["extra"] if version == "1.3" else [])
    index.add("extra", "1.0")
    days = {"app-1.0": "2025-01-01", "app-2.0": "2025-02-01", "extra-1.0": "2025-01-01"}
    index.tell_days(days | {f"lib-1.{minor}": f"2025-0{2 * minor + 1}-01" for minor in range(4)})
    return bad(tmp_path, "app==1.0 lib==1.3 extra==1.0")


def test_a_day_stands_for_the_environment_as_it_would_have_resolved_then(program, dated):
    made = report(program, "--good", "2025-03-01", *dated, *python("import lib; assert lib.VERSION < (1, 2)"))
    assert pinned(made["probes"][0]) == ["pip install lib==1.1"]
    first = made["probes"][0]["trials"][0]["stack"]
    assert (first["pip.lib"], first["pip.extra"], "pip.app" in first) == ("1.1", None, False)


@pytest.mark.parametrize(
    ("day", "said"),
    [("2025-12-01", "was already out"), ("2025-02-30", "is no day"), ("01/02/2025", "Write the year first")],
)
def test_a_day_that_cannot_serve_is_refused(program, dated, day, said):
    assert said in program("plan", "--good", day, *dated, *python("pass"), code=2).stderr


def test_an_index_with_no_upload_times_is_named(program, index, tmp_path):
    index.add("lib", "1.0 1.1")
    done = program("plan", "--good", "2025-03-01", *bad(tmp_path, "lib==1.1"), *python("pass"), code=2)
    assert "tells when it was uploaded" in done.stderr


@pytest.mark.parametrize(
    ("typed", "values"),
    [("1.3..", "1.3 1.5"), ("..1.1", "1.0 1.1"), ("latest", "1.5"), ("~1.2..~1.3", "1.1 1.3 1.5"), ("~1.4", "1.3")],
)
def test_a_range_may_be_open_or_reach_past_a_version(program, index, tmp_path, typed, values):
    index.add("lib", "1.0 1.1 1.3 1.5")
    for factor in (f"pip.lib: {typed}", f"app: {{source: {{pypi: lib}}, values: [{typed}]}}"):
        loaded = matrix.load(project.write(tmp_path, factor, run="true"))
        again = matrix.parse(matrix.dump(loaded), tmp_path / "m.yaml")
        made = plan.resolve(again, dry=True)
        assert [it.name for it in made.factor(factor.partition(":")[0]).values] == values.split()
