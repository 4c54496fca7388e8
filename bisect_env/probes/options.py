"""What a built-in probe takes under `with`. A value reaches its program in a variable, never as shell text."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from bisect_env.catalog.gpus import gpu
from bisect_env.errors import InputError, did_you_mean

Reader = Callable[[str], str]  # from a value as typed to what the program reads; InputError says what is wrong

_LONGEST = 120_000  # bytes; Linux starts no program with a variable of 128 KiB


@dataclass(frozen=True)
class Option:
    name: str
    description: str
    read: Reader = str
    default: str | None = None
    required: bool = False
    many: bool = False  # it takes a list, which the program gets one item a line

    @property
    def variable(self) -> str:
        return "PROBE_" + self.name.upper().replace("-", "_")

    def text(self, value: str | list[str]) -> str:
        """The variable's text for a value as typed."""
        items = [item.strip() for item in ([value] if isinstance(value, str) else value)]
        if not items or (len(items) > 1 and not self.many):
            raise InputError(f"it takes {'at least ' if self.many else ''}one value, not {len(items)}")
        if any(not item or re.search(r"[\x00\n]", item) for item in items):
            raise InputError("a value must be one line, and not empty")
        text = "\n".join(map(self.read, items))
        if len(text.encode(errors="replace")) > _LONGEST:
            raise InputError(f"it is longer than the limit of {_LONGEST} bytes")
        return text


def one_of(*choices: str) -> Reader:
    def read(text: str) -> str:
        choice = text.lower().replace("_", "-")
        if choice not in choices:
            raise InputError(f"'{text}' is not one of its values", did_you_mean(text, choices))
        return choice

    return read


def up_to(most: int) -> Reader:
    def read(text: str) -> str:
        if not re.fullmatch(r"[0-9]{1,12}", text) or not 1 <= int(text) <= most:
            raise InputError(f"'{text}' is not a whole number from 1 to {most}")
        return str(int(text))

    return read


def switch(text: str) -> str:
    words = {"yes": "true", "on": "true", "1": "true", "no": "false", "off": "false", "0": "false"}
    return one_of("true", "false")(words.get(text.lower(), text))


def tolerance(text: str) -> str:
    try:
        value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        value = math.nan
    if not 0 <= value < 1:
        raise InputError(f"'{text}' is not a fraction from 0 to below 1", "Write it as 1e-5 or as 0.1%.")
    return repr(value)


def identifier(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text):
        raise InputError(f"'{text}' is not a name", "A name has only letters, digits and underscores.")
    return text


def aspect(text: str) -> str:
    """Which aspects exist depends on the libsycl, so only a trial can tell whether it knows this one."""
    return identifier(text.lower().rpartition("::")[2].replace("-", "_"))


def target(text: str) -> str:
    """A GPU of the catalog as its compiler names it. Which other names exist depends on the compiler."""
    if known := gpu(text.removeprefix("virtual:")):
        return known.facts.get("ocloc_device") or known.facts.get("gfx_target") or text
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.,:+-]*", text):
        raise InputError(
            f"'{text}' is not a GPU", "Write a name such as b70, or a compiler's: dg2-g10, gfx1201, sm_61."
        )
    return text
