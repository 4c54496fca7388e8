"""Works out a layer's wiring from what it holds: its search folders, its own libraries and what they need."""

import glob
import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from posixpath import basename, dirname

from bisect_env import elf
from bisect_env.model.description import Descriptions
from bisect_env.model.layer import Layer
from bisect_env.sources.supplier import Contents
from bisect_env.store.objects import Objects
from bisect_env.store.tree import File, Tree, digest, folders, follow, regular, settle
from bisect_env.versions import debian_parts, version_key

_PREFIXES = ("", "usr/local", "usr")
_MULTIARCH = ("x86_64-linux-gnu", "aarch64-linux-gnu")
_LIBRARY_DIRS = ("lib", "lib64", *(f"lib/{triple}" for triple in _MULTIARCH))
_PYTHON_DIR = re.compile(r"(usr/(local/)?)?lib(64)?/python[\d.]*/(site|dist)-packages")
_PYTHON_MODULE = re.compile(r"\.(cpython-[^.]+|abi3)\.so$")
_NEVER_SEARCHED = re.compile(r"(^|/)(stubs|lib32|ia32|i386-linux-gnu|debug/\.build-id|[^/]+\.libs)(/|$)")
_HEADER = re.compile(r"\.(h|hh|hpp|hxx|cuh|inc)$")
# Files that reach a probe through its build at most.
_PASSIVE = re.compile(
    rf"{_HEADER.pattern}|\.(a|la|pc|cmake)$|(^|/)(include|share/(doc|man|licenses|lintian))/"
    r"|(^|/)(LICEN[CS]E|COPYING|README)[^/]*$"
)


def matches(path: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(basename(path), pattern) for pattern in patterns)


def _shallowest(paths: Iterable[str]) -> list[str]:
    return sorted(set(paths), key=lambda path: (path.count("/"), path))


def _relative(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(name or "." for name in dict.fromkeys(names))


class _Layout:
    def __init__(self, known: Descriptions, objects: Objects, component: str, contents: Contents, tree: Tree) -> None:
        self._objects = objects
        self._known = known
        self._described = known.components.get(component)
        self._contents = contents
        self._headers: dict[str, elf.Elf | None] = {}
        self.tree = tree
        # Every name that leads to a file, links included.
        reached = {path: tree.get(follow(tree, path) or "") if isinstance(e, str) else e for path, e in tree.items()}
        self._files = {path: entry for path, entry in reached.items() if isinstance(entry, File)}
        self._libraries = [path for path, file in self._files.items() if file.elf and elf.family(basename(path))]
        self._linkable = [path for path in self._libraries if not _PYTHON_MODULE.search(path)]
        self._held = set(self._files) if contents.held is None else contents.held & self._files.keys()
        self.own = self._described.own if self._described else self._own()
        self.library_dirs = self._library_dirs()
        self._prefixes = [*_PREFIXES, *(dirname(name) for name in self.library_dirs if basename(name) == "lib")]
        self._prefixes += [dirname(name) for name in _shallowest(map(dirname, self._held)) if basename(name) == "bin"]
        self.bin_dirs = self._bin_dirs()

    def _header(self, path: str) -> elf.Elf:
        file = self._files[path]
        if file.sha256 not in self._headers:
            self._headers[file.sha256] = elf.read(self._objects.path(file)) if file.elf else None
        return self._headers[file.sha256] or elf.Elf(None, (), None)

    def _own(self) -> tuple[str, ...]:
        held = [path for path in self._linkable if path in self._held and not _NEVER_SEARCHED.search(path)]
        names = {basename(path) for path in held} | {self._header(path).soname or "" for path in held}
        return tuple(sorted({f"{glob.escape(family)}.so*" for family in map(elf.family, names) if family}))

    def _own_files(self) -> list[str]:
        """Those that the component cannot do without."""
        optional = self._described.optional if self._described else ()
        found = (path for path, file in self._files.items() if file.elf and not _NEVER_SEARCHED.search(path))
        return [path for path in found if matches(path, self.own) and not matches(path, optional)]

    def _with_needs(self, paths: Iterable[str]) -> list[str]:
        """`paths`, and the layer's libraries that they link against."""
        by_name = {basename(path): path for path in reversed(_shallowest(self._linkable))}
        found = list(paths)
        for path in found:
            found += [by_name[name] for name in self._header(path).needed if by_name.get(name, path) not in found]
        return found

    def _library_dirs(self) -> list[str]:
        static = (path for path in self._files if re.fullmatch(r"lib.*\.(a|so[.\d]*)", basename(path)))
        holding = {dirname(path) for path in (*self._linkable, *static)}
        usual = [posixpath.join(prefix, name) for prefix in _PREFIXES for name in _LIBRARY_DIRS]
        found = [name for name in (*usual, "") if name in holding]
        names = {basename(path) for path in self._linkable if dirname(path) in found}
        for path in _shallowest(self._with_needs(path for path in self._linkable if matches(path, self.own))):
            if basename(path) not in names and not _NEVER_SEARCHED.search(path):
                found.append(dirname(path))
                names.add(basename(path))
        return list(dict.fromkeys(found))

    def _programs(self) -> list[str]:
        names = (path for path, file in self._files.items() if file.executable and not elf.family(basename(path)))
        return [path for path in names if not basename(path).startswith(".")]

    def _bin_dirs(self) -> list[str]:
        holding = {dirname(path) for path in self._programs()}
        usual = [posixpath.join(prefix, name) for prefix in self._prefixes for name in ("bin", "sbin")]
        return [name for name in (*usual, "") if name in holding]

    def _include_dirs(self) -> list[str]:
        usual = [posixpath.join(prefix, "include") for prefix in self._prefixes]
        usual += [f"usr/include/{triple}" for triple in _MULTIARCH]
        unusual = self._described.include_dirs if self._described else {}
        usual += [name for name, header in unusual.items() if f"{name}/{header}" in self._files]
        present = folders(self._files)
        at_top = any("/" not in path and _HEADER.search(path) for path in self._files)
        return [name for name in usual if name in present] + [""] * at_top

    def _python_dirs(self) -> list[str]:
        at_top = any(
            re.fullmatch(r"[^/]+\.py|[^/]+/__init__\.py|[^/]+\.(cpython-[^.]+|abi3)\.so", p) for p in self._files
        )
        return sorted(filter(_PYTHON_DIR.fullmatch, folders(self._files))) + [""] * at_top

    def _library_only(self) -> bool:
        if self._described and self._contents.ecosystem:
            # The witness sees a linked program start, as it sees a library load; a script it does not see.
            programs = (path for path in self._programs() if dirname(path) in self.bin_dirs)
            return self._described.library_only and all(self._header(path).needed for path in programs)
        libraries = set(self._libraries)
        return all(path in libraries or _PASSIVE.search(path) for path in self._files)

    def _named(self, patterns: Iterable[str]) -> tuple[str, ...]:
        """The libraries that match, each once under however many names it has."""
        found = (path for path in _shallowest(self._linkable) if matches(path, patterns))
        return tuple({self._files[path]: path for path in reversed(list(found))}.values())

    def _drivers(self, interface: str) -> tuple[str, ...]:
        """A component with no description may still bring the files that tell a loader of its drivers."""
        if self._described:
            return self._named(self._described.drivers.get(interface, ()))
        suffix = self._known.interfaces[interface].form == "folder" and self._known.interfaces[interface].suffix
        named = (self._objects.text(self._files[path]) for path in self._held if suffix and path.endswith(suffix))
        return self._named([glob.escape(basename(text.strip())) for text in named])

    def _parts(self, component: str) -> dict[str, str]:
        versions = {artifact.name: artifact.version for artifact in reversed(self._contents.artifacts)}
        parts = {
            title: versions.get(part.package, self._contents.version)
            for title, part in (self._described.parts if self._described else {}).items()
            if any(matches(path, [part.files]) for path in self._libraries)
        }
        # The catalog says which of a known component's dependencies matter. Of another's, any may.
        held = self._contents.held
        brought = {p.artifact.name for p in self._contents.packages[1:] if held is not None and p.tree.keys() - held}
        for name, version in versions.items():
            other = self._known.component_of(self._contents.ecosystem or "", name)
            other = other or (name if name in brought and not self._described else None)
            if other and other != component:
                parts[other] = debian_parts(version)[1] if self._contents.ecosystem == "deb" else version
        return parts | self._shown(versions) | self._contents.parts

    def _shown(self, versions: dict[str, str]) -> dict[str, str]:
        found = {}
        for title, pattern in (self._described.shown if self._described else {}).items():
            if version := next((it for name, it in versions.items() if fnmatchcase(name, pattern)), None):
                found[title] = debian_parts(version)[1] if self._contents.ecosystem == "deb" else version
        return found

    def _env(self) -> dict[str, str]:
        env, lifted = {}, self._contents.ecosystem == "image"
        for variable, names in (self._described.variables if self._described else {}).items():
            found = (posixpath.join(folder, name) for name in names for folder in self.bin_dirs)
            if program := next((path for path in found if path in self._files), None):
                env[variable] = f"{{root}}/{program}"
        # What is lifted out of an image goes on reading that image's data.
        for variable, name in (self._described.data if self._described and not lifted else {}).items():
            env[variable] = f"{{root}}/{'usr/' * ('usr/share' in folders(self._files))}{name}"
        return env | self._contents.env

    def missing_links(self) -> Tree:
        """What ldconfig and a package's scripts would have made: SONAMEs, and programs' plain names."""
        names = {basename(path) for path in self._linkable}
        links: Tree = {}
        for path in sorted(self._linkable, key=version_key):
            soname = self._header(path).soname if dirname(path) in self.library_dirs else None
            if soname and soname not in names and "/" not in soname and elf.family(soname):
                links[posixpath.join(dirname(path), soname)] = basename(path)
        for name, pattern in (self._described.programs if self._described else {}).items():
            for path in sorted(self._programs(), key=version_key):
                if dirname(path) in self.bin_dirs and matches(path, [pattern]):
                    links[posixpath.join(dirname(path), name)] = basename(path)
        return links

    def layer(self, component: str) -> Layer:
        needed = self._with_needs(self._own_files())
        asked = filter(None, (self._header(path).glibc for path in needed))
        return Layer(
            component=component,
            version=self._contents.version,
            digest=digest(self.tree),
            folder=Path(),
            artifacts=self._contents.artifacts,
            rewritten=_rewritten(self._contents, self.tree),
            parts=self._parts(component),
            own=self.own,
            optional=self._described.optional if self._described else (),
            library_only=self._library_only(),
            glibc=max(asked, key=version_key, default=None),
            bin_dirs=_relative(self.bin_dirs),
            library_dirs=_relative(self.library_dirs),
            include_dirs=_relative(self._include_dirs()),
            python_dirs=_relative(self._python_dirs()),
            drivers={name: paths for name in self._known.interfaces if (paths := self._drivers(name))},
            env=self._env(),
        )


def _rewritten(contents: Contents, tree: Tree) -> tuple[str, ...]:
    published = (package.tree for package in contents.packages if package.artifact.url)
    fetched = {file.sha256 for listed in published for file in regular(listed).values()}
    return tuple(path for path, file in regular(tree).items() if file.sha256 not in fetched)


def plain(name: str, contents: Contents) -> tuple[Layer, Tree]:
    """A package as it is. Its links may lead to the files of others, which lie beside it only in an environment."""
    tree = settle(contents.tree, name)
    present = folders(tree)
    loose = {
        path: target
        for path, target in contents.tree.items()
        if isinstance(target, str)
        and not posixpath.normpath(posixpath.join(dirname(path), target)).startswith(("/", ".."))
    }
    in_the_way = tree.keys() | loose.keys()
    tree |= {
        at: to for at, to in loose.items() if at not in tree and at not in present and not folders([at]) & in_the_way
    }
    rewritten = _rewritten(contents, tree)
    return Layer(name, contents.version, digest(tree), Path(), artifacts=contents.artifacts, rewritten=rewritten), tree


def describe(
    known: Descriptions, objects: Objects, component: str, contents: Contents, without: frozenset[str]
) -> tuple[Layer, Tree]:
    """A layer, less its folder and files, and the tree to lay out for it."""
    tree = contents.tree
    if component in known.components:
        # A vendor's archive may carry another component, which would then load ahead of that one's own layer.
        others = [other for other in known.among(without) if not other.build_only]
        theirs = [pattern for other in others for pattern in other.own]
        tree = {path: entry for path, entry in tree.items() if not (theirs and matches(path, theirs))}
    what = f"{component} {contents.version}"
    layout = _Layout(known, objects, component, contents, settle(tree, what))
    if links := {path: target for path, target in layout.missing_links().items() if path not in layout.tree}:
        layout = _Layout(known, objects, component, contents, settle(layout.tree | links, what))
    return layout.layer(component), layout.tree
