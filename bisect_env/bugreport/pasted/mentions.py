"""Finds versions, systems, GPUs and switches in free text. A number counts when its name or shape says what it is."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import chain

from bisect_env import catalog
from bisect_env.bugreport.pasted import hardware, packages, recipes, subjects, systems
from bisect_env.bugreport.pasted.claim import CUDA, KERNEL, OS, RUNTIME, SWITCH, Claim, Side, Weight
from bisect_env.bugreport.pasted.lines import ARROW
from bisect_env.model.device import NVIDIA_DRIVER

Name = tuple[str, int, int]  # a key, and the span of what it is called

_PACKAGE = re.compile(
    r"\b(?:intel|lib|level|oneapi|dpcpp|nvidia-|mesa-|vulkan-|hip-|rocm-)[a-z\d_-]*[a-z\d](?<!-\d\d)(?!\.\d)", re.I
)
_ANOTHERS = re.compile(r"(?:media|mesa|npu|vpu|nvidia|amd|rocm|vulkan|windows|cuda|va-?api|icd|cpu|xpu-smi)\W$", re.I)
_FILLER = (
    r"versions?|ver|releases?|builds?|tags?|packages?|library|is|was|are|at|to|from|of|in|use|used|installed|currently"
    r"|now|still|only|number|stack|if applicable|boot parameters|lts|latest|v|nightly|stable|drivers?|wheels?"
    r"|__version__"
)
_BETWEEN = re.compile(rf"(?:[\s:=|(),&@/\"'\[\].<>~\u2264\u2265-]|\b(?:{_FILLER})\b)*", re.IGNORECASE)
_AFTER = re.compile(r" (?:(?:version|release|build) )?(?:of |for )?(?:the )?")
# What stands before a number that is no other product's.
_LEADING = re.compile(
    r"(?:^|[,;:(|/=<>]|\s-|" + ARROW + r"|\b(?:with|on|in|to|from|and|or|but|not|since|until|till|than|under|using|at"
    r"|of|versions?|releases?|vs\.?|while|whereas|before|after|it|ones?|which|mine|between|both|also|the|tried|tested"
    r"|has|have|had|installed|installing|try|unlike|through|including|good|bad|working|broken|failing|works|fails|old"
    r"|new|newer|older|latest|only|then|as|that|for|running|run|use|used|by|so|because|however|though|although|yet))"
    r"[\s\"'*-]*$|\d[/-]$",
    re.IGNORECASE,
)
_OF_A_LABEL = re.compile(r"(?i)(?<=\w)\W*\b(?:versions?|releases?|is at|is|was)\W*$|(?<=\w)\s?[:=|/<>]\W*$")
_OF_A_VARIABLE = re.compile(r"[A-Z\d]_[A-Z\d]+(?: to| of)?\W*$")
_NUMBER = re.compile(
    r"(?:(?<![\w.~+#$])|(?<=cuda|rocm|mesa)|(?<=torch))(?:\d:)?v?(?P<number>\d{1,4}(?:\.\d{1,6}){1,4}"
    r"(?:\.dev\d+|rc\d+|a0)?(?:(?:[+~_]|-(?!\d{1,2}\.\d{1,2}\b))\w(?:[\w.+~]*\w)?)*\+?)(?:\.[x*])?(?![\w%]|\.\d)"
    r"|(?:(?<=cuda |rocm |mesa )|(?<=driver[ -]))(?P<major>\d{1,3})(?:\.x)?(?![\w%:]|[.,]\d)",
    re.ASCII | re.IGNORECASE,
)
_UNIT = re.compile(
    r" ?(?:[mun\u03bc]?s|secs?|seconds?|min\w*|hours?|[KMGT]i?B|[MG]Hz|t/s|tok\w*|it/s|fps|times|x|W|\w*FLOP\w*)\b"
)
_NIGHTLY = re.compile(
    r"(?<![\w.-])(?<!torch )nightly(?:-|(?: build)?(?: of| from)? \(?)(20\d\d-[01]\d-[0-3]\d)\b", re.I
)
_WHOLE_KERNEL = re.compile(r"\d\.\d+\.\d+(?:\.\d+)?-.*(?:generic|oem|intel|arch\d|amd64|x86_64|WSL2|default|lts|pve).*")
_PACKED = re.compile(r"(?i)(?<!driver )version(?:\(\))?[ :=]+([1-9][0-9]{3,5})(?![\w-]|\.\d)")
_SETTING = re.compile(r"\b([A-Z][A-Z\d_]{3,60})(?:[\"']\])? ?= ?[\"']?([\w:]+(?:,[\w:]+)*)")
# Shapes that nothing else has: a five-digit build, NVIDIA's three hundreds, and a wheel that says what it is for.
_EVIDENT = {
    RUNTIME: re.compile(r"(?:\d\d\.\d\d|1\.[1-9]\d?)\.0?\d{5}(?!\d)"),
    NVIDIA_DRIVER: re.compile(r"[4-6]\d[05]\.\d{2,3}\.\d\d$"),
    "torch": re.compile(r"2\..*\+(?:xpu|cu\d|rocm)"),
    KERNEL: _WHOLE_KERNEL,
}


@dataclass(frozen=True)
class Mention:
    key: str
    value: str
    start: int
    end: int
    weight: Weight = Weight.MENTIONED
    build: str = ""
    guessed: bool = False  # its shape fits several things that the report names

    def claim(self, line: int, side: Side | None = None, at_least: Weight = Weight.INDIRECT) -> Claim:
        side = "untried" if self.guessed else side
        return Claim(self.key, self.value, line, max(self.weight, at_least), side, build=self.build)


@cache
def _name() -> tuple[re.Pattern[str], list[str]]:
    known = subjects.names()
    groups = "|".join(f"({name})" for name in known.values())
    return re.compile(rf"(?<![\w-])(?:intel[ -])?(?:{groups})(?![a-z]|\d(?!\d?\.\d))", re.IGNORECASE), list(known)


@lru_cache(maxsize=256)
def names(text: str) -> tuple[Name, ...]:
    """Each name of a component or of the kernel."""
    found = [(known[0], *match.span()) for match in _PACKAGE.finditer(text) if (known := packages.component(match[0]))]
    taken = {at for _, start, end in found for at in range(start, end)}
    pattern, keys = _name()
    for match in pattern.finditer(text):
        key = keys[(match.lastindex or 1) - 1]
        general = key in (RUNTIME, "libsycl", "level-zero", KERNEL)  # "driver", "compiler", "loader"
        if match.start() not in taken and not (general and _ANOTHERS.search(text[: match.start()][-9:])):
            found.append((key, *match.span()))
    return tuple(sorted(found, key=lambda name: name[2]))


@cache
def _weeks() -> list[str]:
    return sorted({tag[:5] for tag in catalog.load().components[RUNTIME].tags})


def _shaped(key: str, number: str) -> str | None:
    value = subjects.release(key, number) if key != OS else None
    if key == RUNTIME and value and len(value) == 5:  # YY.WW alone could be anything, so it must be a real week
        return value if value in _weeks() or value > _weeks()[-1] else None
    return value


def _beside(text: str, match: re.Match[str], named: Sequence[Name], *, bare: bool) -> list[str]:
    """The keys whose names stand right before a number, the nearest first, or right after it."""
    start, end = match.span()
    keys = [key for key, _, at in named[::-1] if 0 <= start - at < 50 and _BETWEEN.fullmatch(text, at, start)]
    if bare or not re.search(r"\w\W?$", text[:start][-2:]):
        keys += [key for key, at, _ in named if 0 < at - end < 30 and _AFTER.fullmatch(text, end, at)]
    return [*keys, NVIDIA_DRIVER] if RUNTIME in keys else keys  # "the driver" is either vendor's


def _implied(number: str, groups: Sequence[Sequence[str]], foreign: Collection[str]) -> tuple[str | None, bool]:
    """What a number with no name is a version of, by the first group with its shape; and whether that is a guess."""
    for keys in groups:
        if fits := [key for key in dict.fromkeys(keys) if key not in foreign and _shaped(key, number)]:
            return fits[0], len(fits) > 1
    return None, False


def _is_bare(before: str) -> bool:
    return bool(_LEADING.search(_OF_A_LABEL.sub("", before))) and not _OF_A_VARIABLE.search(before)


def _said(text: str, match: re.Match[str], number: str, *, bare: bool) -> str | None:
    """What a name beside a number, or its shape alone, says that it is a version of."""
    evident = [key for key, shape in _EVIDENT.items() if shape.match(number)]
    return next(
        (key for key in (*_beside(text, match, names(text), bare=bare), *evident) if _shaped(key, number)), None
    )


def _unitless(text: str) -> Iterator[tuple[re.Match[str], str]]:
    for match in _NUMBER.finditer(text):
        if not _UNIT.match(text, match.end()):
            yield match, match["number"] or match["major"]


def _numbers(text: str, topics: Sequence[str], on_ubuntu: bool) -> Iterator[Mention]:
    foreign: set[str] = set()  # keys whose shape another product's number had, as in "OpenVINO 2025.1 or 2025.2"
    last: list[str] = []
    for match, number in _unitless(text):
        bare = _is_bare(text[: match.start()][-30:])
        key, guessed = _said(text, match, number, bare=bare), False
        around = (last[-1:], _nearest_first(names(text), match.start()), topics)
        if key is None and not bare:
            foreign.update(it for it in chain(*around) if _shaped(it, number))
        elif key is None and re.fullmatch(r"\d\d\.(?:04|10)", number):
            key = OS if on_ubuntu and RUNTIME not in last else None
        elif key is None:
            key, guessed = _implied(number, around, foreign)
        if key:
            last.append(key)
            foreign.discard(key)
            value = _shaped(key, number) or f"ubuntu {number}"
            yield Mention(key, value, *match.span(), build=subjects.build(key, number), guessed=guessed)


def _nearest_first(named: Sequence[Name], at: int) -> list[str]:
    return _keys(sorted(named, key=lambda name: (name[1] > at, abs(name[1] - at))))


def _keys(named: Sequence[Name]) -> list[str]:
    return [key for key, _, _ in named]


def _switches(text: str) -> Iterator[Mention]:
    for match in _SETTING.finditer(text):
        if catalog.load().is_switch(match[1], match[2]):
            yield Mention(SWITCH + match[1], match[2], *match.span())


def _packed(text: str) -> Iterator[Mention]:
    """Such a number counts after `version`, for the library that the sentence named last."""
    for match in _PACKED.finditer(text):
        keys = [
            key for key, _, end in names(text) if end <= match.start(1) and key in (CUDA, "cublas", "cudnn", "nccl")
        ]
        if keys and (value := subjects.unpacked(keys[-1], int(match[1]))):
            yield Mention(keys[-1], value, *match.span(1))


def _nightlies(text: str) -> list[Mention]:
    found = [Mention("libsycl", f"nightly-{match[1]}", *match.span()) for match in _NIGHTLY.finditer(text)]
    another = found and re.search(r"(?i)torch|vllm|triton|jax|mesa|rocm", text) and "libsycl" not in _keys(names(text))
    return [] if another else found


def blanked(text: str, spans: Collection[tuple[int, int]]) -> str:
    for start, end in spans:
        text = text[:start] + " " * (end - start) + text[end:]
    return text


def find(text: str, topics: Sequence[str] = ()) -> list[Mention]:
    """Everything that `text` mentions, in order. A number with no name beside it may be one of `topics`."""
    pieces = list(recipes.find(text))
    found = [Mention(it.key, it.value, *span, it.weight, it.build) for span, claims in pieces for it in claims]
    found += [*_switches(text), *_packed(text)]
    text = blanked(text, [span for span, _ in pieces])
    found += [Mention(*it) for it in hardware.find(text)]
    dated = [*(Mention(*it) for it in systems.find(text)), *_nightlies(text)]
    on_ubuntu = OS in topics or any(it.value.startswith("ubuntu") for it in dated)
    found += [*dated, *_numbers(blanked(text, [(it.start, it.end) for it in dated]), topics, on_ubuntu)]
    return sorted(found, key=lambda mention: mention.start)
