"""Reads a pasted bug report.

    text -> lines -> a reader for each form takes its lines -> prose reads the rest -> claims
         -> headings and lead-ins give each claim a side -> weighed -> one fact for each key and side, or none

The matrix is built from all claims, whatever their side. A missing fact is better than a wrong one, and nothing here
needs a network.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from bisect_env.bugreport.pasted import (
    authors,
    lines,
    logs,
    mentions,
    packages,
    prose,
    remarks,
    sections,
    subjects,
    symptoms,
    tables,
    tools,
    unused,
    vendor_tools,
    verdicts,
    weigh,
)
from bisect_env.bugreport.pasted.authors import Post
from bisect_env.bugreport.pasted.claim import KEYS, RUNTIME, Claim, Passage, Side, Weight
from bisect_env.bugreport.pasted.sections import Section
from bisect_env.bugreport.pasted.weigh import Fact, Reading
from bisect_env.errors import InputError

__all__ = ["LIMIT", "Fact", "Post", "Reading", "facts", "read"]

LIMIT = 2 * 2**20  # bytes; GitHub takes 64 KiB in one comment
_MOST_LINES = 100_000
_READERS = (
    packages.dpkg, packages.apt, packages.stanzas, packages.lists,
    tools.llama, tools.sycl_ls, tools.sycl_ls_verbose, tools.clinfo, tools.lspci, tools.xpu_smi, tools.torch,
    tools.uname, tools.dmesg, vendor_tools.vulkaninfo, vendor_tools.rocminfo, vendor_tools.nvidia_smi,
)  # fmt: skip
_WRAPPED = 45  # a line this long with no full stop may go on in the next
_ITEM = re.compile(r"\s*(?:[-*+#\u2022]|\d+[.)] |[A-Za-z][\w ()/+-]{0,40}: )")


def _goes_on(gathered: Sequence[str], line: str) -> bool:
    last = gathered[-1]
    if not line or _ITEM.match(line) or prose.COMMAND.match(line) or last.endswith(":") or last.startswith("#"):
        return False
    return sections.spoken(last) and (len(last) >= _WRAPPED or last.endswith((".", ","))) and len(gathered) < 20


def _paragraphs(rest: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Hard-wrapped lines, joined again. Bullets, labels and commands stand alone."""
    first, gathered = 0, list[str]()
    for number, line in enumerate([*rest, ""], 1):
        if gathered and not _goes_on(gathered, line):
            yield first, gathered
            gathered = []
        if line:
            first = first if gathered else number
            gathered.append(lines.unstyled(line))


def _named(rest: Sequence[str]) -> tuple[str, ...]:
    """What people write about, in the order in which it comes up. The first line may be a title."""
    filled = list(filter(None, rest))
    text = "\n".join(filled[:1] + [line for line in filled if sections.spoken(line) or line.startswith("#")])[:20_000]
    keys = (key for line in text.split("\n") for key, _, _ in mentions.names(line))
    return tuple(filter(subjects.is_software, dict.fromkeys(keys)))


def _written(rest: Sequence[str], found: Sequence[Section], named: Sequence[str]) -> Iterator[Claim]:
    """In what a program may have printed, a bare number counts only if few other things have its shape."""
    distinct = [key for key in named if key in (RUNTIME, "libsycl")]
    for first, paragraph in _paragraphs(rest):
        asked, joined = found[first - 1].topics, " ".join(paragraph)
        by_a_person = sections.spoken(joined) or (len(joined) < 100 and verdicts.verdict(joined, firm=True))
        topics = (*asked, *named) if by_a_person else asked or distinct
        for claim in prose.read(paragraph, first, topics):
            answers = len(joined) < 60 and joined[0] != "#" and claim.key in asked and claim.side is None
            yield replace(claim, weight=max(claim.weight, Weight.LABELLED)) if answers else claim


def _in_section(claim: Claim, section: Section) -> Claim:
    if claim.side is not None or section.side is None:
        return claim
    if section.side == "untried":  # it leads to a suggestion, but what a tool printed was run
        return replace(claim, side="untried") if claim.weight <= Weight.LABELLED else claim
    answers = section.boundary and claim.key in (section.topics or KEYS)
    return replace(claim, side=section.side, weight=Weight.BOUNDARY if answers else claim.weight)


def _of_its_author(claim: Claim, posts: Sequence[Post]) -> Claim:
    """Another person's versions are worth a trial, but say nothing of the reporter's machine."""
    post = posts[bisect_right(posts, claim.line, key=lambda post: post.first) - 1]
    return claim if post.by_reporter else replace(claim, side="untried")


def _sided(
    claims: Sequence[Claim], marked: dict[int, Side], found: Sequence[Section], posts: Sequence[Post]
) -> list[Claim]:
    claims = [replace(it, side=it.side or marked.get(it.line)) for it in sorted(claims, key=lambda it: it.line)]
    claims = [_of_its_author(_in_section(it, found[it.line - 1]), posts) for it in claims if it.value.isascii()]
    return weigh.place(claims, [section.block for section in found])


def _take(passages: Iterable[Passage], rest: list[str]) -> list[Passage]:
    """Their lines are blanked in `rest`."""
    taken = list(passages)
    for passage in taken:
        rest[passage.first - 1 : passage.last] = [""] * (passage.last - passage.first + 1)
    return taken


def _claims(whole: Sequence[str], posts: Sequence[Post]) -> tuple[list[Claim], list[str]]:
    """With the lines that no tool printed."""
    rest, marked = remarks.read(whole)
    claims = list(vendor_tools.cpu_driver(rest))
    passages = [passage for reader in _READERS for passage in _take(reader(rest), rest)]
    words, named, judge = list(rest), _named(rest), sections.judge(rest)
    passages += _take(tables.read(rest, named, judge), rest)
    pasted = {number for passage in passages for number in range(passage.first, passage.last + 1)}
    headed = ["" if number in marked and number not in pasted else line for number, line in enumerate(whole, 1)]
    found = list(sections.read(headed, pasted, {post.first for post in posts}, judge))
    claims += [*(claim for passage in passages for claim in passage.claims), *_written(rest, found, named)]
    return _sided(claims, marked, found, posts), words


def read(text: str, posts: Sequence[Post] = ()) -> Reading:
    """Without `posts`, the text itself must show where each begins."""
    if text.count("\n") > _MOST_LINES:
        raise InputError(f"the report is longer than the limit of {_MOST_LINES:,} lines", "Cut its logs short.")
    raw = logs.thinned(lines.split(text))
    whole = lines.cleaned(raw)
    posts = posts or authors.posts(whole)
    claims, words = _claims(whole, posts)
    claims, left_out = unused.without_legacy(unused.without_idle_cpu(claims, words))
    reading = weigh.settle(claims)
    opening = next((post.first - 1 for post in posts if not post.by_reporter), len(raw))
    error = symptoms.error(raw[:opening])
    return replace(
        reading,
        doubts=(*left_out, *reading.doubts),
        named=_named(words),
        probes=symptoms.probes(words),
        second_machine=symptoms.second_machine(words[:opening]),
        error=Fact(*error) if error else None,
    )


def facts(reading: Reading) -> dict[str, dict[str, str]]:
    """What `import --facts` prints."""
    sides = {"good": reading.good, "bad": reading.bad}
    return {side: {key: found[key].value for key in KEYS if key in found} for side, found in sides.items()}
