"""The source `apt`: Debian packages with the libraries that they need. They are unpacked, never installed."""

import math
import operator
import re
from collections.abc import Collection
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from posixpath import basename

from bisect_env import metadata
from bisect_env.errors import InputError, MachineError, Untestable
from bisect_env.model.description import Descriptions
from bisect_env.model.events import Notice
from bisect_env.model.layer import Artifact
from bisect_env.model.plan import KERNEL_DRIVER, Value
from bisect_env.model.source import AptSource
from bisect_env.sources import archives
from bisect_env.sources.apt_state import AptState, Stanza
from bisect_env.sources.snapshot_archive import is_archived
from bisect_env.sources.supplier import PLACEHOLDER, Contents, Request, Supplier
from bisect_env.store import packages
from bisect_env.store.cache import FRESH_FOR, Cache
from bisect_env.store.packages import PackageFile
from bisect_env.versions import debian_order, debian_parts, version_key

_HOLDS = {"<<": operator.lt, "<=": operator.le, "=": operator.eq, ">=": operator.ge, ">>": operator.gt}
# Globs for Debian packages that a layer leaves to the image. An older copy on the search path would break the
# image's own programs, and the rest only serve installing.
_BASE_PACKAGES = (
    "libc6", "libc6-dev", "libc-bin", "libcrypt1", "libgcc-s1", "libgcc1", "libstdc++6", "gcc-*-base",
    "zlib1g", "libzstd1", "liblzma5", "libbz2-1.0", "liblz4-1", "libtinfo6", "libmd0", "libselinux1", "libpcre2-8-0",
    "libacl1", "libattr1", "libcap2", "libgmp10", "libsystemd0", "libudev1", "libuuid1", "libblkid1", "libmount1",
    "debconf", "debconf-2.0", "adduser", "ucf", "init-system-helpers", "install-info", "sensible-utils", "systemd*",
)  # fmt: skip


def _dependencies(stanza: Stanza) -> list[list[metadata.Relation]]:
    return metadata.relations(stanza.get("Pre-Depends"), stanza.get("Depends"))


def _names(stanza: Stanza) -> list[str]:
    """Its own, and the virtual ones that it answers to."""
    return [stanza["Package"], *(name for (name, _, _), *_ in metadata.relations(stanza.get("Provides")))]


def _newest(stanzas: list[Stanza], sign: str | None = None, version: str | None = None) -> Stanza | None:
    fitting = [
        stanza
        for stanza in stanzas
        if sign not in _HOLDS or _HOLDS[sign](debian_order(stanza["Version"]), debian_order(version or ""))
    ]
    return max(fitting, key=lambda stanza: debian_order(stanza["Version"]), default=None)


def _is_on_every_system(stanza: Stanza) -> bool:
    return stanza.get("Essential") == "yes" or stanza.get("Priority") == "required"


def _upstream(version: str) -> str:
    return debian_parts(version)[1]


class Apt(Supplier[AptSource]):
    """Versions are the first package's, or what fills {version} in its name."""

    def __init__(self, known: Descriptions, cache: Cache, component: str, source: AptSource) -> None:
        super().__init__(known, cache, component, source)
        self._state = AptState(cache, source)
        self._template = next((name for name in source.packages if PLACEHOLDER in name), None)
        for name in source.packages or ("",):
            if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]*", name.replace(PLACEHOLDER, "0")):
                raise InputError(f"{component}: '{name}' is no name of a Debian package")

    def __str__(self) -> str:
        return f"the package {self._template or self.source.packages[0]} in {self._state}"

    def _listed(self, fresh: bool) -> dict[str, str]:
        """Each version as a matrix writes it, to the version that apt is asked for."""

        def ask(patient: bool) -> list[str]:
            self._state.update(fresh, patient)
            if self._template:
                before, _, after = self._template.partition(PLACEHOLDER)
                pattern = re.compile(rf"{re.escape(before)}(\d.*){re.escape(after)}")
                return sorted((m[1] for m in map(pattern.fullmatch, self._state.names(before)) if m), key=version_key)
            first = self.source.packages[0]
            return sorted({stanza["Version"] for stanza in self._state.show([first])[first]}, key=debian_order)

        question = "versions", self._state.key, self._template or self.source.packages[0]
        versions = self.cache.remember(
            question, ask, fresh_for=0 if fresh else FRESH_FOR, context=self._state.fetched_at
        )
        short = [version if self._template else _upstream(version) for version in versions]
        return {name if short.count(name) == 1 else full: full for name, full in zip(short, versions, strict=True)}

    def published(self, fresh: bool) -> list[str]:
        return list(self._listed(fresh))

    def is_release(self, version: str) -> bool:
        # A pattern for kernels also matches other flavours, such as -cloud and -rt, and debug symbols.
        flavoured = self._template and re.search(r"-(?!(amd64|arm64|generic)$)[a-z]", version)
        return not flavoured and super().is_release(version)

    def value(self, version: str) -> Value:
        return Value(version, self.source, self._listed(False).get(version, version))

    def find(self, spec: str) -> Value | None:
        if found := super().find(spec):
            return found
        whole = (name for name, full in self._listed(False).items() if spec in (full, full.partition(":")[2]))
        return next((replace(self.value(name), name=spec) for name in whole), None)

    def newest(self) -> Value | None:
        published = self.published(False)
        return super().newest() or (self.value(published[-1]) if published else None)

    def unknown(self, spec: str) -> InputError:
        if self.published(False):
            return super().unknown(spec)
        name = self._template or self.source.packages[0]
        return InputError(
            f"{self.component}: there is no package {name} in {self._state}", "Check the name and `suite`."
        )

    def _roots(self, version: str) -> list[Stanza]:
        names = self._names_at(version)
        shown = self._state.show(names)
        roots = []
        for name in names:
            # Suites split a known component differently: bookworm has NEO's two drivers in one package.
            if not shown[name] and name != names[0] and self.described and self.described.has_package("deb", name):
                self.cache.on_event(Notice(f"{self.component}: {self._state} has no {name}, so it is left out."))
                continue
            if not shown[name]:
                raise InputError(f"{self.component}: there is no package {name} in {self._state}")
            roots.append(self._root(name, shown[name], version, first=names[0], of_first=shown[names[0]]))
        return roots

    def _root(self, name: str, offered: list[Stanza], version: str, *, first: str, of_first: list[Stanza]) -> Stanza:
        same = [stanza for stanza in offered if _upstream(stanza["Version"]) == _upstream(version)]
        if not self._template:
            if exact := _newest(offered, "=", version):
                return exact
            if name == first:
                raise MachineError(f"{self._state} no longer has {name} {version}", "Start anew with --fresh.")
            # A package that is released together with the first must not come from another release.
            if not same and {it["Version"] for it in offered} & {it["Version"] for it in of_first}:
                raise Untestable(f"{self._state} has {first} {version}, but no {name} of that version")
        return _newest(same or offered) or offered[0]

    def _extra_module_names(self, version: str) -> list[str]:
        """Ubuntu keeps GPU drivers in a package that its kernel image does not depend on."""
        images = (re.fullmatch(r"linux-image-(?:unsigned-)?(\d.*)", name) for name in self._names_at(version))
        return [f"linux-modules-extra-{image[1]}" for image in images if image and self.component == KERNEL_DRIVER]

    def _extra_modules(self, version: str) -> list[Stanza]:
        return list(filter(None, map(_newest, self._state.show(self._extra_module_names(version)).values())))

    def _names_at(self, version: str) -> list[str]:
        return [name.replace(PLACEHOLDER, version) for name in self.source.packages]

    def _is_base(self, name: str, root: Stanza) -> bool:
        if self.component == KERNEL_DRIVER:
            # A kernel needs its own parts, and nothing of user space.
            return not (
                name.startswith("linux-") and re.search(r"\d+\.\d+", name) and root["Package"].startswith("linux-")
            )
        return any(fnmatchcase(name, pattern) for pattern in _BASE_PACKAGES)

    def _search(self, version: str) -> list[Stanza]:
        """The named packages and all that they depend on.

        Each gets `Needs`, the packages chosen for it, and `Lacks`, those that were released with it and are gone.
        """
        level = [*self._roots(version), *self._extra_modules(version)]
        chosen = {stanza["Package"]: stanza for stanza in level}
        while level:
            wanted = [
                (stanza, alternatives)
                for stanza in level
                for alternatives in _dependencies(stanza)
                if not any(self._is_base(name, stanza) for name, _, _ in alternatives[: 1 if self._template else None])
            ]
            shown = self._state.show({name for _, alternatives in wanted for name, _, _ in alternatives})
            level = []
            for stanza, alternatives in wanted:
                needed = self._meeting(alternatives, chosen.values(), shown)
                name, sign, _ = alternatives[0]
                if needed is None and sign == "=":
                    stanza["Lacks"] = f"{stanza.get('Lacks', '')} {name}"
                elif needed and not _is_on_every_system(needed):
                    stanza["Needs"] = f"{stanza.get('Needs', '')} {needed['Package']}"
                    if needed["Package"] not in chosen:
                        chosen[needed["Package"]] = needed
                        level.append(needed)
        addresses = self._state.addresses(list(chosen.values()))
        return [{**stanza, "URL": addresses.get(name, "")} for name, stanza in chosen.items()]

    def _meeting(
        self, alternatives: list[metadata.Relation], chosen: Collection[Stanza], shown: dict[str, list[Stanza]]
    ) -> Stanza | None:
        """What the repository lacks is the image's to provide, as with a PPA's need of its distribution."""
        had = (other for name, _, _ in alternatives for other in chosen if name in _names(other))
        fitting = (_newest(shown[name], sign, bound) for name, sign, bound in alternatives)
        return next(had, None) or next(filter(None, fitting), None) or self._provider(alternatives[0][0])

    def _provider(self, virtual: str) -> Stanza | None:
        name = self._state.provider(virtual)
        return _newest(self._state.show([name])[name]) if name and not self._is_base(name, {"Package": ""}) else None

    def _closure(self, request: Request) -> list[Stanza]:
        def ask(patient: bool) -> list[Stanza]:
            self._state.update(False, patient)
            return self._search(request.version)

        question = (
            "dependencies",
            self._state.key,
            self.source.packages,
            request.version,
            self.component == KERNEL_DRIVER,
        )
        # Once its packages are here the choice stands for good; until then it must follow a repository that moves.
        needed = self._needed(self.cache.remember(question, ask, fresh_for=math.inf), request)
        if any("Lacks" in s for s in needed) or packages.download_size(self.cache, list(map(self._package, needed))):
            needed = self._needed(self.cache.remember(question, ask, context=self._state.fetched_at), request)
        return needed

    def _needed(self, stanzas: list[Stanza], request: Request) -> list[Stanza]:
        by_name = {stanza["Package"]: stanza for stanza in stanzas}
        names = [name for name in self._named(request) if name in by_name]
        for current in names:
            needs = dict.fromkeys(by_name[current].get("Needs", "").split())
            names += [name for name in needs if name not in names and not request.leaves_out("deb", name)]
        return [by_name[name] for name in names]

    def _named(self, request: Request) -> list[str]:
        return list(dict.fromkeys((*self._names_at(request.version), *self._extra_module_names(request.version))))

    def _package(self, stanza: Stanza) -> PackageFile:
        name, version, size = stanza["Package"], stanza["Version"], int(stanza["Size"])
        artifact = Artifact(name, version, basename(stanza["Filename"]), stanza["URL"], stanza.get("SHA256"), size)
        return PackageFile(artifact, partial(self._state.download, stanza))

    def packages(self, request: Request) -> list[PackageFile]:
        closure = self._closure(request)
        for stanza in closure:
            for name in stanza.get("Lacks", "").split():
                if not request.leaves_out("deb", name):
                    raise Untestable(f"{stanza['Package']} needs {name} of its own version, which {self._state} lacks")
        return list(map(self._package, closure))

    def pinned(self, follower: str, value: Value) -> Value | None:
        if is_archived(self.source):
            return None
        described = self.known.components[follower]
        closure = self._closure(Request(value))
        found = [stanza for stanza in closure if described.has_package("deb", stanza["Package"])]
        if not found and described.follows == self.component:
            found = [stanza for stanza in self._whole(value) if described.has_package("deb", stanza["Package"])]
        if found:
            source = replace(self.source, packages=tuple(stanza["Package"] for stanza in found))
            return Value(_upstream(found[0]["Version"]), source, found[0]["Version"])
        # A driver does not depend on its loader, which is released beside it all the same.
        if any(fnmatchcase(stanza["Package"], pattern) for stanza in closure for pattern in described.loader_of):
            for name in described.packages["deb"]:
                if loader := Apt(self.known, self.cache, follower, replace(self.source, packages=(name,))).newest():
                    return loader
        return None

    def _whole(self, value: Value) -> list[Stanza]:
        """The closure of all the component's packages of that version. ocloc needs IGC, but only a sibling says so."""

        def ask(patient: bool) -> list[str]:
            self._state.update(False, patient)
            names = (
                name for name in self._state.names("") if self.described and self.described.has_package("deb", name)
            )
            return sorted(
                name for name, stanzas in self._state.show(names).items() if _newest(stanzas, "=", value.version)
            )

        siblings = self.cache.remember(("siblings", self._state.key, self.component, value.version), ask)
        source = replace(self.source, packages=tuple(siblings))
        return Apt(self.known, self.cache, self.component, source)._closure(Request(value)) if siblings else []

    def glibc(self, value: Value, with_dependencies: bool) -> str | None:
        if self.component == KERNEL_DRIVER or is_archived(self.source):  # each day of an archive has lists of its own
            return None
        named = self._named(Request(value))
        own = [s for s in self._closure(Request(value)) if with_dependencies or s["Package"] in named]
        asked = [bound for s in own for (name, sign, bound), *_ in _dependencies(s) if (name, sign) == ("libc6", ">=")]
        versions = (re.match(r"\d+(\.\d+)+", bound or "") for bound in asked)
        return max((match[0] for match in versions if match), key=version_key, default=None)

    def contents(self, request: Request) -> Contents:
        unpacked = packages.obtain(self.cache, self.packages(request))
        contents = archives.contents(self.cache.objects, self.described, request, unpacked, self._named(request))
        return replace(contents, version=request.version) if self._template else contents
