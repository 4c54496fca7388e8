"""What the packages of a plan require of each other, as the stacks that are never tried."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from bisect_env import requirements
from bisect_env.model.package import Constraint, Package
from bisect_env.model.plan import PYTHON, UNLISTED, Factor, Plan, Value
from bisect_env.model.stack import Stack
from bisect_env.requirements import Need

_Name = tuple[str, str, str]  # manager, scope and name


@dataclass(frozen=True)
class Requirement:
    package: Package
    factor: str | None  # that has the package; None if it is held
    needs: tuple[Need, ...]  # any one will do
    constraint: Constraint

    @property
    def pair(self) -> tuple[str, ...]:
        return self.package.factor, self.package.prefix, *(need.name for need in self.needs)

    def broken_in(self, stack: Stack) -> bool:
        return all(stack[factor] in values for factor, values in self.constraint.rule.items())


class Requirements:
    def __init__(self, plan: Plan) -> None:
        assert plan.environment
        self._plan = plan
        self._scope = plan.environment.scope
        self._held: dict[_Name, list[Package]] = {}
        self._factors: dict[_Name, dict[str, Factor]] = {}
        self._owned: list[tuple[Package, Factor | None, str | None]] = [
            (it, None, None) for it in plan.environment.held
        ]
        for package in plan.environment.held:
            for name in self._names(package):
                self._held.setdefault(name, []).append(package)
        for factor in plan.factors:
            for value in factor.values:
                self._owned += [(package, factor, value.name) for package in value.packages]
                for name in (name for package in _offered(value) for name in self._names(package)):
                    self._factors.setdefault(name, {})[factor.name] = factor
        self._extras = self._asked_extras()
        self.unmet = list(self._unmet())
        broken = {it.pair for it in self.unmet if it.broken_in(plan.baseline) or it.broken_in(plan.candidate)}
        self.binding = [it for it in self.unmet if it.pair not in broken]

    def providers(self, package: Package, need: Need) -> tuple[list[Package], list[Factor]]:
        """The held packages and the factors that have what a package needs, in whatever version."""
        name = (package.manager, self._scope(package), need.name)
        return self._held.get(name, []), list(self._factors.get(name, {}).values())

    def _names(self, package: Package) -> list[_Name]:
        return [(package.manager, self._scope(package), name) for name in (package.name, *package.provides)]

    def _pythons(self) -> dict[str | None, str | None]:
        """Each value of the factor `python`, to its version."""
        plan = self._plan
        if plan.has(PYTHON):
            return {it.name: it.python.version if it.python else None for it in plan.factor(PYTHON).values}
        return {
            None: next((version for version, _ in plan.environment.pythons.values()), None)
            if plan.environment
            else None
        }

    def _asked_extras(self) -> dict[str, frozenset[str]]:
        extras: dict[str, frozenset[str]] = {}
        asking = [
            it for it, _, _ in self._owned if it.manager == "pip" and any("[" in line for line in it.requires or ())
        ]
        python = list(self._pythons().values())[-1]
        while True:
            before = dict(extras)
            for package in asking:
                for (need,) in requirements.of(package, python, extras.get(package.name, ())):
                    extras[need.name] = extras.get(need.name, frozenset()) | need.extras
            if extras == before:
                return extras

    def _unmet(self) -> Iterator[Requirement]:
        pythons = self._pythons()
        for package, factor, value in self._owned:
            under: dict[str, tuple[list[Need], list[str | None]]] = {}
            for name, version in pythons.items():
                for clause in requirements.of(package, version, self._extras.get(package.name, ())):
                    under.setdefault(" | ".join(need.text for need in clause), (clause, []))[1].append(name)
            for text, (clause, names) in under.items():
                rule = self._rule(package, clause)
                if rule is None:
                    continue
                own: dict[str, tuple[str | None, ...]] = {factor.name: (value,)} if factor else {}
                if len(set(names)) < len(pythons):
                    own.setdefault(PYTHON, tuple(names))
                both = {name: tuple(it for it in own[name] if it in rule[name]) for name in own.keys() & rule.keys()}
                if all(both.values()):
                    reason = f"{package.name} {package.version} requires {text}"
                    constraint = Constraint(rule | own | both, factor.name if factor else None, reason)
                    yield Requirement(package, constraint.by, tuple(clause), constraint)

    def _rule(self, package: Package, clause: list[Need]) -> dict[str, tuple[str | None, ...]] | None:
        """The values with which no factor meets a clause. None if it is met whatever they are."""
        factors: dict[str, Factor] = {}
        for need in clause:
            held, varied = self.providers(package, need)
            if any(map(need.allows, held)) or (need.name == requirements.PYTHON and not (held or varied)):
                return None
            factors |= {factor.name: factor for factor in varied}

        def meets(value: Value) -> bool:
            offered = (it for it in _offered(value) if it.manager == package.manager)
            return value.name == UNLISTED or any(
                need.name in (it.name, *it.provides) and need.allows(it) for it in offered for need in clause
            )

        rule = {name: tuple(it.name for it in factor.values if not meets(it)) for name, factor in factors.items()}
        return rule if all(rule.values()) else None


def _offered(value: Value) -> tuple[Package, ...]:
    """To a wheel's Requires-Python the interpreter is a package."""
    if value.python is None:
        return value.packages
    version = value.python.version + (".99" if value.python.version == value.python.minor else "")
    return *value.packages, Package("pip", requirements.PYTHON, version)


def constrained(plan: Plan) -> Plan:
    """A requirement that an end already breaks binds no stack."""
    return replace(plan, constraints=tuple(it.constraint for it in Requirements(plan).binding))
