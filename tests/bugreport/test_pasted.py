"""Reading facts out of pasted reports."""

import random
import re

import pytest

from bisect_env import files
from bisect_env.bugreport import pasted
from tests.bugreport.samples import SAMPLES, WHOLE, damaged


def facts(text):
    return pasted.facts(pasted.read(text))


def each_line(prefix):
    return lambda text: "".join(prefix + line for line in text.splitlines(keepends=True))


SAVED = {
    "with CRLF": lambda text: text.replace("\n", "\r\n"),
    "quoted": each_line("> "),
    "quoted twice, tightly": each_line(">>"),
    "in a code fence": lambda text: f"```text\n{text}```\n",
    "quoted in a fence with CRLF": lambda text: each_line("> ")(f"~~~\n{text}~~~\n").replace("\n", "\r\n"),
    "from a CI log": each_line("2026-01-20T03:12:44.1000311Z "),
    "indented as code": each_line("    "),
    "with trailing blanks": lambda text: text.replace("\n", "  \n"),
    "with no-break spaces": lambda text: text.replace(" ", "\u00a0"),
    "with colours": lambda text: re.sub(r"(intel|igc)", "\x1b[01;31m\x1b[K\\1\x1b[m\x1b[K", text),
    "with tabs expanded": lambda text: text.replace("\t", "    "),
    "as UTF-16": lambda text: files.decode(text.encode("utf-16")),
    "with a byte-order mark": lambda text: files.decode(text.encode("utf-8-sig")),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLES)
def test_a_report_gives_its_facts_however_it_was_saved(name):
    text, expected = SAMPLES[name]
    assert facts(text) == expected
    assert {how: found for how, save in SAVED.items() if (found := facts(save(text))) != expected} == {}


def test_forms_mixed_in_one_text_add_up():
    parts = ("uname -a", "pip list", "lspci -nnk among other devices", "apt list", "os-release and lsb_release")
    for seed in range(5):
        order = random.Random(seed).sample(parts, len(parts))
        expected = {key: value for name in parts for key, value in SAMPLES[name][1]["bad"].items()}
        for joint in ("", "\n", "\nHere is more output:\n"):
            assert facts(joint.join(SAMPLES[name][0] for name in order)) == {"good": {}, "bad": expected}


@pytest.mark.parametrize("name", ["apt list", "pacman -Q and -Qs", "xpu-smi on xe", "llama.cpp", "a Dockerfile"])
@pytest.mark.parametrize(
    ("good", "bad"),
    [("## Working", "## Broken"), ("Good:", "Bad:"), ("**PASS**", "**FAIL**"), ("== good ==", "== bad ==")],
)
def test_any_form_takes_the_side_of_its_heading(name, good, bad):
    (text, labels), (other, others) = SAMPLES[name], SAMPLES["dpkg with legacy and current drivers side by side"]
    expected = {"good": labels["bad"], "bad": others["bad"]}
    assert facts(f"{good}\n{text}\n{bad}\n{other}") == expected
    assert facts(f"{bad}\n\n{other}\n{good}\n\n{text}") == expected


def test_letter_case_does_not_matter_in_prose():
    text, expected = WHOLE["prose"]
    assert facts(text.upper()) == facts(text.lower()) == expected


def test_each_fact_knows_its_line():
    reading = pasted.read(
        "Title\r\n\r\n> ```\r\n> Kernel: 6.8.0-45-generic\r\nIt works with\r\n\r\nIGC 2.10.8 is fine."
    )
    assert (reading.bad["kernel-release"].line, reading.good["igc"].line) == (4, 7)


def test_claims_that_contradict_each_other_are_named_and_left_out():
    reading = pasted.read("Driver: 25.13.33276.16\nDriver: 25.18.33578.6\n")
    assert reading.bad == {}
    assert "25.13.33276.16 (line 1), 25.18.33578.6 (line 2)" in reading.doubts[0]


SHAPES = {
    "libsycl": r"20\d\d\.\d(\.\d)?|nightly-\d{4}-\d\d-\d\d",
    "compute-runtime": r"\d\d\.\d\d(\.\d{5}(\.\d+)?)?",
    "kernel-release": r"\d\.\d+[\w.+~-]*",
    "kernel-module": "i915|xe",
    "pci-id": "0x[0-9a-f]{4}",
    "os": r"[a-z!_ ]+[\d.]*",
}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_damaged_reports_give_only_well_formed_facts(seed):
    rng = random.Random(seed)
    for text in (damaged(rng) for _ in range(200)):
        reading = pasted.read(text)
        for key, fact in (*reading.good.items(), *reading.bad.items()):
            assert re.fullmatch(SHAPES.get(key, r"[a-z\d.-]+"), fact.value, re.ASCII), text
            assert 1 <= fact.line <= text.count("\n") + 1, text


def test_what_stands_before_within_and_after_a_long_log_is_found_on_its_line():
    log = "".join(f"[{n}] sycl: kernel {n % 7} on the level_zero driver took {n % 30}.25 ms\n" for n in range(3000))
    reading = pasted.read(f"IGC 2.10.8 works.\n{log}ii  libze1  1.21.9  amd64  loader\n{log}\nIGC 2.11.7 hangs.\n")
    assert reading.good == {"igc": pasted.Fact("2.10.8", 1)}
    assert reading.bad == {"level-zero": pasted.Fact("1.21.9", 3002), "igc": pasted.Fact("2.11.7", 6004)}


def test_random_bytes_give_no_facts():
    assert facts(files.decode(random.Random(1).randbytes(20_000))) == {"good": {}, "bad": {}}
