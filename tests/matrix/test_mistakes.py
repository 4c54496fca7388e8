"""A mistake is told with its place, what is wrong, and the nearest valid name."""

import random
import re
from contextlib import suppress
from pathlib import Path

import pytest

from bisect_env import matrix
from bisect_env.errors import InputError
from tests.matrix.test_reading import EVERYTHING

PROBES = "probes: [device]\n"
FACTORS = "factors: {env.A: [1, 2]}\n"


def refusal(text):
    with pytest.raises(InputError) as caught:
        matrix.parse(text, Path("m.yaml"))
    return f"{caught.value.message} {caught.value.tip}"


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("factor: {}\n", "1:1", "Did you mean 'factors'"),
        ("factors:\n  libsycll: [1, 2]\n" + PROBES, "2:3", "Did you mean 'libsycl'"),
        ("factors:\n  igc:\n    value: [1]\n" + PROBES, "3:5", "Did you mean 'values'"),
        ("factors:\n  igc: 1\n  igc: 2\n" + PROBES, "3:3", "repeated (first at m.yaml:2:3)"),
        ("factors:\n  neo: 1\n  compute_runtime: 2\n" + PROBES, "3:3", "'compute-runtime' is repeated"),
        ("factors:\n\tigc: 1\n" + PROBES, "2:1", "tab"),
        ("name:\xa0t\n" + FACTORS + PROBES, "2:8", "Line 1 has a no-break"),
        ("name: 'a:\xa0b'\nfactors: {a: 1]\n" + PROBES, "2:15", "expected ',' or '}'"),
        ("```yaml\n" + FACTORS + PROBES + "```\n", "1:1", "code fence"),
        ("factors:\n  igc:\n" + PROBES, "2:7", "a value is missing"),
        ("factors:\n  igc: []\n" + PROBES, "2:3", "has no values"),
        ("factors:\n  igc: 1...2\n" + PROBES, "2:8", "not a range"),
        ("factors:\n  igc: {follows: neo}\n" + PROBES, "2:18", "no factor 'compute-runtime'"),
        ("factors:\n  igc: {follows: gmmlib}\n  gmmlib: {follows: igc}\n" + PROBES, "3:21", "circle"),
        ("factors:\n  env.A-B: [1]\n" + PROBES, "2:3", "cannot name an environment variable"),
        ("factors:\n  a: {values: 1, source: {pip: a}}\n" + PROBES, "2:27", "Did you mean"),
        ("factors:\n  a: {values: 1, source: {pypi: a, path: b}}\n" + PROBES, "2:26", "exactly one"),
        ("factors:\n  a: {values: 1, source: {url: {url: x}}}\n" + PROBES, "2:32", "needs the key 'sha256'"),
        ("factors:\n  a: {values: 1, source: {path: b/{version}}}\n" + PROBES, "2:35", "quote"),
        ("factors:\n  device: null\n" + PROBES, "2:3", "Write none"),
        (FACTORS + "probes:\n- run: x\n  timout: 1s\n", "4:3", "Did you mean 'timeout'"),
        (FACTORS + "probes:\n- run: x\n  timeout: soon\n", "4:12", "not a duration"),
        (FACTORS + "probes:\n- run: x\n  fails_with: 'a('\n", "4:15", "not a regular expression"),
        (FACTORS + "probes:\n- run: [x]\n", "3:8", "not a list"),
        (FACTORS + "probes:\n- name: x\n", "3:3", "needs the key 'run'"),
        (FACTORS + "probes:\n- {run: x, metric: {time: wal}}\n", "3:27", "Did you mean 'wall'"),
        (FACTORS + "probes:\n- {run: x, metric: {time: cpu, tolerance: 5}}\n", "3:43", "ambiguous"),
        (FACTORS + "probes:\n- {run: x, inputs: [gone.cpp]}\n", "3:21", "does not exist"),
        (FACTORS + PROBES + "baseline: {env.B: 1}\n", "3:12", "Did you mean 'env.A'"),
        (FACTORS + PROBES + "container: {packages: ['a; b']}\n", "3:24", "not the name of a package"),
        (FACTORS + PROBES + "name: ../up\n", "3:7", "no '/'"),
        (FACTORS + PROBES + "format: 2\n", "3:9", "Upgrade"),
        (FACTORS + PROBES + "---\na: b\n", "4:1", "second YAML document"),
        (FACTORS, "1:1", "no probes"),
        ("", "1:1", "a matrix is a mapping"),
        ("a: \x07", "1:4", "control character"),
        ("a: !!python/object:os.system x", "1:4", "not supported"),
    ],
)
def test_a_mistake_is_placed_and_named(text, place, words):
    said = refusal(text)
    assert said.startswith(f"m.yaml:{place}: "), said
    assert words in said


def test_limits_are_stated(tmp_path):
    laughs = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
    assert "limit of 500,000 entries" in refusal(laughs)
    assert "limit of 32 levels" in refusal("a: " + "[" * 100_000)
    assert "limit of 5000 factors" in refusal("factors:\n" + "".join(f"  env.A{n}: 1\n" for n in range(5001)) + PROBES)
    assert "limit of 10,000 values" in refusal(f"factors: {{env.A: {list(range(10_001))}}}\n{PROBES}")
    (tmp_path / "m.yaml").write_text("#" * (matrix.MAX_BYTES + 1))
    with pytest.raises(InputError, match="limit of 4 MiB"):
        matrix.load(tmp_path / "m.yaml")


def test_no_mangled_matrix_ends_in_anything_but_an_input_error():
    chance = random.Random(1)
    pieces = re.findall(r"[\w.$/-]+|\s+|.", EVERYTHING)
    extras = [
        "null",
        "[]",
        "{}",
        "[[a]]",
        "{a: b}",
        "{name: null}",
        "''",
        "*x",
        "&x ",
        "<<",
        "..",
        "\t",
        "é",
        "~x",
        "?",
    ]
    accepted = 0
    for _ in range(4000):
        mangled = list(pieces)
        for _ in range(chance.randint(1, 2)):
            mangled[chance.randrange(len(mangled))] = chance.choice(chance.choice([pieces, extras, [""]]))
        with suppress(InputError):
            matrix.parse("".join(mangled), Path("m.yaml"))
            accepted += 1
    assert 100 < accepted < 3900
