"""The files that a probe is made from."""

import functools
import os
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

from bisect_env import files, folders
from bisect_env.errors import InputError
from bisect_env.inputs import logs
from bisect_env.inputs.mentions import Mentions
from bisect_env.model.plan import Plan
from bisect_env.model.probe import Probe
from bisect_env.model.source import GitSource, PathSource

RUNS = "bisect-env-runs"
RUN_MARK = folders.MARK
MAX_FILES = 500_000
_TOO_LARGE_TO_HASH = 256 * 2**20
# So that a run starts at once in a large folder, the files past these bounds are known by their `stamp`.
_MOST_HASHED = 5000
_MOST_BYTES_HASHED = 512 * 2**20
_NEVER = {RUNS, ".git", ".hg", ".svn", "__pycache__"}
_CODE = (".sh", ".py", ".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".cl", ".cu", ".spv", "Makefile", "CMakeLists.txt")


def foreign(plan: Plan, cache: Path) -> Callable[[str], bool]:
    """Tells what, in the matrix's folder, is no part of a probe: runs, data, the cache, layers and environments."""
    exact = {str(cache), *plan.data.values(), *(plan.environment.replaces if plan.environment else ())}
    for value in (value for factor in plan.factors for value in factor.values):
        if isinstance(value.source, PathSource):
            exact.add(value.source.path.replace("{version}", value.version or ""))
        elif isinstance(value.source, GitSource):
            exact.add(value.source.repository)

    claimed = functools.cache(lambda folder: {folders.RECORD, folders.MARK, *folders.claimed(Path(folder))})

    def skip(path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return path in exact or name in _NEVER or name in claimed(folder) or os.access(f"{path}/{RUN_MARK}", os.F_OK)

    return skip


def own_files(plan: Plan, cache: Path) -> Iterator[tuple[str, os.stat_result]]:
    """What the matrix's folder holds of its own, each folder before its content."""
    for count, entry in enumerate(files.walk(Path(plan.folder), foreign(plan, cache))):
        if count == MAX_FILES:
            raise InputError(
                f"the matrix's folder {plan.folder} holds more than the limit of {MAX_FILES:,} files",
                "Move the matrix to a folder of its own, or list each probe's `inputs`.",
            )
        yield entry


def find(plan: Plan, probe: Probe, cache: Path) -> dict[str, str]:
    """Each input's absolute path, to its hash or its `stamp`."""
    if probe.inputs is None:
        found = {os.path.join(plan.folder, path): it for path, it in own_files(plan, cache)}  # noqa: PTH118 - faster
        found.pop(plan.file or "", None)
    else:
        found = _listed(plan, probe.inputs, cache)
    being_written = logs.being_written()
    kept = {}
    for path, own_status in found.items():
        status = _regular(path, own_status)
        if status and (status.st_dev, status.st_ino) not in being_written:
            kept[path] = status
    for path in _strays(plan, probe, kept):
        del kept[path]
    return dict(sorted(_states(kept)))


def _listed(plan: Plan, given: tuple[str, ...], cache: Path) -> dict[str, os.stat_result]:
    found = {}
    skip = foreign(plan, cache)
    for top in map(Path, given):
        with suppress(OSError):
            found[str(top)] = top.stat()
            if top.is_dir():
                found.update((f"{top}/{path}", status) for path, status in files.walk(top, skip))
    return found


def _regular(path: str, status: os.stat_result) -> os.stat_result | None:
    """The status of the regular file that `path` is or links to."""
    try:
        status = Path(path).stat() if stat.S_ISLNK(status.st_mode) else status
    except OSError:
        return None
    return status if stat.S_ISREG(status.st_mode) else None


def _strays(plan: Plan, probe: Probe, paths: Collection[str]) -> list[str]:
    """Editors' files; and since every listed input is `watched`, the tool's logs that a listed folder takes in."""
    strays = [path for path in paths if logs.is_editors_file(path.rpartition("/")[2])]
    if probe.inputs is not None:
        beside = (Path(path) for path in paths if path.rpartition("/")[0] == plan.folder and path not in strays)
        strays += [str(path) for path in beside if is_log(path) and path.name not in plan.text]
    if not strays:
        return []
    mentions = Mentions(plan, probe, paths)
    return [path for path in strays if Path(path) not in mentions]


def _states(statuses: dict[str, os.stat_result]) -> Iterator[tuple[str, str]]:
    """Hashes go to the files nearest the top, and among those to code and to small files."""
    files_left, bytes_left = _MOST_HASHED, _MOST_BYTES_HASHED
    for path in sorted(statuses, key=lambda it: (it.count("/"), not it.endswith(_CODE), statuses[it].st_size, it)):
        status = statuses[path]
        if not files_left or status.st_size > min(bytes_left, _TOO_LARGE_TO_HASH):
            yield path, _stamp(status)
        elif digest := files.current_sha256(Path(path)):
            files_left, bytes_left = files_left - 1, bytes_left - status.st_size
            yield path, digest


def is_log(path: Path) -> bool:
    """By its name, or because it holds the tool's own output."""
    return not path.name.endswith(_CODE) and (logs.is_named_like_a_log(path) or logs.holds_our_output(path))


def is_among(path: Path, identities: Collection[logs.Identity]) -> bool:
    with suppress(OSError):
        status = path.stat()
        return (status.st_dev, status.st_ino) in identities
    return False


def is_unchanged(path: Path, recorded: str) -> bool:
    """Whether a file is as `find` recorded it."""
    return recorded == (stamp(path) if _stamped_size(recorded) is not None else files.current_sha256(path))


def state(path: Path) -> str | None:
    """A file's hash, or for a very large one its `stamp`. None for what is no readable file."""
    with suppress(OSError):
        if stat.S_ISREG((status := path.stat()).st_mode) and status.st_size > _TOO_LARGE_TO_HASH:
            return stamp(path)
    return files.current_sha256(path)


def stamp(path: Path) -> str | None:
    """Size and time, for what is too large to read."""
    with suppress(OSError):
        return _stamp(path.stat())
    return None


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} bytes at {status.st_mtime_ns}"


def _stamped_size(recorded: str) -> int | None:
    size, stamped, _ = recorded.partition(" bytes at ")
    return int(size) if stamped else None


def watched(plan: Plan, probe: Probe) -> list[Path]:
    """The inputs that must not change during a run, whether or not a trial is seen to open them."""
    sizes = ((path, _stamped_size(recorded)) for path, recorded in plan.inputs.get(probe.name, {}).items())
    paths = (Path(path) for path, size in sizes if size is None or size > _TOO_LARGE_TO_HASH)
    return [path for path in paths if probe.inputs is not None or path.name.endswith(_CODE) or _is_script(path)]


def _is_script(path: Path) -> bool:
    """A compiled program needs no watching, since the witness hashes it when it is loaded."""
    with suppress(OSError), path.open("rb") as file:
        return os.access(path, os.X_OK) and file.read(4) != b"\x7fELF"
    return False
