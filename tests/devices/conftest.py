import pytest

from tests.devices.sysroot import Sysroot


@pytest.fixture
def sysroot(tmp_path_factory, monkeypatch):
    made = Sysroot(tmp_path_factory.mktemp("sysroot"))
    monkeypatch.setenv("BISECT_ENV_SYSROOT", str(made.folder))
    return made
