"""What must be removed from an image, besides the files that are put into it, for it to hold a stack's packages."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator

from bisect_env.store.tree import folders

_AT_ONCE = 200
_IN_A_SITE = re.compile(r".*/(?:site|dist)-packages/")


def script(removed: Collection[str], added: Collection[str], staying: Collection[str]) -> str:
    """It runs after the new files are in place. `added` may have bytecode, which `staying` never has."""
    lines = list(_removals(sorted({*removed, *_emptied(removed, staying)})))
    compiled = {re.sub(r"/__pycache__/([^/.]+)\..*", r"/\1.py", it) for it in added if it.endswith(".pyc")}
    # Bytecode that is not checked against its source would go on standing for the old one.
    for source in sorted(it for it in (*removed, *added) if it.endswith(".py") and it not in compiled):
        folder, name = posixpath.split(source)
        stem = shlex.quote(f"{folder}/__pycache__/{name.removesuffix('py')}")
        lines.append(f'set -- {stem}*pyc; [ ! -e "$1" ] || rm -f -- "$@"')
    if any(".so" in posixpath.basename(it) and not _IN_A_SITE.match(it) for it in (*removed, *added)):
        lines.append("[ ! -e /etc/ld.so.cache ] || /sbin/ldconfig -X 2>/dev/null || :")
    return "".join(f"{line}\n" for line in ("set -e", *lines))


def _removals(paths: list[str]) -> Iterator[str]:
    for start in range(0, len(paths), _AT_ONCE):
        yield f"rm -rf -- {shlex.join(paths[start : start + _AT_ONCE])}"


def _emptied(removed: Collection[str], staying: Collection[str]) -> set[str]:
    """Python would import an empty folder as a namespace package."""
    in_sites = [it[1:] for it in removed if _IN_A_SITE.match(it)]
    kept = folders(it[1:] for it in staying if "-packages/" in it) if in_sites else set()
    return {f"/{it}" for it in folders(in_sites) - kept if _IN_A_SITE.match(it)}
