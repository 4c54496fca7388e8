"""Downloads beside trials."""

import json
import re
import time

import pytest

from tests import project
from tests.project import changes, finding
from tests.sources import made
from tests.sources.server import serve

NUMBER = "$(cat $BISECT_ENV_APP_ROOT/number)"


@pytest.fixture
def releases(empty_cache, tmp_path_factory, monkeypatch):
    """A factor of nine downloads that each hold their number, and the folder that notes when each was asked for."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    asked, values = tmp_path_factory.mktemp("asked"), []
    with serve() as site:
        for number in range(1, 10):
            content = made.tar({"number": str(number).encode(), "more": b""})

            def page(request, number=number, content=content):
                (asked / str(number)).write_text(str(time.time()))
                return 200, {}, content

            site.pages[f"/{number}.tar"] = page
            source = {"url": {"url": f"{site.url}/{number}.tar", "sha256": made.sha256(content)}}
            values.append({"name": str(number), "source": source})
        yield f"app: {json.dumps({'values': values})}", asked


def test_the_middle_release_arrives_during_the_first_trial_and_none_is_fetched_in_vain(program, tmp_path, releases):
    factor, asked = releases
    waits = f"for n in $(seq 300); do if test -e {asked}/5; then break; fi; sleep 0.1; done"
    project.write(tmp_path, factor, run=f"{waits}; test -e {asked}/5 || exit 125; test {NUMBER} -lt 7")
    found = finding(program)
    assert changes(found) == [("app", "6", "7")]
    assert {trial["outcome"] for trial in found["trials"]} == {"pass", "fail"}
    assert {path.name for path in asked.iterdir()} == {trial["stack"]["app"] for trial in found["trials"]}


def test_nothing_is_downloaded_during_a_timed_trial(program, tmp_path, releases):
    factor, asked = releases
    run = f"echo from $(date +%s.%N); sleep 0.1; echo took $(({NUMBER} / 7 + 1)); echo to $(date +%s.%N)"
    project.write(tmp_path, factor, run=run, metric={"pattern": r"took (\d+)"})
    assert changes(finding(program, "--quick", "--out", "out")) == [("app", "6", "7")]
    printed = "".join(path.read_text() for path in (tmp_path / "out/trials").iterdir() if path.is_file())
    trials = [(float(start), float(end)) for start, end in re.findall(r"from (\S+)\ntook \d\nto (\S+)", printed)]
    times = [float(path.read_text()) for path in asked.iterdir()]
    assert min(len(trials), len(times)) >= 4
    assert not [moment for moment in times for start, end in trials if start < moment < end]
