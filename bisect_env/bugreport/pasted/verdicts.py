"""The words in which people say that something works or fails."""

import re
from collections.abc import Callable

from bisect_env.bugreport.pasted.claim import Side

Judge = Callable[[str], Side | None]  # the side of a label, such as "Host B", that the report judges elsewhere


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w/.=-])(?:{pattern})(?![\w/=-]|\.\w)", re.IGNORECASE)


_NOT = (
    r"(?:not|\w+n't|(?:do|does|did|is|was|ca|wo|could|has|have)nt|cannot|never|no longer|unable to|fails? to|failed to"
    r"|stop(?:s|ped)|none of \w+|neither|nothing)"
)
_GAP = r"(?: \w+){0,4}? "
_SYMPTOM = (
    r"crash(?:es)?|errors?|issues?|problems?|bugs?|failures?|faults?|regressions?|hangs?|aborts?|segfaults?|trouble"
    r"|slowdown|leaks?|exceptions?|corruption|deadlock|assertion|miscompilation|art[ie]facts|core ?dumps?"
)
_FAILS = (
    r"fail(?:s|ed)?|failing(?! (?:test|case|kernel|sample))|broken?|breaks?|bad|buggy|faulty|wrong|incorrect(?:ly)?"
    r"|crash(?:es|ed|ing)|hangs|hung|freez(?:es|ing)|abort(?:s|ed)|segfault(?:s|ed)|sig(?:segv|abrt)|die[sd]?"
    r"|throws?|threw|slow(?:er)?|regress(?:ed|es)|affected|garbage|garbled|corrupt(?:s|ed)?|nan|non-?working|ko|nok"
    r"|time[sd] out"
    r"|reproduces|reproducible|happens|occurs|persists|introduced|worse"
    r"|nonsense|gibberish|mismatch(?:es)?|returns zeros|(?:tests?|ci|is) red"
    r"|mis-?compile[sd]|deadlock(?:s|ed)|stall(?:s|ed)|asserts|rejects|refuses|locks up"
    r"|(?:zero|0) (?:platforms|devices)"
    r"|(?-i:(?:ZE|UR)_RESULT_ERROR_\w+|PI_ERROR_\w+|CL_(?:OUT_OF|INVALID|BUILD_PROGRAM|DEVICE_NOT)_\w+)"
)
_WORKS = (
    r"works|worked|working(?! (?:on (?:a|an|it|this)\b|dir))|work(?= (?:fine|well|as|with|on|again|correctly)|\W*$)"
    r"|good"
    r"|fine|ok(?:ay)?|pass(?:es|ed|ing)|(?-i:PASS)|succe(?:eds|eded|ss|ssful|ssfully)|correct(?:ly)?|fast(?:er)?"
    r"|(?<!both )(?<!all )(?<!two )(?<!the )(?<!these )(?<!my )(?:runs|ran)(?=\W*$)"
    r"|right (?:answer|result|output)s?|(?:tests?|ci|is) green|unaffected|healthy|as expected|flawless(?:ly)?"
    r"|perfectly|normally|finishes|completes|runs (?:the|it|this|to)"
)
_CURES = (
    r"fix(?:es|ed)(?! at)|fix (?:landed|shipped|is in)|solve[sd]|resolve[sd]|cure[sd]|(?:goes|go|went) away|gone"
    r"|disappear(?:s|ed)|work(?:s|ed)? ?around|restore[sd]|helps|helped"
)
_NO_CHANGE = _words(
    rf"{_NOT}{_GAP}(?:fix|fixed|help|solve|solved|resolve|resolved|change|go away|matter)"
    rf"|no (?:difference|change|luck|effect)"
    rf"|same (?:{_SYMPTOM}|result|behaviou?r|thing)"
    rf"|still (?:\w+ ){{0,3}}?(?:{_FAILS}|{_SYMPTOM}|there|present|{_NOT})|persists"
)
_NEGATED_GOOD = _words(
    rf"{_NOT}{_GAP}(?:{_WORKS}|work|pass|run|start|load|build|compile|detected|found|recogni[sz]ed|listed|succeed)"
    r"|no (?:gpu|devices?|platforms?|matrix hardware)"
)
_NEGATED_BAD = _words(
    rf"(?:{_NOT}|no|without){_GAP}(?:{_SYMPTOM}|{_FAILS}|happen|occur|reproduce|repro|present|affect"
    rf"|(?:see|seen|show|get|hit) (?:it|this|that|with|using|on|in|under))"
)
_CURE, _GOOD, _BAD, _WEAK = _words(_CURES), _words(_WORKS), _words(_FAILS), _words(_SYMPTOM + "|dropped|drops")
_TICK, _CROSS = (
    re.compile("[\u2705\u2713\u2714\U0001f7e2]|:white_check_mark:|:heavy_check_mark:"),
    re.compile("[\u274c\u2717\u2718\u2716\U0001f534\U0001f4a5]|:x:"),
)
# That something else works says nothing of a version: another back end, a listing tool, an earlier step.
_ELSEWHERE = _words(
    r"(?:cpu|cuda|nvidia|amd|rocm|vulkan)(?!(?:[ -]\w+){0,2}\W{1,4}v?\d)|windows|clinfo|sycl-ls|vainfo|va-api|xpu-smi"
    r"|integrated|igpu|otherwise|other \w+"
    r"|(?:compiles?|compiled|builds?|built|installs?|installed|compilation|installation) (?:\w+ )?(?:fine|ok"
    r"|successfully|correctly|works|succeeds)(?!.*\bthis one)"
    r"|successfully (?:built|installed|compiled)|only(?! (?:the )?(?:old|previous|earlier))|first (?:run|launch|call)"
)
_UNTRIED = _words(
    r"please|(?<!I )(?<!we )(?<!first )(?<!second )try(?! to)|(?:could|can|would|did|have|do|are|if) you"
    r"|should(?:n't)?|would"
    r"|will(?! not)|\w+'ll|might|may|maybe|perhaps|suggest\w*|recommend\w*|requires?|required|supposed|planned|expects?"
    rf"|untested|{_NOT}(?: yet| been| able to)* (?:tried|tested|try|test|checked|installed|know|sure)|going to|want to"
    r"|(?:latest|newest)(?: \w+){0,2} is|is (?:out|available)|was released|release notes|according to|hope\w*"
    r"|(?:was|were|been) added"
)
_SHARED = _words(
    r"both(?! (?:gpus|cards|devices|backends|tiles|opencl|level))|identical|unchanged|throughout|in common|common"
    r"|shared(?! (?:mem|lib|obj))"
    rf"|same(?! (?:{_SYMPTOM}|result|behaviou?r|thing|way|here))|either (?:case|way)"
    rf"|(?:all|each|every) (?:\w+ )?(?:runs?|tests?|cases?|tries)"
    r"|one (?:\S+ ){0,3}(?:box|machine|host|card|system|laptop|server|node)"
    r"|(?:held|kept|fixed|stay(?:s|ed)|remain(?:s|ed))(?= (?:at|on|fixed|constant))"
)
DOWN = _words(r"downgrad\w+|revert\w*|roll(?:ed|ing|s)? ?back|back (?:to|on)|(?:go|going|went) back|pinn(?:ing|ed)")
CHANGE = _words(
    r"(?:up|down)grad\w+|updat\w+|mov(?:e|ed|ing)|going|went|switch\w*|bump\w*|chang\w+|revert\w*|install(?:ed|ing)"
    r"|roll(?:ed|ing|s)? ?back|rolled|migrat\w+|swap\w*|replac\w+"
)


def unchanged(text: str) -> bool:
    """Whether it says that a change did not help."""
    return bool(_NO_CHANGE.search(text))


def untried(text: str) -> bool:
    return bool(_UNTRIED.search(text))


def shared(text: str) -> bool:
    return bool(_SHARED.search(text))


def _outright(text: str) -> Side | None:
    """Marks and negations, which no other word overrules."""
    if _CROSS.search(text):
        return "bad"
    if _TICK.search(text):
        return "good"
    if _NO_CHANGE.search(text):
        return "bad"
    denials = [(match.end(), side) for side, pattern in _DENIALS if (match := pattern.search(text))]
    return min(denials)[1] if denials else None  # the first word after the negation is the one that it denies


def verdict(text: str, *, firm: bool = False) -> Side | None:
    """What one clause says; `untried` when it says both. With `firm`, merely naming a symptom says nothing."""
    if side := _outright(text):
        return side
    good = (_CURE.search(text) or _GOOD.search(text)) and not _ELSEWHERE.search(text)
    if _BAD.search(text) and not (good and _CURE.search(text)):
        return "untried" if good else "bad"
    return "good" if good else "bad" if not firm and _WEAK.search(text) else None


_DENIALS: tuple[tuple[Side, re.Pattern[str]], ...] = (("bad", _NEGATED_GOOD), ("good", _NEGATED_BAD))
