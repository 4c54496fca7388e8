"""The differences between two snapshots, in words."""

from collections.abc import Sequence

from bisect_env.environments import anonymous
from bisect_env.environments.difference import Difference
from bisect_env.environments.snapshot import Snapshot, masked_value, secrets_of
from bisect_env.matrix.writing import visible
from bisect_env.redact import Secrets

_TITLES = {
    "component": "Components",
    "env": "Environment",
    "start": "How the image starts",
    "machine": "GPU and kernel",
    "system": "System",
    "package": "Other packages",
    "file": "Other files",
}
_NAME_WIDTH = 32
_rename = anonymous.renamer(this_host=False)


def change(difference: Difference, secrets: Secrets) -> str:
    """From A to B in words, with no secret."""
    a, b = difference.a, difference.b
    if difference.kind == "file":
        if a is None or b is None:
            return "only in B" if a is None else "only in A"
        return (
            "other permissions" if a[:1].isdigit() and a.partition(" ")[2] == b.partition(" ")[2] != "" else "differs"
        )
    if difference.kind == "start":  # as it is, since one home folder in place of another is a change
        return f"{a or '(none)'} -> {b or '(none)'}"
    if difference.kind == "env":
        a, b = (v if v is None else masked_value(difference.name, v, secrets) or '""' for v in (a, b))
    absent = "(unset)" if difference.kind == "env" else "(none)"
    return _rename(f"{a or absent} -> {b or absent}")


def _verdict(a: Snapshot, b: Snapshot, found: Sequence[Difference]) -> list[str]:
    if not found:
        lines = ["Nothing differs." if a.image_id == b.image_id else "Nothing that a snapshot records differs."]
    elif len(found) == 1:
        lines = [f"One thing differs: {found[0].name}."]
    else:
        lines = [
            f"More than one thing differs: {len(found):,} do. Comparing the two cannot name a cause.",
            "Add --matrix for a matrix that changes them one at a time on one machine.",
        ]
    if not any(it.machine or it.image for it in (a, b)):
        return [*lines, "Not compared: anything but the packages that the two list."]
    if not (a.machine and b.machine):
        lines.append("Not compared: GPU, kernel and firmware, which are in no image.")
    if a.image and b.image and not (a.start and b.start):
        lines.append("Not compared: entry point, command, user and working folder, which an older snapshot lacks.")
    if not (a.installed.whole and b.installed.whole):
        lines.append("Not compared: a host's files outside the known components.")
    return lines


def listing(a: Snapshot, b: Snapshot, found: Sequence[Difference], names: tuple[str, str]) -> str:
    secrets = secrets_of(a, b)
    lines = [f"A: {names[0]}", f"B: {names[1]}", ""]
    for kind, title in _TITLES.items():
        if rows := [(_rename(d.name), change(d, secrets), _rename(d.note)) for d in found if d.kind == kind]:
            width = min(max(len(row[0]) for row in rows), _NAME_WIDTH)
            lines.append(title)
            lines += [f"  {name:{width}}  {how}" + (f"  ({note})" if note else "") for name, how, note in rows]
            lines.append("")
    return "".join(f"{visible(line)}\n" for line in lines + _verdict(a, b, found))
