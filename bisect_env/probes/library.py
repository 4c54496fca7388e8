"""The table of built-in probes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_env.errors import InputError, did_you_mean
from bisect_env.model.probe import Probe
from bisect_env.probes import options as read
from bisect_env.probes.options import Option

# With no libsycl layer the build looks for the image's own, and these decide which one it finds.
_LIBSYCL = ("libsycl", "env.LD_LIBRARY_PATH", "env.CPATH")


@dataclass(frozen=True)
class Builtin:
    description: str  # what it detects
    needs: str  # in words
    probe: Probe  # before any option is applied
    options: tuple[Option, ...] = ()


def _sycl(name: str) -> Probe:
    """A host program that g++ builds against the stack's libsycl."""
    return Probe(
        name,
        run='"$BUILD_DIR/probe"',
        build=f'sh "$PROBE_DIR/build-sycl.sh" {name.replace("-", "_")}.cpp',
        builds_with=_LIBSYCL,
    )


_TABLE = (
    Builtin(
        "A SYCL aspect that is not advertised.",
        "libsycl, g++",
        _sycl("aspect"),
        (Option("aspect", "its name, or a list that must all be there", read.aspect, required=True, many=True),),
    ),
    Builtin(
        "ext_intel_matrix missing, and whether the architecture is recognised all the same.",
        "libsycl, g++",
        _sycl("matrix-aspect"),
    ),
)
BUILTINS = {entry.probe.name: entry for entry in _TABLE}


def _spelled(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def builtin(name: str, options: Mapping[str, str | list[str]], folder: Path) -> Probe:
    """The built-in probe `name` with `options` as typed. Relative paths start at `folder`."""
    entry = BUILTINS.get(_spelled(name))
    if entry is None:
        raise InputError(f"there is no built-in probe '{name}'", did_you_mean(name, BUILTINS))
    probe = entry.probe
    known = {option.name: option for option in entry.options}
    env = {}
    for key, value in options.items():
        option = known.get(_spelled(key))
        if option is None:
            tip = did_you_mean(key, known) if known else "It takes none."
            raise InputError(f"the probe {probe.name} has no option '{key}'", tip)
        try:
            env[option.variable] = option.text(value)
        except InputError as error:
            raise InputError(f"option '{option.name}' of the probe {probe.name}: {error}", error.tip) from error
    for option in entry.options:
        if option.required and option.variable not in env:
            raise InputError(
                f"the probe {probe.name} needs the option '{option.name}': {option.description}",
                f"Write {{use: {probe.name}, with: {{{option.name}: ...}}}}.",
            )
    return replace(probe, builtin=probe.name, env={**probe.env, **env}, inputs=())
