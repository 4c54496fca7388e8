"""Puts files into a reproducer: layers, or what it takes to fetch them, and the probe's inputs."""

import os
import re
import shutil
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from bisect_env import files
from bisect_env.model.layer import Artifact, Layer
from bisect_env.redact import redact

# No masked secret, nothing that a Dockerfile would expand, and no address that means another machine elsewhere.
_PUBLIC = re.compile(r"https?://(?!localhost\b|127\.|0\.)[\w.-]+(:\d+)?/[\w%.+~:/=,-]+", re.ASCII)
_LARGEST_TEXT = 16 * 2**20
# An archive's ending, to the programs that can each open it and the package that has the first.
_OPENERS: dict[str, list[tuple[tuple[str, ...], str]]] = {
    ".whl": [(("unzip", "python3"), "unzip")],
    ".zip": [(("unzip", "python3"), "unzip")],
    ".conda": [(("unzip", "python3"), "unzip"), (("zstd",), "zstd")],
    ".deb": [(("dpkg-deb",), "dpkg")],
    ".tar": [],
    ".tar.gz": [],
    ".tgz": [],
    ".tar.xz": [(("xz",), "xz-utils")],
    ".tar.bz2": [(("bzip2",), "bzip2")],
    ".tar.zst": [(("zstd",), "zstd")],
}


@dataclass(frozen=True)
class Download:
    url: str
    sha256: str
    ending: str


@dataclass(frozen=True)
class Packed:
    """A layer in a reproducer: `layers/NAME` holds its files, less those that `layers/NAME.list` has fetched."""

    name: str
    downloads: tuple[Download, ...]
    carries: bool

    def openers(self, programs: frozenset[str]) -> list[str]:
        """The packages that an image with `programs` needs in order to open the downloads."""
        needs = (need for download in self.downloads for need in _OPENERS[download.ending])
        return sorted({package for choices, package in needs if programs.isdisjoint(choices)})


def _download(artifact: Artifact) -> Download | None:
    url, sha256 = artifact.url or "", artifact.sha256 or ""
    ending = next((ending for ending in _OPENERS if url.endswith(ending)), None)
    known = ending and _PUBLIC.fullmatch(url) and re.fullmatch("[0-9a-f]{64}", sha256)
    return Download(url, sha256, ending) if ending and known else None


def downloads(layer: Layer) -> tuple[Download, ...]:
    """What a receiver can fetch of a layer: all of its published archives, or none. They share one folder there."""
    published = [artifact for artifact in layer.artifacts if artifact.url]
    found = {download.url.rpartition("/")[2]: download for download in map(_download, published) if download}
    return tuple(found.values()) if len(found) == len(published) else ()


def pack(layer: Layer, folder: Path, *, offline: bool) -> Packed:
    name = f"{re.sub('[^a-z0-9]+', '-', layer.component.lower()).strip('-') or 'layer'}-{layer.digest[:12]}"
    fetched = () if offline else downloads(layer)
    entries = {**layer.files, **layer.links}
    left = {path for path in entries if fetched and (path + layer.links.get(path, "")).isprintable()}
    left -= set(layer.rewritten)
    if not (folder / name).exists():
        (folder / name).mkdir(parents=True)
        _copy_layer(layer, folder / name, (path for path in entries if path not in left))
        if fetched:
            files.write(folder / f"{name}.list", (_listed(layer, path) for path in sorted(left)))
    carries = len(left) < len(entries) or not fetched
    if not carries:
        (folder / name).rmdir()
    return Packed(name, fetched, carries)


def _listed(layer: Layer, path: str) -> str:
    if path in layer.links:
        return f"link\t{layer.links[path]}\t{path}\n"
    return f"{_mode(layer.folder / path):o}\t{layer.files[path]}\t{path}\n"


def _mode(path: Path) -> int:
    return 0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644


def _copy_layer(layer: Layer, folder: Path, paths: Iterable[str]) -> None:
    # Wheels hold copies where links belong, and those stay one file here too.
    first: dict[tuple[str, int], Path] = {}
    for path in paths:
        source, target = layer.folder / path, folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if path in layer.links:
            target.symlink_to(layer.links[path])
            continue
        try:
            os.link(first[layer.files[path], _mode(source)], target)
        except (KeyError, OSError):
            shutil.copyfile(source, target)
            target.chmod(_mode(source))
            first[layer.files[path], _mode(source)] = target


def copy(source: Path, target: Path) -> bool:
    """Copy a file, or a folder's files, through any links. True if credentials had to be masked."""
    if source.is_dir():
        inside = files.walk(source, lambda path: path.endswith("/__pycache__"))
        return sum(copy(source / path, target / path) for path, _ in inside if (source / path).is_file()) > 0
    if source.stat().st_size <= _LARGEST_TEXT and b"\0" not in (data := source.read_bytes()):
        masked = redact(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        files.write(target, masked, _mode(source))
        return masked != data
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(_mode(source))
    return False
