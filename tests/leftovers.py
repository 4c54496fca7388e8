"""Finds what a run may have left behind."""

from contextlib import suppress
from pathlib import Path

from bisect_env import engine


def processes_with(word):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if word.encode() in (line := path.read_bytes()):
                found.append(line)
    return found


def own_containers(client, pid):
    """Those that the process `pid` started."""
    listed = client.containers(all=True, filters={"label": engine.OWNER_LABEL})
    return [it for it in listed if it["Labels"][engine.OWNER_LABEL].split(":")[1] == str(pid)]
