"""Stacks read from hosts, images and pasted reports, and the matrices that follow from them."""

from bisect_env.inventory.difference import Difference, differences, movable
from bisect_env.inventory.snapshot import Snapshot, dump, load, of_host, of_image, public

__all__ = [
    "Difference",
    "Snapshot",
    "differences",
    "dump",
    "load",
    "movable",
    "of_host",
    "of_image",
    "public",
]
