"""The built-in probes: what each asks, the options that it takes, and the programs behind it."""

from bisect_env.probes.choose import builtin, find
from bisect_env.probes.folder import PROGRAMS
from bisect_env.probes.library import BUILTINS, Builtin
from bisect_env.probes.named import Named

__all__ = ["BUILTINS", "PROGRAMS", "Builtin", "Named", "builtin", "find"]
