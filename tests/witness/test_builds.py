"""A build is reused only while all that it read is unchanged."""

import pytest

from bisect_env.prepare import build_inputs
from bisect_env.prepare.workspace import Workspace
from tests import project
from tests.witness.test_files import put

# In a shared cache, another test's run can take the workspace whose paths a build holds.
pytestmark = pytest.mark.usefixtures("empty_cache")

MAIN = '#include "code.h"\nint main(void) { return CODE; }'


@pytest.fixture
def run(trial):
    """A new run's first trial, as its exit code and whether it had to build."""

    def first(path, **options):
        events = []
        done = trial(path, on_event=events.append, **options)
        return done.observation.exit_code, any("Building" in str(event) for event in events)

    return first


def header(top, code):
    put(top / "include/code.h", f"#define CODE {code}\n")


def wrapper(top, code):
    header(top, "GIVEN")
    put(top / "tools/cc", f'#!/bin/sh\nexec gcc -DGIVEN={code} "$@"\n', 0o755)


def moved_link(top, code):
    put(top / f"v{code}/code.h", f"#define CODE {code}\n")
    (top / "include").unlink(missing_ok=True)
    (top / "include").symlink_to(f"v{code}")


def linked_source(top, code):
    put(top / "src/app.c", f"int main(void) {{ return {code}; }}")
    if not code:
        (top / "m/src").symlink_to("../src")


def earlier_header(top, code):
    put(top / ("first" if code else "include") / "code.h", f"#define CODE {code}\n")
    (top / "first").mkdir(exist_ok=True)


def new_source(top, code):
    put(top / f"src/{code}.c", "int code = 1;" if code else "__attribute__((weak)) int code;")
    if not code:
        put(top / "src/main.c", "extern int code; int main(void) { return code; }")


def flag_file(top, code):
    header(top, "GIVEN")
    if code:
        put(top / "flag", "")


def python_module(top, code):
    put(top / "tools/version.py", f"code = {code}{' ' * code}\n")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "build"),
    [
        (header, "gcc -I../include main.c"),
        (wrapper, "../tools/cc -I../include main.c"),
        (wrapper, "env PATH=$PWD/../tools:$PATH cc -I../include main.c"),
        (moved_link, "gcc -I../include main.c"),
        (linked_source, "gcc src/app.c"),
        (earlier_header, "gcc -I../first -I../include main.c"),
        (new_source, "gcc ../src/*.c"),
        (flag_file, "gcc -I../include -DGIVEN=$(test -e ../flag && echo 1 || echo 0) main.c"),
        (
            python_module,
            "cd ../tools; python3 -c 'import version as v; print(f\"main(){{return {v.code};}}\")'|cc -xc -",
        ),
    ],
    ids=lambda it: getattr(it, "__name__", ""),
)
def test_a_change_outside_the_matrixs_folder_makes_a_new_build(tmp_path, run, edit, build):
    put(tmp_path / "m/main.c", MAIN)
    path = project.write(tmp_path / "m", "env.A: [0, 1]", build=f"{build} -w -o $BUILD_DIR/main")
    edit(tmp_path, 0)
    assert [run(path), run(path)] == [(0, True), (0, False)]
    edit(tmp_path, 1)
    assert run(path) == (1, True)


def test_a_change_of_an_unlisted_input_or_inside_a_data_folder_makes_a_new_build(tmp_path, run, where):
    put(tmp_path / "m/main.c", MAIN)
    header(tmp_path, 0)
    build, data = "gcc -I$H main.c -o $BUILD_DIR/main", f"data: {{H: {tmp_path}/include}}"
    path = project.write(tmp_path / "m", "env.A: [0, 1]", where, build=build, more=data, inputs=[])
    assert [run(path), run(path)] == [(0, True), (0, False)]
    header(tmp_path, 1)
    assert run(path) == (1, True)
    put(tmp_path / "m/main.c", MAIN.replace("CODE", "CODE + 1"))
    assert run(path) == (2, True)


def test_a_change_of_an_inherited_variable_makes_a_new_build(tmp_path, run, monkeypatch):
    build = "echo $CODE > $BUILD_DIR/n"
    path = project.write(tmp_path, "env.A: [0, 1]", build=build, run="exit $(cat $BUILD_DIR/n)", more="inherit: [CODE]")
    for code, builds in ((0, True), (0, False), (1, True)):
        monkeypatch.setenv("CODE", str(code))
        assert run(path) == (code, builds)


def test_a_build_that_could_not_be_watched_is_made_again_by_each_run(tmp_path, run):
    path = project.write(tmp_path, "env.A: [0, 1]", build="env -i /bin/true", run="true")
    assert [run(path), run(path)] == [(0, True), (0, True)]


def test_a_fresh_run_makes_each_build_once(tmp_path, session):
    path = project.write(tmp_path, "build.N: [0, 1]", build="echo $N > $BUILD_DIR/n", run="exit $(cat $BUILD_DIR/n)")
    for fresh, builds in ((False, 2), (False, 0), (True, 2)):
        events = []
        with session(path, events.append, fresh=fresh) as one:
            assert [one({"build.N": n}).observation.exit_code for n in "0101"] == [0, 1, 0, 1]
        assert sum("Building" in str(event) for event in events) == builds


def test_a_run_knows_when_what_its_builds_read_has_changed(tmp_path, session):
    put(tmp_path / "m/main.c", MAIN)
    header(tmp_path, 0)
    build = "cp -r . $TMPDIR/copy; gcc -I../include main.c -o $BUILD_DIR/main"
    path, folder = project.write(tmp_path / "m", "build.N: [0, 1]", build=build), tmp_path / "run"
    with session(path, run_folder=folder) as one:
        assert one().obstacle is None
        put(tmp_path / "m/run.log", "more")
        header(tmp_path, 0)
        assert build_inputs.changed_since(folder) is None
        header(tmp_path, 1)
        assert build_inputs.changed_since(folder) == str(tmp_path / "include/code.h")
        assert "include/code.h, which the build reads, changed" in one({"build.N": "1"}).obstacle.reason


def test_a_file_saved_just_before_a_build_is_older_than_its_start(tmp_path, empty_cache):
    with Workspace(empty_cache) as workspace:
        for _ in range(20):
            (tmp_path / "code.h").write_text("saved")
            workspace.renew_scratch()
            assert (tmp_path / "code.h").stat().st_ctime_ns < workspace.next_tick()
