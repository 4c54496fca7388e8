"""The packages in which two environments differ, where at least one is no image."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bisect_env.compare import packages
from bisect_env.compare.ends import Ends
from bisect_env.compare.packages import Changes, Pair
from bisect_env.environments import reader
from bisect_env.environments.inventory import Inventory
from bisect_env.errors import InputError
from bisect_env.installed import prefix
from bisect_env.model.description import Descriptions
from bisect_env.model.package import Indexes, Interpreter, Package
from bisect_env.model.plan import PYTHON, Factor, Value
from bisect_env.store.fetch import local_path

_UNFROZEN = ("pip.pip", "pip.setuptools", "pip.wheel", "pip.distribute")  # which `pip freeze` leaves out


def separate(ends: Ends, known: Descriptions, folder: Path, notes: list[str], *, by_conda: bool) -> Changes:
    """With `by_conda` two conda environments are compared as conda sees them, and else as pip does."""
    good, bad = (_listed(end, by_conda=by_conda) for end in ends)
    for own, other, end in ((good, bad, ends[0]), (bad, good, ends[1])):
        if end.prefix is None and not end.is_image:
            own |= {key: it for key, it in other.items() if it.origin and key not in own and _is_unlisted(key)}
    if not by_conda:  # whatever conda put around the Python packages stays as the bad end has it
        good = {key: it for key, it in good.items() if it.manager != "conda"} | {
            k: it for k, it in bad.items() if it.manager == "conda"
        }
    for side in (good, bad):
        side.pop(f"file.{prefix.REST}", None)
    notes += _hold_projects(good, bad, folder)
    if len({end.python.minor for end in ends if end.python}) > 1:  # which changes the bytes of a release
        good = {key: replace(it, digest="") if it.manager == "pip" else it for key, it in good.items()}

    def groups(pairs: Mapping[str, Pair]) -> dict[str, list[str]]:
        found = packages.of_components(known, pairs) | ({PYTHON: ["conda.python"]} if "conda.python" in pairs else {})
        taken = {key for keys in found.values() for key in keys}
        return found | packages.of_one_source({k: it for k, it in pairs.items() if k not in taken}, lambda _: None)

    found = packages.separate(
        good, bad, groups, lambda it: it.manager == "conda" or (it.manager == "pip" and not it.url)
    )
    rests = (it for end in reversed(ends) for it in end.packages if it.name == prefix.REST)
    found.held += list(rests)[:1] if by_conda or not ends[0].is_conda or ends[1].is_conda else []
    return found


def _is_unlisted(key: str) -> bool:
    return key in _UNFROZEN or key.startswith("file.")


def _listed(end: Inventory, *, by_conda: bool) -> dict[str, Package]:
    twice = end.of_conda if by_conda else ()
    return {it.factor: it for it in end.packages if not (it.manager == "pip" and it.name in twice)}


def _hold_projects(good: dict[str, Package], bad: dict[str, Package], folder: Path) -> Iterator[str]:
    """An editable project has one state, whatever a file says. So has what a file names by a path that is gone."""
    for key in sorted(good.keys() | bad.keys()):
        sides = [it for it in (bad.get(key), good.get(key)) if it]
        path = next((path for it in sides if it.url and it.manager == "pip" and (path := local_path(it.url))), None)
        if path is None or all(it.origin for it in sides):
            continue
        if any(it.editable for it in sides) or not path.exists():
            kept = next((it for it in sides if it.origin), None) or _installed_copy(key, path, folder) or sides[0]
            if kept.origin or path.exists():
                good[key] = bad[key] = kept
                yield f"{key} is held as it is {'in ' + str(path) if kept.editable else 'installed here'}."


def _installed_copy(key: str, project: Path, folder: Path) -> Package | None:
    for program in (prefix.interpreter_in(folder / ".venv"), reader.shell_python()):
        with suppress(InputError):
            for package in prefix.read(str(program)).packages if program else ():
                if package.factor == key and (not project.exists() or local_path(package.url or "?") == project):
                    return package
    return None


def add_python(found: Changes, ends: Ends) -> None:
    """A file that names no Python takes the other end's, or else the shell's."""
    if PYTHON in found.factors:  # of conda, where the interpreter is a package
        values = tuple(_with_interpreter(value, ends) for value in found.factors[PYTHON].values)
        found.factors[PYTHON] = replace(found.factors.pop(PYTHON), kind="python", values=values)
        return
    named = [end.python for end in ends if end.python]
    if any(it.manager == "conda" for it in found.held) or any(end.is_conda and not end.python for end in ends):
        named = named[-1:]
    else:
        named = named or [reader.default_python()]
    if not named:
        return
    good, bad = named[0], named[-1]
    if good.version == bad.version and (good.program == bad.program or not (good.program and bad.program)):
        held = Value(bad.version, python=bad if bad.program else good)
        found.add(Factor(PYTHON, "python", (held,), declared=False), held.name, held.name)
        return
    names = (
        (good.version, bad.version)
        if good.version != bad.version
        else (f"{good.version} (good)", f"{bad.version} (bad)")
    )
    values = tuple(Value(name, python=it) for name, it in zip(names, (good, bad), strict=True))
    found.add(Factor(PYTHON, "python", values, shared=True, coarse=good.version != bad.version), *names)


def _with_interpreter(value: Value, ends: Ends) -> Value:
    if not value.packages:
        return value
    version = value.packages[0].version
    return replace(
        value,
        python=next((it.python for it in ends if it.python and it.python.version == version), Interpreter(version)),
    )


def indexes(ends: Ends) -> Indexes:
    """Those of both files. A release of either end may be on either's."""
    good, bad = (end.indexes for end in ends)

    def both(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*first, *second)))

    mains = tuple(dict.fromkeys(filter(None, (bad.main, good.main))))
    # Where only one file names an index in place of pip's own, the other's packages still need pip's own.
    main = mains[0] if mains and all(end.indexes.main or end.prefix for end in ends) else None
    extra = both(tuple(it for it in mains if it != main), both(bad.extra, good.extra))
    off = any(it.off for it in (good, bad)) and all(end.indexes.off or end.prefix for end in ends)
    return Indexes(main, extra, both(bad.links, good.links), both(bad.trusted, good.trusted), off)


def left_open(ends: Ends) -> tuple[str, ...]:
    """What neither end pins is resolved once and held. What only one pins cannot be compared."""
    for end, other in (ends, ends[::-1]):
        theirs = {it.name: it.requirement for it in other.unpinned}
        for line in end.unpinned:
            if theirs.get(line.name) != line.requirement:
                tip = "Write the environment out with `pip freeze`, which gives each package its version."
                raise InputError(f"{line.where}: {line.requirement} is not pinned, so it cannot be compared", tip)
    return tuple(it.requirement for it in ends[1].unpinned)
