"""The lines of a Dockerfile that keep a factor as the current image has it."""

import json
from collections.abc import Iterator, Sequence

from bisect_env.attribution.pins import install
from bisect_env.compare.image_packages import as_package
from bisect_env.compare.pair import ImagePair
from bisect_env.environments import masked_value
from bisect_env.installed import Package
from bisect_env.model.package import Environment
from bisect_env.redact import MASK

_MOST_COPIES = 12


def lines(pair: ImagePair, factor: str) -> tuple[str, ...]:
    kind, _, variable = factor.partition(".")
    return tuple(_variable(pair, variable) if kind == "env" else _component(pair, factor))


def _variable(pair: ImagePair, name: str) -> Iterator[str]:
    if (setting := pair.current.installed.env.get(name)) is None:
        yield f"# Remove the ENV line that sets {name}."
    elif MASK in (shown := masked_value(name, setting, pair.secrets)):
        yield f"# Give {name} the value that it has in {pair.current.name}."
    else:
        quoted = json.dumps(shown, ensure_ascii=False).replace("$", "\\$")
        yield f"ENV {name}={quoted}"


def _component(pair: ImagePair, name: str) -> Iterator[str]:
    old, new = (side.packages(name) for side in pair.sides)
    if not pair.current.installed.used(name):
        names = ", ".join(package.name for package in new.values())
        yield f"# Leave {name} out" + (f": {names}." if names else ".")
    elif not old:
        yield from _copies(pair, name)
    else:
        moved = [package for key, package in old.items() if key not in new or new[key].version != package.version]
        # With every version the same, the files were changed after they were installed.
        groups: dict[tuple[str, str], list[Package]] = {}
        for package in moved or old.values():
            groups.setdefault((package.manager, package.prefix), []).append(package)
        yield from (f"RUN {_command(packages, again=not moved)}" for packages in groups.values())


def _command(packages: Sequence[Package], *, again: bool) -> str:
    return install([as_package(package, "") for package in packages], Environment(), again=again)


def _copies(pair: ImagePair, name: str) -> Iterator[str]:
    yield f"# No package owns {name} in {pair.current.name}. Use these files in place of the new ones."
    groups: dict[str, None] = {}
    for place, path in pair.current.parts.members(name).items():
        folder, _, file = path.rpartition("/")
        if place.startswith("include/") and place.count("/") > 1:
            top = path.removesuffix(place) + "/".join(place.split("/")[:2])
            groups[f"{top} {top}"] = None
        else:
            stem = file.partition(".")[0].partition("_")[0].partition("-")[0]
            groups[f"{folder}/{stem}* {folder}/"] = None
    yield from (f"COPY --from={pair.current.name} {group}" for group in sorted(groups)[:_MOST_COPIES])
    if len(groups) > _MOST_COPIES:
        yield f"# and {len(groups) - _MOST_COPIES} more beside them."
