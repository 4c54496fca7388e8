"""Finds GPUs in free text: their numbers, products, code names and vendors, and the kernel's module for them."""

import re
from collections.abc import Iterator

from bisect_env.bugreport.pasted.claim import GPU, GPU_KIND, MODULE, PCI_ID, SOFTWARE, VENDOR, Weight
from bisect_env.catalog.gpus import gpu

Found = tuple[str, str, int, int, Weight]  # a key, its value, and their span

VENDOR_IDS = {"0x8086": "intel", "0x1002": "amd", "0x10de": "nvidia"}
_PCI_ID = re.compile(
    r"(?P<sure>\b8086:(?:0x)?|\b(?:pci|device)[ _-](?:device[ _-])?id\W{1,4}0x|Graphics \[0x)(?P<id>[\da-f]{3,4})\b"
    r"|\b(?:0x|(?:pci|device|gpu)[ _-]id\W{1,4})(?P<known>[\da-f]{3,4})\b",
    re.IGNORECASE,
)
_PRODUCT = re.compile(
    r"\b(?:(?:arc|pro)(?:\(tm\))? ?[ab]\d{2,3}m?|(?-i:B[5-7]\d|[AB]\d{3}M?)|(?:max|flex) \d{3,4}(?:vg)?"
    r"|(?:tiger|rocket|alder|raptor|meteor|arrow|lunar|panther|wildcat) ?lake(?:-[a-z])?|rx ?\d{3,4}(?: ?xtx?)?)\b",
    re.IGNORECASE,
)
_MODULE = re.compile(
    r"(?:\b(?:driver|module|kmd)(?: in use)?(?: is)?[\s:=|(]+|\b(?:with|on|under|using|uses|to|from) (?:the )?)"
    r"(?-i:(?P<after>i915|xe))(?![\w=-]|\.\w)|(?<!iris )\b(?P<before>i915|xe) (?:kernel )?(?:driver|module|kmd)\b"
    r"|^\W*(?-i:(?P<first>i915|xe))(?=\W*$|:| (?:works|fails|hangs|crashes|is)\b)"
    r"|(?:(?<=[,/] )|(?<=\())(?-i:(?P<listed>i915|xe))(?=\s*(?:[,)]|$))",
    re.IGNORECASE,
)
_ARC = r"arc(?:\(tm\))? ?"
_ULTRA = r"ultra [579] "
# The catalog's GPU, to what people call others of its chip or its architecture. The more particular come first.
_KINDS = {
    "b70": r"bmg[ _-]?g31",
    "b580": rf"bmg(?:[ _-]?g21)?|battlemage|{_ARC}570",
    "a380": rf"(?:acm|dg2)[ _-]?g11|{_ARC}3[18]0",
    "a750": rf"{_ARC}750",
    "a770": rf"(?:acm|dg2)[ _-]?g10|dg2|alchemist|{_ARC}770",
    "max-1550": r"pvc|ponte vecchio",
    "flex-170": r"ats-?m",
    "dg1": r"dg1",
    "panther-lake": r"ptl",
    "lunar-lake": rf"lnl|(?:{_ARC})?1[34]0v|{_ULTRA}2\d\dv",
    "arrow-lake": rf"arl|{_ARC}1[34]0t|{_ULTRA}2\d\dh",
    "meteor-lake": rf"mtl|{_ULTRA}1\d\d[hu]",
    "alder-lake-s": r"(?:adl|rpl)-s|uhd(?: graphics)? 7[37]0",
    "alder-lake-p": r"adl|rpl",
    "tiger-lake": r"tgl(?:lp)?|iris(?:\(r\))? xe",
    "rx580": r"rx ?[45][6-9]0|polaris ?\d*|gfx80\d",
    "rx6800": r"rx ?6\d{3}[a-z]{0,3}|navi ?2\d|rdna ?2|gfx103\w",
    "rx7900": r"rx ?7\d{3}[a-z]{0,3}|7900 ?xtx?|navi ?3\d|rdna ?3|gfx11\d\w",
    "rx9070": r"rx ?9\d{3}[a-z]{0,3}|9070 ?xt|navi ?4\d|rdna ?4|gfx12\d\w",
}
_VENDORS = {
    # A processor's name says "with Radeon Graphics" whichever GPU is in use.
    "amd": r"(?<!with )(?<!w/ )radeon|radv|amd gpus?|instinct|mi[ -]?\d{2,3}[ax]?|gfx\d{2,3}[\da-f]|vega ?\d\d",
    "nvidia": r"geforce|[rg]tx ?a?\d{3,4}\w*|tesla|quadro|nvidia (?:gpus?|cards?|corporation|[a-z]\d+\w*)|sm_\d{2,3}a?"
    r"|(?-i:G?[ABHPV][12]00|T4|L40S?|A10G)|jetson",
    "intel": r"intel(?:\(r\))? (?:arc|iris|u?hd|gpus?|igpu|graphics)|(?-i:ANV)",
    SOFTWARE: r"lavapipe|llvmpipe|lvp",
}


def _any_of(patterns: dict[str, str]) -> re.Pattern[str]:
    """Its last group's number tells which."""
    return re.compile(rf"(?<![a-z\d])(?:{'|'.join(f'({it})' for it in patterns.values())})(?![a-z\d])", re.IGNORECASE)


_TABLES = ((GPU_KIND, list(_KINDS), _any_of(_KINDS)), (VENDOR, list(_VENDORS), _any_of(_VENDORS)))


def _pci_ids(text: str) -> Iterator[Found]:
    for match in _PCI_ID.finditer(text):
        value = f"0x{int(match['id'] or match['known'], 16):04x}"
        if gpu(value) or (match["sure"] and not re.search(r"(?i)audio|npu|subsystem|nvidia|amd|ethernet", text)):
            yield PCI_ID, value, *match.span(), Weight.MENTIONED


def find(text: str) -> Iterator[Found]:
    yield from _pci_ids(text)
    for match in _PRODUCT.finditer(text):
        if model := gpu(match[0]):
            yield GPU, model.name, *match.span(), Weight.INDIRECT if "lake" in model.name else Weight.MENTIONED
    for match in _MODULE.finditer(text):
        group = match.lastgroup or 0
        yield MODULE, match[group].lower(), *match.span(group), Weight.MENTIONED
    for key, values, pattern in _TABLES:
        for match in pattern.finditer(text):
            yield key, values[(match.lastindex or 1) - 1], *match.span(), Weight.MENTIONED
