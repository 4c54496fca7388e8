"""GPUs, real and virtual. This module is for planning, and reads the catalog; a run uses the modules below it."""

from bisect_env.devices.names import discover, resolve
from bisect_env.devices.real import limits, obstacle, restricted_nodes

__all__ = ["discover", "limits", "obstacle", "resolve", "restricted_nodes"]
