"""Environments that are installed on this machine: they are stood in for, and never changed."""

import os

import pytest

from bisect_env import files
from tests import project
from tests.compare.index import lists, pinned, python, run
from tests.project import changes
from tests.sources import made

BREAKS = "import lib; assert lib.VERSION < (1, 2)"


def state(folder):
    return {path: (status.st_mtime_ns, status.st_size) for path, status in files.walk(folder)}


def activated(folder):
    return {"PATH": f"{folder}/bin:{os.environ['PATH']}", "VIRTUAL_ENV": str(folder)}


@pytest.fixture
def home(index, tmp_path_factory):
    index.add("lib", "1.0 1.1 1.2 1.3")
    return tmp_path_factory.mktemp("environments")


def test_scripts_entry_points_namespaces_pth_files_and_rpaths_all_follow_the_stack(program, index, home, tmp_path):
    """`frame` finds the library of `vendor-blas` as torch finds NVIDIA's: by an RPATH that goes up and over."""
    libraries = {it: project.library(home / it, f"return {int(it >= '1.2')};") for it in ("1.0", "1.1", "1.2", "1.3")}
    index.add(
        "vendor-blas",
        " ".join(libraries),
        files=lambda it: {"vendor/blas/lib/libanswer.so.1": libraries[it].read_bytes()},
    )
    index.add("vendor-rest", "1.0", files=lambda it: {"vendor/rest/__init__.py": ""})
    flags = ("-shared", "-fPIC", libraries["1.0"], "-Wl,--disable-new-dtags,-rpath,$ORIGIN/../../vendor/blas/lib")
    linked = project.compile_c("int answer(void); int ask(void) { return answer(); }", home / "libframe.so", *flags)
    code = """import ctypes, os, sys
from importlib.metadata import entry_points, version
def main():
    import vendor.rest
    assert os.environ["STARTED"] == "yes" and entry_points(group="console_scripts")["frame"].load() is main
    failed = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "lib/libframe.so")).ask()
    assert failed == (version("vendor-blas") >= "1.2"), "the wrong copy"
    sys.exit(failed)
"""
    held = {
        "frame/__init__.py": code,
        "frame/lib/libframe.so": linked.read_bytes(),
        "frame.pth": "import os; os.environ['STARTED'] = 'yes'",
    }
    index.add("frame", "1.0", files=lambda it: dict(held), entry_points="frame = frame:main")
    own = index.venv(home / "own", "frame", "vendor-rest", "vendor-blas==1.3")
    before = state(own)
    found = run(program, "--set", "pip.vendor-blas=1.0..1.3", "--", "frame", env=activated(own))
    assert changes(found) == [("pip.vendor-blas", "1.1", "1.2")]
    assert "the wrong copy" not in str(found)
    assert state(own) == before


@pytest.mark.slow
@pytest.mark.parametrize("command", ["python", "new/bin/python", ". new/bin/activate; python"])
def test_two_virtual_environments_however_the_command_names_its_python(program, index, home, tmp_path, command):
    index.venv(tmp_path / "old", "lib==1.0")
    index.venv(tmp_path / "new", "lib==1.3")
    found = run(program, "--good", "old", "--bad", "new", "--", f'{command} -c "{BREAKS}"')
    assert changes(found) == [("pip.lib", "1.1", "1.2")]
    assert pinned(found) == ["pip install lib==1.1"]


@pytest.mark.slow
def test_a_python_that_cannot_be_turned_to_the_stack_is_untestable(program, index, home, tmp_path):
    index.venv(tmp_path / "old", "lib==1.0")
    index.venv(tmp_path / "new", "lib==1.3")
    found = run(program, "--good", "old", "--bad", "new", "--", "new/bin/python", "-I", "-c", BREAKS, code=3)
    assert "new/lib/" in found["reason"]
    assert "in place of pip.lib 1.0" in found["reason"]


@pytest.mark.slow
def test_null_is_absent_also_from_a_namespace_that_another_package_keeps(program, index, home):
    for name in ("one", "two"):
        index.add(f"ns-{name}", "1.0", files=lambda it, name=name: {f"ns/{name}.py": ""})
    own = index.venv(home / "own", "ns-one", "ns-two")
    probe = python("import ns.one, importlib.util as it; assert not it.find_spec('ns.two')")
    found = run(program, "--set", "pip.ns_two=[null, 1.0]", *probe, env=activated(own))
    assert changes(found) == [("pip.ns-two", None, "1.0")]


@pytest.mark.slow
def test_an_edited_package_and_a_loose_file_are_differences(program, index, home, tmp_path):
    old, new = (index.venv(home / it, "lib==1.0") for it in ("old", "new"))
    (module,) = new.glob("lib/*/site-packages/lib/__init__.py")
    module.write_text("VERSION = (1, 9)\n")
    (module.parent.parent / "extra.pth").write_text("import os; os.environ['EXTRA'] = '1'\n")
    ends = ("--good", old, "--bad", new)
    assert changes(run(program, *ends, *python(BREAKS))) == [("pip.lib", "1.0 (good)", "1.0 (bad)")]
    ((factor, _, _),) = changes(run(program, *ends, *python("import os; assert 'EXTRA' not in os.environ")))
    assert factor == "file.lib/python3/site-packages/extra.pth"


@pytest.mark.slow
def test_a_freeze_against_the_shell_holds_what_a_freeze_leaves_out(program, index, home, tmp_path):
    index.add("setuptools", "70.0")
    own = index.venv(home / "own", "lib==1.3", "setuptools")
    lists(tmp_path, "lib==1.0", "")
    found = run(program, "--good", "good.txt", *python(f"import setuptools; {BREAKS}"), env=activated(own))
    assert changes(found) == [("pip.lib", "1.1", "1.2")]
    assert "pip.setuptools" not in found["factors"]


@pytest.mark.slow
def test_a_package_that_the_command_never_uses_is_not_cleared(program, index, home):
    found = run(program, "--set", "pip.lib=1.0..1.3", *python("pass"))
    assert found["factors"]["pip.lib"] == "inert"


@pytest.mark.slow
def test_a_command_has_the_shells_variables_and_home_and_leaves_nothing_there(program, index, home, tmp_path):
    made.folder(home / "user", {".settings": b"mine"})
    command = f'test "$(cat ~/.settings)$MINE" = mineyes && ! test -e ~/new && echo 1 > ~/new && python -c "{BREAKS}"'
    found = run(program, "--set", "pip.lib=1.0..1.3", "--", command, env={"HOME": str(home / "user"), "MINE": "yes"})
    assert changes(found) == [("pip.lib", "1.1", "1.2")]
    assert not (home / "user/new").exists()


@pytest.mark.slow
def test_what_a_trial_writes_into_a_package_reaches_no_other(program, index, home):
    probe = f"import lib, os; it = lib.__path__[0] + '/mark'; assert not os.path.exists(it); open(it, 'w'); {BREAKS}"
    assert changes(run(program, "--set", "pip.lib=1.0..1.3", *python(probe))) == [("pip.lib", "1.1", "1.2")]


@pytest.mark.slow
def test_a_known_components_packages_keep_its_name_and_move_as_one(program, index, tmp_path):
    versions = "2025.1 2025.2 2025.3"
    index.add("intel-cmplr-lib-ur", versions, files=lambda it: {"ur.py": f"V = '{it}'"})
    index.add("intel-sycl-rt", versions, lambda it: [f"intel-cmplr-lib-ur=={it}"], lambda it: {"rt.py": f"V = '{it}'"})
    ends = lists(tmp_path, *(f"intel-sycl-rt=={it} intel-cmplr-lib-ur=={it}" for it in ("2025.1", "2025.3")))
    found = run(program, *ends, *python("import rt, ur; assert rt.V == ur.V, 'apart'; assert rt.V < '2025.2'"))
    assert changes(found) == [("libsycl", "2025.1", "2025.2")]
    assert found["causes"][0]["changes"][0]["with"] == ["intel-cmplr-lib-ur"]
    assert "apart" not in found["causes"][0]["bug"]
