"""The files of no package in which two images differ, as few enough files and folders to be factors."""

import json
from collections.abc import Collection, Iterable

from bisect_env.installed.installation import Installation
from bisect_env.model.package import Package
from bisect_env.model.plan import UNLISTED, Factor, Value

_FEW = 200


def loose(one: Installation, other: Installation, folder: str = "/") -> list[str]:
    paths = one.unowned.keys() | other.unowned.keys()
    return sorted(it for it in paths if it.startswith(folder) and one.unowned.get(it) != other.unowned.get(it))


def folded(paths: Collection[str], folder: str = "/", apart: Collection[str] = ()) -> list[str]:
    """`paths`, with the folders that hold most of them in their place, each ending in a slash.

    `folder` itself is always opened, and so is any that holds one of the paths `apart`.
    """
    groups = _children(paths, folder)
    mixed = {path[: at + 1] for path in apart for at, sign in enumerate(path) if sign == "/"}
    while closed := [name for name in groups if name.endswith("/")]:
        name = min(closed, key=lambda it: (it not in mixed and len(_children(groups[it], it)) > 1, len(groups[it])))
        inner = _children(groups[name], name)
        if name not in mixed and len(inner) > 1 and len(groups) + len(inner) > _FEW:
            break
        del groups[name]
        groups |= inner
    return sorted(groups)


def _children(paths: Iterable[str], folder: str) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for path in paths:
        name, slash, _ = path[len(folder) :].partition("/")
        groups.setdefault(folder + name + slash, []).append(path)
    return groups


def factor(name: str, sides: Iterable[tuple[str, str, Collection[str]]]) -> Factor:
    """Each side is an image's label, its id and its paths. The label names a value: a hash could tell a secret."""
    values = []
    for label, image, paths in sides:
        present = any(it.startswith(name) for it in paths) if name.endswith("/") else name in paths
        package = Package("file", name, "", origin=image, requires=())
        pin = (
            f"COPY --from={label} {name} {name}"
            if " " not in name
            else f"COPY --from={label} {json.dumps([name, name])}",
        )
        values.append(Value(label, packages=(package,), pin=pin) if present else Value(None))
    inside = [Value(UNLISTED)] if name.endswith("/") else []
    return Factor(f"file.{name}", "package", (values[0], *inside, values[1]), shared=True)
