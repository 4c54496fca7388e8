"""The time to the answer, against what people would do without the tool. It uses real releases from pip's index.

python -m benchmarks.answer [demo freezes] [--rounds N]

The two sides of a ratio take turns, and the median of each counts.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate
from uv import find_uv_bin

from tests.compare.test_real_packages import PROBES, REAL

PROGRAM = shutil.which("bisect-env", path=Path(sys.executable).parent)
DEMO = Path(__file__).parents[1] / "matrices/b70-joint-matrix.yaml"
CAUSES = {"held-client": ("httpx", "proxies"), "abi-decoy": ("numpy", "np.float_")}


def timed(work, *arguments):
    began = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - began, result


def ours(top, *arguments):
    """The finding, with the cache that `top` holds."""
    with tempfile.TemporaryDirectory(dir=top) as folder:
        env = os.environ | {"BISECT_ENV_CACHE": str(top / "cache")}
        command = [PROGRAM, "run", "--format", "json", *arguments]
        done = subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)
    return json.loads(done.stdout)["probes"][0]


def uv(top, *arguments):
    subprocess.run([find_uv_bin(), "--quiet", f"--cache-dir={top}/uv", *map(str, arguments)], check=True)


def row(what, pairs, target):
    mine, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
    return what, f"{mine:.1f} s against {theirs:.1f} s: {mine / theirs:.2f}", target, mine <= target * theirs


def demo(rounds):
    def install(top, releases):
        for it in releases:
            uv(top, "pip", "install", f"--python={sys.executable}", f"--target={top}/{it}", f"intel-sycl-rt=={it}")

    pairs = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as scratch:
            seconds, found = timed(ours, Path(scratch), DEMO)
        assert found["causes"]
        with tempfile.TemporaryDirectory() as scratch:
            pairs.append((seconds, timed(install, scratch, {it["stack"]["libsycl"] for it in found["trials"]})[0]))
    yield row("The demo from an empty cache, against installing the releases that it visits", pairs, 1.3)


def ddmin(top, case):
    """The changed pins that make the good list fail with the user's error. Each trial gets a new environment."""
    good, bad = (
        {line.partition("==")[0].lower(): line for line in (REAL / case / name).read_text().split()}
        for name in ("good.txt", "bad.txt")
    )
    seen = {}

    def fails(names):
        if frozenset(names) not in seen:
            pins = [pin for name in {*good, *bad} if (pin := (bad if name in names else good).get(name))]
            with tempfile.TemporaryDirectory(dir=top) as folder:
                uv(top, "venv", f"--python={sys.executable}", folder)
                uv(top, "pip", "install", "--no-deps", f"--python={folder}/bin/python", *pins)
                done = subprocess.run([f"{folder}/bin/python", "-c", PROBES[case]], capture_output=True, text=True)
            seen[frozenset(names)] = done.returncode != 0 and CAUSES[case][1] in done.stderr
        return seen[frozenset(names)]

    left, count = sorted(name for name in {*good, *bad} if good.get(name) != bad.get(name)), 2
    assert fails(left)
    assert not fails([])
    while len(left) > 1:
        parts = [left[len(left) * at // count : len(left) * (at + 1) // count] for at in range(count)]
        rests = [[name for name in left if name not in part] for part in parts]
        if smaller := next(filter(fails, parts), None):
            left, count = smaller, 2
        elif smaller := next(filter(fails, rests), None):
            left, count = smaller, max(count - 1, 2)
        elif count < len(left):
            count = min(2 * count, len(left))
        else:
            break
    return left


def freezes(rounds):
    for case, (name, _) in CAUSES.items():
        arguments = ("--good", REAL / case / "good.txt", "--bad", REAL / case / "bad.txt", "--", "python", "-c")
        pairs = {"empty": [], "warm": []}
        for _ in range(rounds):
            with tempfile.TemporaryDirectory() as scratch:
                for times in pairs.values():
                    mine, found = timed(ours, Path(scratch), *arguments, PROBES[case])
                    theirs, left = timed(ddmin, Path(scratch), case)
                    assert found["causes"][0]["changes"][0]["factor"] == f"pip.{name}"
                    assert name in left
                    times.append((mine, theirs))
        for (state, times), target in zip(pairs.items(), (1.0, 0.5), strict=True):
            yield row(f"{case} with {state} caches, against ddmin", times, target)


def main():
    cases = {it.__name__: it for it in (demo, freezes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(cases))
    parser.add_argument("--rounds", type=int, default=3)
    chosen = parser.parse_args()
    rows = [row for name in chosen.cases for row in cases[name](chosen.rounds)]
    print(tabulate(rows, ("what", "measured", "target", "met")))
    return int(not all(row[-1] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
