"""Reads a probe's whole output once, and keeps what its patterns found."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from bisect_env.judge.measuring import Measured, measure
from bisect_env.judge.outcome import DEVICE_LOST, LOADER_ERROR, NO_DEVICE
from bisect_env.judge.reported import reported_error
from bisect_env.model.launch import Observation
from bisect_env.model.output import OutputMatches
from bisect_env.model.probe import Metric, Probe

_LINE_LENGTH = 400
_MOST_NOTES = 64
_BUILTIN_WRONG, _BUILTIN_NO_DEVICE = 1, 2
_CUT = "the output was too long to keep whole"
_LOADER_ERRORS = (
    r"error while loading shared libraries: ",
    r"symbol lookup error: ",
    r"version `[^'\n]{1,80}' not found",
    r"(?:ImportError|OSError): [^\n]{0,400}(?:cannot open shared object file|undefined symbol)",
)
INCOMPATIBLE_MIX = "incompatible mix"


def any_of(patterns: Sequence[str]) -> str:
    """One regular expression, which matches nothing if there are no patterns."""
    return "|".join(f"(?:{pattern})" for pattern in patterns) or "(?!)"


def read_output(probe: Probe, observation: Observation, messages: Mapping[str, Sequence[str]]) -> OutputMatches:
    """What the patterns of `probe`, the vendors and the tool find in one trial's output."""
    # The first that matches is the class: a failure to load, or a lost device, often ends in "no device" too.
    classes = {
        LOADER_ERROR: any_of((*_LOADER_ERRORS, *messages.get(INCOMPATIBLE_MIX, ()))),
        DEVICE_LOST: any_of(messages.get(DEVICE_LOST, ())),
        NO_DEVICE: any_of(messages.get(NO_DEVICE, ())),
    }
    streams = (observation.stdout, observation.stderr)
    succeeded = observation.exit_code == 0
    judged = _judge(probe, observation) if succeeded else Measured()
    failure_class, failure_line = _classify(classes, streams) if judged.wrong or not succeeded else (None, None)
    shown = probe.fails_with is not None and _find(probe.fails_with, streams) is not None
    printed = printed_anyway(probe) if shown and succeeded else None
    facts = (text.partition("=") for text in _said("fact", streams))
    return OutputMatches(
        failure_class=failure_class,
        failure_line=failure_line,
        fails_with=probe.fails_with is None or shown,
        wrong_output=judged.wrong,
        undecided=next(iter(_said("untestable", streams)), judged.unclear),
        metric=judged.value,
        stdout=observation.stdout if probe.same_output and succeeded and not observation.dropped else None,
        notes=tuple(_said("note", streams)),
        facts={key.strip(): value.strip() for key, equals, value in facts if equals},
        error="" if succeeded else _error(probe, observation, classes),
        swallowed=(printed,) if printed else (),
        swallowed_fatal=printed,
    )


def printed_anyway(probe: Probe) -> str:
    """The swallowed failure of a trial that shows `fails_with`."""
    return f"it printed '{probe.fails_with}' and still exited with 0"


def _judge(probe: Probe, observation: Observation) -> Measured:
    """What the output of a trial that exited with 0 says."""
    wrong, unclear = _check_printing(probe, observation)
    measured = _measure(probe.metric, observation) if probe.metric else Measured()
    if wrong or measured.wrong:
        return Measured(measured.value, wrong=wrong or measured.wrong)
    if probe.same_output and observation.dropped:
        unclear = f"{_CUT}, so it cannot be compared"
    return Measured(measured.value, unclear=measured.unclear or unclear)


def _error(probe: Probe, observation: Observation, classes: Mapping[str, str]) -> str:
    # A built-in probe's message lists all that was wrong or missing, which may be more on one stack than on another.
    if probe.builtin and observation.exit_code in (_BUILTIN_WRONG, _BUILTIN_NO_DEVICE):
        return ""
    return reported_error(observation, any_of(list(classes.values())))


def _find(pattern: str, streams: tuple[str, ...]) -> re.Match[str] | None:
    return next(filter(None, (re.search(pattern, stream, re.MULTILINE) for stream in streams)), None)


def _line_of(match: re.Match[str]) -> str:
    start = max(match.string.rfind("\n", 0, match.start()) + 1, match.start() - _LINE_LENGTH // 2)
    return match.string[start : start + _LINE_LENGTH].partition("\n")[0].strip()


def _said(word: str, streams: tuple[str, ...]) -> list[str]:
    """The distinct texts of the lines `bisect-env WORD: TEXT`."""
    texts: dict[str, None] = {}
    for stream in streams:
        for match in re.finditer(rf"bisect-env {word}: *([^\n]{{1,{_LINE_LENGTH}}})", stream):
            texts[match[1].strip()] = None
            if len(texts) == _MOST_NOTES:
                return list(texts)
    return list(texts)


def _classify(classes: Mapping[str, str], streams: tuple[str, ...]) -> tuple[str | None, str | None]:
    for name, pattern in classes.items():
        if match := _find(pattern, streams):
            return name, _line_of(match)
    return None, None


def _check_printing(probe: Probe, observation: Observation) -> tuple[str | None, str | None]:
    """How must_print or must_not_print was broken, or else why that cannot be told."""
    streams = (observation.stdout, observation.stderr)
    for pattern in probe.must_not_print:
        if _find(pattern, streams):
            return f"printed '{pattern}'", None
    missing = next((pattern for pattern in probe.must_print if not _find(pattern, streams)), None)
    if observation.dropped and (missing is not None or probe.must_not_print):
        return None, f"{_CUT}, and '{missing or probe.must_not_print[0]}' may be in the part that was dropped"
    return (None if missing is None else f"did not print '{missing}'"), None


def _measure(metric: Metric, observation: Observation) -> Measured:
    if metric.pattern is not None:
        # The streams are kept apart, so which came last is unknown: a result on stdout wins over a log on stderr.
        return measure(metric, (observation.stdout, observation.stderr))
    seconds = observation.cpu if metric.time == "cpu" else observation.wall
    return Measured(unclear="its time is not known") if seconds is None else Measured(seconds)
