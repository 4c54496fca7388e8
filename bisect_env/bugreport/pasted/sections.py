"""Which side each line is about, from the headings, labels and sentences that lead to it."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

from bisect_env.bugreport.pasted import mentions, prose, verdicts
from bisect_env.bugreport.pasted.claim import OPPOSITE, Side
from bisect_env.bugreport.pasted.lines import unstyled
from bisect_env.bugreport.pasted.verdicts import Judge

_MARKER = 7  # below Markdown's six levels: a bold line, a label, or a sentence that leads in
_HEADING = re.compile(r" {0,3}(#{1,6}) +(.*)|\s*<h([1-6])>(.*)</h\d>")
_DECORATED = re.compile(r"\s*(?:(?:\*\*|__).*(?:\*\*|__):?|<summary>.*|[=*#-]{2,}+\W*+\w.*[=*#-]{2}|\[[\w -]+\])")
_GENERAL = re.compile(
    r"(?i)\b(?:environment|system|hardware|setup|additional|context|notes?|steps|details|platform|info\w*)\b"
)
_POINTS = re.compile(r"(?i)\b(?:this is|these|here|below|following|follows|I get this|looks? like this)\b")
_SPOKEN = re.compile(r"(?i)\b(?:I|we|my|our|the|it|this|is|was|with|after|on)\b")
# A good side's heading is made of these. Any other word makes it a statement, as in "Kernel works once".
_OF_A_LABEL = re.compile(
    r"(?i)[^a-z]|\b(?:good|work(?:s|ed|ing)|fine|ok|pass\w*|correct\w*|fast|success\w*|fixed|unaffected|healthy|no \w+"
    r"|last|known|previous\w*|old\w*|new\w*|the|this|my|one|that|where|it|with|on|in|after|before|again|as expected"
    r"|machine|host|node|box|system|setup|env\w*|config\w*|versions?|case|run|stack|side|packages|image|container"
    r"|output|results?|log|combination|install\w*|state|\w+grad\w+|revert\w*|rollback|update|to|a|b)\b"
)
_QUESTION = re.compile(r"(?:[A-Za-z]+ ){1,5}Version(?: & Boot Parameters| \(if applicable\))?|[A-Z][a-z]+ Behaviou?r")
_PLAIN_LABEL = re.compile(r"(?:[*=-]+ ?)?[A-Za-z-]+(?: [A-Za-z-]+){0,2}(?: \([A-Za-z -]+\))?")
_STATUS = re.compile(r"(?i)aborted|(?:test|build) |ok$|success|passed|failed$")  # what a program prints
_COUNTERPARTS = {"before": "after", "old": "new", "previous": "current", "older": "newer"}
_COUNTERPARTS |= {second: first for first, second in _COUNTERPARTS.items()}


@dataclass(frozen=True)
class Section:
    side: Side | None = None
    level: int = 0
    topics: tuple[str, ...] = ()  # what its heading asks for, as "Driver Version" does
    boundary: bool = False  # it asks for the last working or first failing version
    block: int = 0  # lines pasted in one go have the same


def spoken(line: str) -> bool:
    """Whether a person wrote it, and no program."""
    words = len(line.split())
    return (
        words >= 4
        and bool(_SPOKEN.search(line))
        and not re.search(r"::|\w_\w+\(|^\s*\[|^\w+: ", line)
        and not prose.COMMAND.match(line)
    )


def judge(lines: Sequence[str]) -> Judge:
    """Looks a label such as "Host B" or "Before" up in the sentences that give a verdict."""
    said = [line for line in lines if spoken(line)][:200]
    clauses = [part for line in said for part in re.split(r"[,;.]\s|\b(?:but|and|while|whereas)\b", unstyled(line))]

    def mentioned(label: str) -> Side | None:
        word = re.compile(rf"(?<!\w){re.escape(label)}(?!\w)", re.IGNORECASE)
        about = [clause for clause in clauses if word.search(clause)]
        sides = {verdicts.verdict(clause) for clause in about} & {"good", "bad"}
        if not sides and label == "after" and any(re.search(r"(?i)\bup(?:grad|dat)", clause) for clause in about):
            return "bad"
        return sides.pop() if len(sides) == 1 else None

    @cache
    def named(label: str) -> Side | None:
        label = re.sub(r"\(.*", "", label).strip(" :").lower()
        first = label.partition(" ")[0]
        if first in ("before", "after") and (verdicts.CHANGE.search(label) or verdicts.DOWN.search(label)):
            return "good" if (first == "after") == bool(verdicts.DOWN.search(label)) else "bad"
        if first in _COUNTERPARTS:
            return mentioned(first) or OPPOSITE.get(mentioned(_COUNTERPARTS[first]))
        kind = r"(?:machine|host|node|system|box|pc|server|laptop|desktop|workstation|image|container|env\w*|setup)"
        return mentioned(label) if re.fullmatch(rf"{kind}(?:[ -]?\w{{1,12}})?|\w+ {kind}", label) else None

    return named


def _labels_good(title: str) -> bool:
    spans = [(one.start, one.end) for one in mentions.find(title)] + [name[1:] for name in mentions.names(title)]
    apart = any(verdicts.verdict(part) == "good" for part in re.findall(r"^\w+|\(.*\)|[:-] \w+$", title))
    return apart or not _OF_A_LABEL.sub("", mentions.blanked(title, spans))


def _side(title: str, named: Judge) -> Side | None:
    if re.search(r"(?i)\b(?:expected|workaround)\b", title) and not mentions.find(title):
        return None
    said = {verdicts.verdict(part, firm=True) for part in re.split(r",|\b(?:but|vs|and)\b", title)} - {None}
    if said == {"good"} and not _labels_good(title):
        return None
    if said:
        return said.pop() if len(said) == 1 and said != {"untried"} and not verdicts.untried(title) else None
    return "both" if verdicts.shared(title) else named(title)


def _lead(line: str, named: Judge) -> Side | None:
    """The side of what follows a sentence that points at it."""
    sentence = prose.sentences(line)[-1][1]
    if not (sentence.endswith(":") or _POINTS.search(sentence)):
        return None
    side = prose.last_verdict(sentence)
    if side == "bad" and not verdicts.verdict(sentence, firm=True):
        return None
    if not side and verdicts.DOWN.search(sentence):
        return named(sentence) or "good"
    return side or ("both" if verdicts.shared(sentence) else named(sentence))


def _level(line: str, title: str, following: str) -> int | None:
    """None for a line that is no heading and does not stand for one."""
    if heading := _HEADING.fullmatch(line):
        in_a_shell = heading[1] == "#" and title[:1].islower()  # a root prompt, or a comment
        return _MARKER if in_a_shell else int(heading[3] or len(heading[1]))
    if not _is_short(title):
        return None
    if re.fullmatch(r"={3,}|-{3,}", following.strip()) and "|" not in line and "  " not in title:
        return 2
    return _MARKER if _DECORATED.fullmatch(line) or title.endswith(":") or _QUESTION.fullmatch(title) else None


def _is_short(title: str) -> bool:
    return 0 < len(title.split()) <= 8 and len(title) < 100


def _headed(title: str, level: int, named: Judge) -> Section | None:
    if not _is_short(title):
        return Section(level=level) if level < _MARKER else None
    side = _lead(title, named) if title.endswith(":") and spoken(title) else None
    side = side or _side(title, named) or (_lead(title, named) if title.endswith(":") else None)
    topics = tuple(key for key, _, _ in mentions.names(title))
    if level == _MARKER and not (side or topics or _QUESTION.fullmatch(title) or _GENERAL.search(title)):
        return None
    return Section(side, level, topics, side in OPPOSITE and bool(re.search(r"(?i)\b(?:last|first)\b", title)))


def _opened(line: str, following: str, named: Judge) -> Section | None:
    """The section that a line starts, if it is a heading or stands for one."""
    title = unstyled(re.sub(r"</?(?:summary|h\d)>", "", line[:200])).strip(" \t=*#[]-")
    level = _level(line[:200], title, following)
    in_a_shell = level == _MARKER and line.startswith("# ")
    if level and not in_a_shell:
        return _headed(title, level, named)
    alone = _is_short(title) if in_a_shell else _PLAIN_LABEL.fullmatch(line) and not _STATUS.match(title)
    side = _side(title, named) if alone else None
    return Section(side, _MARKER) if side else None


def _nested(open_sections: Sequence[Section], opened: Section, filled: bool) -> list[Section]:
    """ "Kernel:" or "Environment:" right under "Working:" is part of it."""
    if opened.level == _MARKER and not opened.side and (opened.topics or not filled) and not open_sections[-1].boundary:
        opened = replace(opened, level=_MARKER + 1)
    outer = [section for section in open_sections if section.level < opened.level]
    return [*outer, replace(opened, side=opened.side or outer[-1].side)]


def read(lines: Sequence[str], pasted: Collection[int], starts: Collection[int], named: Judge) -> Iterator[Section]:
    """The section of each line. A tool printed those with the numbers `pasted`, and posts begin at `starts`."""
    open_sections = [Section()]
    block, filled = 0, False
    for number, (line, following) in enumerate(pairwise([*lines, ""]), 1):
        if number in starts:
            open_sections, block, filled = [Section()], block + 1, False
        written = line if number not in pasted else ""
        opened = _opened(written, following, named) if written else None
        if not opened and spoken(written):
            side = _lead(unstyled(line), named)
            opened = Section(side, _MARKER) if side or filled else None
            block += 1
        elif number in pasted or re.search(r"\d\.\d", line):
            filled = filled or not opened
        if opened:
            open_sections, block, filled = _nested(open_sections, opened, filled), block + 1, False
        yield replace(open_sections[-1], block=block) if line else open_sections[-1]
