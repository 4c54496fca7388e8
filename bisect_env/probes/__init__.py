"""The built-in probes: what each asks, the options that it takes, and the programs behind it."""

from pathlib import Path

from bisect_env.probes.choose import builtin, find
from bisect_env.probes.library import BUILTINS, Builtin

PROGRAMS = Path(__file__).parent / "programs"  # a trial finds them in $PROBE_DIR

__all__ = ["BUILTINS", "PROGRAMS", "Builtin", "builtin", "find"]
