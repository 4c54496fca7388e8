"""Brings this machine to a stack's `kernel-driver` and `host.NAME` values: by a boot, a rebind, or a pause."""

from bisect_env.kernels.loan import recover
from bisect_env.kernels.needs import boots, notes, pauses
from bisect_env.kernels.switch import Switch

__all__ = ["Switch", "boots", "notes", "pauses", "recover"]
