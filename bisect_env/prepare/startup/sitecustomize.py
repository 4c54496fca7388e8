"""Runs as a probe's Python starts, whichever that is, and has it see the stack's packages and not its own.

It imports next to nothing, so that the probe finds Python as it would without this.
"""

import os
import sys


def _listed(name: str) -> "list[str]":
    return [it for it in os.environ.get("BISECT_ENV_STARTUP_" + name, "").split(":") if it]


def _note(*words: str) -> None:
    try:
        with open(os.environ["BISECT_ENV_STARTUP_LOG"], "a") as log:
            log.write("\t".join(words) + "\n")
    except (KeyError, OSError):
        pass


def _start_over() -> None:
    """A command that names the user's environment by its path gets the stack's all the same."""
    folders = [os.path.realpath(it) for it in _listed("INSTEAD_OF")]
    if os.path.realpath(sys.prefix) not in folders or os.environ.get("BISECT_ENV_STARTUP_PID") == str(os.getpid()):
        return
    programs = _listed("ENVIRONMENT")[0] + "/bin/"
    with open("/proc/self/cmdline", "rb") as file:
        words = [os.fsdecode(it) for it in file.read().split(b"\0")[1:-1]]
    if words and os.path.realpath(os.path.dirname(os.path.abspath(words[0]))) in [it + "/bin" for it in folders]:
        words[0] = programs + os.path.basename(words[0])
    os.environ["BISECT_ENV_STARTUP_PID"] = str(os.getpid())
    os.execv(programs + "python3", [programs + "python3"] + words)


def _distributions(folder: str) -> "dict[str, tuple[str, str]]":
    """Each name, to its version and the folder of its records."""
    found = {}
    for entry in os.listdir(folder) if os.path.isdir(folder) else ():
        if entry.endswith((".dist-info", ".egg-info")):
            name, _, version = entry.rpartition(".")[0].partition("-")
            found[name.lower().replace("_", "-").replace(".", "-")] = version.partition("-")[0], entry
    return found


def _files(folder: str, info: str) -> "set[str]":
    for record, ends in (("RECORD", ("",)), ("top_level.txt", (".py", "/__init__.py"))):
        if os.path.isfile(os.path.join(folder, info, record)):
            with open(os.path.join(folder, info, record), "rb") as file:
                names = [os.fsdecode(line.strip()).split(",")[0] for line in file]
            return {name + end for name in names for end in ends} | {info + "/__init__.py"}
    return {info + "/__init__.py"}


def _without(folder: str, hidden: "set[str]", copy: str, start: str = "") -> bool:
    """Fills `copy` with links to all of `folder` but the hidden files. Says whether anything is left."""
    shared = {it[len(start) :].partition("/")[0] for it in hidden if it.startswith(start)}
    os.makedirs(copy)
    for entry in os.listdir(folder):
        source, target = os.path.join(folder, entry), os.path.join(copy, entry)
        if entry not in shared or (entry == "__pycache__" and not start):
            os.symlink(source, target)
        elif os.path.isdir(source) and entry != "__pycache__" and start + entry + "/__init__.py" not in hidden:
            if not _without(source, hidden, target, start + entry + "/"):  # a namespace
                os.rmdir(target)
    return bool(os.listdir(copy))


def _hide(folder: str, infos: "list[str]") -> None:
    hidden = {path for info in infos for path in _files(folder, info)}
    for module in list(sys.modules.values()):
        path = getattr(module, "__file__", None) or ""
        if path.startswith(folder + "/") and path[len(folder) + 1 :] in hidden:
            _note("early", path)
    name = "python-%d-%s" % (os.getpid(), os.urandom(4).hex())
    copy = os.path.join(os.path.dirname(os.environ["BISECT_ENV_STARTUP_LOG"]), "tmp", name, "site-packages")
    _without(folder, hidden, copy)
    sys.path[:] = [copy if it == folder else it for it in sys.path]


def _choose() -> None:
    """What the stack has as null is hidden. A layer's dependency gives way to the copy that this Python has."""
    layers, absent, forced = _listed("LAYERS"), _listed("ABSENT"), _listed("FORCED")
    own: "dict[str, str]" = {}
    for folder in [it for it in sys.path if it not in layers] if layers or absent else ():
        found = _distributions(folder)
        for name in found:
            own.setdefault(name, found[name][0])
        if any(name in found for name in absent):
            _hide(folder, [found[name][1] for name in absent if name in found])
    for folder in [it for it in layers if it in sys.path]:
        found, yielding = _distributions(folder), []
        for name in [it for it in _listed("DEPENDENCIES") if it in found and it in own and own[it] != found[it][0]]:
            replaced = name + "=" + own[name] in forced
            _note("replaced" if replaced else "kept", name, own[name], found[name][0])
            yielding += [] if replaced else [found[name][1]]
        if yielding:
            _hide(folder, yielding)


def _main() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [it for it in sys.path if it != here]
    _start_over()
    _choose()
    own = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        sys.modules["sitecustomize"] = own
        if "sitecustomize" not in str(error):
            raise


_main()
