"""Tells when the change of a factor never reached the probe."""

from collections.abc import Sequence

from bisect_env.model.plan import SYSTEM, Factor
from bisect_env.model.trial import LayerWitness, Trial, Witness


def why_inert(factor: Factor, trials: Sequence[Trial]) -> str | None:
    """Why none of the values that were tried can have reached the probe differently from another."""
    if factor.name == "env.LD_PRELOAD":
        return _why_not_preloaded(factor.name, trials)
    if factor.kind == "package":
        return _why_package_unused(factor, trials)
    if factor.kind not in ("component", "build", "kernel-driver"):
        return None
    name = factor.name
    if len({trial.stack[name] for trial in trials}) < 2:
        return None
    if factor.kind == "kernel-driver":
        drivers = {(trial.witness.kernel, trial.witness.module) for trial in trials}
        return "no trial reached another kernel driver" if len(drivers) == 1 and trials[0].witness.kernel else None
    if factor.kind == "build":
        return "left the build identical" if _builds_alike(name, trials) else None
    return _why_layers_inert(factor, trials)


def why_unseen(factor: Factor, trials: Sequence[Trial]) -> str | None:
    """Why a factor that is not inert cannot be cleared either: its layers may or may not have been used."""
    layers = _layers(factor.name, trials)
    if factor.kind != "component" or not layers or _sets_variables(factor, trials):
        return None
    if any(layer.files is None or _used(layer) for layer in layers) or all(layer.complete for layer in layers):
        return None
    return "no trial was seen to use it, but some of their programs could not be watched"


def _why_package_unused(factor: Factor, trials: Sequence[Trial]) -> str | None:
    unused = all(trial.witness.used is not None and factor.name not in trial.witness.used for trial in trials)
    return "never used by this probe" if unused and len({trial.stack[factor.name] for trial in trials}) > 1 else None


def _why_not_preloaded(name: str, trials: Sequence[Trial]) -> str | None:
    loaded = {trial.witness.preloaded for trial in trials}
    if len({trial.stack[name] for trial in trials}) < 2 or len(loaded) > 1 or None in loaded:
        return None
    return "what its values differ in was never loaded" if _builds_alike(name, trials) else None


def _why_layers_inert(factor: Factor, trials: Sequence[Trial]) -> str | None:
    name = factor.name
    by_value = {trial.stack[name]: trial.witness for trial in trials}
    if _sets_variables(factor, trials):
        return None
    layers = {value: witness.layers.get(name) for value, witness in by_value.items()}
    if all(layers.values()) and len({layer.digest for layer in layers.values() if layer}) == 1:
        return "its layers are equal"
    if not any(layers.values()) or any(not layer and value not in (None, SYSTEM) for value, layer in layers.items()):
        return None
    return _why_passed_over(name, trials) or _why_unused(name, trials)


def _why_passed_over(name: str, trials: Sequence[Trial]) -> str | None:
    """A value whose layer nothing used, while another copy of one of its files was, has not been tested."""
    by_version: dict[str, list[LayerWitness]] = {}
    for layer in _layers(name, trials):
        by_version.setdefault(layer.version, []).append(layer)
    unused = {version: seen for version, seen in by_version.items() if all(map(_surely_unused, seen))}
    for version, seen in unused.items():
        if other := next((layer.instead for layer in seen if layer.instead), None):
            which = "" if len(unused) == len(by_version) else f"{version} was "
            return f"{which}never used by this probe, which used {other} instead"
    return None


def _why_unused(name: str, trials: Sequence[Trial]) -> str | None:
    layers = _layers(name, trials)
    if any(layer.files for layer in layers) or any(_loaded(name, trial.witness) for trial in trials):
        return None
    if not _builds_alike(name, trials):
        return None
    if all(layer.library_only for layer in layers):
        return "never loaded by this probe"
    return "never used by this probe" if all(map(_surely_unused, layers)) else None


def _layers(name: str, trials: Sequence[Trial]) -> list[LayerWitness]:
    return [trial.witness.layers[name] for trial in trials if name in trial.witness.layers]


def _used(layer: LayerWitness) -> bool:
    return bool(layer.files or layer.build_files)


def _surely_unused(layer: LayerWitness) -> bool:
    return layer.complete and not _used(layer)


def _sets_variables(factor: Factor, trials: Sequence[Trial]) -> bool:
    values = {trial.stack[factor.name] for trial in trials}
    return len({frozenset(factor.value(value).env.items()) for value in values}) > 1


def _loaded(name: str, witness: Witness) -> bool:
    return name in witness.system or any(library.owner == name for library in witness.libraries)


def _builds_alike(name: str, trials: Sequence[Trial]) -> bool:
    """Whether every value of a factor was seen to give a build that another gives, and none alone to change one."""
    builds: dict[str | None, set[str]] = {}
    for trial in trials:
        builds.setdefault(trial.stack[name], set()).add(trial.witness.build)
    every = set().union(*builds.values())
    if len(every) == 1:
        return True
    by_rest: dict[tuple[str | None, ...], set[str]] = {}
    for stack, build in {(trial.stack, trial.witness.build) for trial in trials}:
        by_rest.setdefault(tuple(stack[other] for other in sorted(stack) if other != name), set()).add(build)
    return bool(every.intersection(*builds.values())) and all(len(made) == 1 for made in by_rest.values())
