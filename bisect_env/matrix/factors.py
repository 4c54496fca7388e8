"""Reads the factors of a matrix: their kinds, values and sources."""

import os
import re
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from bisect_env import catalog
from bisect_env.errors import nearest
from bisect_env.matrix import schema
from bisect_env.matrix.scalars import VARIABLE
from bisect_env.matrix.spec import FactorSpec, ValueSpec
from bisect_env.matrix.text import Text, mistake
from bisect_env.model import source as sources
from bisect_env.model.device import NVIDIA_DRIVER
from bisect_env.model.package import MANAGERS
from bisect_env.model.plan import DEVICE, IMAGE, KERNEL_DRIVER, PYTHON, SYSTEM, Kind
from bisect_env.versions import LATEST, OLDEST

MAX_VALUES = 10_000
_FIXED: dict[str, Kind] = {IMAGE: "image", DEVICE: "device", KERNEL_DRIVER: "kernel-driver", NVIDIA_DRIVER: "host"}
_PREFIXED: dict[str, Kind] = {"env": "env", "build": "build", "host": "host"}
_NAME = re.compile(r"[^\W_][\w.+-]{0,99}")
_RANGE = re.compile(r"([^\s/]*[^\s/.])? ?\.\. ?([^\s/.][^\s/]*)?")
_WORKING_FOLDER = re.compile(r"^\$(PWD|\{PWD\}|\(pwd\))(?=/|$)")
_HOME = re.compile(r"^\$(HOME|\{HOME\})(?=/|$)")
_LAYERED = ("component", "kernel-driver")
_PACKAGE = re.compile(r"file\..+|\w+\.\w[\w.+:-]{0,199}(?:@/.*)?")


def absolute(path: str, folder: Path) -> Path:
    """A path may begin as it would in a shell that stands in the matrix's folder."""
    path = _HOME.sub("~", _WORKING_FOLDER.sub(".", path))
    return Path(os.path.normpath(folder / os.path.expanduser(path)))  # noqa: PTH111 - Path's raises on an unknown user


def canonical(name: Any) -> Text:
    """A factor's name, whichever way it was spelled."""
    prefix, dot, rest = name.partition(".")
    if name.lower().replace("_", "-") == f"host.{NVIDIA_DRIVER}":
        spelled = NVIDIA_DRIVER
    elif dot and prefix.lower() in _PREFIXED:
        spelled = f"{prefix.lower()}.{rest}"
    elif dot and prefix.lower() in MANAGERS:
        package, at, place = rest.partition("@")
        spelled = f"{prefix.lower()}.{canonicalize_name(package) + at + place if prefix.lower() == 'pip' else rest}"
    else:
        folded = name.lower().replace("_", "-")
        spelled = folded if folded in (*_FIXED, PYTHON) else catalog.canonical(name) or name
    renamed: Text = name.become(spelled)
    return renamed


def kind_of(name: str) -> Kind:
    prefix, dot, rest = name.partition(".")
    if name == PYTHON or (prefix in MANAGERS and _PACKAGE.fullmatch(name)):
        return "python" if name == PYTHON else "package"
    kind = _FIXED.get(name) or (_PREFIXED.get(prefix) if dot else None) or "component"
    if kind in ("env", "build") and not VARIABLE.fullmatch(rest):
        raise mistake(name, f"'{rest}' cannot name an environment variable")
    if not _NAME.fullmatch(name) or (kind == "host" and dot and not rest):
        raise mistake(name, f"'{name}' cannot name a factor", "Use letters, digits, '-', '_' and '.'.")
    return kind


def factor(key: str, given: schema.Factor, folder: Path) -> FactorSpec:
    name: Any = canonical(key)
    kind = kind_of(name)
    listed = given.values
    if kind in ("package", "python") and (given.source or given.env or any(it.source or it.env for it in listed)):
        name, kind = key, "component"  # what brings its own source is a layer, whatever it is called
    in_place = given.model_fields_set & {"name", "env", "dockerfile"}
    if in_place and listed:
        raise mistake(given, f"'{min(in_place)}' belongs to a value of '{name}', inside 'values'")
    if in_place:
        listed = [schema.Value.model_construct(**{key: getattr(given, key) for key in {*in_place, "where", "source"}})]
    if len(listed) > MAX_VALUES:
        raise mistake(name, f"'{name}' has more than the limit of {MAX_VALUES:,} values")
    spec = FactorSpec(
        name,
        kind,
        tuple(value(name, kind, entry, folder) for entry in listed),
        source=_source(given.source, name, kind, folder),
        follows=canonical(given.follows) if given.follows else None,
        check=given.check and str(given.check),
        beneath=given.beneath,
    )
    _check(spec, empty_list="values" in given.model_fields_set and not listed)
    return spec


def value(factor: str, kind: Kind, given: schema.Value, folder: Path) -> ValueSpec:
    name: Any = given.name
    if given.dockerfile:
        if kind != "image":
            raise mistake(given.dockerfile, "only the factor 'image' takes a dockerfile")
        name = name or given.dockerfile
    elif "name" not in given.model_fields_set:
        raise mistake(given, f"this value of '{factor}' needs the key 'name'")
    if name is None and kind in ("image", "device", "kernel-driver", "python"):
        instead = {"device": "none", "python": "a version, such as 3.12"}.get(kind, "host")
        raise mistake(factor, f"'{factor}' cannot be null", f"Write {instead}.")
    source = _source(given.source, factor, kind, folder)
    if name is None and source and not isinstance(source, sources.ImageSource):
        raise mistake(given, "null means absent, so it takes no source but the image that lacks it")
    if name is not None and kind not in ("env", "build"):
        name = _spelled(factor, kind, name)
    return ValueSpec(
        name,
        _span(name) if name and kind in (*_LAYERED, "package", "python") else None,
        source,
        {str(variable): None if setting is None else str(setting) for variable, setting in given.env.items()},
        absolute(given.dockerfile, folder) if given.dockerfile else None,
    )


def _spelled(factor: str, kind: Kind, name: Text) -> Text:
    """The words that the tool itself knows may be typed in any letter case."""
    if not name.strip():
        raise mistake(name, f"a value of '{factor}' is empty")
    is_word = kind == "device" or name.lower() == (SYSTEM if kind in ("component", "package", "python") else "host")
    return name.become(name.lower()) if is_word else name


def _span(name: Text) -> tuple[str, str] | None:
    if not name.plain or ".." not in name or "/" in name:
        return None
    match = _RANGE.fullmatch(name)
    if not match or name.count("..") > 1:
        raise mistake(
            name, f"'{name}' is not a range", "Write FIRST..LAST, FIRST.. or ..LAST, or quote it if it is one value."
        )
    return name.become(match[1] or OLDEST), name.become(match[2] or LATEST)


def _check(spec: FactorSpec, *, empty_list: bool) -> None:
    name = spec.name
    if spec.check and spec.kind != "host":
        raise mistake(name, "only a host.NAME factor takes a check")
    if name == NVIDIA_DRIVER and (ranges := [it.name for it in spec.values if ".." in (it.name or "")]):
        raise mistake(ranges[0], f"{name} takes no range", "List the versions that you can install.")
    if spec.beneath and spec.kind != "env":
        raise mistake(name, "only an env.NAME factor can lie beneath the layers")
    if spec.follows and spec.kind != "component":
        raise mistake(spec.follows, "only a component can follow a factor")
    if empty_list or not (spec.values or spec.follows or spec.source):
        raise mistake(name, f"'{name}' has no values")
    if spec.kind == "component" and name not in catalog.load().components and not spec.source:
        _check_own_component(spec)


def _check_own_component(spec: FactorSpec) -> None:
    """Each of its values needs a source, unless they only set variables: a bare one then sets none."""
    name = spec.name
    bare = [entry for entry in spec.values if not (entry.source or entry.env)]
    if len(bare) == len(spec.values):
        near = nearest(name, [*catalog.load().components, *_FIXED])
        tip = f"Give it a `source`, or write env.{name} for an environment variable."
        raise mistake(name, f"'{name}' is not a known component", f"Did you mean '{near}'? {tip}" if near else tip)
    unsourced = [entry.name for entry in bare if entry.name not in (None, SYSTEM)]
    if unsourced and any(entry.source or entry.span for entry in spec.values):
        raise mistake(unsourced[0], f"'{name}' has no source for the value '{unsourced[0]}'", "Give it a `source`.")


def _source(given: schema.Source | None, factor: str, kind: Kind, folder: Path) -> sources.Source | None:
    if given is None:
        return None
    if kind not in _LAYERED and not (kind == "image" and given.image):
        raise mistake(given, f"'{factor}' takes no source", "Only components and kernel-driver come from one.")
    if len(keys := [key for key in given.known_keys() if getattr(given, key) is not None]) != 1:
        raise mistake(given, f"a source has exactly one of the keys {', '.join(given.known_keys())}")
    shape = getattr(given, keys[0])
    if given.path:
        return sources.PathSource(str(absolute(given.path, folder)))
    if given.image:
        return sources.ImageSource(str(given.image))
    fields = {key: _plain(getattr(shape, key)) for key in shape.known_keys()}
    if given.apt and given.apt.keyring:
        fields["keyring"] = str(absolute(given.apt.keyring, folder))
    if given.git and not re.match(r"[\w+.-]+://|[\w.-]+@[\w.-]+:", given.git.repository):
        fields["repository"] = str(absolute(given.git.repository, folder))
    made: sources.Source = _SOURCES[keys[0]](**fields)
    return made


def _plain(field: Any) -> Any:
    return tuple(map(str, field)) if isinstance(field, list) else str(field) if isinstance(field, str) else field


_SOURCES = {
    "pypi": sources.PypiSource,
    "conda": sources.CondaSource,
    "apt": sources.AptSource,
    "github": sources.GithubSource,
    "url": sources.UrlSource,
    "git": sources.GitSource,
}
