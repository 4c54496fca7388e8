"""What stderr shows while a command works. The clock is the test's own."""

import io
import re
from itertools import pairwise

import pytest

from bisect_env.cli.progress import Display
from bisect_env.inputs.logs import holds_our_output
from bisect_env.model.events import Handover, Notice, Transfer, Trying
from tests import project


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(params=[io.StringIO, Terminal], ids=["pipe", "terminal"])
def stream(request, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    return request.param()


def wait(display, stream, seconds):
    """The moments at which something was written."""
    moments = []
    for quarter in range(1, 4 * seconds + 1):
        before = stream.tell()
        display.tick(quarter / 4)
        moments += [quarter / 4] * (stream.tell() > before)
    return moments


def test_an_hours_trial_is_never_silent_for_two_seconds_and_fills_no_log(stream):
    display = Display(stream, 0)
    display.tell(Trying(7), 0)
    moments = [0, *wait(display, stream, 3600), 3600]
    assert max(after - before for before, after in pairwise(moments)) < 2
    assert "trial 7, 35" in stream.getvalue()
    assert stream.getvalue().count("\n") < (1 if stream.isatty() else 90)
    assert ("\x1b" in stream.getvalue()) == stream.isatty()


def test_a_notice_after_a_long_wait_has_a_line_of_its_own(stream):
    display = Display(stream, 0)
    wait(display, stream, 100)
    display.tell(Notice("Building p."), 100)
    assert re.split("\n|\r\x1b\\[K", stream.getvalue())[-2:] == ["Building p.", ""]


def test_downloads_are_summed_and_their_names_stay_text(stream):
    display = Display(stream, 0)
    display.tell(Transfer("a\x1b[2J 1.0", 1_000_000, 4_000_000), 0)
    display.tell(Transfer("b 2.0", 500_000, 1_000_000), 0)
    wait(display, stream, 2)
    assert "1.5 of 5.0 MB of a\\x1b[2J 1.0 and 1 more" in stream.getvalue()


def test_nothing_is_drawn_over_a_shell(stream):
    display = Display(stream, -5)
    display.tick(0)
    display.tell(Handover(), 0)
    assert stream.getvalue().endswith(("\n", "\r\x1b[K"))
    assert wait(display, stream, 10) == []


def test_a_shell_takes_the_terminal_over(program, tmp_path):
    project.write(tmp_path, "env.A: [1, 2]", run="true")
    assert program("shell", "m.yaml", "--", "echo inside >&2; sleep 2").stderr.endswith("inside\n")


def test_each_trial_tells_what_changed_and_about_how_many_remain(program, tmp_path):
    project.write(tmp_path, "env.A: [1, 2]", "env.B: [x, y]", run="test $A = 1")
    said = program("run", "m.yaml").stderr
    lines = re.findall(r"^ *\d+ p (.*): exit \d .*, about (\d+) left$", said, re.MULTILINE)
    assert [what for what, _ in lines[:2]] == ["the baseline", "the candidate, 2 changes"]
    assert lines[2][0] in ("env.A 2 -> 1", "env.B y -> x")
    assert all(abs(int(left) - (len(lines) - done)) <= 3 for done, (_, left) in enumerate(lines, 1))
    (tmp_path / "attempt").write_text(said)
    assert holds_our_output(tmp_path / "attempt")


def test_a_wrong_output_is_told_from_a_pass_though_both_exit_with_0(program, tmp_path):
    project.write(tmp_path, "env.A: [1, 2]", run="echo $A", same_output=True)
    done = program("run", "m.yaml")
    assert re.findall(r"^  [12] p .*: (exit .*) \(", done.stderr, re.MULTILINE) == ["exit 0", "exit 0, other output"]
    assert "expected, line 1: 1\n|   actual, line 1: 2" in done.stdout
