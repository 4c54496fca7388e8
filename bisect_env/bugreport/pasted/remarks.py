"""Comments in what was pasted: those that give a line its side, and those that switch a line off."""

import re
from collections.abc import Sequence

from bisect_env.bugreport.pasted import verdicts
from bisect_env.bugreport.pasted.claim import Side
from bisect_env.bugreport.pasted.lines import ARROW

_BESIDE = re.compile(r"(?<=\S)\s{1,200}(?:<-+|<=+|\u2190|#) ?([A-Za-z ]{2,30})$")  # `ii libigc2 2.11.7  <- broken`
_BELOW = re.compile(rf"\s*(?:#|//)\s*(?:{ARROW}|\^+)\s*([A-Za-z ]{{2,30}})")  # `# => GOOD`
# After `# `, a command may as well follow a root prompt. Its download is then the only one of its kind.
_SWITCHED_OFF = re.compile(r"\s*#+(?:\s*(?:ARG|ENV|RUN|FROM|export) |\s*[\w.-]+==?[\w\"']\S*$|wget |curl |pip3? |apt)")
_FETCH = re.compile(r"\s*(#\s*)?(?:wget|curl) ")


def read(lines: Sequence[str]) -> tuple[list[str], dict[int, Side]]:
    """The lines without such comments, and the side of each number that has one."""
    rest = ["" if _SWITCHED_OFF.match(line) else line for line in lines]
    fetches = {at: bool(match[1]) for at, line in enumerate(rest) if (match := _FETCH.match(line))}
    marked: dict[int, Side] = {}
    for at, line in enumerate(rest):
        remark = _BELOW.fullmatch(line) or _BESIDE.search(line[-240:])
        side = verdicts.verdict(remark[1], firm=True) if remark else None
        if remark and side:
            rest[at] = line[: -len(remark[0])]
            marked |= dict.fromkeys([at + 1] if rest[at] else [at, at + 1], side)
    if not all(fetches.values()):
        rest = ["" if fetches.get(at) else line for at, line in enumerate(rest)]
    return rest, marked
