"""A component that several builders publish, from a catalog file of the test's own."""

import json

import pytest

from bisect_env import catalog
from bisect_env.errors import InputError
from bisect_env.sources import Sources
from bisect_env.sources.builders import Setting, builder_of
from bisect_env.sources.snapshot_archive import SETTING
from tests.sources import made
from tests.sources.test_apt import signed  # noqa: F401

RELEASES = {"small": ["1.2", "1.4", "1.5"], "large": ["1.1", "1.3", "1.5", "1.7"]}


@pytest.fixture
def opened(tmp_path, monkeypatch, empty_cache, events):
    def open_with(sources):
        text = f'[components.acme]\ntitle = "Acme"\nown = ["libacme.so*"]\nsources = [{", ".join(sources)}]\n'
        made.folder(tmp_path / "catalog", {"acme.toml": text.encode()})
        monkeypatch.setenv(catalog.OWN_FOLDER, str(tmp_path / "catalog"))
        return Sources(catalog.load(), empty_cache, events.append)

    return open_with


@pytest.fixture
def two(opened, tmp_path):
    for builder, versions in RELEASES.items():
        for version in versions:
            made.folder(tmp_path / builder / version, {"origin": f"{builder} {version}".encode()})
    with opened(
        f'{{ builder = "{name}", {more} path = {{ path = "{tmp_path}/{name}/{{version}}" }} }}'
        for name, more in (("small", 'devices = ["cpu"],'), ("large", 'goes_with = ["friend-*"],'))
    ) as sources:
        yield sources


def built(sources, values):
    return [f"{builder_of(sources.known.components['acme'], it.source)} {it.name}" for it in values]


@pytest.mark.parametrize(
    ("ends", "expected"),
    [
        (("1.2", "1.5"), ["small 1.2", "small 1.4", "small 1.5"]),
        (("1.1", "1.5"), ["large 1.1", "large 1.3", "large 1.5"]),
        (("1.2", "1.7"), ["small 1.2", "large 1.3", "small 1.4", "small 1.5", "large 1.7"]),
    ],
)
def test_a_range_stays_with_one_builder_where_it_can(two, ends, expected):
    assert built(two, two.between("acme", None, *ends)) == expected


def test_so_does_a_list(two):
    assert built(two, [two.resolve("acme", None, "1.5")]) == ["small 1.5"]
    two.suit("acme", ["1.3", "1.5"], Setting())
    assert built(two, [two.resolve("acme", None, "1.5")]) == ["large 1.5"]


def test_a_builder_with_no_driver_for_the_device_is_left_out(two):
    two.suit("acme", [], Setting(devices={"cpu", "virtual"}))
    assert built(two, [two.resolve("acme", None, "1.5")]) == ["large 1.5"]
    with pytest.raises(InputError, match=r"no version 1\.4 that has a driver for this device") as caught:
        two.resolve("acme", None, "1.4")
    assert "1.3, 1.5" in caught.value.tip


def test_the_builder_that_suits_the_probes_wheels_comes_first(two):
    two.suit("acme", ["1.5"], Setting(packages={"friend-of-large"}))
    assert built(two, [two.resolve("acme", None, "1.5")]) == ["large 1.5"]


def test_a_layer_tells_its_builder(two):
    layers = [two.layer("acme", two.resolve("acme", None, version)) for version in ("1.2", "1.3")]
    assert [layer.parts for layer in layers] == [{"builder": "small"}, {"builder": "large"}]
    assert two.versions("acme") == ["1.1", "1.2", "1.3", "1.4", "1.5", "1.7"]


@pytest.mark.slow
def test_the_snapshot_archive_fills_the_gaps_between_suites(opened, site, signed, tmp_path, monkeypatch):  # noqa: F811
    """The archive's 1.10 is fetched from the day on which it came in. Its 1.9.5 was never built for amd64."""
    site.mirror(signed)
    day = "20250301T031500Z"
    for path, content in list(site.pages.items()):
        for suite in ("sid", "experimental"):
            site.pages[f"/archive/debian/{day}{path.replace('/stable/', f'/{suite}/')}"] = content
    uploads = {"1:1.9.5-1": "arm64", "1:1.10-1": "amd64", "1:1.10-1~bpo13+1": "amd64", "1:1.11~rc1-1": "amd64"}
    site.pages["/mr/binary/app/"] = json.dumps({"result": [{"binary_version": it} for it in uploads]}).encode()
    for upload, architecture in uploads.items():
        places = [{"archive_name": "debian", "first_seen": it} for it in ("20250401T000000Z", day)]
        answer = {"result": [{"architecture": architecture, "hash": "ab"}], "fileinfo": {"ab": places}}
        site.pages[f"/mr/binary/app/{upload}/binfiles"] = json.dumps(answer).encode()
    (tmp_path / "apt.conf").write_text(f'{SETTING} "{site.url}/archive/debian/@SNAPSHOTID@/";\n')
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    apt = f'packages = ["app"], repository = "{site.url}", suite = "stable", keyring = "{signed}/publisher.key"'
    with opened(
        [rf"{{ builder = 'Debian', archived = true, versions = '1\.9|2\.0.*', apt = {{ {apt} }} }}"]
    ) as sources:
        values = sources.between("acme", None, "1.9", "2.0~rc1")
        assert [it.name for it in values] == ["1.9", "1.10", "2.0~rc1"]
        layer = sources.layer("acme", values[1])
    assert (layer.folder / "usr/share/app").read_text() == "1:1.10-1"
    assert layer.parts["builder"] == "Debian"
    assert site.asked(f"/archive/debian/{day}/pool/app_1.10-1.deb")
