"""Finds Linux distributions in free text."""

import re
from collections.abc import Iterator

from bisect_env.bugreport.pasted.claim import OS, Weight
from bisect_env.bugreport.pasted.hardware import Found

_POINT = r"(?:\.\d{1,2})?"
_SYSTEMS = [
    (name, re.compile(rf"(?<![\w~.-])(?:{pattern})(?![\w]|\.\d|-\d)", re.IGNORECASE))
    for name, pattern in (
        ("ubuntu", rf"[kx]?ubuntu(?: linux| server| desktop)?[ :-]{{0,2}}(\d\d\.(?:04|10)){_POINT}"),
        ("debian", rf"debian(?: gnu/linux)?[ :]{{1,2}}(\d{{1,2}}){_POINT}"),
        ("fedora", r"fedora(?: linux| workstation| server| release)?[ :]{1,2}(\d\d)"),
        ("rhel", rf"(?:rhel|red ?hat enterprise linux(?: release)?) ?(\d{{1,2}}){_POINT}"),
        ("rocky linux", rf"rocky ?(?:linux)?(?: release)?[ :](\d{{1,2}}){_POINT}"),
        ("almalinux", rf"alma ?linux[ :](\d{{1,2}}){_POINT}"),
        ("oracle linux", rf"oracle linux(?: server)? (\d{{1,2}}){_POINT}"),
        ("centos stream", r"centos stream (\d{1,2})"),
        ("centos", rf"centos(?: linux)? (\d){_POINT}"),
        ("sles", rf"(?:sles|suse linux enterprise(?: server)?) ?(1\d){_POINT}(?:[ -]?sp\d)?"),
        ("opensuse leap", rf"opensuse leap (1\d){_POINT}"),
        ("linux mint", rf"linux mint (\d\d){_POINT}"),
        ("pop!_os", r"pop!?[_ ]?os (\d\d\.(?:04|10))"),
        ("nixos", r"nixos (\d\d\.(?:05|11))"),
        *(
            (name, name.replace(" ", " ?"))
            for name in ("arch linux", "opensuse tumbleweed", "cachyos", "manjaro", "gentoo")
        ),
    )
]
_ANY = re.compile(r"ubuntu|debian|fedora|rhel|hat |rocky|linux|centos|sles|suse|os\b|manjaro|gentoo")


def find(text: str) -> Iterator[Found]:
    for name, pattern in _SYSTEMS if _ANY.search(text.lower()) else ():
        for match in pattern.finditer(text):
            weight = Weight.INDIRECT if ":" in match[0] and " " not in match[0] else Weight.MENTIONED  # an image
            yield OS, " ".join((name, *match.groups())), *match.span(), weight
