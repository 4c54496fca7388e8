"""Fixtures that every part of the suite shares."""

import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from socketserver import BaseRequestHandler, TCPServer

import pytest
from hypothesis import settings

from bisect_env import engine
from tests.devices.sysroot import Sysroot
from tests.machine import TEST_CACHE, base_image, require

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Vendor packages are large, so all tests share one cache, which outlives the run.
os.environ["BISECT_ENV_CACHE"] = str(TEST_CACHE / "cache")
# The suite starts the program hundreds of times, and each start would compile its source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def pytest_itemcollected(item):
    """`make test` leaves out whatever needs the container engine or vendor packages."""
    if {"client", "cache"} & set(item.fixturenames):
        item.add_marker(pytest.mark.slow)


def pytest_collection_modifyitems(items):
    """The files of `validate` take longest. Left to the end, they would keep one worker busy alone."""
    items.sort(key=lambda item: item.path.parent.name != "validate")


@pytest.fixture(scope="session")
def unreachable():
    """The address of a loopback server that hangs up on every request."""
    with TCPServer(("127.0.0.1", 0), BaseRequestHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


@pytest.fixture(scope="session", autouse=True)
def no_github(unreachable):
    """No test may reach the real GitHub, or send it the user's token."""
    os.environ.update(GITHUB_API_URL=unreachable, GITHUB_TOKEN="", GH_TOKEN="", GITHUB_ACTIONS="")


@pytest.fixture
def cache():
    """The shared cache, for tests of real packages."""
    return TEST_CACHE / "cache"


@pytest.fixture
def empty_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("BISECT_ENV_CACHE", str(folder))
    return folder


@pytest.fixture
def sysroot(tmp_path_factory, monkeypatch):
    """A machine with no GPU until the test adds one."""
    made = Sysroot(tmp_path_factory.mktemp("sysroot"))
    monkeypatch.setenv("BISECT_ENV_SYSROOT", str(made.folder))
    return made


@pytest.fixture(scope="session")
def client():
    """The container engine."""
    require(engine.answers(), "no container engine answers")
    with engine.connect() as connected:
        yield connected


@pytest.fixture(scope="session")
def image(client):
    """Debian 13 with g++ and Python."""
    return base_image("trixie", "python3", "g++", "make")


@pytest.fixture(scope="session")
def bare_image(client):
    """Debian 13 with no compiler and no Python."""
    return base_image("trixie")


@pytest.fixture(scope="session")
def sid_image(client):
    """Debian unstable with g++ and Python, whose glibc suits the newest driver packages."""
    return base_image("sid", "python3", "g++")


@pytest.fixture(params=["local", pytest.param("container", marks=pytest.mark.slow)])
def where(request):
    """The line of a matrix that chooses each of the two runners."""
    return "image: host" if request.param == "local" else f"image: '{request.getfixturevalue('image')}'"


@pytest.fixture
def program(tmp_path):
    """Runs the installed bisect-env in the test's folder, and checks its exit code unless `code` is None."""
    path = shutil.which("bisect-env", path=Path(sys.executable).parent)

    def run(*arguments, code=0, env=None, stdin=None, cwd=tmp_path):
        done = subprocess.run(
            [path, *map(str, arguments)],
            cwd=cwd,
            env={name: value for name, value in os.environ.items() if name != "COLUMNS"} | (env or {}),
            input=stdin or "",
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert code is None or done.returncode == code, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    run.path = path
    return run
