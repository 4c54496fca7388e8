"""Importing a GitHub issue by its address, from a loopback server."""

import json

import pytest

ADDRESS = "https://github.com/acme/filter/issues/7"
PATH = "/repos/acme/filter/issues/7"


def post(login, body):
    return {"user": login and {"login": login}, "body": body}


@pytest.fixture
def thread(github, empty_cache):
    """The comments come in two pages, and no body says who wrote it."""
    opening = post("ana", "It hangs on Ubuntu 24.04.\r\n\r\nKernel: 6.8.0-45-generic") | {"title": "NEO 25.18 hangs"}
    first = [post("bo", "NEO 25.40 hangs too, on Fedora 43."), post(None, "Kernel: 6.17.1"), post("cy", None)]
    following = {"Link": f'<{github.url}/second>; rel="next"'}
    github.pages[PATH] = json.dumps(opening).encode()
    github.pages[f"{PATH}/comments"] = lambda request: (200, following, json.dumps(first).encode())
    github.pages["/second"] = json.dumps([post("ana", "NEO 25.13 works.")]).encode()
    return github


@pytest.mark.parametrize("address", [ADDRESS, f"{ADDRESS}#issuecomment-12", "github.com/acme/filter/pull/7/files"])
def test_the_facts_are_the_reporters_in_whichever_post(program, thread, address):
    assert json.loads(program("import", address, "--facts").stdout) == {
        "good": {"compute-runtime": "25.13"},
        "bad": {"compute-runtime": "25.18", "kernel-release": "6.8.0-45-generic", "os": "ubuntu 24.04"},
    }


def test_the_matrix_also_has_what_others_name(program, thread):
    text = program("import", ADDRESS, env={"GITHUB_TOKEN": "t0ken"}).stdout
    assert "compute-runtime: ~25.13..~25.40" in text and "also named: 25.40, from line 7" in text
    assert {headers["Authorization"] for _, headers in thread.requests} == {"Bearer t0ken"}


def test_an_issue_of_the_server_that_the_settings_name_is_read(program, thread):
    assert "25.18" in program("import", f"{thread.url}/acme/filter/issues/7", "--facts").stdout


def test_what_cannot_be_fetched_is_refused_with_the_reason(program, thread):
    assert "no issue 8 in acme/filter" in program("import", ADDRESS.replace("7", "8"), code=2).stderr
    assert "not the address of a GitHub issue" in program("import", "https://github.com/acme", code=2).stderr
    assert "not the GitHub that is asked" in program("import", "http://127.0.0.1:1/a/b/issues/7", code=2).stderr
    thread.pages[PATH] = lambda request: (403, {}, b"API rate limit exceeded")
    assert "rate limit is used up" in program("import", ADDRESS, code=4).stderr
