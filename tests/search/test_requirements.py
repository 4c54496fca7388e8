"""Searches among the packages of two environments. `planted.run` itself checks that no forbidden mix is tried."""

import random
from dataclasses import replace

import pytest

from bisect_env.model.package import Constraint, Environment
from bisect_env.model.plan import Factor, Value
from bisect_env.model.trial import Witness
from tests.search.planted import cause, flaky, movable, plan_of, raises, run, upgrade


def packages(sizes, *constraints):
    factors = [
        Factor(name, "package", tuple(Value(str(it)) for it in range(size)), shared=True)
        for name, size in sizes.items()
    ]
    return plan_of(factors, environment=Environment(), constraints=constraints)


def forbid(by, **positions):
    return Constraint({name: tuple(map(str, it)) for name, it in positions.items()}, by, f"{by} forbids it")


def pins(done):
    assert done.finding.remedy.proved
    return [(pin.factor, pin.value) for pin in done.finding.remedy.pins]


@pytest.mark.parametrize("seed", range(8))
def test_one_cause_among_200_packages_with_300_requirements_takes_at_most_25_trials(seed):
    plan = upgrade(200, 300, seed)
    name = movable(plan, seed)
    done = run(plan, lambda at: at[name] == 1)
    assert done.causes == {cause(**{name: (0, 1)})}
    assert len(done.trials) <= 25
    assert pins(done)[0] == (name, "0")
    assert set(done.finding.factors.values()) == {"cause", "bystander"}


def test_fifty_factors_with_ten_rules_of_the_users_own_finish():
    source = random.Random(1)
    pairs = [sorted(source.sample(range(50), 2)) for _ in range(10)]
    rules = tuple({f"f{first}": ("1",), f"f{later}": ("0",)} for first, later in pairs)
    done = run(plan_of({f"f{it}": 2 for it in range(50)}, "quick", exclude=rules), lambda at: at[f"f{pairs[0][0]}"])
    assert done.causes == {cause(**{f"f{pairs[0][0]}": (0, 1)})}
    assert len(done.trials) < 20


def test_what_must_move_first_is_a_bystander_and_what_requires_the_cause_is_pinned_with_it():
    capped, floored = forbid("pandas", pandas=[0], numpy=[2, 3, 4]), forbid("scipy", scipy=[1], numpy=[0, 1, 2])
    done = run(packages({"numpy": 5, "pandas": 2, "scipy": 2, "six": 2}, capped, floored), lambda at: at.numpy >= 2)
    assert done.causes == {cause(numpy=(1, 2))}
    assert done.finding.factors["pandas"] == done.finding.factors["six"] == "bystander"
    assert pins(done) == [("numpy", "1"), ("scipy", "0")]


def pinned_exactly(core_of):
    """`model` needs one release of `core`."""
    size = max(core_of) + 1
    rules = [forbid("model", model=[it], core=set(range(size)) - {core}) for it, core in enumerate(core_of)]
    return packages({"core": size, "model": len(core_of), "other": 2}, *rules)


def test_a_release_that_kept_its_exact_pin_is_named_alone():
    done = run(pinned_exactly([0, 1, 1, 2, 3]), lambda at: at.model >= 2)
    assert done.causes == {cause(model=(1, 2))}
    assert pins(done) == [("model", "1"), ("core", "1")]


@pytest.mark.parametrize("fault", [lambda at: at.model >= 3, lambda at: at.core >= 2])
def test_packages_that_cannot_move_apart_are_tied_at_adjacent_releases(fault):
    done = run(pinned_exactly([0, 1, 1, 2, 3]), fault)
    assert not done.causes
    assert done.finding.tied == (("core", "model"),)
    assert "model 2 -> 3, core 1 -> 2" in done.finding.reason
    assert dict(pins(done)) == {"model": "2", "core": "1"}


def test_two_causes_are_both_found_and_both_pinned():
    done = run(upgrade(60, 0, 3), lambda at: at["pip.p7"] or at["pip.p40"])
    assert done.causes == {cause(**{"pip.p7": (0, 1)}), cause(**{"pip.p40": (0, 1)})}
    assert sorted(pins(done)) == [("pip.p40", "0"), ("pip.p7", "0")]


@pytest.mark.parametrize("culprit", ["pip.p1", "pip.p2", "pip.p3", "pip.p50"])
@pytest.mark.parametrize("seed", range(4))
def test_a_mix_that_breaks_with_no_requirement_to_say_so_is_got_around(seed, culprit):
    def fault(at):
        if at["pip.p1"] and not (at["pip.p2"] and at["pip.p3"]):
            return raises("ValueError: dtype size changed")
        return at[culprit] and raises("AttributeError: removed")

    done = run(upgrade(100, 0, seed), fault)
    named = [it.factor for found in done.finding.causes if "removed" in found.bug for it in found.changes]
    assert named == [culprit]
    assert len(done.trials) <= 60


def test_what_the_probe_used_is_tried_first_and_the_rest_is_still_found():
    plan, used = upgrade(200, 0, 5), Witness(used=("pip.p3", "pip.p90", "pip.p150"))
    blind = run(plan, lambda at: at["pip.p90"])
    guided, misled = (run(plan, lambda at, it=it: at[it], witness=lambda at: used) for it in ("pip.p90", "pip.p91"))
    assert guided.causes == blind.causes == {cause(**{"pip.p90": (0, 1)})}
    assert len(guided.trials) <= len(blind.trials) - 3
    assert misled.causes == {cause(**{"pip.p91": (0, 1)})}
    assert len(misled.trials) <= 25


@pytest.mark.parametrize("seed", range(6))
def test_a_flaky_fault_among_many_packages_never_gets_another_name(seed):
    plan = upgrade(80, 60, seed)
    name = movable(plan, seed)
    done = run(plan, flaky(lambda at: at[name], 0.6, seed))
    assert done.causes <= {cause(**{name: (0, 1)})}
    assert done.causes or done.finding.conclusion == "inconclusive"


def test_environments_that_behave_alike_need_no_row_for_each_package():
    done = run(upgrade(200, 300, 0), lambda at: False)
    assert done.finding.conclusion == "no-difference"
    assert len(done.trials) == 14
    assert set(done.finding.factors.values()) == {"bystander"}


def test_a_passing_mix_is_found_between_environments_that_fail_in_two_ways():
    def fault(at):
        return raises("KeyError: new") if at["pip.p5"] else (not at["pip.p9"]) and raises("OSError: old")

    done = run(replace(upgrade(40, 0, 2), mode="quick"), fault)
    assert cause(**{"pip.p5": (0, 1)}) in done.causes
