"""Readers for the options of the Vulkan probes."""

import csv
import re
import struct
from functools import cache
from pathlib import Path

from bisect_env.errors import InputError, did_you_mean

# Each number among a device's properties: its structure's type, where it lies there, and what brings that structure.
LIMITS = Path(__file__).with_name("vulkan-limits.tsv")
_LIMIT = re.compile(
    r"(?P<name>\w+(?:\[[0-9]\])?) *(?P<relation>[<>=!]=|[<>=]) *"
    r"(?P<value>0x[0-9a-fA-F]{1,16}|-?[0-9]{1,20}(?:\.[0-9]{1,20})?)"
)
_TYPES = ("f16", "f32", "f64", "bf16", "e4m3", "e5m2", *(f"{sign}{bits}" for sign in "su" for bits in (8, 16, 32, 64)))
_STATISTICS = ("instructions", "registers", "spills", "code-size", "cycles")


def extension(text: str) -> str:
    """Which extensions exist depends on the driver, so only the form is checked."""
    name = re.fullmatch(r"(?:VK_)?(?!VK_)([A-Z]{2,10})_(\w+)", text, re.IGNORECASE | re.ASCII)
    if name is None:
        raise InputError(f"'{text}' is not the name of an extension", "Write it as VK_KHR_cooperative_matrix.")
    return f"VK_{name[1].upper()}_{name[2].lower() if name[2].isupper() else name[2]}"


@cache
def _limits() -> dict[str, dict[str, str]]:
    rows = csv.DictReader(LIMITS.read_text(encoding="utf-8").splitlines(), delimiter="\t")
    return {row["name"].lower(): row for row in rows}


def limit(text: str) -> str:
    """As `NAME RELATION VALUE TYPE OFFSET FORMAT SINCE`."""
    asked = _LIMIT.fullmatch(text)
    if asked is None:
        raise InputError(f"'{text}' is not a comparison", "Write it as 'maxComputeSharedMemorySize >= 65536'.")
    row = _limits().get(asked["name"].lower())
    if row is None:
        names = [it["name"] for it in _limits().values()]
        raise InputError(f"'{asked['name']}' is not a known limit", did_you_mean(asked["name"], names))
    return " ".join(
        (row["name"], *asked.group("relation", "value"), *(row[it] for it in ("type", "offset", "format", "since")))
    )


def shape(text: str) -> str:
    """A pattern for MxNxK:A/B/C. One type is that of both inputs, and a second that of the sum."""
    words = re.findall(r"[^\s:/*+,]+", text.lower())
    if words in (["any"], ["true"], ["yes"]):
        return "*"
    size = words.pop(0) if words and re.fullmatch(r"[1-9][0-9]*(x[1-9][0-9]*){2}", words[0]) else "*"
    types = [re.sub(r"^(?:fp|float)", "f", re.sub(r"^(?:int|i)", "s", word.replace("uint", "u"))) for word in words]
    tip = f"Write any, or a size and up to three types, as in '8x16x16 bf16 f32'. The types are {', '.join(_TYPES)}."
    if len(types) > 3 or not set(types) <= set(_TYPES) or (size == "*" and not types):
        raise InputError(f"'{text}' is not a shape", tip)
    if len(types) < 3:
        inputs, total = [*types, "*", "*"][:2]
        types = [inputs, inputs, total]
    return f"{size}:{'/'.join(types)}"


def constant(text: str) -> str:
    """As ID=BITS. A number with a point is a float."""
    number, _, value = (part.strip() for part in text.lower().partition("="))
    value = {"true": "1", "false": "0"}.get(value, value)
    try:
        if "." in value:
            packed = struct.pack("<If", int(number), float(value))
        else:
            packed = struct.pack("<Ii" if value.startswith("-") else "<II", int(number), int(value, 0))
    except (ValueError, OverflowError, struct.error) as error:
        raise InputError(f"'{text}' is not a constant of 32 bits", "Write its id and value: 0=64 or 1=0.5.") from error
    return "{}={}".format(*struct.unpack("<Ii", packed))


def statistic(text: str) -> str:
    """Any other name may be one of the driver's own."""
    spelled = re.sub(r"[\s_]+", "-", text.lower())
    return spelled if spelled in _STATISTICS else text
