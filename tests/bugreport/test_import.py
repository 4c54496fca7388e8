"""The command `import`."""

import json

import yaml

from bisect_env.bugreport import pasted
from tests.bugreport.samples import FOLDER, SAMPLES, WHOLE


def test_two_machines_are_warned_of_and_their_gpus_become_a_factor(program, sysroot):
    done = program("import", stdin=SAMPLES["columns with a row of results"][0])
    assert "the two sides are different machines (pci-id 0xe211 against 0xe223" in done.stderr
    assert "# Warning: the two sides are different machines" in done.stdout
    assert yaml.safe_load(done.stdout)["factors"]["device"] == ["virtual:b60", "virtual:b70"]
    assert "different machines" not in program("import", stdin=WHOLE["prose"][0]).stdout


def test_no_command_of_a_report_reaches_the_matrix(drafted):
    text = drafted(
        "NEO 24.39 works; $(touch pwned) 24.45`touch pwned` fails\n\nNEO 24.45 fails\n"
        "Kernel: 6.8.0-1-generic\u2028probes: [{run: touch pwned}]\x85pwned: 1\n"
        "### Steps to Reproduce\n\n$ touch pwned\nexport ZE_pwned=1\n"
        "OS: Ubuntu 22.04 }, pwned: {\nii  libigc2  2.1.12-pwned  amd64  \x1b]0;pwned\x07\n"
    )
    assert "pwned" not in text and yaml.safe_load(text)["probes"] == ["kernel"]


def test_a_file_is_imported_with_no_look_up(program, github, empty_cache):
    assert "compute-runtime: ~24.39..~24.45" in program("import", FOLDER / "reports/prose.txt").stdout
    assert github.requests == [] and list(empty_cache.iterdir()) == []


def test_facts_come_from_a_file_or_standard_input_with_no_network(program, tmp_path, empty_cache):
    text, expected = WHOLE["wrapped-dpkg"]
    (tmp_path / "r\u00e9sum\u00e9 1.txt").write_bytes(text.encode("utf-16"))
    for arguments in (["r\u00e9sum\u00e9 1.txt"], ["-"], [], [FOLDER / "reports/wrapped-dpkg.txt"]):
        assert json.loads(program("import", *arguments, "--facts", stdin=text).stdout) == expected
    assert list(empty_cache.iterdir()) == []  # whatever is asked of a source is remembered there


def test_what_cannot_be_imported_is_refused_with_the_reason(program, tmp_path):
    assert "states no version" in program("import", stdin="It crashes.", code=2).stderr
    assert "cannot read the report" in program("import", "missing.txt", code=2).stderr
    huge = "x" * (pasted.LIMIT + 1)
    (tmp_path / "huge.txt").write_text(huge)
    for source in ("huge.txt", "-"):
        assert "larger than the limit of 2 MiB" in program("import", source, stdin=huge, code=2).stderr
    assert "limit of 100,000 lines" in program("import", stdin="\n" * 200_000, code=2).stderr
