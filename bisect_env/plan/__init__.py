"""Resolves a matrix: ranges against what is published, defaults, the image, the device, and the two ends."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bisect_env import catalog, files, host, inputs
from bisect_env.compare import between
from bisect_env.compare.between import Compared
from bisect_env.doctor import readiness
from bisect_env.errors import InputError, did_you_mean
from bisect_env.journal import Masking
from bisect_env.journal.masking import masked_errors
from bisect_env.matrix import MAX_FACTORS, typos
from bisect_env.matrix import settings as command_line
from bisect_env.matrix.spec import FactorSpec, Matrix
from bisect_env.matrix.text import mistake
from bisect_env.matrix.writing import dump
from bisect_env.model.events import Notice, OnEvent, ignore
from bisect_env.model.launch import HOST
from bisect_env.model.plan import IMAGE, Factor, Mode, Plan
from bisect_env.model.stack import Stack
from bisect_env.plan import components, fingerprint, glibc, machine, packages, probes, shell, values, variables
from bisect_env.redact import Secrets, redact, shown_variable
from bisect_env.sources import Sources

_FEW_RANGES = 4


def resolve(
    matrix: Matrix,
    *,
    mode: Mode = "full",
    settings: Sequence[str] = (),
    cache: Path | None = None,
    on_event: OnEvent = ignore,
    dry: bool = False,
    compared: Compared | None = None,
) -> Plan:
    """A `dry` plan is for reading only: it builds no image, and may name a GPU or data that is not here.

    `compared` are the matrix's two environments, where the caller has read them already.
    """
    active = tuple(spec for spec in matrix.factors if spec.active)
    matrix = command_line.apply(replace(matrix, factors=active, text=matrix.text or dump(matrix)), settings)
    with masked_errors(Secrets(variables.given(matrix), [matrix.text])):
        return _resolve(matrix, mode, cache or files.cache_folder(), on_event, compared, dry=dry)


def _resolve(
    matrix: Matrix, mode: Mode, cache: Path, on_event: OnEvent, compared: Compared | None, *, dry: bool
) -> Plan:
    sources = Sources(catalog.load(), cache, on_event)
    if not dry:  # a GPU that a killed run left with another driver could not be found
        host.recover(on_event)
    notes = typos.check(matrix)
    checked = probes.resolve(matrix)
    _announce(matrix, on_event if compared is None else ignore)
    compared = compared or between.of_matrix(matrix, sources)
    of_packages = packages.named(matrix, compared, sources) if compared else []
    if compared:
        matrix = between.merged(
            replace(matrix, factors=tuple(it for it in matrix.factors if it not in of_packages)), compared
        )
        notes += compared.notes
        checked = probes.resolve(matrix)  # a built-in probe takes its form from the factors
    hardware = machine.resolve(matrix, sources, cache, notes, on_event, dry=dry)
    software = components.resolve(matrix, hardware, checked, sources, notes)
    software += glibc.needed(software, hardware[0], sources, notes)
    others = [values.factor(spec, sources) for spec in matrix.factors if spec.kind in ("env", "build", "host")]
    if compared:
        packages.resolve(of_packages, compared, sources, machine.suite(hardware[0], of_packages, cache))
        software, others = ([_with_pin(it, compared) for it in factors] for factors in (software, others))
        others = [*(it for it in compared.changes.factors.values()), *others]
        matrix = _with_their_ends(matrix, compared, of_packages)
    for variable, path in matrix.data.items():
        if not path.exists():
            if not dry:
                raise mistake(variable, f"the data {variable} is not at {path}")
            notes.append(f"The data {variable} is not at {path}.")
    plan = Plan(
        name=matrix.name,
        factors=variables.distinct(variables.beneath((*software, *others, *hardware), matrix, sources.known), matrix),
        probes=checked,
        baseline=Stack(),
        candidate=Stack(),
        mode=mode,
        folder=str(matrix.folder.absolute()),
        file=str(matrix.file) if matrix.file else None,
        text=matrix.text,
        settings=matrix.settings,
        data={str(variable): str(path) for variable, path in matrix.data.items()},
        container=matrix.container,
        host=fingerprint.host_id(),
        environment=replace(compared.environment, held=tuple(compared.changes.held)) if compared else None,
        home=matrix.home,
        known=sources.known,
    )
    _check_size(plan)
    plan = Masking(shell.inherit(_with_ends(plan, matrix), matrix)).labelled()
    to_install = readiness.notes(plan, dry=dry)
    plan = replace(
        plan,
        inputs={probe.name: inputs.find(plan, probe, cache) for probe in checked},
        notes=(*notes, *plan.notes, *to_install, *components.glibc_notes(plan, sources), *host.notes(plan)),
    )
    return replace(plan, fingerprint=fingerprint.of(plan))


def _announce(matrix: Matrix, on_event: OnEvent) -> None:
    """What may take a while."""
    ranges = sum(any(it.span for it in spec.chosen or spec.values) for spec in matrix.factors)
    if matrix.between:
        on_event(Notice(f"Reading {' and '.join(dict.fromkeys(matrix.between))}."))
    elif ranges > _FEW_RANGES:
        on_event(Notice(f"Looking up the releases of {ranges} factors."))


def _with_pin(factor: Factor, compared: Compared) -> Factor:
    """Of a factor that is lifted out of two images, the good one's value."""
    lines = compared.pins.get(factor.name, ())
    return replace(factor, values=(replace(factor.values[0], pin=lines), *factor.values[1:]))


def _with_their_ends(matrix: Matrix, compared: Compared, named: Sequence[FactorSpec]) -> Matrix:
    ends = {name: it for name, it in compared.changes.ends.items() if name not in {spec.name for spec in named}}
    return replace(
        matrix,
        factors=(*matrix.factors, *named),
        baseline={name: good for name, (good, _) in ends.items()} | matrix.baseline,
        candidate={name: bad for name, (_, bad) in ends.items()} | matrix.candidate,
    )


def _check_size(plan: Plan) -> None:
    if len(plan.factors) > MAX_FACTORS:
        raise InputError(
            f"the two environments differ in {len(plan.factors):,} ways, and the limit is {MAX_FACTORS:,} factors",
            "Compare two that are closer in age.",
        )
    if plan.environment and host.boots(plan) and plan.factor(IMAGE).values[0].name == HOST:
        raise InputError("a booted kernel sees packages varied only in an image", "Name an `image`.")


def _with_ends(plan: Plan, matrix: Matrix) -> Plan:
    overridden = {spec.name for spec in matrix.factors if spec.chosen}

    def known(factor: str) -> Factor:
        if not plan.has(factor):
            raise mistake(
                factor, f"the matrix has no factor '{factor}'", did_you_mean(factor, [it.name for it in plan.factors])
            )
        return plan.factor(factor)

    def named(factor: str, given: str | None) -> list[str | None]:
        """The value that the matrix means. After --set it may be gone, and what the matrix says of it with it."""
        names = [value.name for value in known(factor).values]
        found = values.meant(plan.factor(factor), given) or values.meant(plan.factor(factor), given and redact(given))
        if not found and factor not in overridden:
            asked, *shown = ("null" if it is None else shown_variable(factor, it) for it in (given, *names))
            raise mistake(given or factor, f"'{factor}' has no value '{asked}'", did_you_mean(asked, shown))
        return found

    def chosen(given: dict[str, str | None]) -> dict[str, str | None]:
        meant: dict[str, str | None] = {}
        for factor, name in given.items():
            if leader := known(factor).follows:
                raise mistake(factor, f"'{factor}' follows '{leader}', so an end cannot choose its value")
            if found := named(factor, name):
                meant[str(factor)] = found[-1]
        return meant

    def end(position: int, given: dict[str, str | None]) -> Stack:
        return plan.moved({factor.name: factor.values[position].name for factor in plan.factors}, chosen(given))

    rules = tuple(
        {str(factor): tuple(it for name in names for it in named(factor, name)) for factor, names in rule.items()}
        for rule in matrix.exclude
    )
    plan = replace(plan, baseline=end(0, matrix.baseline), candidate=end(-1, matrix.candidate), exclude=rules)
    plan = replace(plan, suspects=tuple(map(chosen, matrix.suspects)), fix=matrix.fix and not plan.varies)
    for word, stack in (("baseline", plan.baseline), ("candidate", plan.candidate)):
        if plan.excluded(stack):
            raise InputError(
                f"{matrix.file or 'the matrix'}: `exclude` rules out the {word}",
                f"Give `{word}` other values, or narrow the rule.",
            )
    return plan
