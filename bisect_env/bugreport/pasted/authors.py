"""Tells the reporter's posts from other people's in a thread that was copied from a page, a mail or `gh`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_USER = r"@?(?P<user>[A-Za-z\d][\w-]{0,38}(?:\[bot\])?)"
_DATE = r"(?:on )?(?:\d{4}-\d\d-\d\d|[A-Z][a-z]{2,8} \d{1,2}\b|\d{1,2} [A-Z][a-z]{2}|\w+ \w+ ago|last \w+|yesterday)"
_NAMED = rf"\W{{0,6}}{_USER}\W{{0,2}}(?: \(\w+\))?"
_HEADS = [
    re.compile(pattern)
    for pattern in (
        rf"{_NAMED} [\u00b7\u2022] (?P<did>\w[\w ]{{0,20}}) [\u00b7\u2022] {_DATE}.{{0,40}}",
        rf"{_NAMED} (?P<did>commented|opened(?: this issue)?|replied|wrote)"
        rf"(?: [\u00b7\u2022])?(?::| {_DATE}.{{0,60}})?",
        rf"\W{{0,6}}(?P<did>[Cc]omment|[Rr]eply) (?:by|from) {_USER}\W{{0,3}}(?: .{{0,40}})?",
        rf"(?P<did>author):\s+{_USER}",  # gh issue view
    )
]
_DATED = re.compile(rf"{_USER} (?P<did>on) [A-Z][a-z]{{2}} \d{{1,2}}(?:, 20\d\d)?")


@dataclass(frozen=True)
class Post:
    first: int  # its first line
    by_reporter: bool


def _head(line: str, following: str) -> re.Match[str] | None:
    """GitHub's page has the name and the date on one line or on two."""
    if not 0 < len(line) < 140:
        return None
    found = next(filter(None, (pattern.fullmatch(line) for pattern in _HEADS)), None)
    return found or _DATED.fullmatch(line) or _DATED.fullmatch(f"{line} {following}")


def _opens(did: str, lines_before: int) -> bool:
    """Older pages say "commented" of the opening post too, and have only a title above it."""
    if did in ("comment", "reply", "replied") or did.startswith("review"):
        return lines_before == 0
    return did.startswith(("open", "issue", "descr")) or lines_before <= (3 if did == "author" else 1)


def posts(lines: Sequence[str]) -> list[Post]:
    """If the first name is not the opening post's, the reporter's later posts cannot be told from other people's."""
    found = [Post(1, True)]
    reporter, written = None, 0
    for number, line in enumerate(lines, 1):
        head = _head(line, lines[number] if number < len(lines) else "")
        if not head:
            written += 2 if line.endswith((".", ":")) else bool(line)  # a sentence is more than a title
            continue
        if len(found) == 1 and _opens(head["did"].lower(), written):
            reporter = head["user"]
        found.append(Post(number, head["user"] == reporter))
    return found
