"""Turns a stack into a Launch: fetches its layers, builds its probe, and wires them to the device."""

from bisect_env.prepare.wiring import Assembly
from bisect_env.prepare.workshop import Workshop

__all__ = ["Assembly", "Workshop"]
