"""Single trials of built-in probes, through the same bench as a run's."""

import shutil
from contextlib import ExitStack

import pytest

from bisect_env import matrix, plan
from bisect_env.host import Switch
from bisect_env.investigation.trial import TrialRunner
from bisect_env.model.events import ignore
from bisect_env.prepare import Session
from bisect_env.probes import PROGRAMS
from tests.probes.stacks import write


@pytest.fixture
def trial(tmp_path, cache):
    """Runs one probe in the stack that `factors` name."""

    def run(probe, factors, **options):
        resolved = plan.resolve(matrix.load(write(tmp_path, factors, {"use": probe, "with": options})), cache=cache)
        with ExitStack() as machine:
            switch = machine.enter_context(Switch(resolved, tmp_path, False, ignore))
            session = machine.enter_context(Session(resolved, cache))
            return TrialRunner(resolved, session, switch, cache).run(1, resolved.probes[0], resolved.baseline)

    return run


@pytest.fixture
def spoiled(tmp_path):
    """The factor that gives a trial the programs with one kernel made wrong. Kernels are read at run time."""

    def spoil(file, right, wrong):
        folder = shutil.copytree(PROGRAMS, tmp_path / "spoiled", dirs_exist_ok=True)
        text = (folder / file).read_text()
        assert text.count(right) == 1
        (folder / file).write_text(text.replace(right, wrong))
        return {"env.PROBE_DIR": "$PWD/spoiled"}

    return spoil
