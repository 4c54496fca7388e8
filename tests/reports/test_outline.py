"""What every format for people must say."""

from dataclasses import replace

import pytest

from bisect_env.errors import InputError
from bisect_env.model.launch import Kernel
from bisect_env.model.plan import Factor, Image, Value
from bisect_env.model.report import Finding, Report
from bisect_env.reports import FORMATS, render
from tests.reports import samples
from tests.reports.readers import FOR_PEOPLE, read

SAID = {
    samples.b70: [
        "virtual:b70 is a virtual GPU: it cannot show wrong results, speed, kernel faults.",
        "cause (with Unified Runtime; probe rebuilt, .so.8 -> .so.9)",
        "inert: never loaded by this probe",
        "libumf.so.1 only when it passes",
        "compiled, not executed",
        "aspect: no -> yes",
        "no matrix hardware on the target device",
        "Never varied, so not cleared: compute-runtime 26.14.37833.4, kernel-driver xe@6.17.8, glibc 2.39",
        "9 trials ran on the host, with no container.",
    ],
    samples.gap: ["2026.0.0 is untestable: torch needs libsycl.so.8", "xe: Engine reset: engine_class=ccs"],
    samples.sweep: ["3.8 times (95% interval 3.1 to 4.6)", "3.7 times (95% interval 3 to 4.5)"],
    samples.inconclusive: [
        "probe: inconclusive.",
        "The candidate is untestable.",
        "Next: Remove the RPATH.",
        "loaded /opt/venv/libsycl.so.8, not $ROOT/lib/libsycl.so.9",
        "Tied: igc and gmmlib",
        "libsycl is unknown",
    ],
    samples.no_difference: ["no difference. Both ends pass.", "50% is ruled out", "--sweep looks between the ends"],
}


@pytest.mark.parametrize("format", FOR_PEOPLE)
@pytest.mark.parametrize("sample", SAID)
def test_each_format_gives_the_evidence_and_its_limits(sample, format):
    text = read(sample(), format)
    assert [said for said in SAID[sample] if said not in text] == []


@pytest.mark.parametrize("format", FOR_PEOPLE)
@pytest.mark.parametrize("state", ["paused", "interrupted"])
def test_an_unfinished_run_says_so(state, format):
    assert state in read(samples.inconclusive(state), format)
    assert state not in read(samples.inconclusive(), format)


@pytest.mark.parametrize("format", FOR_PEOPLE)
def test_the_image_the_vm_and_what_was_chosen_for_the_user_are_named(format):
    story = samples.Story({"app": ["1", "2"]})
    image = Factor("image", "image", (Value("ubuntu:24.04", image=Image("sha256:" + "ab" * 32)),))
    factors = tuple(image if factor.name == "image" else factor for factor in story.plan.factors)
    story.plan = replace(story.plan, factors=factors, notes=("There is no GPU, so auto is none.",))
    story.trial({"image": "ubuntu:24.04"}, "pass")
    story.trial({"image": "ubuntu:24.04"}, "pass", kernel=Kernel("6.17.8"))
    text = read(story.report(conclusion="no-difference"), format)
    assert "in containers of the image ubuntu:24.04 (abababababab) and in a VM over the image ubuntu:24.04" in text
    assert "There is no GPU, so auto is none." in text


def test_what_only_followed_a_cause_is_not_said_to_hide_it():
    story = samples.Story({"neo": ["1", "2"], "igc": ["1", "2"]})
    change = story.change("neo", story.trial({}, "pass"), story.trial("candidate", "fail"))
    text = render(story.report([change], tied=(("neo", "igc"),), factors={"igc": "tied"}), "table")
    assert "Tied: igc moved with neo, and may be what really decides." in text


@pytest.mark.parametrize("format", FORMATS)
def test_libraries_are_listed_only_in_html_and_json(format):
    story = samples.Story({"neo": ["1", "2"]})
    seen = (
        "only the failing trial loaded /lib/libigc.so.2, /lib/libz.so.1 (igc)",
        "only the failing trial had gpu b70",
    )
    change = story.change("neo", story.trial({}, "pass"), story.trial("candidate", "fail"), one_sided=seen)
    text = render(story.report([change]), format)
    assert ("libigc.so.2" in text) == (format in ("html", "json"))
    assert "the failing trial loaded" in text
    assert "had gpu b70" in text


def test_co_changes_are_shown_of_a_pair_that_has_no_row():
    report = samples.b70()
    report = replace(report, probes=(replace(report.probes[0], rows=()),))
    assert "with Unified Runtime" in render(report, "table")
    assert "igc is inert: never loaded by this probe" in render(report, "table")


@pytest.mark.parametrize("format", FORMATS)
def test_a_run_with_no_trial_yet_still_labels_its_virtual_gpu(format):
    report = Report(samples.b70().plan, "interrupted", (Finding("probe", "inconclusive"),))
    assert "wrong results, speed, kernel faults" in render(report, format)


def test_an_unknown_format_is_refused_with_the_nearest():
    with pytest.raises(InputError) as refused:
        render(samples.b70(), "markdwn")
    assert refused.value.tip == "Did you mean 'markdown'?"
