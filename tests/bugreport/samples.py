"""The sample reports, with their model-labelled facts."""

import json
from pathlib import Path

FOLDER = Path(__file__).parent
_KEYS = {"neo": "compute-runtime", "loader": "level-zero", "kernel": "kernel-release", "module": "kernel-module"}


def _whole():
    for path in sorted((FOLDER / "reports").glob("*.txt")):
        yield path.stem, (path.read_text(encoding="utf-8"), json.loads(path.with_suffix(".json").read_bytes()))


def _short():
    for path in sorted((FOLDER / "forms").glob("*.txt")):
        for case in ("\n" + path.read_text(encoding="utf-8")).split("\n@@ ")[1:]:
            title, *lines = case.splitlines()
            facts = {"good": {}, "bad": {}}
            while lines[-1].startswith("@"):
                side, _, pairs = lines.pop()[1:].partition(" ")
                facts[side] = {_KEYS.get(key, key): value for key, value in (p.split("=") for p in pairs.split(", "))}
            yield title, ("\n".join(lines) + "\n", facts)


WHOLE = dict(_whole())
SAMPLES = WHOLE | dict(_short())
SPLINTERS = [
    "\n",
    "|",
    "\t",
    "(",
    ")",
    "[",
    ": ",
    " to ",
    " -> ",
    "# ",
    "\0",
    "\u0663",
    "\u2028",
    "$(id)",
    "9" * 5000,
    ".",
]


def damaged(rng):
    text = "".join(rng.choice(list(SAMPLES.values()))[0] for _ in range(rng.randint(1, 3)))
    for _ in range(rng.randint(1, 12)):
        at, length = rng.randrange(len(text) + 1), rng.choice((0, 1, 5, 80))
        start = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice((rng.choice(SPLINTERS), text[start : start + 40], "")) + text[at + length :]
    return text
