"""Two environments: the trials and time of a search among their packages, and what a trial in one costs.

python -m benchmarks.environments [search wide trial first]

`trial` and `first` use real releases from pip's index.
"""

import argparse
import gc
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from tabulate import tabulate
from uv import find_uv_bin

from bisect_env import investigation, matrix, plan
from bisect_env.model.events import Tried
from bisect_env.search import Done, Search
from tests.search.planted import PROBE, Numbers, cause, movable, run, trial_of, upgrade

PROGRAM = shutil.which("bisect-env", path=Path(sys.executable).parent)
# With what they require, about 200 packages, and none of them large.
APPLICATION = """jupyter flask django fastapi sphinx pytest black pylint httpx rich typer sqlalchemy celery hypothesis
tox mkdocs aiohttp uvicorn pydantic-settings alembic gunicorn poetry-core cookiecutter scrapy"""
COMMAND = "import flask, httpx, rich.console, sqlalchemy"
RANGES = """six idna certifi attrs click jinja2 packaging pytz tqdm urllib3 requests rich pygments httpx anyio pytest
flask numpy pandas scipy pillow pyyaml protobuf pydantic sqlalchemy matplotlib filelock fsspec sympy networkx"""


def search():
    runs = []
    for seed in range(100):
        made = upgrade(200, 300, seed)
        name = movable(made, seed)
        done = run(made, lambda at, name=name: at[name])
        runs.append((done.causes == {cause(**{name: (0, 1)})} and done.finding.remedy.proved, len(done.trials)))
    right, trials = zip(*runs, strict=True)
    said = f"{sum(right)} of 100 right, in {statistics.mean(trials):.1f} trials and at most {max(trials)}"
    yield "200 packages, 300 requirements", said, "right, 25 trials", all(right) and max(trials) <= 25


def wide():
    right, counts, choices = [], [], []
    for seed in range(5):
        made = upgrade(2000, 3000, seed)
        name, chooser, trials = movable(made, seed), Search(made, PROBE), []
        gc.freeze()  # as `bisect-env run` does once it has its plan
        while True:
            began = time.perf_counter()
            stack = chooser.ask(lambda _: 1.0)
            choices.append(time.perf_counter() - began)
            if isinstance(stack, Done):
                break
            trials.append(trial_of(len(trials) + 1, stack, bool(Numbers(made, stack)[name])))
            chooser.tell(trials[-1])
        right.append(run(made, None, journal=trials).causes == {cause(**{name: (0, 1)})})
        counts.append(len(trials))
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    said = f"{sum(right)} of 5 right, in at most {max(counts)} trials"
    yield "2,000 packages, 3,000 requirements", said, "right, 30 trials", all(right) and max(counts) <= 30
    said = f"{statistics.mean(choices) * 1000:.0f} ms, at most {max(choices) * 1000:.0f} ms, in {memory:.0f} MB"
    yield "Choosing one of those trials", said, "100 ms, 300 MB", max(choices) < 0.1 and memory < 300


def _uv(*arguments):
    return subprocess.run([find_uv_bin(), *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def _between_trials(folder, text):
    """The median time from the end of one trial to the end of the next, in a second run."""
    (folder / "m.yaml").write_text(f"{text}\ninherit: true\nhome: true\nprobes: [{{run: \"python -c '{COMMAND}'\"}}]\n")
    for _ in range(2):
        ends = []

        def told(event, ends=ends):
            if isinstance(event, Tried):
                ends.append(time.perf_counter())

        investigation.investigate(plan.resolve(matrix.load(folder / "m.yaml")), folder / "run", told)
    return statistics.median(later - earlier for earlier, later in pairwise(ends[1:]))


def trial():
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch)
        folder, python = top / "project", top / "venv/bin/python"
        folder.mkdir()
        _uv("venv", "--python", sys.executable, top / "venv")
        _uv("pip", "install", "--python", python, "--compile-bytecode", *APPLICATION.split())
        frozen = _uv("pip", "freeze", "--python", python)
        (folder / "bad.txt").write_text(frozen)
        (folder / "good.txt").write_text(
            "".join(f"{'six==1.16.0' if it.startswith('six==') else it}\n" for it in frozen.split())
        )
        os.environ["PATH"] = f"{python.parent}:{os.environ['PATH']}"
        for name, text in (
            ("over an installed one", "factors: {pip.six: [1.15.0, 1.16.0]}"),
            ("from two lists", "between: [good.txt, bad.txt]"),
        ):
            ours, plain = _between_trials(folder, text), []
            for _ in range(11):
                began = time.perf_counter()
                subprocess.run([python, "-c", COMMAND], check=True)
                plain.append(time.perf_counter() - began)
            bare = statistics.median(plain)
            said = f"{ours * 1000:.0f} ms, against {bare * 1000:.0f} ms"
            yield (
                f"A warm trial among {len(frozen.split())} packages, {name}",
                said,
                "1.2 times + 0.2 s",
                ours <= 1.2 * bare + 0.2,
            )


def first():
    with tempfile.TemporaryDirectory() as scratch:
        settings = []
        for name in RANGES.split():
            listed = subprocess.check_output([PROGRAM, "versions", f"pip.{name}"], text=True).split()
            settings += [
                "--set",
                f"pip.{name}={listed[-12]}..{listed[-4]}"
                if name not in ("numpy", "scipy", "networkx", "pandas")
                else f"pip.{name}={listed[-40]}..{listed[-30]}",
            ]
        began = time.perf_counter()
        env = os.environ | {"BISECT_ENV_CACHE": scratch}
        with subprocess.Popen(
            [PROGRAM, "plan", *settings, "--", "true"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=env
        ) as child:
            child.stdout.readline()
            seconds = time.perf_counter() - began
            rest = child.stdout.read()
        assert child.returncode == 0, rest
        said = f"{seconds:.1f} s, and {time.perf_counter() - began:.1f} s for the whole plan"
        yield "First output with 30 ranges, from an empty cache", said, "2 s", seconds <= 2


def main():
    cases = {it.__name__: it for it in (wide, search, trial, first)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(cases))
    rows = [row for name in parser.parse_args().cases for row in cases[name]()]
    print(tabulate(rows, ("what", "measured", "target", "met")))
    return int(not all(row[-1] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
