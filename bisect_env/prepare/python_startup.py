"""Gives a probe's Python the start-up code beside this file, and reads what that did."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from bisect_env import requirements
from bisect_env.model.launch import Launch, Mount
from bisect_env.model.layer import Layer
from bisect_env.model.package import Package
from bisect_env.model.plan import Plan
from bisect_env.model.source import CondaSource, PypiSource
from bisect_env.model.stack import Stack
from bisect_env.model.trial import Obstacle

_FOLDER = Path(__file__).with_name("startup")
_LOG = "python-startup"  # in the trial's scratch folder
_METADATA = re.compile(r"-packages/([^/-]+)-([^/]+)\.dist-info/METADATA$")


class PythonStartup:
    def __init__(self) -> None:
        # By the digests of a stack's layers: the packages of the probe's Python that are too old or new for them.
        self._forced: dict[tuple[str, ...], set[str]] = {}

    def wired(
        self, launch: Launch, plan: Plan, stack: Stack, layers: Mapping[str, Layer], base: str, environment: str | None
    ) -> Launch:
        """`environment` is the folder that stands for the user's own."""
        settings = {
            "ABSENT": _absent(plan, stack),
            "DEPENDENCIES": [name for layer in layers.values() for name in _dependencies(layer)],
            "INSTEAD_OF": list(plan.environment.replaces) if plan.environment and environment else [],
        }
        if not any(settings.values()):
            return launch
        settings |= {
            "LAYERS": [f"{base}/layers/{name}/{it}" for name, layer in layers.items() for it in layer.python_dirs],
            "FORCED": sorted(self._forced.get(_key(layers), ())),
            "ENVIRONMENT": [environment or ""],
            "LOG": [f"{base}/scratch/{_LOG}"],
        }
        env = launch.env | {f"BISECT_ENV_STARTUP_{name}": ":".join(it) for name, it in settings.items() if any(it)}
        env["PYTHONPATH"] = ":".join(filter(None, (f"{base}/startup", env.get("PYTHONPATH"))))
        return replace(launch, env=env, mounts=(*launch.mounts, Mount(_FOLDER, f"{base}/startup")))

    def must_repeat(self, scratch: Path, layers: Mapping[str, Layer]) -> bool:
        """Whether a package of the probe's Python stayed although a layer requires another. Next time it goes."""
        kept = [Package("pip", words[1], words[2]) for words in _said(scratch) if words[0] == "kept"]
        needs = [need for layer in layers.values() for need in _needs(layer)] if kept else []
        unfit = {
            f"{it.name}={it.version}" for it in kept for need in needs if need.name == it.name and not need.allows(it)
        }
        self._forced.setdefault(_key(layers), set()).update(unfit)
        return bool(unfit)


def replaced(scratch: Path) -> dict[str, str]:
    return {words[1]: f"{words[2]} -> {words[3]}" for words in _said(scratch) if words[0] == "replaced"}


def kept(scratch: Path) -> set[str]:
    """The dependencies of layers that the probe's Python had of its own."""
    return {words[1] for words in _said(scratch) if words[0] == "kept"}


def obstacle(scratch: Path) -> Obstacle | None:
    early = next((words[1] for words in _said(scratch) if words[0] == "early"), None)
    return Obstacle(f"Python imported {early} as it started, although the stack does not have it") if early else None


def _said(scratch: Path) -> list[list[str]]:
    log = scratch / _LOG
    lines = log.read_bytes()[: 2**20].decode(errors="replace").splitlines() if log.is_file() else ()
    return [[*line.split("\t"), "", "", ""] for line in dict.fromkeys(lines)]


def _key(layers: Mapping[str, Layer]) -> tuple[str, ...]:
    return tuple(layer.digest for layer in layers.values())


def _absent(plan: Plan, stack: Stack) -> list[str]:
    nulls = [factor for factor in plan.factors if factor.kind == "component" and stack[factor.name] is None]
    sources = {value.source for factor in nulls for value in factor.values}
    named = [it.package.partition("[")[0].strip() for it in sources if isinstance(it, PypiSource | CondaSource)]
    return sorted(map(canonicalize_name, named))


def _dependencies(layer: Layer) -> list[str]:
    own = {canonicalize_name(it.name) for it in layer.artifacts[:1]}
    found = (_METADATA.search(path) for path in layer.files) if layer.python_dirs and own else ()
    return [name for it in found if it and (name := canonicalize_name(it[1])) not in own]


def _needs(layer: Layer) -> list[requirements.Need]:
    texts = (
        (layer.folder / path).read_bytes().decode(errors="replace") for path in layer.files if _METADATA.search(path)
    )
    listed = (Package("pip", "", "", requires=requirements.of_wheel(text)) for text in texts)
    return [need for package in listed for (need,) in requirements.of(package, layer.parts.get("Python"))]
