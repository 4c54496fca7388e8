"""The manual is true: its commands run, its matrices load, and its links lead somewhere."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import typer

from bisect_env import cli, matrix
from tests.machine import ROOT
from tests.manual import write_files

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language):
    return pytest.mark.parametrize("page", [it for it in PAGES if blocks(it, language)], ids=lambda page: page.name)


@pytest.mark.slow
@pages_with("console")
def test_a_pages_commands_run_in_order_and_print_what_it_shows(page, program, tmp_path):
    env = {**os.environ, "PATH": f"{Path(program.path).parent}:{os.environ['PATH']}"}
    write_files(page, tmp_path)
    for entry in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
        command, *shown = entry.splitlines()
        done = subprocess.run(["bash", "-c", command], cwd=tmp_path, env=env, capture_output=True, text=True, input="")
        assert done.returncode == 0, f"{command}\n{done.stderr}"
        for line in shown:
            assert " ".join(line.split()).removesuffix("...") in " ".join(done.stdout.split()), done.stdout


@pages_with("yaml")
def test_a_pages_matrices_load(page):
    for text in blocks(page, "yaml"):
        if re.search(r"^(factors|probes):", text, re.MULTILINE):
            assert matrix.parse(text, page, partial=True)


def test_the_python_example_runs(program, tmp_path, monkeypatch, capsys):
    (tmp_path / "matrix.yaml").write_text("factors: {env.A: [1, 2]}\nprobes: [{run: test $A = 1}]")
    monkeypatch.chdir(tmp_path)
    exec(*blocks(ROOT / "docs/how-to-run.md", "python"))
    assert capsys.readouterr().out.startswith("env.A 1 2\n")


def test_every_link_leads_to_a_page_and_heading():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in {re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings}, (page, anchor)


def test_every_command_and_option_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    for name, command in typer.main.get_command(cli.app()).commands.items():
        assert f"| `{name}" in (ROOT / "docs/commands.md").read_text()
        for option in (option for parameter in command.params for option in parameter.opts if option.startswith("--")):
            assert option in manual, f"{name} {option}"
