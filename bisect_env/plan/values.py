"""A factor's values: ranges and prefixes looked up, and names checked."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from bisect_env.errors import InputError, did_you_mean
from bisect_env.matrix.factors import MAX_VALUES
from bisect_env.matrix.spec import FactorSpec, ValueSpec
from bisect_env.matrix.text import mistake
from bisect_env.model.plan import SYSTEM, Factor, Value
from bisect_env.model.source import ImageSource, PathSource, Source
from bisect_env.plan import gaps
from bisect_env.redact import redact, shown_variable
from bisect_env.sources import Sources
from bisect_env.sources.builders import builder_of
from bisect_env.versions import ABOUT, LATEST, OLDEST, bare, has_prefix, is_loose, meant_by, version_key

Reader = Callable[[ValueSpec], list[Value]]


@contextmanager
def located(at: object) -> Iterator[None]:
    """Gives an error from below the place in the matrix that brought it about."""
    try:
        yield
    except InputError as error:
        raise mistake(at, error.message, error.tip) from error


def factor(
    spec: FactorSpec, sources: Sources, read: Reader | None = None, releases: gaps.Releases | None = None
) -> Factor:
    """For the kinds that the store does not serve, `read` turns one entry into values, and `releases` lists all."""
    if read is None:
        read = (
            (lambda entry: layered(spec, entry, sources)) if spec.kind == "component" else lambda it: _setting(spec, it)
        )
    found: dict[str | None, Value] = {}
    by_entry = []
    for entry in _entries(spec):
        before = len(found)
        with located(entry.name or spec.name):
            resolved = read(entry)
        for value in resolved:
            # A variable's value is masked once the whole plan's secrets are known.
            name = value.name and (str if spec.kind in ("env", "build") else redact)(str(value.name))
            if name in found and is_loose(entry.name or ""):
                continue
            if name in found:
                shown = "null" if name is None else f"'{shown_variable(spec.name, name)}'"
                raise mistake(entry.name or spec.name, f"'{spec.name}' has the value {shown} twice", "List it once.")
            found[name] = replace(value, name=name, env={**value.env, **entry.env})
        by_entry.append(list(found.values())[before:])
        if len(found) > MAX_VALUES:
            raise mistake(spec.name, f"'{spec.name}' has more than the limit of {MAX_VALUES:,} values")
    known = sources.known.components.get(spec.name)
    # A distribution builds only some of a project's releases.
    coarse = known is not None and any(
        builder_of(known, it.source) and it.source.kind != "pypi" for it in found.values() if it.source
    )
    made = Factor(str(spec.name), spec.kind, tuple(found.values()), check=spec.check, coarse=coarse)
    releases = releases or gaps.releases_of(spec, made.values, sources)
    return replace(made, after_gaps=gaps.after_gaps(by_entry, releases)) if releases and not coarse else made


def _entries(spec: FactorSpec) -> list[ValueSpec]:
    if not spec.chosen:
        return list(spec.values) or [ValueSpec(_EVERYTHING)]
    listed = {entry.name: entry for entry in spec.values}
    return [listed.get(entry.name, entry) for entry in spec.chosen]


def left_to_the_catalog(spec: FactorSpec | None) -> list[str]:
    """The versions that a factor names with no source."""
    entries = [it for it in _entries(spec) if not it.source] if spec and not spec.source else []
    return [
        str(name) for it in entries for name in it.span or [it.name] if name and name != SYSTEM and not is_loose(name)
    ]


_EVERYTHING = ""  # stands for the values of a factor that gives only a source


def _setting(spec: FactorSpec, entry: ValueSpec) -> list[Value]:
    name = None if entry.name is None else str(entry.name)
    return [Value(name, env={} if spec.kind == "host" else {spec.name.partition(".")[2]: name})]


def layered(spec: FactorSpec, entry: ValueSpec, sources: Sources) -> list[Value]:
    component, source = str(spec.name), entry.source or spec.source
    if entry.name is None and isinstance(entry.source, ImageSource):
        return [sources.absent(component, entry.source)]
    if entry.name is None or (entry.name == SYSTEM and not entry.source):
        return [Value(entry.name and SYSTEM)]
    if source is None and component not in sources.known.components:
        if spec.chosen and entry not in spec.values:
            names = [str(listed.name) for listed in spec.values]
            raise InputError(f"'{component}' has no value '{entry.name}'", did_you_mean(entry.name, names))
        return [Value(str(entry.name))]
    if entry.name == _EVERYTHING:
        return _everything(component, source, sources)
    if entry.span:
        return sources.between(component, source, *_tightened(component, source, sources, *map(str, entry.span)))
    if entry.source:
        return [sources.resolve_named(component, entry.source, str(entry.name))]
    return [sources.resolve(component, source, *_tightened(component, source, sources, str(entry.name)))]


def _tightened(component: str, source: Source | None, sources: Sources, *specs: str) -> list[str]:
    """One version, or the two ends of a range, with a release in place of each that is loose."""
    if not any(map(is_loose, specs)):
        return list(specs)
    known = None if source else sources.known.components[component]
    series = next(filter(None, (known.origin(it.lstrip(ABOUT)).series for it in specs if known)), None)
    releases = sources.versions(component, source, series=series, fresh=False)
    if not releases:
        raise InputError(f"the source of '{component}' lists no versions, so '{'..'.join(specs)}' stands for none")
    sides = (-1, 1) if len(specs) == 2 else (0,)
    return [
        meant_by(it, releases, side) if is_loose(it) and it not in releases else it
        for it, side in zip(specs, sides, strict=True)
    ]


def _everything(component: str, source: Source | None, sources: Sources) -> list[Value]:
    if isinstance(source, PathSource) and "{version}" not in source.path:
        return [sources.resolve_named(component, source, source.path.rpartition("/")[2])]
    if not (published := sources.versions(component, source)):
        raise InputError(f"the source of '{component}' has no versions", "List them under `values`.")
    return sources.between(component, source, published[0], published[-1])


def meant(factor: Factor, given: str | None) -> list[str | None]:
    """The values that a name in `baseline`, `candidate` or `exclude` stands for: itself, a prefix's, or a range's."""
    names = [value.name for value in factor.values]
    if given in names:
        return [given and str(given)]
    if given is None or factor.kind in ("env", "build", "host"):
        return []
    if ".." in given:
        ends = zip(given.split("..", 1), (OLDEST, LATEST), strict=True)
        first, last = (meant(factor, end.strip() or otherwise) for end, otherwise in ends)
        return names[names.index(first[0]) : names.index(last[-1]) + 1] if first and last else []
    if is_loose(given):
        releases = sorted((name for name in names if name and name != SYSTEM), key=version_key)
        return [meant_by(given, releases)] if releases else []
    return _spelled_otherwise(factor, bare(given).lower())


def _spelled_otherwise(factor: Factor, given: str) -> list[str | None]:
    named = [value.name for value in factor.values if value.name]
    exact = [name for name in named if name.lower() == given]
    prefixed = [name for name in named if has_prefix(name, given)]
    commits = [it.name for it in factor.values if len(given) >= 7 and (it.version or "").startswith(given)]
    return list(exact or prefixed or commits)
