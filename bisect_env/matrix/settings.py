"""`--set FACTOR=VALUE`: changes to a matrix from the command line."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bisect_env import catalog
from bisect_env.errors import InputError, did_you_mean
from bisect_env.matrix import factors, schema
from bisect_env.matrix.spec import FactorSpec, Matrix
from bisect_env.matrix.text import mistake, read, text
from bisect_env.model.plan import DEVICE, IMAGE, KERNEL_DRIVER
from bisect_env.redact import Secrets
from bisect_env.redact.matrices import mask_setting


def apply(matrix: Matrix, settings: Sequence[str]) -> Matrix:
    """Each setting replaces a factor's values with one value, a range or a `[list]`, or adds the factor."""
    specs = {spec.name: spec for spec in matrix.factors}
    for setting in settings:
        where = f"--set {mask_setting(setting, Secrets())}"
        key, equals, given = setting.partition("=")
        if not equals:
            raise InputError(f"{where}: expected FACTOR=VALUE")
        name: Any = factors.canonical(text(key.strip(), where))
        name = name.become(key.strip()) if key.strip() in specs else name
        kind = specs[name].kind if name in specs else factors.kind_of(name)
        if name not in specs and kind == "component" and name not in catalog.load().components:
            known = dict.fromkeys([*specs, *catalog.load().components, IMAGE, DEVICE, KERNEL_DRIVER])
            tip = f"{did_you_mean(name, known)} For a Python package write pip.{name}."
            raise mistake(name, f"the matrix has no factor '{name}'", tip)
        spec = specs.get(name, FactorSpec(name, kind))
        if spec.chosen:
            raise mistake(name, f"'{name}' is set twice", f"For several values write --set '{name}=[A, B]'.")
        names = read(given, where) if given.startswith("[") else [_single(given, where)]
        if not (isinstance(names, list) and names) or any(isinstance(entry, dict | list) for entry in names):
            raise mistake(name, "expected a value, a range or a list of values")
        shapes = (schema.Value.model_construct(name=entry) for entry in names)
        chosen = tuple(factors.value(name, kind, shape, matrix.folder) for shape in shapes)
        specs[name] = replace(spec, chosen=chosen, follows=None)
    return replace(matrix, factors=tuple(specs.values()), settings=(*matrix.settings, *settings))


def _single(given: str, where: str) -> Any:
    return None if given in ("null", "~") else text(given, where)
