"""Tells a pass that did the work from one that left it out: by skipping tests, or by doing without the GPU."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile

from bisect_env.judge import errors
from bisect_env.judge.outcome import NO_DEVICE
from bisect_env.model.launch import Observation
from bisect_env.model.output import Work

GPU_DRIVER, GPU_RUNTIME, CPU_DRIVER = "GPU driver", "GPU runtime", "CPU driver"
_DEVICE = r"(?:gpus?|cuda|xpu|rocm|hip|vulkan|sycl|opencl|devices?|accelerators?)"
_FALLBACKS = (
    r"\bfall(?:s|ing|en)?[ -]?back\b.{0,60}\b(?:cpu|host|software)\b",
    r"\bcpu[ -](?:fall[ -]?back|only)\b",
    r"\b(?:using|uses|runs? on|running on|ran on|switching to|defaulting to|device|backend)\W{1,4}(?:the )?cpu\b",
    rf"\b(?:no|0) (?:\w+[ -]){{0,2}}{_DEVICE}\b",
    rf"\b{_DEVICE}\b.{{0,40}}\b(?:not (?:available|found|detected|supported)|unavailable|disabled|is too old)\b",
    rf"\bskip(?:ped|ping)\b.{{0,60}}\b(?:{_DEVICE}|tests?)\b|\b{_DEVICE}\b.{{0,60}}\bskip(?:ped|ping)\b",
)
_HINT = re.compile(r"(?i)cpu|fall|skip|device|gpu|cuda|xpu|rocm|hip|vulkan|sycl|opencl|accelerator|platform|driver")
_MARKS = re.compile(r"(?:\S+\.py )?([.FEsxXu]+) *(?:\[ *\d+%\])?")
_VERBOSE = re.compile(r"\S+::\S.* (PASSED|FAILED|ERROR|SKIPPED|XFAIL)\b|.* \.\.\. (ok|FAIL|ERROR|skipped)\b")
_DETAILS = re.compile(r"=+ (?:FAILURES|ERRORS|short test summary info) =+")
_LETTERS = {"PASSED": ".", "ok": ".", "SKIPPED": "s", "skipped": "s", "XFAIL": "x"}
_PYTEST = re.compile(r"(?:=+ )?((?:\d+ [a-z]+,? )+)in [\d.]+s")
_UNITTEST = re.compile(r"^Ran (\d+) tests? in .*\n+(?:OK|FAILED|NO TESTS RAN)(.*)", re.MULTILINE)
_GTEST = re.compile(r"^\[ +(PASSED|FAILED|SKIPPED) +\] (\d+) tests?\b", re.MULTILINE)
_MOST_LINES, _MOST_MARKS, _LINE_LENGTH = 8, 20_000, 200


def read(observation: Observation, libraries: Iterable[str], messages: Mapping[str, Sequence[str]]) -> Work:
    text = re.sub(r"\x1b\[[\d;]*m", "", f"{observation.stdout}\n{observation.stderr}")
    lines = [line[:1000] for line in text.splitlines()]
    passed, failed, skipped = _counts(text, lines)
    fallback = re.compile("|".join((*_FALLBACKS, *messages.get(NO_DEVICE, ()))), re.IGNORECASE)
    # A test runner names what it skips for good, too. Its counts tell whether that is news.
    told = (it for it in lines if not (skipped and re.search(r"(?i)skip", it)))
    said = dict.fromkeys(it.strip()[:_LINE_LENGTH] for it in told if _HINT.search(it) and fallback.search(it))
    progress = takewhile(lambda line: not _DETAILS.fullmatch(line), lines)
    marks = "".join(map(_marks, progress))[:_MOST_MARKS] if passed or failed or skipped else ""
    return Work(tuple(libraries), tuple(said)[:_MOST_LINES], marks, passed, failed, skipped)


def _marks(line: str) -> str:
    short, long = _MARKS.fullmatch(line), _VERBOSE.match(line)
    return short[1] if short else _LETTERS.get(long[1] or long[2], "F") if long else ""


def _counts(text: str, lines: list[str]) -> tuple[int, int, int]:
    """The tests that passed, failed and were skipped, in the words of pytest, unittest or GoogleTest."""
    counts: dict[str, int] = {}
    pairs = [(word.lower(), number) for word, number in _GTEST.findall(text)]
    for summary in filter(None, map(_PYTEST.match, lines)):
        pairs += [(word, number) for number, word in re.findall(r"(\d+) ([a-z]+)", summary[1])]
    for total, rest in _UNITTEST.findall(text):
        others = re.findall(r"([a-z][a-z ]*)=(\d+)", rest)
        pairs += [*others, ("passed", int(total) - sum(int(number) for _, number in others))]
    for word, number in pairs:
        counts[word] = counts.get(word, 0) + int(number)

    def total_of(*words: str) -> int:
        return sum(counts.get(word, 0) for word in words)

    failed = total_of("failed", "error", "errors", "failures")
    return total_of("passed"), failed, total_of("skipped", "xfailed", "expected failures")


def left_out(failing: Work | None, passing: Work | None) -> str | None:
    """What a trial that passed did not do, of what the one that failed was doing."""
    if failing is None or passing is None:
        return None
    for kind in (GPU_DRIVER, GPU_RUNTIME):
        if kind in failing.libraries and kind not in passing.libraries:
            return f"it no longer loads a {kind}"
    if GPU_DRIVER in failing.libraries and CPU_DRIVER in set(passing.libraries) - set(failing.libraries):
        return "it now loads a driver for the CPU"
    known = set(map(errors.pattern, failing.fallbacks))
    new = [line for line in passing.fallbacks if errors.pattern(line) not in known]
    return _tests_left_out(failing, passing) or (f"it says '{new[0]}'" if new else None)


def _tests_left_out(failing: Work, passing: Work) -> str | None:
    if passing.skipped and not passing.passed:
        return "it skips every test"
    if not failing.failed:
        return None
    after = [new for old, new in zip(failing.marks, passing.marks) if old in "FE"]
    if set(after) & set("sx"):
        return "it skips a test that failed"
    # A run that stopped at its first failure never came to the tests that are always skipped.
    if passing.skipped > failing.skipped and len(after) < failing.failed:
        return f"it skips {passing.skipped - failing.skipped} more of its tests"
    return "it runs fewer tests" if passing.passed < failing.passed + min(failing.failed, 1) else None
