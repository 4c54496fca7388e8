"""From a built-in probe's name and options, as typed, to the probe."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from bisect_env.errors import InputError, did_you_mean
from bisect_env.model.probe import Probe
from bisect_env.probes.library import BUILTINS, FILE, Builtin
from bisect_env.probes.named import NOTHING, Named


def _spelled(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def find(name: str) -> Builtin:
    entry = BUILTINS.get(_spelled(name))
    if entry is None:
        raise InputError(f"there is no built-in probe '{name}'", did_you_mean(name, BUILTINS))
    return entry


def _variables(entry: Builtin, options: Mapping[str, str | list[str]]) -> dict[str, str]:
    known = {option.name: option for option in entry.options}
    given = {}
    for key, value in options.items():
        option = known.get(_spelled(key))
        if option is None:
            raise InputError(f"it has no option '{key}'", did_you_mean(key, known) if known else "It takes none.")
        if option.variable in given:
            raise InputError(f"the option '{option.name}' is given twice")
        try:
            given[option.variable] = option.text(value)
        except InputError as error:
            raise InputError(f"option '{option.name}': {error}", error.tip) from error
    for option in entry.options:
        if option.required and option.variable not in given:
            raise InputError(
                f"it needs the option '{option.name}': {option.description}",
                f"Write {{use: {entry.probe.name}, with: {{{option.name}: ...}}}}.",
            )
    return {option.variable: option.default for option in entry.options if option.default} | given


def _kernel_file(text: str, folder: Path) -> str:
    path = os.path.abspath(folder / os.path.expanduser(text))  # noqa: PTH100, PTH111  (links stay; ~nobody is no error)
    if not os.path.isfile(path):  # noqa: PTH113  (a name that is too long is no error either)
        raise InputError(f"option 'file': there is no file {path}", "A relative path starts at the matrix's folder.")
    return path


def builtin(name: str, options: Mapping[str, str | list[str]], folder: Path, named: Named = NOTHING) -> Probe:
    """The built-in probe `name` with `options` as typed. Relative paths start at `folder`."""
    entry = find(name)
    probe = entry.probe
    try:
        env = probe.env | _variables(entry, options)
        files = {FILE.variable: _kernel_file(env.pop(FILE.variable), folder)} if FILE.variable in env else {}
        probe = replace(probe, builtin=probe.name, env=env, files=files, inputs=tuple(files.values()))
        return entry.settle(probe, named)
    except InputError as error:
        raise InputError(f"probe {probe.name}: {error}", error.tip) from error
