"""Packages: fetched in parallel, checked, unpacked into the store, and never kept as archives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_env import files, sealed
from bisect_env.errors import InputError, MachineError
from bisect_env.model.events import Transfer
from bisect_env.model.layer import Artifact
from bisect_env.redact import redact
from bisect_env.store.cache import Cache
from bisect_env.store.fetch import Client, Progress, local_path
from bisect_env.store.tree import Tree, from_json
from bisect_env.store.unpack import Unpacker

Download = Callable[[Path, Progress], None]


@dataclass(frozen=True)
class PackageFile:
    artifact: Artifact
    origin: Path | Download  # a file of this machine, or what fetches it

    @property
    def key(self) -> str:
        artifact = self.artifact
        return files.digest(artifact.file_name, artifact.sha256 or (artifact.url, artifact.size))


@dataclass(frozen=True)
class Unpacked:
    artifact: Artifact  # with the hash and size that it really had
    tree: Tree
    key: str


def at_url(client: Client, url: str, artifact: Artifact) -> PackageFile:
    artifact = replace(artifact, url=None if local_path(url) else redact(url))
    if path := local_path(url):
        known = artifact.sha256 or not path.is_file()
        return PackageFile(artifact if known else replace(artifact, sha256=files.sha256(path)), path)
    return PackageFile(artifact, lambda target, progress: client.download(url, target, progress))


def stored(cache: Cache, package: PackageFile) -> Unpacked | None:
    record = sealed.read(cache.record("packages", package.key))
    if record is None or not cache.objects.has(tree := from_json(record["tree"])):
        return None
    return Unpacked(replace(package.artifact, sha256=record["sha256"], size=record["size"]), tree, package.key)


def download_size(cache: Cache, packages: Sequence[PackageFile]) -> int | None:
    """What is still to fetch of them."""
    sizes = [
        package.artifact.size
        for package in packages
        if callable(package.origin) and not cache.record("packages", package.key).exists()
    ]
    return None if None in sizes else sum(filter(None, sizes))


def obtain(cache: Cache, packages: Sequence[PackageFile]) -> list[Unpacked]:
    # The largest takes longest, so it starts first.
    by_size = sorted(packages, key=lambda package: -(package.artifact.size or 0))
    done = {unpacked.key: unpacked for unpacked in cache.each(lambda package: _obtain(cache, package), by_size)}
    return [done[package.key] for package in packages]


def _obtain(cache: Cache, package: PackageFile) -> Unpacked:
    with cache.lock(package.key):
        if found := stored(cache, package):
            return found
        with cache.scratch() as scratch:
            path, artifact = checked(cache, package, scratch / "download")
            try:
                tree = Unpacker(cache.objects, scratch, artifact.file_name).archive(path, artifact.file_name)
            except InputError as error:
                if error.__cause__ and callable(package.origin) and not package.artifact.sha256:
                    raise MachineError(f"the download {error}", "Run the same command again.") from error
                raise
        record = {"sha256": artifact.sha256, "size": artifact.size, "tree": tree}
        cache.write(cache.record("packages", package.key), record)
        return Unpacked(artifact, tree, package.key)


def checked(cache: Cache, package: PackageFile, target: Path) -> tuple[Path, Artifact]:
    """The package's file, once it has been seen to be the one that its source describes."""
    expected = package.artifact
    for _ in range(2):
        path = package.origin if isinstance(package.origin, Path) else _download(cache, package, target)
        if not path.is_file():
            raise MachineError(f"{path} is missing", "Put it back, or correct the source.")
        found = replace(expected, sha256=files.sha256(path), size=path.stat().st_size)
        if expected.sha256 == found.sha256 or (not expected.sha256 and expected.size in (None, found.size)):
            return path, found
    if expected.size is not None and expected.size != found.size:
        difference = f"it has {found.size} bytes where {expected.size} were expected"
    else:
        difference = f"its sha256 checksum is {found.sha256} where {expected.sha256} was expected"
    raise MachineError(
        f"{expected.file_name} from {expected.url or path.parent} is truncated or altered: {difference}",
        "Nothing of it was kept. Check the digest and the mirror, then run the same command again.",
    )


def _download(cache: Cache, package: PackageFile, target: Path) -> Path:
    artifact = package.artifact
    label = f"{artifact.name} {artifact.version}".strip()
    latest = Transfer(label, 0, artifact.size)

    def progress(done: int, total: int | None) -> None:
        nonlocal latest
        latest = Transfer(label, done, artifact.size or total)
        cache.on_event(latest)

    assert callable(package.origin)
    cache.on_event(latest)
    try:
        package.origin(target, progress)
    finally:
        cache.on_event(replace(latest, finished=True))
    return target
