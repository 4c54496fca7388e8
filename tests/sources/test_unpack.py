import io
import os
import random
import tarfile
import zipfile

import pytest
import zstandard

from bisect_env.errors import InputError
from bisect_env.model.source import PathSource
from bisect_env.store import unpack
from tests.sources import made

FILES = {"lib/a.txt": b"a", "share/b.txt": os.urandom(50_000)}


@pytest.fixture
def unpacked(store, tmp_path):
    def layer(content, name="archive.tar"):
        (tmp_path / name).write_bytes(content)
        return made.get(store, "app", PathSource(str(tmp_path / name)), "1")

    return layer


def test_every_kind_of_archive_of_the_same_files_gives_the_same_layer(unpacked):
    archives = [made.tar(FILES, compression) for compression in ("", "gz", "xz", "bz2")]
    archives += [zstandard.compress(archives[0]), made.zipped(FILES)]
    archives += [made.deb("app", "1", FILES, compression=compression) for compression in ("gzip", "xz", "zstd", "none")]
    archives.append(made.tar({f"app-1.0/{path}": content for path, content in FILES.items()}))
    layers = [unpacked(content) for content in archives]
    assert len({layer.digest for layer in layers}) == 1
    assert layers[0].files == {path: made.sha256(content) for path, content in FILES.items()}


@pytest.mark.parametrize("pack", [made.tar, made.zipped])
@pytest.mark.parametrize("name", ["../outside", "lib/../../outside", "{tmp}/outside"])
def test_a_name_that_leads_out_is_refused(unpacked, tmp_path, empty_cache, pack, name):
    with pytest.raises(InputError, match="leads out of its layer"):
        unpacked(pack({**FILES, name.format(tmp=tmp_path): b"x"}))
    assert not [*tmp_path.rglob("outside"), *empty_cache.parent.rglob("outside")]


@pytest.mark.parametrize("target", ["{tmp}", "../../../../../../../../../..{tmp}", "door"])
def test_nothing_is_written_through_a_link_that_leads_out(unpacked, tmp_path, target):
    with pytest.raises(InputError, match="below a link"):
        unpacked(made.tar({**FILES, "door": target.format(tmp=tmp_path), "door/outside": b"x"}))
    assert not (tmp_path / "outside").exists()


def test_a_hard_link_cannot_bring_in_a_file_from_outside(unpacked, tmp_path):
    (tmp_path / "secret").write_text("secret")
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        member = tarfile.TarInfo("copy")
        member.type, member.linkname = tarfile.LNKTYPE, str(tmp_path / "secret")
        archive.addfile(member)
    with pytest.raises(InputError):
        unpacked(out.getvalue())


def test_absolute_links_lead_into_the_layer_and_those_that_cannot_are_dropped(unpacked):
    layer = unpacked(
        made.tar({
            "usr/lib/real": b"x",
            "usr/bin/absolute": "/usr/lib/real",
            "usr/bin/unmerged": "/lib/real",
            "usr/bin/foreign": "/etc/passwd",
            "usr/bin/climbing": "../../../etc/passwd",
            "usr/bin/circle": "circle",
            "lib": "usr/lib",
            "lib/through": b"y",
        })
    )  # fmt: skip
    assert layer.links == {"lib": "usr/lib", "usr/bin/absolute": "../lib/real", "usr/bin/unmerged": "../lib/real"}
    assert set(layer.files) == {"usr/lib/real", "usr/lib/through"}


@pytest.mark.parametrize(
    "content",
    [
        made.tar(FILES)[:-6],
        made.tar(FILES, "xz")[:20_000],
        made.tar(FILES, "")[:1024],
        zstandard.compress(made.tar(FILES, ""))[:20_000],
        made.zipped(FILES)[:20_000],
        b"<html>Not Found</html>",
    ],
    ids=["gzip", "xz", "between members", "zstd", "zip", "no archive"],
)
def test_a_truncated_archive_is_never_a_smaller_layer(unpacked, content):
    with pytest.raises(InputError, match="is damaged"):
        unpacked(content)


def test_an_archive_beyond_the_limit_is_refused_before_it_is_unpacked(unpacked):
    member = tarfile.TarInfo("huge")
    member.size = unpack.MOST_BYTES + 1
    with pytest.raises(InputError, match="limit of 32 GiB"):
        unpacked(member.tobuf() + bytes(1024))


def test_large_members_of_a_zip_are_one_file_only_when_they_are_equal(unpacked):
    large, out = os.urandom(2**21), io.BytesIO()
    members = {"a": large, "copy": large, "other": large[:-1] + bytes([large[-1] ^ 1])}
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    assert unpacked(out.getvalue()).files == {name: made.sha256(content) for name, content in members.items()}


@pytest.mark.parametrize("damage", ["checksum", "size", "length", "bytes"])
def test_a_large_member_of_a_zip_is_whole_or_refused(unpacked, damage):
    large, out = bytes(2**22) + random.Random(1).randbytes(2**21), io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("large", large)
    content = bytearray(out.getvalue())
    assert unpacked(content, "whole.zip").files == {"large": made.sha256(large)}
    listing = content.rindex(b"PK\x01\x02")
    at = {"checksum": listing + 16, "length": listing + 22, "size": listing + 26, "bytes": listing - 1000}[damage]
    content[at] ^= 0x20
    with pytest.raises(InputError, match="is damaged"):
        unpacked(content)


def test_a_packages_scripts_never_run(unpacked, tmp_path):
    layer = unpacked(made.deb("app", "1", FILES, script=f"touch {tmp_path}/ran"), "app.deb")
    assert set(layer.files) == set(FILES)
    assert not (tmp_path / "ran").exists()
