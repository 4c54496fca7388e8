"""A GitHub on loopback, and the way from a report to its plan."""

import pytest

from bisect_env import matrix, plan
from bisect_env.bugreport import pasted, proposal
from tests.sources.server import serve


@pytest.fixture
def github(monkeypatch):
    """It answers at once, and has nothing until a test adds a page."""
    with serve() as site:
        monkeypatch.setenv("GITHUB_API_URL", site.url)
        yield site


@pytest.fixture
def drafted(sysroot):
    """A report's matrix as text."""
    return lambda report: matrix.dump(proposal.matrix(pasted.read(report), "report"))


@pytest.fixture
def planned(drafted, cache, tmp_path, github):
    """The plan that a report's matrix resolves to. GitHub refuses, so the catalog's table lists Intel's drivers."""
    for repository in ("intel/compute-runtime", "intel/intel-graphics-compiler", "oneapi-src/level-zero", "intel/llvm"):
        github.pages[f"/repos/{repository}/releases"] = lambda request: (403, {}, b"rate limit")
    return lambda report: plan.resolve(matrix.parse(drafted(report), tmp_path / "m.yaml"), cache=cache, dry=True)
