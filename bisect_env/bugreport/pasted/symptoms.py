"""What goes wrong in a report: the error that it quotes, and the built-in probes that come nearest."""

import re
from collections.abc import Sequence

from bisect_env import catalog
from bisect_env.bugreport.pasted.lines import plain
from bisect_env.redact import redact

# The more particular first.
_SIGNS = {
    "matrix-aspect": r"joint[_ ]matrix|matrix hardware|ext_intel_matrix|matrix_combinations|\bxmx\b(?!:)|\btile kernel",
    "aspect": r"aspect::fp64|aspect fp64|(?:fp64|double(?: type)?) is not supported",
    "device": "|".join(catalog.load().messages["no device"])
    + r"|(?:gpu|device|card)s? (?:is |are )?(?:not|no longer) (?:detected|found|listed|visible|recogni)"
    + r"|no (?:opencl |sycl |xpu |gpu |level zero )?(?:devices?|platforms?|gpus?)\b|counting devices",
    "compile": r"build_program_failure|module_build_failure|build program log"
    r"|internal compiler error|\bocloc (?:fails|crash|compile)"
    r"|kernel (?:builds?|compilation) fails?|(?:fails?|failed) to (?:build|compile)",
    "free-memory": r"ext_intel_free_memory|mem_get_info|free memory",
    "graph": r"command_graph|sycl graphs?\b(?!:)|graph (?:replay|submission|capture)",
    "sub-group": r"\bsub[-_ ]?groups?\b|\bshuffles?\b",
    "bandwidth": r"\bbandwidth\b|\bGB/s\b|(?:memcpy|cop(?:y|ies)|transfers?) (?:\w+ ){0,3}slow",
    "submit-latency": r"\blatency\b|launch overhead|\bslow(?:er|down)?\b|\bperformance\b|\bt/s\b",
}
_MACHINES = re.compile(
    r"(?:another|different|other|second|two|both|colleague's|friend's) (?:machine|host|computer|box|pc|server|laptop"
    r"|node|workstation)"
    r"|\b(?:machine|host|node|box) [ab12]\b",
    re.IGNORECASE,
)
_QUOTED = re.compile(
    r"(?i)(?:\b(?:errors?|exception|message|throws?|raises?|prints|says"
    r"|(?:fails?|aborts?|dies|crashes|stops|exits) with)"
    r"(?: (?:is|was|an?|the|this|error|message|like))*:? ?[\"`\u201c]|(?: \w+){4}: [\"\u201c](?=\S+ \S+ ))"
    r"([^\"`\u201d]{8,300})"
)
_PRINTED = re.compile(
    r"(?:\b\w*(?:Error|Exception)|\b(?i:error|fatal|panic)|\bwhat\(\))\s?: +(?!\w*(?:Error|error): )(\S.{7,300})"
    r"|\b((?:ZE|UR)_RESULT_ERROR_\w+|(?:PI|VK|CUDA|NVRTC|HSA_STATUS)_ERROR_\w+|CU(?:BLAS|DNN)_STATUS_\w+|hipError\w+)"
)
# What differs from one machine or run to the next: addresses, paths, versions and other long numbers.
_CHANGING = re.compile(r"0x[\da-f]+|\S*/\S+|\d+\.\d[\w.]*|\d{3,}|[`\"*]")
_LONGEST_ERROR = 70


def _first(pattern: re.Pattern[str], lines: Sequence[str]) -> int | None:
    return next((number for number, line in enumerate(lines, 1) if line and pattern.search(line)), None)


def probes(lines: Sequence[str]) -> dict[str, int]:
    """Each fitting probe, to the first line that speaks for it."""
    found = {name: _first(re.compile(pattern, re.IGNORECASE), lines) for name, pattern in _SIGNS.items()}
    return {name: line for name, line in found.items() if line}


def second_machine(lines: Sequence[str]) -> int | None:
    """The first line that speaks of more than one machine."""
    return _first(_MACHINES, lines)


def _steady_part(message: str) -> str:
    longest = max(_CHANGING.split(redact(message)), key=len).strip(" .,:;([")
    return longest if len(longest) <= _LONGEST_ERROR else longest[:_LONGEST_ERROR].rpartition(" ")[0]


def error(lines: Sequence[str]) -> tuple[str, int] | None:
    """The first error that a sentence quotes or a program printed, and its line."""
    for number, line in enumerate(map(plain, lines), 1):
        match = _QUOTED.search(line) or _PRINTED.search(line)
        message = _steady_part(match[match.lastindex or 0]) if match else ""
        if len(message) >= 8 and message.isprintable() and (" " in message or "error" in message.lower()):
            return message, number
    return None
