"""Layers: component values from any source, kept in a content-addressed store."""

from bisect_env.layers.order import order as version_order
from bisect_env.layers.store import Store, provides
from bisect_env.layers.supplier import Builder

__all__ = ["Builder", "Store", "provides", "version_order"]
