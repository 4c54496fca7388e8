"""A run may be killed between any two steps, and its workspace is still known as one."""

import itertools
import os
import signal
import sys
from pathlib import Path

import pytest

from bisect_env import cache_layout
from bisect_env.prepare.workspace import Workspace
from bisect_env.store import upkeep

CHANGES = {"os.mkdir", "os.rmdir", "os.remove", "os.symlink", "os.chmod", "open"}


def killed_at(step, cache, outside):
    """Goes through a workspace's life in a child that is killed before a step. False if there are fewer steps."""
    if pid := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert code in (0, -signal.SIGKILL)
        return bool(code)
    try:
        steps = itertools.count()
        sys.addaudithook(lambda event, _: event in CHANGES and next(steps) == step and signal.raise_signal(9))
        with Workspace(cache) as workspace:
            workspace.isolation.outside(str(outside))
            workspace.renew_scratch()
            workspace.renew_build()
        os._exit(0)
    finally:
        os._exit(1)


def left_by_each_kill(folder):
    for step in itertools.count():
        cache, outside = folder / f"cache-{step}", folder / f"outside-{step}"
        outside.mkdir()
        if not killed_at(step, cache, outside):
            assert step > 20
            return
        yield cache, outside


def test_the_next_run_takes_over_what_a_kill_left(tmp_path):
    for cache, outside in left_by_each_kill(tmp_path):
        with Workspace(cache) as workspace:
            assert workspace.path == cache / "work/0"
        assert {path.name for path in (cache / "work").iterdir()} <= {"0.lock"}, cache
        assert not list(outside.iterdir())


def test_clearing_removes_what_a_kill_left(tmp_path):
    for cache, outside in left_by_each_kill(tmp_path):
        upkeep.clear(cache)
        assert not (cache / "work").exists(), cache
        assert not list(outside.iterdir())


def test_a_mark_does_not_outlast_a_workspace_that_was_removed_by_hand(tmp_path):
    (tmp_path / "work").mkdir()
    cache_layout.workspace_mark(tmp_path / "work/3").touch()
    Workspace(tmp_path).close()
    assert not list(tmp_path.glob("work/*.taken"))


@pytest.mark.parametrize("name", ["0/thesis.tex", "0/build/main", "0"])
def test_what_the_user_put_where_a_workspace_was_stays(tmp_path, name):
    Workspace(tmp_path).close()
    mine = Path(tmp_path, "work", name)
    mine.parent.mkdir(parents=True, exist_ok=True)
    mine.write_text("mine")
    with Workspace(tmp_path) as workspace:
        assert workspace.path == tmp_path / "work/1"
    upkeep.clear(tmp_path)
    assert mine.read_text() == "mine"
