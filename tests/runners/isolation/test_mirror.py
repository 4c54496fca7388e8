"""Whatever a trial does to a mirror, the next finds it as its source is, and the source is never written to."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from bisect_env import files
from bisect_env.outside import clear_outside
from bisect_env.runners.isolation import Isolation, listing
from bisect_env.runners.isolation.mirror import Mirror

NAMES = st.sampled_from(["a", "b", "a/a", "a/b", "b/a", "a/a/a"])
CHANGES = st.lists(st.tuples(st.sampled_from(["write", "folder", "remove", "link", "shut"]), NAMES), max_size=6)


def change(folder, changes, link_to):
    for kind, name in changes:
        path = folder / name
        if path.resolve() != path and not (
            path.is_symlink() and kind == "remove" and path.parent.resolve() == path.parent
        ):
            continue
        with suppress(OSError):
            if kind == "write":
                with path.open("a") as file:
                    file.write("x")
            elif kind == "folder":
                path.mkdir()
            elif kind == "shut":
                path.chmod(0o700)
            else:
                files.remove(path)
                if kind == "link":
                    path.symlink_to(link_to)


def content(folder):
    return {
        name: (it.st_mode, (folder / name).read_text() if it.st_mode >> 12 == 8 else None)
        for name, it in files.walk(folder)
    }


@given(st.lists(st.tuples(CHANGES, CHANGES), min_size=1, max_size=4))
def test_a_mirror_returns_to_its_source(rounds):
    with tempfile.TemporaryDirectory() as top:
        source, mirror = Path(top, "source").resolve(), Mirror(Path(top, "mirror").resolve())
        source.mkdir()
        mirror.source = source
        for by_user, by_trial in rounds:
            change(source, [it for it in by_user if it[0] != "shut"], "elsewhere")
            before = content(source)
            mirror.copied = list(listing.survey(source))
            mirror.fill({})
            assert content(mirror.path) == before
            change(mirror.path, by_trial, source)
            mirror.empty(lambda *_: None)
            assert content(source) == before


def test_a_link_that_a_build_made_leads_no_copy_into_the_users_folder(tmp_path):
    for name in ("source/out", "precious", "built"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "source/out/file").touch()
    (tmp_path / "built/out").symlink_to(tmp_path / "precious")
    Mirror(tmp_path / "mirror", tmp_path / "source", ["out", "out/file"]).fill({"out": tmp_path / "built/out"})
    assert not list((tmp_path / "precious").iterdir())


def test_what_is_too_large_to_keep_is_listed(tmp_path):
    isolation, mirror = Isolation(tmp_path, tmp_path / "stage", tmp_path), Mirror(tmp_path / "stage/mirror")
    isolation.use([mirror])
    (mirror.path / "small").write_text("kept")
    (mirror.path / "checkpoint").touch()
    os.truncate(mirror.path / "checkpoint", 2**31)
    isolation.keep_trial(tmp_path / "trials", 7)
    assert [path.name for path in (tmp_path / "trials/7.files").iterdir()] == ["small"]
    assert (tmp_path / "trials/7.not-kept").read_text() == f"checkpoint\t{2**31} bytes\n"
    assert not list(mirror.path.iterdir())


def test_what_a_killed_run_left_outside_the_cache_is_found_again(tmp_path):
    outside = Isolation(tmp_path, tmp_path / "stage", tmp_path).outside(str(tmp_path))
    shutil.copy(__file__, outside)
    clear_outside(tmp_path / "stage")
    assert not outside.exists()
