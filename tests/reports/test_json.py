import json
import re

from bisect_env.reports import render, stream
from tests.machine import ROOT
from tests.reports import samples


def parsed(report):
    return json.loads(render(report, "json"), parse_constant=lambda name: 1 / 0)


def keys(value):
    """Every key of the format, less those that are the user's names."""
    if isinstance(value, list):
        return {key for item in value for key in keys(item)}
    if not isinstance(value, dict):
        return set()
    named = {"stack", "baseline", "candidate", "remarks", "facts", "layers", "system", "checks", "parameters"}
    inner = (item for key, item in value.items() if key not in named and (key != "factors" or isinstance(item, list)))
    return {*value, *keys(list(inner))}


def test_an_attributed_run_has_the_promised_shape():
    report = parsed(samples.b70())
    (probe,) = report["probes"]
    assert (report["format"], report["name"], report["state"]) == (1, "story", "finished")
    assert report["virtual"] == [{"device": "virtual:b70", "cannot_show": "wrong results, speed, kernel faults"}]
    said = {"conclusion": "attributed", "reason": None, "next": None, "baseline": "fail", "candidate": "pass"}
    assert probe.items() >= {**said, "bug": "exit 1", "tied": []}.items()
    assert probe["causes"][0]["confidence"] == 0.99
    change = {"factor": "libsycl", "passing": "2026.0.0", "failing": "2025.3.3", "untestable": [], "pair": [6, 4]}
    assert probe["causes"][0]["changes"][0].items() >= {**change, "with": ["Unified Runtime"], "effect": None}.items()
    assert probe["never_varied"][-1] == {"name": "glibc", "value": "2.39"}
    trial = probe["trials"][3]
    assert trial.items() >= {"id": 4, "outcome": "fail", "reason": "exit 1", "metric": None}.items()
    assert list(trial["stack"]) == list(probe["factors"]) == ["libsycl", "igc", "compute-runtime", "image", "device"]
    assert trial["witness"].items() >= {"host": "1f2e", "gpu": None, "kernel": "6.17.8", "firmware": None}.items()
    library = {"path": "$ROOT/lib/libsycl.so", "sha256": samples.sha("2025.3.3"), "owner": "libsycl"}
    assert trial["witness"]["libraries"][0] == library


def test_no_key_is_left_out_when_there_is_nothing_to_say():
    full, bare = parsed(samples.b70()), parsed(samples.inconclusive())
    assert list(bare) == list(full)
    assert list(bare["probes"][0]) == list(full["probes"][0])
    assert keys(bare["probes"][0]["trials"]) == keys(full["probes"][0]["trials"])
    assert (bare["virtual"], bare["probes"][0]["tied"]) == ([], [["igc", "gmmlib"]])


def test_an_effect_has_its_interval():
    change = parsed(samples.sweep())["probes"][0]["causes"][0]["changes"][0]
    assert change["effect"] == {"ratio": 3.8, "low": 3.1, "high": 4.6}


def test_a_metric_that_json_cannot_hold_is_null():
    story = samples.Story({"app": ["1", "2"]})
    story.trial({}, "pass", metric=float("inf"))
    assert parsed(story.report(conclusion="inconclusive"))["probes"][0]["trials"][0]["metric"] is None


def test_a_long_run_comes_in_small_pieces():
    pieces = list(stream(samples.long_run(1000), "json"))
    assert max(map(len, pieces)) < 20_000
    assert len(json.loads("".join(pieces))["probes"][0]["trials"]) == 1000


def test_the_reference_names_every_key():
    documented = set(re.findall(r"\w+", " ".join(re.findall("`[^`\n]+`", (ROOT / "docs" / "json.md").read_text()))))
    assert keys([parsed(samples.b70()), parsed(samples.sweep())]) - documented == set()
