"""What a built-in probe takes under `with`. A value reaches its program in a variable, never as shell text."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from bisect_env.errors import InputError, did_you_mean

Reader = Callable[[str], str]  # from a value as typed to what the program reads; InputError says what is wrong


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
        items = [value] if isinstance(value, str) else value
        if not items or (len(items) > 1 and not self.many):
            raise InputError(f"it takes {'at least ' if self.many else ''}one value, not {len(items)}")
        for item in items:
            if not item.strip() or re.search(r"[\x00\n]", item.strip()):
                raise InputError("a value must be one line, and not empty")
        return "\n".join(self.read(item.strip()) for item in items)


def one_of(*choices: str) -> Reader:
    def read(text: str) -> str:
        choice = text.lower().replace("_", "-")
        if choice not in choices:
            raise InputError(f"'{text}' is not one of its values", did_you_mean(text, choices))
        return choice

    return read


def aspect(text: str) -> str:
    """Which aspects exist depends on the libsycl, so only a trial can tell whether it knows this one."""
    name = text.lower().rpartition("::")[2].replace("-", "_")
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise InputError(f"'{text}' is not the name of an aspect", "Write it as in SYCL: fp64, ext_intel_matrix.")
    return name
