"""Takes the secrets out of a run. Only the plan that trials are launched from keeps them, and only in memory."""

import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from bisect_env.errors import Error
from bisect_env.journal.key import keyed
from bisect_env.judge.output import read_output
from bisect_env.model.description import Descriptions
from bisect_env.model.events import Event, Notice, OnEvent
from bisect_env.model.package import Environment, Package
from bisect_env.model.plan import Factor, Plan, Value
from bisect_env.model.probe import Probe
from bisect_env.model.stack import Stack
from bisect_env.model.trial import Trial
from bisect_env.redact import MASK, Secrets, credential_name, numbered, redact, shown_variable
from bisect_env.redact.matrices import mask_matrix, mask_setting

_IN_A_URL = f"://{MASK}@"  # the one mask that release 1.0 wrote
_ORDINARY = re.compile(r".{0,7}|[/~].*|[\d.,]+|\w+\.UTF-8", re.IGNORECASE)  # too common in output to be taken out


class Masking:
    """What may be stored and shown of a plan, and of all that comes of running it."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._probes = {probe.name: probe for probe in plan.probes}
        variables, texts = list(_variables(plan)), list(_texts(plan))
        self._secrets = Secrets(variables, texts)
        # A variable that the matrix inherits by name may be a secret whatever it is called.
        named = [value for value in plan.inherited.values() if plan.inherit is not True]
        values = [value for value in named if not _ORDINARY.fullmatch(value)]
        self._printed = Secrets(variables, texts, values, settings=plan.inherited.items())
        self._renames = {factor.name: self._labels(factor) for factor in plan.factors if _sets_a_variable(factor)}

    def labelled(self) -> Plan:
        """The plan with no secret in the name of a value. It can still be run."""
        plan, renames = self._plan, self._renames

        def factor(one: Factor) -> Factor:
            names = renames.get(one.name, {})
            return replace(one, values=tuple(replace(it, name=names.get(it.name, it.name)) for it in one.values))

        def rule(one: Mapping[str, tuple[str | None, ...]]) -> dict[str, tuple[str | None, ...]]:
            return {name: tuple(renames.get(name, {}).get(it, it) for it in values) for name, values in one.items()}

        return replace(
            plan,
            factors=tuple(map(factor, plan.factors)),
            baseline=self._stack(plan.baseline),
            candidate=self._stack(plan.candidate),
            exclude=tuple(map(rule, plan.exclude)),
        )

    def plan(self) -> Plan:
        """The plan with no secret anywhere. It cannot be run."""
        plan, secrets = self.labelled(), self._secrets
        if plan.masked:
            return plan
        probes = tuple(map(self._probe, plan.probes))
        return replace(
            plan,
            factors=tuple(map(self._factor, plan.factors)),
            probes=probes,
            text=mask_matrix(plan.text, secrets),
            settings=tuple(mask_setting(setting, secrets) for setting in plan.settings),
            notes=secrets.mask_all(plan.notes, words=False),
            inherited=dict.fromkeys(plan.inherited, MASK),
            environment=plan.environment and self._environment(plan.environment),
            masked=True,
            known=Descriptions(),
            masked_probes=tuple(
                new.name for old, new in zip(plan.probes, probes, strict=True) if old != new or _IN_A_URL in repr(old)
            ),
        )

    def stored_plan(self) -> Plan:
        """`plan`, with a key in each hash that covers a secret."""
        plan = self.plan()
        credentials = {path for files in plan.inputs.values() for path in files if _is_credential(plan, path)}
        if self._plan.masked or not (
            credentials or (plan.text, plan.settings) != (self._plan.text, self._plan.settings)
        ):
            return plan
        inputs = {
            probe: {path: keyed(state) if path in credentials else state for path, state in files.items()}
            for probe, files in plan.inputs.items()
        }
        return replace(plan, inputs=inputs, fingerprint={name: keyed(it) for name, it in plan.fingerprint.items()})

    def printed(self, text: str) -> str:
        return self._printed.mask(text)

    def trial(self, trial: Trial) -> Trial:
        """`trial` has its whole, true output, on which the probe's patterns have been judged."""
        secrets, output = self._printed, trial.output
        observation = secrets.mask_all(trial.observation)
        if observation != trial.observation and not trial.obstacle:
            # These are cut from the output or reworded, after which a secret in them could not be known.
            again = read_output(self._probes[trial.probe], observation, self._plan.known.messages)
            output = replace(output, notes=again.notes, facts=again.facts, failure_line=again.failure_line)
            output = replace(output, error=output.error and (again.error or output.error))
        return replace(self._without_output(replace(trial, output=output)), observation=observation)

    def recorded_trial(self, trial: Trial) -> Trial:
        """For a trial of a journal that was written unmasked, which has only an excerpt of its output."""
        masked = self._without_output(trial)
        return replace(masked, stack=self._stack(trial.stack), observation=self._printed.mask_all(trial.observation))

    def _without_output(self, trial: Trial) -> Trial:
        secrets, whole = self._printed, trial.output.stdout
        output = secrets.mask_all(trial.output)
        if whole and output.stdout != whole:
            # Under same_output a difference within a secret is still a difference.
            output = replace(output, stdout=f"{output.stdout}\n{MASK}{keyed(secrets.hidden(whole))}")
        obstacle = trial.obstacle and replace(trial.obstacle, reason=secrets.mask(trial.obstacle.reason))
        witness = replace(trial.witness, checks=secrets.mask_all(trial.witness.checks, words=False))
        return replace(trial, output=output, obstacle=obstacle, witness=witness)

    def listener(self, on_event: OnEvent) -> OnEvent:
        def told(event: Event) -> None:
            on_event(Notice(self._printed.mask(event.text)) if isinstance(event, Notice) else event)

        return told

    def errors(self) -> AbstractContextManager[None]:
        return masked_errors(self._printed)

    def _stack(self, stack: Stack) -> Stack:
        return Stack((name, self._renames.get(name, {}).get(value, value)) for name, value in stack.items())

    def _labels(self, factor: Factor) -> dict[str | None, str | None]:
        names = [value.name for value in factor.values]
        return dict(zip(names, self._shown(factor.variable, names), strict=True))

    def _shown(self, variable: str, values: list[str | None]) -> list[str | None]:
        return numbered(values, [it and self._secrets.mask(shown_variable(variable, it), words=False) for it in values])

    def _factor(self, factor: Factor) -> Factor:
        # Attribution compares the variables of a factor's values, so those that differ must still differ.
        settings: dict[str, dict[str | None, None]] = {}
        for value in factor.values:
            for name, setting in value.env.items():
                settings.setdefault(name, {})[setting] = None
        shown = {name: dict(zip(its, self._shown(name, list(its)), strict=True)) for name, its in settings.items()}

        def masked(value: Value) -> Value:
            env = {name: shown[name][setting] for name, setting in value.env.items()}
            hidden = [name for name in env if env[name] != value.env[name] or _IN_A_URL in (env[name] or "")]
            image = value.image
            if image:
                image = replace(image, env={name: shown_variable(name, it) for name, it in image.env.items()})
            source, version = self._secrets.mask_all((value.source, value.version), words=False)
            value = replace(value, packages=tuple(map(self._package, value.packages)))
            return replace(value, env=env, masked=tuple(hidden), image=image, source=source, version=version)

        check = factor.check and self._secrets.mask_command(factor.check)
        return replace(factor, values=tuple(map(masked, factor.values)), check=check)

    def _package(self, package: Package) -> Package:
        if not (package.url or package.index):
            return package
        return replace(package, url=self.address(package.url), index=self.address(package.index))

    def address(self, url: str | None) -> str | None:
        return url and redact(self._secrets.mask(url, words=False))

    def _environment(self, given: Environment) -> Environment:
        indexes, channels = self._secrets.mask_all((given.indexes, given.channels), words=False)
        return replace(given, held=tuple(map(self._package, given.held)), indexes=indexes, channels=channels)

    def _probe(self, probe: Probe) -> Probe:
        mask = self._secrets.mask_command
        if probe.builtin:
            return replace(probe, env=self._secrets.mask_all(probe.env, words=False))
        return replace(
            probe,
            run=mask(probe.run),
            build=probe.build and mask(probe.build),
            fails_with=probe.fails_with and mask(probe.fails_with),
            must_print=tuple(map(mask, probe.must_print)),
            must_not_print=tuple(map(mask, probe.must_not_print)),
            metric=self._secrets.mask_all(probe.metric, words=False),
        )


@contextmanager
def masked_errors(secrets: Secrets) -> Iterator[None]:
    try:
        yield
    except Error as error:
        error.message, error.tip = error.args = secrets.mask_all((error.message, error.tip))
        raise


def _is_credential(plan: Plan, path: str) -> bool:
    """Whether an input is named as credentials are, wherever the matrix's folder itself lies."""
    return credential_name(path.removeprefix(plan.folder))


def _sets_a_variable(factor: Factor) -> bool:
    return factor.kind in ("env", "build")


def _variables(plan: Plan) -> Iterator[tuple[str, str | None]]:
    yield from plan.inherited.items()
    for factor in plan.factors:
        for value in factor.values:
            yield from value.env.items()
            yield from value.image.env.items() if value.image else ()


def _texts(plan: Plan) -> Iterator[str]:
    """Where a secret may stand without being a variable's value."""
    if plan.environment:
        given = plan.environment.indexes
        yield from filter(None, (given.main, *given.extra, *given.links, *plan.environment.channels))
    for probe in plan.probes:
        yield from (probe.run, probe.build or "") if not probe.builtin else probe.env.values()
    for factor in plan.factors:
        yield factor.check or ""
        for source in {value.source for value in factor.values if value.source}:
            yield from (field for field in vars(source).values() if isinstance(field, str))
