"""A trial: one run of one probe in one stack. It holds what was seen; attribution decides what that means."""

from dataclasses import dataclass, field

from bisect_env.model.launch import Observation
from bisect_env.model.output import OutputMatches
from bisect_env.model.stack import Stack

BUILD = "build"  # the owner of what a probe's build, or the trial itself, made


@dataclass(frozen=True)
class Library:
    """A file that the loader mapped."""

    # The same file has the same path in every trial: $BISECT_ENV_LIBSYCL_ROOT/lib/libsycl.so.8, $BUILD_DIR/repro.
    path: str
    sha256: str
    owner: str  # a component's name, `image` (also for the host), `device`, `kernel-driver` or BUILD
    scratch: bool = False  # the trial made it, so no other trial need have the same bytes


@dataclass(frozen=True)
class LayerWitness:
    version: str
    digest: str
    library_only: bool = False
    parts: dict[str, str] = field(default_factory=dict)
    # Its files that the trial, and that the probe's build, opened or ran, relative to the layer. Listing a folder
    # and reading a Python package's metadata do not count. `files` is None where no record was taken.
    files: tuple[str, ...] | None = None
    build_files: tuple[str, ...] = ()
    complete: bool = False  # no other file of it can have been opened
    instead: str | None = None  # if nothing used it: a namesake of one of its files that was used


@dataclass(frozen=True)
class Witness:
    """What a trial really had."""

    host: str = ""
    gpu: str | None = None  # owned by `device`
    kernel: str = ""  # the release; with module, parameters and firmware owned by `kernel-driver`
    module: str | None = None
    parameters: dict[str, str] = field(default_factory=dict)
    firmware: str | None = None
    image: str = ""  # the id of the image that it ran in, or `host`; owned by `image`, as is glibc
    glibc: str | None = None
    build: str = ""  # the hash of what the build made; empty with no build
    build_key: str = ""  # the hash of what went into the build: when it differs, the rebuild was forced
    inputs: str = ""  # the hash of the probe's own files, which no factor owns
    libraries: tuple[Library, ...] = ()
    layers: dict[str, LayerWitness] = field(default_factory=dict)  # by factor, loaded or not
    system: dict[str, str] = field(default_factory=dict)  # known components loaded from the image, to their version
    checks: dict[str, str] = field(default_factory=dict)  # what each host.NAME factor's check printed
    # The files of the matrix's folder, and the probe's other inputs, that the trial or its build read or ran, as
    # absolute paths of the host. None where some may be missing.
    opened: tuple[str, ...] | None = None
    preloaded: tuple[str, ...] | None = None  # the entries of LD_PRELOAD that did load; None where that is unknown
    used: tuple[str, ...] | None = None  # the package factors of which it opened a file; None where that is unknown
    # The packages of the probe's own Python that a layer's dependencies took the place of, to their two versions.
    replaced: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Obstacle:
    """Why a trial is untestable however it ended: a failed build, a wrong library, a mix that cannot load."""

    reason: str
    factors: tuple[str, ...] = ()  # those whose values bring it about, where that is known
    needs_execution: bool = False  # the probe asked a virtual GPU to run a kernel


@dataclass(frozen=True)
class Trial:
    id: int  # from 1, across all probes of a run
    probe: str
    stack: Stack
    observation: Observation = field(default_factory=Observation)  # of the build, if that failed
    witness: Witness = field(default_factory=Witness)
    output: OutputMatches = field(default_factory=OutputMatches)
    obstacle: Obstacle | None = None
