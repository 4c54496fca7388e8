"""Which trials may be compared, and the verdicts that rest on witnesses."""

from dataclasses import replace

import pytest

from bisect_env.model.trial import BUILD, LayerWitness, Library, Witness
from tests.search.planted import cause, flaky, plan_of, run

LIBC = Library("/lib/libc.so.6", "c" * 64, "image")
BASE = Witness(
    host="one", gpu="0xe223", kernel="6.17.8", module="xe", parameters={"guc": "1"}, firmware="70.1", image="host",
    glibc="2.39", build="b", build_key="k", inputs="i", libraries=(LIBC,), checks={"host.bios": "0"},
    layers={"held": LayerWitness("1.2.3", "h")},
)  # fmt: skip


def flipping(name, **changes):
    """A run in which the result flips with `name`, and the witness has `changes` on the failing side."""
    plan = plan_of({name: 2, "held": 1, "host.bios": 1})
    return run(plan, lambda at: at[name], witness=lambda at: replace(BASE, **changes) if at[name] else BASE)


@pytest.mark.parametrize(
    "changes",
    [
        {"host": "two"},
        {"gpu": "0xe211"},
        {"kernel": "6.18.0"},
        {"module": "i915"},
        {"parameters": {"guc": "2"}},
        {"firmware": "70.2"},
        {"image": "sha256:1"},
        {"build": "other"},
        {"inputs": "edited"},
        {"checks": {"host.bios": "1"}},
        {"layers": {"held": LayerWitness("1.2.3", "altered")}},
        {"libraries": (replace(LIBC, sha256="d" * 64),)},
        {"libraries": (replace(LIBC, path="/opt/libc.so.6", sha256="d" * 64),)},
    ],
)
def test_trials_that_differ_in_anything_else_never_pair(changes):
    finding = flipping("a", **changes).finding
    assert (finding.conclusion, finding.causes, finding.factors["a"]) == ("inconclusive", (), "unknown")


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("image", {"image": "sha256:1", "glibc": "2.41", "libraries": (replace(LIBC, sha256="d" * 64),)}),
        ("device", {"gpu": "0x56a0", "module": "i915", "firmware": "70.2"}),
        ("kernel-driver", {"kernel": "6.18.0", "module": "i915", "parameters": {"guc": "2"}, "firmware": "70.2"}),
        ("host.guc", {"firmware": "70.2", "parameters": {"guc": "2"}}),
        ("a", {"build": "other", "build_key": "other"}),
        ("a", {"libraries": (LIBC, Library("/tmp/jit.so", "e" * 64, BUILD, scratch=True))}),
        ("env.DRIVER", {"libraries": (replace(LIBC, path="/opt/libc.so.6", sha256="d" * 64),)}),
    ],
)
def test_what_the_changed_factor_owns_or_rebuilds_may_differ(name, changes):
    assert flipping(name, **changes).causes == {cause(**{name: (0, 1)})}


def test_a_held_file_that_changes_in_mid_run_is_named_with_both_hashes_and_ends_the_run():
    clock = iter(range(1000))
    upgraded = replace(BASE, libraries=(replace(LIBC, sha256="d" * 64),), layers={}, checks={})
    before = replace(upgraded, libraries=(LIBC,))
    finding = run(
        plan_of({"a": 500}), lambda at: at.a >= 9, witness=lambda at: upgraded if next(clock) > 2 else before
    ).finding
    assert finding.conclusion == "inconclusive"
    assert all(text in finding.reason for text in (LIBC.path, "c" * 12, "d" * 12))
    assert [each.outcome for each in finding.trials[3:]] == ["untestable"] * 4


def test_an_entry_on_one_side_is_shown_and_keeps_the_pair():
    (change,) = flipping("a", libraries=(LIBC, Library("/lib/libunwind.so.8", "u", "image"))).finding.causes[0].changes
    assert change.one_sided == ("only the failing trial loaded /lib/libunwind.so.8 (image)",)


def test_parts_and_a_rebuild_are_co_changes():
    def witness(at):
        layer = LayerWitness(str(at.a), str(at.a), parts={"Unified Runtime": f"0.{at.a}", "umf": "1"})
        loaded = Library(f"$BISECT_ENV_A_ROOT/lib/libsycl.so.{8 + at.a}", str(at.a), "a")
        return Witness(build=f"b{at.a}", build_key=f"k{at.a}", layers={"a": layer}, libraries=(loaded,))

    (change,) = run(plan_of({"a": 2}), lambda at: not at.a, witness=witness).finding.causes[0].changes
    assert change.co_changes == ("Unified Runtime", "probe binary")
    assert change.details == ("Unified Runtime 0.0 -> 0.1", "probe rebuilt, libsycl.so.8 -> .so.9")
    assert change.one_sided == ()


@pytest.mark.parametrize(
    ("name", "witness"),
    [
        ("build.FLAGS", lambda at: Witness(build="same", build_key=str(at["build.FLAGS"]))),
        ("a", lambda at: Witness(layers={"a": LayerWitness(str(at.a), "same")})),
    ],
)
def test_a_change_that_never_reached_the_probe_is_no_cause_however_the_results_fall(name, witness):
    for fault in (lambda at: at[name], flaky(lambda at: True, 0.5, 1), lambda at: False):
        finding = run(plan_of({name: 2}), fault, witness=witness).finding
        assert (finding.causes, finding.factors) == ((), {name: "inert"})


@pytest.mark.parametrize(
    ("library_only", "loaded", "built_against", "verdict"),
    [
        (True, False, False, "inert"),
        (True, True, False, "cleared"),
        (True, False, True, "cleared"),
        (False, False, False, "cleared"),
    ],
)
def test_a_library_is_inert_unless_it_was_loaded_or_changed_the_build(library_only, loaded, built_against, verdict):
    def witness(at):
        return Witness(
            build=f"{at.a} {at.igc * built_against}",
            build_key=f"{at.a} {at.igc}",
            layers={"igc": LayerWitness(str(at.igc), str(at.igc), library_only)},
            libraries=(Library("$BISECT_ENV_IGC_ROOT/libigc.so", str(at.igc), "igc"),) * loaded,
        )

    finding = run(plan_of({"a": 4, "igc": 2}), lambda at: at.a >= 2, witness=witness).finding
    assert finding.factors == {"a": "cause", "igc": verdict}


def test_never_varied_has_real_values_and_what_the_matrix_never_named():
    plan = plan_of({"a": 2, "held": 1, "kernel-driver": 1, "device": 1, "host.bios": 1})
    finding = run(plan, lambda at: at.a, witness=lambda at: replace(BASE, system={"libsycl": "2025.3.2"})).finding
    assert dict(finding.never_varied) == {
        "held": "1.2.3",
        "kernel-driver": "xe@6.17.8",
        "device": "0xe223",
        "host.bios": "0",
        "libsycl": "2025.3.2",
        "firmware": "70.1",
        "glibc": "2.39",
    }
