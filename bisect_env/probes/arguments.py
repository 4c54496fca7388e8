"""The arguments of a user's kernel, as the option `args` writes them.

int 4                       a scalar
float[] 1 2 3 4             a buffer
float[1024] 0..1023         whole numbers from one to another
float[1024] 1 0             values repeat to fill a buffer
float[] 1 2 -> 2 4          what it holds before the kernel, and must hold after it
float[4] -> 2 4 6 8         an output
"""

import json
import re
import struct

from bisect_env.errors import InputError, did_you_mean

MOST_ITEMS = 2**24
_FORMATS = {
    "char": "b",
    "uchar": "B",
    "short": "h",
    "ushort": "H",
    "int": "i",
    "uint": "I",
    "long": "q",
    "ulong": "Q",
    "half": "e",
    "float": "f",
    "double": "d",
}
_SHAPE = re.compile(r"(?P<type>\w+)\s*(?:\[\s*(?P<count>[0-9]{0,12})\s*\])?(?P<values>.*?)(?:->(?P<expected>.*))?")
_TIP = "Write a scalar as 'int 4', and a buffer as 'float[] 1 2 3', with '-> 2 4 6' for what it must hold afterwards."

Item = float | tuple[int, int]  # a number, or a run from the first to the last


def _item(word: str, kind: str) -> Item:
    code = _FORMATS[kind]
    try:
        if run := re.fullmatch(r"(-?\d+)\.\.(-?\d+)", word):
            first, last = int(run[1]), int(run[2])
            struct.pack(f"<2{code}", first, last)
            return first, last
        number = float(word) if code in "efd" else int(word, 16 if "x" in word.lower() else 10)
        struct.pack(f"<{code}", number)
    except (ValueError, OverflowError, struct.error) as error:
        raise InputError(f"'{word}' is not a value of the type {kind}", _TIP) from error
    return number


def _length(items: list[Item]) -> int:
    return sum(abs(item[1] - item[0]) + 1 if isinstance(item, tuple) else 1 for item in items)


def argument(text: str) -> str:
    """One argument as the line of JSON that the probe's program reads."""
    shape = _SHAPE.fullmatch(text)
    if shape is None:
        raise InputError(f"'{text}' is not an argument", _TIP)
    kind = shape["type"]
    if kind not in _FORMATS:
        raise InputError(f"'{kind}' is not a type of OpenCL C", did_you_mean(kind, _FORMATS))
    values, expected = (
        [_item(word, kind) for word in (shape[part] or "").replace(",", " ").split()] for part in ("values", "expected")
    )
    if shape["expected"] is not None and not expected:
        raise InputError(f"'{text}' has no values after ->", _TIP)
    count = None
    if shape["count"] is not None:
        count = int(shape["count"] or max(_length(values), _length(expected)))
        if not 0 < count <= MOST_ITEMS:
            raise InputError(f"'{text}' has {count} items, and a buffer takes 1 to {MOST_ITEMS}", _TIP)
        for length in filter(None, map(_length, (values, expected))):
            if count % length:
                raise InputError(f"{length} values do not fill the {count} items of '{text}' evenly", _TIP)
    elif _length(values) != 1 or expected:
        raise InputError(f"'{text}' is a scalar, which has one value and nothing expected", _TIP)
    return json.dumps({"format": _FORMATS[kind], "count": count, "values": values, "expected": expected})


def _bits(number: float, code: str) -> str:
    return f"{int.from_bytes(struct.pack(f'<{code}', number), 'little'):x}"


def _words(item: float | list[int], code: str) -> list[str]:
    if not isinstance(item, list):
        return [_bits(item, code)]
    first, last = item
    step = 1 if first <= last else -1
    if code == "e":  # C has no portable way to make a half
        return [_bits(number, code) for number in range(first, last + step, step)]
    return [f"{first % 2**64:x}:{step}:{abs(last - first) + 1}"]


def shader_argument(text: str) -> str:
    """One argument for a program in C: `FORMAT COUNT VALUES -> EXPECTED`.

    A scalar's count is 0. A value is its bits in hexadecimal, or a run as FIRST:STEP:LENGTH.
    """
    read = json.loads(argument(text))
    values, expected = (
        [word for item in read[part] for word in _words(item, read["format"])] for part in ("values", "expected")
    )
    return " ".join((read["format"], str(read["count"] or 0), *values, "->", *expected))


def expects_something(lines: str) -> bool:
    """Of the lines that `argument` wrote."""
    return any(json.loads(line)["expected"] for line in lines.splitlines())
