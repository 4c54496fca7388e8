"""Keeps the secrets of an image's environment out of a finding, whatever its probe printed."""

import re
from collections.abc import Collection
from dataclasses import fields, is_dataclass, replace
from typing import Any

from bisect_env.model.report import Finding
from bisect_env.redact import MASK

_SHORTEST = 4  # masking anything shorter would garble the output
# The fields that hold what a probe printed, or words made from that; and those that lead to them.
_TEXT = {"stdout", "stderr", "notes", "facts", "failure_line", "wrong_output", "undecided", "reason", "next", "bug"}
_WITHIN = {"trials", "trial", "observation", "signs", "obstacle"}


def masked(finding: Finding, secrets: Collection[str]) -> Finding:
    lines = {line for secret in secrets for line in secret.splitlines() if len(line.strip()) >= _SHORTEST}
    if not lines:
        return finding
    pattern = re.compile("|".join(map(re.escape, sorted(lines, key=len, reverse=True))))

    def mask(value: Any) -> Any:
        if isinstance(value, str):
            return pattern.sub(MASK, value)
        if isinstance(value, tuple):
            return tuple(map(mask, value))
        if isinstance(value, dict):
            return {mask(key): mask(item) for key, item in value.items()}
        if is_dataclass(value) and not isinstance(value, type):
            names = (field.name for field in fields(value) if field.name in _TEXT | _WITHIN)
            return replace(value, **{name: mask(getattr(value, name)) for name in names})
        return value

    result: Finding = mask(finding)
    return result
