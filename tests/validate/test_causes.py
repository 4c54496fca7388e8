"""What `validate` blames, on small real images that have no compiler and no Python."""

import pytest

from tests.project import changes, compile_c
from tests.validate.conftest import results
from tests.validate.images import IGC, application, as_package, small_igc

SYSTEM = "/usr/lib/x86_64-linux-gnu"
APP = "/app/main"


def only(grid):
    (cell,) = grid["cells"]
    return cell


def igc_image(images, root, folder, version, result, *flags, **options):
    application(root, small_igc(root, folder, version, result), *flags)
    return images.make(root, **options)


@pytest.fixture(scope="module")
def flagged(images):
    """Two images that differ in a variable that matters, in one that does not, in a secret and in a file."""
    current = images.make(env={"MODE": "safe", "RELEASE": "1", "HF_TOKEN": "first-secret"}, files={"/etc/motd": "1"})
    next = images.make(env={"MODE": "fast", "RELEASE": "2", "HF_TOKEN": "second-secret"}, files={"/etc/motd": "2"})
    return current, next


def test_a_variable_is_named_and_its_remedy_proved_and_no_secret_gets_out(flagged, validate, tmp_path, cache):
    grid = validate(*flagged, "--out", "out", probes=['env; test "$MODE" = safe'], code=1)
    cell = only(grid)
    assert changes(cell["report"]) == [("env.MODE", "safe", "fast")]
    assert cell["remedy"]["proved"]
    assert cell["remedy"]["pins"][0]["lines"] == ['ENV MODE="safe"']
    assert {cell["report"]["factors"][name] for name in ("image", "env.RELEASE", "env.HF_TOKEN")} == {"cleared"}
    written = {file.suffix: file.read_text() for file in (tmp_path / "out").glob("report.*")}
    assert written.keys() == {".txt", ".md", ".json", ".xml", ".html"}
    assert "HF_TOKEN=***" in written[".json"]
    for text in written.values():
        assert "-secret" not in text
        assert "env.MODE" in text
        assert "kernel and firmware were not tested" in text


@pytest.mark.slow
def test_a_fix_passes_the_gate_and_a_failure_on_both_images_does_not(flagged, validate):
    probes = [{"name": "mended", "run": 'test "$MODE" = fast'}, {"name": "broken", "run": "exit 7"}]
    grid = validate(*flagged, probes=probes, code=3)
    assert results(grid) == {("none", "mended"): "fix", ("none", "broken"): "not-tested"}
    assert changes(grid["cells"][0]["report"]) == [("env.MODE", "fast", "safe")]


@pytest.mark.parametrize(
    "run",
    ['test "$MODE" = safe || exit 125', 'test "$MODE" = safe && exit 1; exit 2'],
    ids=["cannot run on the next image", "fails another way on the next image"],
)
def test_what_was_not_compared_does_not_pass(flagged, validate, run):
    cell = only(validate(*flagged, probes=[run], code=3))
    assert (cell["result"], cell["required"]) == ("not-tested", True)
    assert "next image" in cell["reason"]


@pytest.mark.slow
def test_a_file_with_the_same_size_and_time_in_both_is_named_and_no_bystander(images, validate, tmp_path):
    current, next = (
        igc_image(images, tmp_path / limit, SYSTEM, version, 0, files={"/etc/limit": limit}, env={"RELEASE": limit})
        for version, limit in (("2.10.1", "1"), ("2.11.7", "2"))
    )
    probes = [{"name": "p", "run": f"{APP} && grep -q 1 /etc/limit"}, {"name": "absent", "run": "exit 125"}]
    cell, absent = validate(current, next, probes=probes, code=1)["cells"]
    assert changes(cell["report"]) == [("file./etc/limit", current, next)]
    assert cell["report"]["factors"]["igc"] == cell["report"]["factors"]["env.RELEASE"] == "cleared"
    assert cell["remedy"]["proved"]
    assert absent["result"] == "not-tested"  # and 1 beat 3


def test_a_component_is_swapped_under_an_rpath_and_pinned_for_apt(images, validate, tmp_path):
    def image(folder, version, result):
        package = as_package("libigc2", f"{version}-1", f"{folder}/{IGC}", f"{folder}/libigc.so.{version}")
        rpath = f"-Wl,--disable-new-dtags,-rpath,{folder}"
        return igc_image(images, tmp_path / version, folder, version, result, rpath, run=package)

    cell = only(validate(image("/opt/a/lib", "2.10.1", 0), image("/opt/b/lib", "2.11.7", 1), probes=[APP], code=1))
    assert changes(cell["report"]) == [("igc", "2.10.1", "2.11.7")]
    assert cell["report"]["factors"]["image"] == "cleared"
    assert cell["remedy"]["proved"]
    (line,) = cell["remedy"]["pins"][0]["lines"]
    assert "--allow-downgrades libigc2=2.10.1-1 && apt-mark hold libigc2" in line


@pytest.mark.slow
def test_a_fault_in_a_library_that_a_component_links_is_not_laid_to_the_component(images, validate, tmp_path):
    def image(version, result):
        root = tmp_path / version
        source = f"int other(void) {{ return {result}; }}"
        helper = compile_c(source, root / SYSTEM[1:] / "libhelper.so.1", "-shared", "-Wl,-soname,libhelper.so.1")
        application(root, small_igc(root, SYSTEM, version, None, helper, body="other()"))
        return images.make(root)

    cell = only(validate(image("2.10.1", 0), image("2.11.7", 1), probes=[APP], code=1))
    assert [factor for factor, *_ in changes(cell["report"])] == [f"file.{SYSTEM}/libhelper.so.1"]


@pytest.mark.slow
def test_a_search_path_is_a_factor_where_it_means_the_same_in_both_images(images, validate, tmp_path):
    current = igc_image(images, tmp_path / "root", "/opt/a/lib", "2.10.1", 0, env={"LD_LIBRARY_PATH": "/opt/a/lib"})
    next = images.make(tmp_path / "root", files={"/etc/motd": "2"})
    cell = only(validate(current, next, probes=[APP], code=1))
    assert changes(cell["report"]) == [("env.LD_LIBRARY_PATH", "/opt/a/lib", None)]
    assert cell["remedy"]["proved"]


@pytest.mark.slow
def test_a_variable_that_only_follows_a_moved_file_is_not_blamed(images, validate, tmp_path):
    current = images.make(env={"CONFIG": "/etc/old.conf"}, files={"/etc/old.conf": "good"})
    next = images.make(env={"CONFIG": "/etc/new.conf"}, files={"/etc/new.conf": "bad"})
    cell = only(validate(current, next, "--out", "out", probes=['grep -q good "$CONFIG" || exit 1'], code=1))
    assert changes(cell["report"]) == [("image", current, next)]
    assert cell["remedy"] is None
    text = (tmp_path / "out" / "report.txt").read_text()
    assert "it lies in the rest of the image" in text
    assert "- /etc/old.conf: removed" in text


@pytest.mark.slow
def test_a_variable_that_the_tool_sets_too_is_still_compared(images, validate):
    current, next = images.make(), images.make(env={"SYCL_CACHE_PERSISTENT": "1"})
    cell = only(validate(current, next, probes=['test "$SYCL_CACHE_PERSISTENT" != 1'], code=1))
    assert changes(cell["report"]) == [("env.SYCL_CACHE_PERSISTENT", None, "1")]


@pytest.mark.slow
def test_two_causes_are_both_held_back(images, validate):
    current, next = images.make(env={"A": "0", "B": "0"}), images.make(env={"A": "1", "B": "1"})
    cell = only(validate(current, next, probes=['test "$A$B" = 00'], code=1))
    assert sorted(pin["factor"] for pin in cell["remedy"]["pins"]) == ["env.A", "env.B"]
    assert cell["remedy"]["proved"]


@pytest.mark.slow
def test_a_waiver_lets_its_regression_through_until_its_last_day(flagged, validate, tmp_path):
    (tmp_path / "accept.yaml").write_text("- {probe: p, cause: env.MODE, reason: ticket 12, until: 2999-01-01}")
    cell = only(validate(*flagged, "--accept", "accept.yaml", probes=['test "$MODE" = safe']))
    assert (cell["result"], cell["waiver"]) == ("accepted", {"reason": "ticket 12", "until": "2999-01-01"})


def test_images_that_hold_nothing_known_do_not_pass_the_default_suite(flagged, validate):
    assert "--probes" in only(validate(*flagged, "--device", "virtual:b70", code=3))["reason"]


@pytest.mark.slow
def test_a_lost_search_path_is_found_though_lifting_a_component_would_hide_it(images, validate, tmp_path):
    current = igc_image(images, tmp_path / "a", "/opt/a/lib", "2.10.1", 0, env={"LD_LIBRARY_PATH": "/opt/a/lib"})
    next = igc_image(images, tmp_path / "b", "/opt/a/lib", "2.11.7", 0)
    cell = only(validate(current, next, probes=[APP], code=1))
    assert changes(cell["report"]) == [("env.LD_LIBRARY_PATH", "/opt/a/lib", None)]
    assert (cell["reason"], cell["remedy"]["proved"]) == (None, True)


@pytest.mark.slow
def test_changes_that_work_only_together_are_held_back_together(images, validate):
    current, next = images.make(env={"A": "0", "B": "0"}), images.make(env={"A": "1", "B": "1"})
    cell = only(validate(current, next, probes=['test "$A" = "$B" || exit 125; exit "$A"'], code=1))
    assert (cell["report"]["causes"], cell["report"]["tied"]) == ([], [["env.A", "env.B"]])
    assert [pin["factor"] for pin in cell["remedy"]["pins"]] == ["env.A", "env.B"]
    assert cell["remedy"]["proved"]
