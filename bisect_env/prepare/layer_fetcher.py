"""The layers of a stack, fetched when a trial first needs them."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from bisect_env import files
from bisect_env.errors import Error, Untestable
from bisect_env.model.layer import Layer
from bisect_env.model.plan import IMAGE, Factor, Plan
from bisect_env.model.probe import Probe
from bisect_env.model.source import GitSource, PathSource
from bisect_env.model.stack import Stack
from bisect_env.sources import Builder, Sources
from bisect_env.sources.provided_elsewhere import provided_elsewhere
from bisect_env.store.cache import Stopped
from bisect_env.witness.view import inside

DOWNLOAD_SECONDS = 40.0
COPY_SECONDS = 0.5

Key = tuple[str, str | None, str | None]  # factor, value, and for a value that is built the image


class NoLayer(Untestable):
    """A value that cannot be had, such as a commit that does not build."""

    def __init__(self, factor: str, error: Untestable) -> None:
        super().__init__(error.message, error.tip)
        self.factor = factor


class LayerFetcher:
    def __init__(self, plan: Plan, sources: Sources, builder: Callable[[str, Stack], Builder]) -> None:
        self._plan = plan
        self._sources = sources
        self._builder = builder
        self._elsewhere = cache(partial(provided_elsewhere, plan))
        self._layered = [factor for factor in plan.factors if any(value.source for value in factor.values)]
        self._layers: dict[Key, Layer | NoLayer] = {}
        self._costs: dict[Key, float] = {}
        self._states: dict[Path, list[tuple[str, tuple[int, ...] | None]]] = {}

    def factors(self, probe: Probe) -> list[Factor]:
        """Those whose layers this probe gets. What the plan added for other probes alone may be gigabytes."""
        others = {name for other in self._plan.probes for name in other.needs} - set(probe.needs)
        return [factor for factor in self._layered if factor.declared or factor.name not in others]

    def layers(self, stack: Stack, probe: Probe) -> dict[str, Layer]:
        """By factor, in search order. NoLayer for a value that cannot be had."""
        self.fetch([stack], probe)
        found = {}
        for key in self._keys(stack, probe):
            if isinstance(layer := self._layers[key], NoLayer):
                raise layer.with_traceback(None)
            found[key[0]] = layer
        return found

    def fetch(self, stacks: Iterable[Stack], probe: Probe) -> None:
        wanted = {key: stack for stack in stacks for key in self._keys(stack, probe) if key not in self._layers}
        # Commits are built by a runner, which takes one launch at a time.
        downloads = [key for key in wanted if key[2] is None]
        self._sources.each(lambda key: self._get(key, wanted[key]), downloads)
        for key in wanted.keys() - downloads:
            self._get(key, wanted[key])

    def may_download(self, probe: Probe) -> bool:
        """Whether a value that has been weighed for a trial is still to be downloaded, or nothing has been weighed."""
        waiting = (key for key, cost in self._costs.items() if cost == DOWNLOAD_SECONDS and key not in self._layers)
        return bool(self.factors(probe)) and (not self._costs or any(waiting))

    def ahead(self, stacks: Sequence[Stack | None], probe: Probe) -> Callable[[], None] | None:
        """Work for another thread: to download what all of `stacks` need, and to look up what only some do."""
        wanted = [{*self._keys(stack, probe)} - self._layers.keys() if stack else set() for stack in stacks]
        keys = [key for key in set[Key]().union(*wanted) if key[2] is None and self._cost(key) == DOWNLOAD_SECONDS]

        def get(key: Key) -> None:
            request = key[0], self._plan.factor(key[0]).value(key[1]), self._elsewhere(key[0])
            (self._sources.layer if all(key in it for it in wanted) else self._sources.download_size)(*request)

        def work() -> None:
            # The trial that needs the layer asks again, and tells what is wrong.
            with suppress(Error, Stopped, OSError):
                self._sources.each(get, keys)

        return work if keys else None

    def cost(self, stack: Stack, probe: Probe) -> float:
        """Seconds until the stack's layers are there."""
        return sum(self._cost(key) for key in self._keys(stack, probe) if key not in self._layers)

    def held(self, factor: str, stack: Stack) -> Layer | None:
        """A layer that this run has fetched already."""
        layer = self._layers.get(self._key(self._plan.factor(factor), stack))
        return layer if isinstance(layer, Layer) else None

    def altered(self, layer: Layer) -> str | None:
        """A file that was written to since the layer was fetched. Permissions do not stop a local trial from that."""
        return next((path for path, state in self._states.get(layer.folder, ()) if _state(path) != state), None)

    def forget(self, layer: Layer) -> None:
        self._sources.forget(layer)
        self._states.pop(layer.folder, None)
        self._layers = {k: kept for k, kept in self._layers.items() if getattr(kept, "folder", None) != layer.folder}

    def _key(self, factor: Factor, stack: Stack) -> Key:
        built = isinstance(factor.value(stack[factor.name]).source, GitSource)
        return factor.name, stack[factor.name], stack[IMAGE] if built else None

    def _keys(self, stack: Stack, probe: Probe) -> list[Key]:
        return [self._key(factor, stack) for factor in self.factors(probe) if factor.value(stack[factor.name]).source]

    def _cost(self, key: Key) -> float:
        if key not in self._costs:
            value = self._plan.factor(key[0]).value(key[1])
            if isinstance(value.source, PathSource):
                self._costs[key] = COPY_SECONDS
            else:
                cached = self._sources.has(key[0], value, self._elsewhere(key[0]))
                self._costs[key] = 0.0 if cached else DOWNLOAD_SECONDS
        return self._costs[key]

    def _get(self, key: Key, stack: Stack) -> None:
        name = key[0]
        builder = None if key[2] is None else self._builder(name, stack)
        try:
            layer = self._sources.layer(name, self._plan.value(stack, name), self._elsewhere(name), builder)
        except Untestable as error:
            self._layers[key] = NoLayer(name, error)
            return
        if not self._plan.known.is_build_only(name):
            self._note_state(layer.folder)
        self._layers[key] = layer

    def compiled(self, sources: list[str]) -> None:
        """The tool itself has put bytecode beside these."""
        for folder in [it for it in self._states if any(inside(source, it) for source in sources)]:
            self._note_state(folder)

    def _note_state(self, folder: Path) -> None:
        paths = [
            f"{folder}/{path}"
            for path, _ in files.walk(folder, lambda it: it.endswith(".pyc") and "/__pycache__/" in it)
        ]
        self._states[folder] = [
            (path, _state(path)) for path in (str(folder), *paths) if not path.endswith("/__pycache__")
        ]


def _state(path: str) -> tuple[int, ...] | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_mode
