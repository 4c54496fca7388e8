"""Stacks read from hosts, images and pasted reports, and the matrices that follow from them."""

from bisect_env.inventory.difference import Difference, differences, loaded, movable, moving_with
from bisect_env.inventory.snapshot import Snapshot, dump, load, of_host, of_image, public

__all__ = [
    "Difference",
    "Snapshot",
    "differences",
    "dump",
    "load",
    "loaded",
    "movable",
    "moving_with",
    "of_host",
    "of_image",
    "public",
]
