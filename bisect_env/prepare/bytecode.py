"""Keeps bytecode with a layer. Only what a trial imported is compiled, which is a small part of most packages."""

import os
import re
from pathlib import Path

from bisect_env import cache_layout, process
from bisect_env.witness.trace import Trace
from bisect_env.witness.view import View, source_of

_PYTHON = re.compile(r"/python3(?:\.\d+)?$")
_COMPILE = """
import os, py_compile, sys
paths = sys.stdin.read().split("\\0")
other = os.fork()
for path in paths[bool(other) :: 2]:
    try:
        py_compile.compile(path, doraise=True, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    except Exception:
        pass
os.waitpid(other, 0) if other else os._exit(0)
"""


class Bytecode:
    def __init__(self, cache: Path) -> None:
        self._layers = f"{os.path.realpath(cache)}/{cache_layout.LAYERS}/trees/"
        self._tried: set[tuple[str, str]] = set()

    def keep(self, trace: Trace, view: View) -> list[str]:
        """Compiles the layers' modules that a trial on the host had to read as source, and gives their paths."""
        pythons = {load.path for load in trace.loads if load.program and _PYTHON.search(load.path)}
        if len(pythons) != 1 or not view.local:
            return []
        (python,) = pythons
        read = (os.path.realpath(path) for path in trace.read_or_run() if path.endswith(".py"))
        sources = [it for it in read if it.startswith(self._layers) and (python, it) not in self._tried]
        self._tried.update((python, it) for it in sources)
        # A source is also read to show a traceback, and then has its bytecode already.
        compiled = (
            {os.path.realpath(source_of(it)) for it in trace.read_or_run() if it.endswith(".pyc")} if sources else ()
        )
        sources = [it for it in sources if it not in compiled]
        if sources:
            env = {name: None for name in os.environ if name.startswith("PYTHON")}
            process.run(
                [python, "-S", "-W", "ignore", "-c", _COMPILE],
                env=env,
                cwd=Path("/"),
                stdin=os.fsencode("\0".join(sources)),
                check=False,
            )
        return sources
