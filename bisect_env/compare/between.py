"""`between`: all the differences of two environments as factors, and the environment that they lie in."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from bisect_env import environments
from bisect_env.compare import dated, host_packages, hosts, image_packages, images, pins
from bisect_env.compare import ends as reading
from bisect_env.compare.ends import Ends
from bisect_env.compare.packages import Changes
from bisect_env.compare.pair import ImagePair, Side
from bisect_env.environments import reader
from bisect_env.environments.inventory import Inventory
from bisect_env.errors import InputError
from bisect_env.installed import prefix
from bisect_env.matrix.spec import FactorSpec, Matrix, ValueSpec
from bisect_env.model.launch import HOST
from bisect_env.model.package import Environment, Interpreter
from bisect_env.model.plan import IMAGE, PYTHON
from bisect_env.model.source import ImageSource
from bisect_env.sources import Sources


@dataclass
class Compared:
    changes: Changes
    environment: Environment
    others: Matrix = field(default_factory=Matrix)  # the factors that are no packages: the image, layers, variables
    pins: dict[str, tuple[str, ...]] = field(default_factory=dict)  # for those, how to keep the good end's value
    notes: list[str] = field(default_factory=list)


def of_matrix(matrix: Matrix, sources: Sources) -> Compared | None:
    """Package factors with no `between` lie in the shell's environment, or in the matrix's image."""
    specs = {spec.name: spec for spec in matrix.factors}
    named = [spec.name for spec in matrix.factors if spec.kind in ("package", "python")]
    if not (matrix.between or named):
        return None
    cache, on_event = sources.cache.root, sources.cache.on_event
    inside = [Inventory(it, snapshot=environments.of_image(it, cache, on_event)) for it in _images(specs.get(IMAGE))]
    if not matrix.between:
        here = inside[-1] if inside else reader.read(reader.HERE, matrix.folder, cache, on_event)
        by_conda = any(name == PYTHON or name.startswith("conda.") for name in named)
        return _of_packages((here, here), inside, sources, matrix.folder, by_conda=by_conda)
    listed = [str(it.name) for it in _values(specs.get(PYTHON)) if str(it.name)[0].isdigit() and not it.span]
    day = dated.day_of(str(matrix.between[0]), matrix.folder)
    if day or matrix.between[0] == matrix.between[1]:
        bad = reading.read_one(matrix.between[1], matrix.folder, cache, on_event, listed[-1] if listed else None)
        return _of_one(reading.with_its_image(bad, cache, on_event), day, sources, matrix.folder, inside)
    good, bad = reading.read(matrix.between, matrix.folder, cache, on_event, listed)
    return of_ends((good, bad), sources, matrix.folder, inside)


def _of_one(bad: Inventory, day: date | None, sources: Sources, folder: Path, inside: Sequence[Inventory]) -> Compared:
    """One environment by itself, or against itself as it would have been on a day."""
    if day is None:
        found = _of_packages((bad, bad), [bad] if bad.is_image else inside, sources, folder, by_conda=True)
        if bad.is_image and bad.snapshot:
            found.others = Matrix((FactorSpec.listing(IMAGE, IMAGE, bad.snapshot.image),))
        return found
    listed, notes = bad, list[str]()
    if bad.is_image and bad.snapshot:
        environment = image_packages.environment_of([Side(bad.snapshot)])
        python = next((Interpreter(version) for version, _ in environment.pythons.values()), None)
        listed = replace(_in_an_image(bad, environment, alone=False), python=python)
    found = of_ends((dated.as_of(listed, day, sources.cache, notes), bad), sources, folder, inside)
    found.notes += notes
    return found


def of_ends(ends: Ends, sources: Sources, folder: Path, inside: Sequence[Inventory] = ()) -> Compared:
    """`inside` are the images in which two lists of packages are to be tried."""
    good, bad = (reading.with_its_image(end, sources.cache.root, sources.cache.on_event) for end in ends)
    if good.snapshot and bad.snapshot and good.is_image and bad.is_image:
        return of_images(ImagePair(Side(good.snapshot), Side(bad.snapshot)))
    image = next((end for end in (good, bad) if end.is_image), None)
    found = _of_packages((good, bad), [image] if image else inside, sources, folder, by_conda=True)
    if image and image.snapshot:
        found.others = Matrix((FactorSpec.listing(IMAGE, IMAGE, image.snapshot.image),))
        found.notes.append(f"Trials run in {image.snapshot.image}, and only its Python packages are compared.")
    elif good.snapshot and bad.snapshot and good.snapshot.machine and bad.snapshot.machine:
        every = environments.differences(good.snapshot, bad.snapshot)
        differences = [it for it in every if not it.name.endswith(("(pip)", "(conda)"))]
        found.others = _without(hosts.separated(good.snapshot, bad.snapshot, differences, sources), found, sources)
    return found


def of_images(pair: ImagePair, components: Sequence[str] | None = None) -> Compared:
    """`components` are those to lift out of the images. By default that is all that differ."""
    environment = image_packages.environment_of(pair.sides)
    changes = image_packages.separate(pair, environment)
    others = images.separated(pair, pair.components if components is None else components, pair.variables)
    varied = (spec.name for spec in others.factors if spec.name != IMAGE and len(spec.values) > 1)
    versions = [version for version, _ in environment.pythons.values()]
    notes = (
        [f"Python {versions[0]} -> {versions[1]} moves with the rest of the image."] if len(set(versions)) > 1 else []
    )
    return Compared(changes, environment, others, {name: pins.lines(pair, name) for name in varied}, notes)


def _values(spec: FactorSpec | None) -> tuple[ValueSpec, ...]:
    return spec.chosen or spec.values if spec else ()


def _images(spec: FactorSpec | None) -> list[str]:
    values = _values(spec)
    if any(it.dockerfile for it in values) or len({it.name == HOST for it in values}) > 1:
        raise InputError("packages are varied on the host, or else in images that have names", "Build the image first.")
    return [it.source.image if isinstance(it.source, ImageSource) else str(it.name) for it in values if it.name != HOST]


def _of_packages(
    ends: Ends, inside: Sequence[Inventory], sources: Sources, folder: Path, *, by_conda: bool
) -> Compared:
    notes: list[str] = []
    environment = replace(
        image_packages.environment_of(Side(it.snapshot) for it in inside if it.snapshot),
        indexes=host_packages.indexes(ends),
        channels=ends[1].channels or ends[0].channels,
        tool=ends[1].tool,
        wanted=host_packages.left_open(ends),
    )
    if inside:
        good, bad = (_in_an_image(end, environment, alone=ends[0] is ends[1]) for end in ends)
        return Compared(
            host_packages.separate((good, bad), sources.known, folder, notes, by_conda=True), environment, notes=notes
        )
    by_conda = by_conda and all(end.is_conda for end in ends)
    if unlike := next((end for end in ends if end.is_conda and not (by_conda or end.prefix or end.snapshot)), None):
        raise InputError(
            f"{unlike.name} lists conda packages, and the other environment has none", "Compare two conda environments."
        )
    changes = host_packages.separate(ends, sources.known, folder, notes, by_conda=by_conda)
    host_packages.add_python(changes, ends)
    return Compared(changes, replace(environment, replaces=_replaced(ends, folder)), notes=notes)


def _in_an_image(end: Inventory, environment: Environment, *, alone: bool) -> Inventory:
    """Beside a list, an image counts for the packages of its Python."""
    if not (end.is_image and end.snapshot):
        if end.is_conda and not end.prefix:
            raise InputError(
                f"{end.name} lists conda packages, which cannot be put into an image", "Compare two images."
            )
        site = next((site for _, site in environment.pythons.values()), None)
        if site is None:
            raise InputError(f"the image has no python3 on its PATH, to try the packages of {end.name} with")
        kept = (it for it in end.packages if it.manager == "pip" and not it.editable)
        return replace(
            end,
            packages=tuple(replace(it, prefix=site.rpartition("/lib")[0], digest="") for it in kept),
            of_conda=frozenset(),
        )
    found = image_packages.listed(Side(end.snapshot), environment).values()
    return replace(
        end, packages=tuple(it for it in found if not environment.scope(it) and (alone or it.manager == "pip"))
    )


def _replaced(ends: Ends, folder: Path) -> tuple[str, ...]:
    """The ends themselves, and the environments that a command may have been written for."""
    shells = reader.shell_python()
    usual = [folder / ".venv", folder / "venv", *([Path(shells).parent.parent] if shells else [])]
    made = [str(it) for it in usual if (it / "pyvenv.cfg").is_file() and prefix.interpreter_in(it)]
    return tuple(dict.fromkeys((*(end.prefix for end in ends if end.prefix), *made)))


def _without(others: Matrix, found: Compared, sources: Sources) -> Matrix:
    """A component that pip or conda installed is among the packages already."""
    held = (
        sources.known.component_of("pypi" if it.manager == "pip" else it.manager, it.name) for it in found.changes.held
    )
    packaged = {*found.changes.factors, *held}
    return replace(
        others,
        factors=tuple(spec for spec in others.factors if spec.name not in packaged),
        baseline={name: it for name, it in others.baseline.items() if name not in packaged},
        candidate={name: it for name, it in others.candidate.items() if name not in packaged},
    )


def merged(matrix: Matrix, compared: Compared) -> Matrix:
    """`matrix` with the differences that are no packages. What it says itself of a factor wins."""
    own = {spec.name: spec for spec in matrix.factors}
    theirs = [spec for spec in compared.others.factors if spec.active]
    specs = {spec.name: spec for spec in theirs} | own
    specs |= {
        it.name: replace(it, chosen=own[it.name].chosen)
        for it in theirs
        if it.name in own and not own[it.name].values and own[it.name].chosen
    }
    specs.setdefault(IMAGE, FactorSpec.listing(IMAGE, IMAGE, HOST))
    others = compared.others
    return replace(
        matrix,
        factors=tuple(specs.values()),
        baseline={name: it for name, it in others.baseline.items() if name not in own} | matrix.baseline,
        candidate={name: it for name, it in others.candidate.items() if name not in own} | matrix.candidate,
        exclude=(*(rule for rule in others.exclude if own.keys().isdisjoint(rule)), *matrix.exclude),
    )
