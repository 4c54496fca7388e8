"""The local and the container runner behave alike, and the container confines."""

import os
import signal
import uuid
from dataclasses import replace

import pytest

from bisect_env.errors import MachineError
from bisect_env.model.launch import HOST, Launch, Mount
from bisect_env.runners import output
from bisect_env.runners.docker import DockerRunner, container_user
from bisect_env.runners.local import LocalRunner
from tests.leftovers import own_containers, processes_with

ENV = {"PATH": "/usr/bin:/bin"}


@pytest.fixture
def contained(image, cache, tmp_path):
    with DockerRunner(cache, tmp_path, container_user(tmp_path)) as runner:
        yield lambda command, **changes: runner.run(replace(Launch(image, command, "/", ENV), **changes))


@pytest.fixture(params=["local", "docker"])
def run(request, cache, tmp_path):
    if request.param == "docker":
        return request.getfixturevalue("contained")
    runner = LocalRunner(cache, tmp_path)
    return lambda command, **changes: runner.run(replace(Launch(HOST, command, "/", ENV), **changes))


def test_output_exit_code_and_environment_are_exact(run):
    seen = run("env | sort; cat; printf 'a\\377b' >&2; exit 125", env={**ENV, "ODD": "a b'c"})
    assert (seen.exit_code, seen.signal, seen.timed_out) == (125, None, False)
    assert seen.stdout == "ODD=a b'c\nPATH=/usr/bin:/bin\nPWD=/\n"
    assert seen.stderr == "a\ufffdb"


@pytest.mark.parametrize("command", ["kill -ABRT $$", "sh -c 'kill -ABRT $$'; exit $?"])
def test_a_signal_reads_the_same_with_or_without_a_shell_between(run, command):
    assert (seen := run(command)).signal == signal.SIGABRT
    assert seen.exit_code is None


def test_a_hang_is_ended_with_its_daemons_and_keeps_its_output(run):
    mark = f"600.{uuid.uuid4().int % 10**9}"
    seen = run(f"trap '' TERM; echo begun; (setsid sleep {mark} &); sleep {mark}", timeout=1.5)
    assert (seen.timed_out, seen.exit_code, seen.stdout) == (True, None, "begun\n")
    assert not processes_with(mark)


def test_a_daemon_neither_outlives_nor_holds_up_a_passing_command(run):
    mark = f"600.{uuid.uuid4().int % 10**9}"
    assert run(f"(setsid sh -c 'setsid sleep {mark} & sleep {mark}' &); sleep 0.2").exit_code == 0
    assert not processes_with(mark)


def test_endless_output_keeps_both_ends_only(run):
    seen = run("echo first; head -c 100000000 /dev/zero; echo last")
    assert seen.stdout.startswith("first\n") and seen.stdout.endswith("last\n")
    assert len(seen.stdout) < 2.1 * output.KEPT < seen.dropped


def test_processor_time_is_the_commands_own(run):
    idle, busy = run("sleep 0.3"), run("head -c 200000000 /dev/zero | sha256sum")
    assert idle.wall >= 0.3
    assert idle.cpu < busy.cpu


def test_a_container_is_confined_and_then_gone(contained, client, tmp_path):
    (tmp_path / "layer").mkdir(mode=0o777)
    seen = contained(
        "id -u; grep -E 'CapBnd|NoNewPrivs' /proc/self/status; ls /sys/class/net; touch /layer/x",
        mounts=(Mount(tmp_path / "layer", "/layer"),),
    )
    user, _, capabilities, _, no_new_privileges, *networks = seen.stdout.split()
    assert (int(user) > 0, int(capabilities, 16), no_new_privileges) == (True, 0, "1")
    assert "lo" in networks and "eth0" not in networks
    assert "Read-only file system" in seen.stderr
    assert not own_containers(client, os.getpid())


def test_the_engines_refusal_is_no_observation(contained, client, tmp_path):
    with pytest.raises(MachineError, match="does not exist"):
        contained("true", mounts=(Mount(tmp_path / "gone", "/gone"),))
    assert not own_containers(client, os.getpid())
