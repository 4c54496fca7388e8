"""Lays a glibc layer over the image's or the host's own. Its loader and its C library work only with each other."""

import os
from collections.abc import Callable
from dataclasses import replace

from bisect_env.model.layer import Layer

_FOLDERS = ("/usr/lib/x86_64-linux-gnu", "/lib/x86_64-linux-gnu", "/usr/lib64", "/lib64")
_LOADER = "ld-linux-x86-64.so.2"
# A program that clears LD_LIBRARY_PATH must still get these.
_NAMES = (
    _LOADER, "libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1", "libutil.so.1", "libresolv.so.2",
    "libstdc++.so.6", "libgcc_s.so.1",
)  # fmt: skip


def covering(layer: Layer, exists: Callable[[str], object]) -> Layer:
    """`exists` tells of the image's files. A program's own libstdc++ may still come first, so the layer owns none."""
    paths = {name: f"{folder}/{name}" for folder in reversed(layer.library_dirs) for name in _NAMES
             if (layer.folder / folder / name).is_file()}  # fmt: skip
    if _LOADER not in paths:
        return layer
    covers = {}
    for name, path in paths.items():
        if target := next((f"{folder}/{name}" for folder in _FOLDERS if exists(f"{folder}/{name}")), None):
            covers[target] = os.path.relpath((layer.folder / path).resolve(), layer.folder.resolve())
    return replace(layer, own=(), covers=covers, library_dirs=(os.path.dirname(paths[_LOADER]),))  # noqa: PTH120
