"""Reads sentences, bullets and `Label: value` lines: what is mentioned, and on which side the words put it.

The side only fills `--facts` and orders the search, so a sentence that these few rules do not fit is left open.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from bisect_env.bugreport.pasted import mentions, subjects, verdicts
from bisect_env.bugreport.pasted.claim import GPU_KIND, KERNEL, OPPOSITE, VENDOR, Claim, Side, Weight
from bisect_env.bugreport.pasted.lines import ARROW
from bisect_env.bugreport.pasted.mentions import Mention

_LONGEST = 1500  # characters: nobody writes such a sentence
_STOP = re.compile(r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\bver\.)(?<=[.!?])\s+")
_CONTRAST = r"but|while|whereas|however|although|though|yet|except|until|unless|vs\.?|versus"
_JOINT = re.compile(
    rf"[,;]|\s[/|\u2013\u2014{ARROW}-]\s|\b(?:{_CONTRAST}|and(?! including)|or|so|because|then)\b"
    r"|\b(?:that|which)(?= (?:\w+ ){1,2}(?:not|\w+n't|never)\b)"
    r"|(?<=\S)(?<!known)(?<!last)(?<!first)(?<!not)\s(?=(?:last |first )?(?:known )?(?:good|bad|works|working|fails"
    r"|failing|broken):)",
    re.IGNORECASE,
)
_FILLER = re.compile(
    r"(?:[\W\d]|\b(?:with|on|in|under|using|also|the|an?|plus|as well|too|both|either|versions?|releases?|later|newer"
    r"|older|earlier|up|intel|arc|pro|lts|gpu|even|from|to|all|of|v)\b)*",
    re.IGNORECASE,
)
_OPENING = re.compile(r"\W*(?:with|on|using|after|when|since|if|once|under|in|for|as of|starting|running)\b", re.I)
_GOES_ON = re.compile(r"and|, which")
_VERB_LEFT_OUT = re.compile(r"(?i)\b(?:not|\w+n't)\b|\b(?:does|did|is|was)\W*$|^\s*only ")
# "Slower than A", "worked before A" and "fails on > A" put A on the other side.
_TURNS = re.compile(
    r"\b(?:before(?! (?:with|on|in|under|using)\b)|prior to|unlike|compared (?:to|with)|relative to|instead of|than"
    r"|(?:regress\w+|(?:up|down)grad\w+|updat\w+|mov\w+|switch\w+)(?: \S+){0,2} from)\b(?: \S+){0,4} ?$|[<>] ?$",
    re.IGNORECASE,
)
_BOUND = re.compile(r"[<>\u2264\u2265]=? ?$")
_ANOTHER_STACK = re.compile(
    r"(?i)\b(?:new\w*|old\w*|lat(?:er|est)|now|current\w*|since|until|before|previous\w*|any ?more|used to|last|again"
    r"|\w+grad\w+|updat\w+|revert\w*|back|master|main|next|build of|'s build)\b"
)
_BOUNDARY = re.compile(r"\b(?:last|first)(?: known)? (?:working|good|failing|bad|broken)\b", re.IGNORECASE)
_LABEL = re.compile(r"\W{0,4}[A-Za-z][\w ()/&+.-]{0,50}?\s*(?::|=|\t| {2,})\s*\S")
COMMAND = re.compile(
    r"\s*(?:\S{0,60}[$%\u276f] |\S+@\S+[#>] |(?:RUN|ARG|ENV|FROM|sudo|wget|curl|export|docker|apt(?:-get)?|pip3?) )"
)


@dataclass(frozen=True)
class _Clause:
    joint: str  # the word or mark before it
    text: str
    start: int
    found: tuple[Mention, ...]
    verdict: Side | None

    @property
    def listed(self) -> bool:
        """Whether it is only more items of a list."""
        rest = mentions.blanked(self.text, [(m.start - self.start, m.end - self.start) for m in self.found])
        return bool(_FILLER.fullmatch(mentions.blanked(rest, [name[1:] for name in mentions.names(rest)])))

    @property
    def contrasts(self) -> bool:
        return bool(re.fullmatch(_CONTRAST, self.joint))

    def rivals(self, other: "_Clause") -> bool:
        """Whether the two name different values of one thing."""
        return any(mine.key == its.key and mine.value != its.value for mine in self.found for its in other.found)


def _joints(text: str) -> list[tuple[int, int, str]]:
    found = [(*match.span(), match[0].strip().lower()) for match in _JOINT.finditer(text)]
    for aside in re.finditer(r"\([^()]*\)", text):
        if verdicts.verdict(aside[0]):  # "(good)" ends a clause, and "(24.39 was fine)" is one
            found += [(aside.start(), aside.start() + 1, "(")] if re.search(r"\d\.\d", aside[0]) else []
            found.append((aside.end() - 1, aside.end(), ")"))
    label, colon, rest = text.partition(": ")
    if colon and verdicts.shared(label) and verdicts.verdict(rest):
        found.append((len(label), len(label) + 1, ":"))
    return [*sorted(found), (len(text), 0, "")]


def _clauses(sentence: str, found: Sequence[Mention]) -> list[_Clause]:
    # A mention may hold a joint or a verdict's word, as a URL does.
    masked = mentions.blanked(sentence, [(m.start, m.end) for m in found if m.weight == Weight.RECIPE])
    clauses: list[_Clause] = []
    start, joint, previous = 0, "", None
    for end, after, mark in _joints(masked):
        text, inside = masked[start:end], tuple(m for m in found if start <= m.start < end)
        if text.strip() or inside:
            verdict = "untried" if verdicts.untried(text) else verdicts.verdict(text)
            if not verdict and inside and _VERB_LEFT_OUT.search(text):  # "works with A, but not with B"
                verdict = OPPOSITE.get(previous)
            clauses.append(_Clause(joint, text, start, inside, verdict))
            joint, previous = "", verdict or previous
        start, joint = after, joint if re.fullmatch(_CONTRAST, joint) else mark
    return clauses


def _following(clause: _Clause, later: Sequence[_Clause]) -> Side | None:
    """The next verdict, for a clause that leads up to it: "with A, it fails" or "I installed A and it is fine"."""
    judged = next((it for it in later if it.verdict or it.contrasts), None)
    if judged is None or judged.contrasts:
        return None
    if clause.rivals(judged) and not clause.listed and judged.verdict == "good":
        return None
    leads = clause.listed or _OPENING.match(clause.text) or verdicts.CHANGE.search(clause.text)
    return judged.verdict if leads or (_GOES_ON.match(judged.joint + judged.text) and not judged.found) else None


def _borrowed(clauses: Sequence[_Clause], at: int) -> Side | None:
    """The side of a clause that has no verdict of its own."""
    clause, after = clauses[at], _following(clauses[at], clauses[at + 1 :])
    before = next((it.verdict for it in clauses[:at][::-1] if it.verdict), None)
    if verdicts.shared(clause.text):
        return "both"
    if before and clause.listed and not clause.contrasts and not (after and _OPENING.match(clause.text)):
        return before
    if verdicts.DOWN.search(clause.text):
        return after or "good"
    return after or ("untried" if before == "untried" else None)


def _changes(sentence: str, found: Sequence[Mention]) -> Iterator[tuple[Mention, Mention]]:
    """Each change from one value to another: `A → B`, `from A to B`, `to B from A`, `between A and B`."""
    moved = verdicts.CHANGE.search(sentence) or re.search(r"(?i)regress|dropp?|slow|broke\b", sentence)
    for first, second in pairwise(sorted(found, key=lambda mention: mention.key)):
        gap, lead = sentence[first.end : second.start], sentence[: first.start][-40:].lower()
        if first.key != second.key or first.value == second.value:
            continue
        gap = mentions.blanked(gap, [name[1:] for name in mentions.names(gap)]).lower()
        word = re.sub(r"\([^()]*\)|\b(?:the|version|back|up|down)\b|\(", "", gap).strip()
        if word == ARROW or (moved and word == "to") or (word == "and" and "between" in lead):
            yield first, second
        elif moved and word in ("from", "was", "previously"):
            yield second, first


def _outcome(sentence: str, clauses: Sequence[_Clause], sequel: str) -> Side:
    """How things stood after the change that a sentence tells of. With no word on it, the report is its complaint."""
    said = [clause.verdict for clause in clauses if clause.verdict]
    if said:
        return OPPOSITE.get(said[0], "untried") if any(it.joint == "until" for it in clauses) else said[-1]
    next_said = None if verdicts.DOWN.search(sequel) else last_verdict(sequel)
    return next_said or ("good" if verdicts.DOWN.search(sentence) else "bad")


def last_verdict(text: str) -> Side | None:
    return next((clause.verdict for clause in _clauses(text, ())[::-1] if clause.verdict), None)


def _is_one_stack(sentence: str, clauses: Sequence[_Clause]) -> bool:
    """ "With A, OpenCL works but Level Zero crashes" is all about the failing stack."""
    keys = [mention.key for clause in clauses for mention in clause.found]
    failing = [clause for clause in clauses if clause.verdict == "bad"]
    alone = len(set(keys)) == len(keys) and not any(clause.found for clause in failing)
    return bool(failing) and alone and not _ANOTHER_STACK.search(sentence)


def _of_clauses(sentence: str, clauses: Sequence[_Clause], sequel: str) -> Iterator[Side | None]:
    silent = not any(clause.verdict for clause in clauses)
    for at, clause in enumerate(clauses):
        side = clause.verdict or _borrowed(clauses, at)
        if sentence.rstrip().endswith("?"):
            side = "untried"
        elif silent and verdicts.DOWN.search(clause.text):
            side = last_verdict(sequel) or side
        elif silent and verdicts.shared(sentence):
            side = "both"
        yield None if side == "good" and _is_one_stack(sentence, clauses) else side


def _sentence(sentence: str, found: Sequence[Mention], sequel: str) -> dict[Mention, Side | None]:
    clauses = _clauses(sentence, found)
    sides: dict[Mention, Side | None] = {}
    for old, new in _changes(sentence, found):
        outcome = _outcome(sentence, clauses, sequel)
        sides |= {new: outcome, old: outcome if verdicts.unchanged(sentence) else OPPOSITE.get(outcome, "untried")}
    for clause, side in zip(clauses, _of_clauses(sentence, clauses, sequel), strict=True):
        start = clause.start
        for mention in clause.found:
            turns = side in OPPOSITE and _TURNS.search(sentence[start : mention.start][-80:])
            sides.setdefault(mention, OPPOSITE[side] if turns else side)
            start = mention.end
    return sides


def sentences(text: str) -> list[tuple[int, str]]:
    starts = [0, *(match.end() for match in _STOP.finditer(text))]
    return [(start, text[start:end]) for start, end in pairwise([*starts, len(text)])]


def _claim(mention: Mention, side: Side | None, sentence: str, line: int) -> Claim:
    if side in OPPOSITE:
        return mention.claim(line, side, Weight.BOUNDARY if _BOUNDARY.search(sentence) else Weight.JUDGED)
    if _BOUND.search(sentence[: mention.start][-3:]):  # a requirement
        return mention.claim(line, "untried")
    labelled = mention.weight == Weight.MENTIONED and _LABEL.match(sentence) and len(sentence) < 100
    return mention.claim(line, side, Weight.LABELLED if labelled else Weight.INDIRECT)


def read(lines: Sequence[str], first: int, topics: Sequence[str]) -> Iterator[Claim]:
    """The claims of one paragraph, which starts at line `first`."""
    text, starts = " ".join(lines), list(accumulate(len(line) + 1 for line in lines))
    for (start, sentence), (_, sequel) in pairwise([*sentences(text), (0, "")]):
        found = mentions.find(sentence, topics)
        versions = [mention for mention in found if mention.key not in (GPU_KIND, VENDOR)]
        plain = not versions or COMMAND.match(text) or len(sentence) > _LONGEST
        sides = {} if plain else _sentence(sentence, versions, sequel)
        for mention in found:
            yield _claim(mention, sides.get(mention), sentence, first + bisect_right(starts, start + mention.start))
        # A sentence may go on about what an earlier one named.
        named = (mention.key for mention in found if subjects.is_software(mention.key) or mention.key == KERNEL)
        topics = tuple(dict.fromkeys((*named, *topics)))
