"""The B70 story, with the tutorial's own commands."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.machine import ROOT
from tests.manual import write_files

PAGE = ROOT / "docs" / "tutorial.md"
TUTORIAL = PAGE.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("offline", [False, True], ids=["fetched", "offline"])
def test_a_pasted_report_becomes_dockerfiles_of_which_one_fails(program, receiver, image, tmp_path, offline):
    write_files(PAGE, tmp_path)
    (exporting,) = re.findall(r"^bisect-env export .*", TUTORIAL, re.MULTILINE)
    # No registry need be within reach, so the tests' own image takes the public one's place.
    commands = [
        *re.findall(r"^\$ (.*)", TUTORIAL, re.MULTILINE),
        f"{exporting} --image {image}{' --offline' * offline}",
    ]
    env = {**os.environ, "PATH": f"{Path(program.path).parent}:{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", "\n".join(commands)], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.search(r"^matrix-aspect: .*\n", TUTORIAL, re.MULTILINE)[0] in done.stdout
    assert "virtual:b70 is a virtual GPU" in (tmp_path / "repro" / "README.md").read_text()

    folder = tmp_path / "repro"
    assert ("\nADD " in (folder / "Dockerfile.failing").read_text()) != offline
    assert any(folder.rglob("libsycl.so*")) == offline
    network = ["--network=none"] if offline else []
    passing, failing = (receiver.by_hand(folder, side, *network) for side in ("passing", "failing"))
    assert (passing.returncode, failing.returncode) == (0, 1), passing.stderr + failing.stderr
    assert "not advertised: ext_intel_matrix" in failing.stdout + failing.stderr
    shutil.rmtree(folder)  # offline, it is gigabytes
