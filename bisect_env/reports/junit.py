"""The `junit` format: one test case for each probe."""

from collections.abc import Iterable, Iterator
from typing import Any

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from bisect_env.model.report import Finding, Report
from bisect_env.reports import outline, sentences, terminal
from bisect_env.reports.evidence import Evidence
from bisect_env.reports.text import plain


def case(finding: Finding, report: Report) -> Any:
    """A cause is a failure. Inconclusive is an error, or skipped while its answer is still to come."""
    evidence = Evidence(finding, report.plan)
    text = terminal.write([*terminal.finding(evidence, None), *outline.cautions(report), *outline.setting(report)])
    seconds = sum(judged.trial.observation.wall for judged in finding.trials)
    found = TestCase(plain(finding.name), plain(report.plan.name), round(seconds, 3))
    found.system_out = text
    if finding.conclusion != "no-difference":
        unanswered = Skipped if _pending(finding, report) else Error
        bugs = sentences.bugs(evidence)
        if len(bugs) > 1:
            bugs = [said for cause in finding.causes for said in sentences.with_bug(evidence, cause)]
        message = plain(" ".join(filter(None, (sentences.headline(evidence), finding.reason, *bugs))))
        result = (Failure if finding.conclusion == "attributed" else unanswered)(message, finding.conclusion)
        result.text = text
        found.result = [result]
    return found


def _pending(finding: Finding, report: Report) -> bool:
    """A run that broke off with trials and no pass may have broken off because of them."""
    outcomes = {judged.outcome for judged in finding.trials}
    return report.state == "paused" or (report.state == "interrupted" and ("pass" in outcomes or not outcomes))


def stream(report: Report) -> Iterator[str]:
    suite = TestSuite(plain(report.plan.name))
    suite.add_property("state", report.state)
    for name, limit in outline.virtual(report.plan).items():
        suite.add_property("virtual", plain(f"{name} cannot show {limit}"))
    suite.add_testcases([case(finding, report) for finding in report.probes])
    yield write([suite])


def write(suites: Iterable[Any]) -> str:
    document: Any = JUnitXml("bisect-env")
    for suite in suites:
        document.append(suite)  # add_testsuite would compare it with every suite before it
    document.update_statistics()
    return f'<?xml version="1.0" encoding="utf-8"?>\n{document.tostring().decode()}\n'
