import pytest
from junitparser import Error, Failure, JUnitXml, Skipped

from bisect_env.reports import render
from tests.reports import samples


@pytest.mark.parametrize(
    ("report", "results", "counts"),
    [
        (samples.b70(), [Failure], (1, 0, 0)),
        (samples.no_difference(), [], (0, 0, 0)),
        (samples.inconclusive(), [Error], (0, 1, 0)),
        (samples.inconclusive("paused"), [Skipped], (0, 0, 1)),
    ],
)
def test_each_probe_is_a_test_case_with_its_conclusion(report, results, counts):
    (suite,) = JUnitXml.fromstring(render(report, "junit").encode())
    (case,) = suite
    assert (suite.name, case.name) == ("story", report.probes[0].name)
    assert [type(result) for result in case.result] == results
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == (1, *counts)
