"""A component from the source `pypi`, over a Python that has packages of its own."""

import pytest

from tests import project
from tests.project import changes

pytestmark = pytest.mark.slow


def finding(program, tmp_path, factor, code, exit_code=0):
    (tmp_path / "probe.py").write_text(code)
    project.write(tmp_path, factor, run="$VENV/bin/python probe.py", more="data: {VENV: venv}", inputs=["probe.py"])
    return project.finding(program, code=exit_code)


def test_null_hides_the_pythons_own_copy(program, index, tmp_path):
    index.add("extra", "1.0")
    index.venv(tmp_path / "venv", "extra")
    code = (
        "from importlib import metadata, util; assert not (util.find_spec('extra') or list(metadata.distributions()))"
    )
    found = finding(program, tmp_path, "extra: {source: {pypi: extra}, values: [null, '1.0']}", code)
    assert changes(found) == [("extra", None, "1.0")]


@pytest.fixture
def frames(index, tmp_path):
    index.add("base", "1.0 2.0")
    index.add("frames", "1.0 1.1 1.2", lambda version: [{"1.0": "base<2", "1.1": "base", "1.2": "base>=2"}[version]])
    index.venv(tmp_path / "venv", "base==1.0", "frames==1.0")
    return (
        "import frames, base, importlib.metadata as it; assert base.VERSION == (1, 0) and it.version('base') == '1.0'"
    )


def test_a_dependency_leaves_the_pythons_own_copy_in_place(program, frames, tmp_path):
    found = finding(program, tmp_path, "frames: {source: {pypi: frames}, values: [1.0, 1.1]}", frames)
    assert (found["conclusion"], found["candidate"]) == ("no-difference", "pass")


def test_where_it_must_take_its_place_the_component_is_not_blamed(program, frames, tmp_path):
    found = finding(program, tmp_path, "frames: {source: {pypi: frames}, values: [1.1, 1.2]}", frames, 3)
    assert not found["causes"]
    assert "needs another base than the probe's Python has (1.0 -> 2.0)" in found["reason"]
