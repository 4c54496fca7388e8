import os

import pytest

from tests.compare.index import Index
from tests.sources.server import serve


@pytest.fixture
def index(monkeypatch, empty_cache, tmp_path_factory):
    """The only index that pip's settings name, for a shell whose Python has no packages."""
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    with serve() as site:
        made = Index(site)
        shell = made.venv(tmp_path_factory.mktemp("shell"))
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", made.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("PATH", f"{shell}/bin:{os.environ['PATH']}")
        monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        yield made
