"""The plan's components: those that the matrix names, those that follow them, and those that it needs unasked."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from bisect_env.errors import InputError
from bisect_env.matrix.spec import FactorSpec, Matrix
from bisect_env.model.description import Component
from bisect_env.model.plan import DEVICE, IMAGE, SYSTEM, Factor, Plan, Value
from bisect_env.model.probe import Probe
from bisect_env.model.source import ImageSource, PypiSource
from bisect_env.plan import values
from bisect_env.sources import Sources
from bisect_env.versions import version_key
from bisect_env.witness.obstacles import glibc_shortfall


def resolve(
    matrix: Matrix, hardware: list[Factor], probes: tuple[Probe, ...], sources: Sources, notes: list[str]
) -> list[Factor]:
    """In catalog order, and the matrix's own after them."""
    found = {factor.name: factor for factor in hardware}
    specs = {str(spec.name): spec for spec in matrix.factors}

    alone = [name for name, spec in specs.items() if spec.kind == "component" and not spec.follows]
    indexed = [name for name in alone if isinstance(specs[name].source, PypiSource)]
    found |= zip(indexed, sources.each(lambda name: values.factor(specs[name], sources), indexed), strict=True)

    def declared(name: str) -> Factor:
        if name not in found:
            spec = specs[name]
            found[name] = (
                _follower(spec, declared(spec.follows), sources) if spec.follows else values.factor(spec, sources)
            )
        return found[name]

    chosen = [declared(name) for name, spec in specs.items() if spec.kind == "component"]
    needed = {name for probe in probes for name in probe.needs}
    for name, component in sources.known.components.items():
        default = None if name in found else _default(component, found, name in needed, sources)
        if default:
            found[name] = replace(default, declared=False)
            chosen.append(found[name])
            if not default.follows and default.values[0].source:
                notes.append(f"The matrix leaves {name} out, so it is held at {default.values[0].name}.")
    order = {name: position for position, name in enumerate(sources.known.components)}
    return sorted(chosen, key=lambda factor: order.get(factor.name, len(order)))


def _default(component: Component, found: dict[str, Factor], needed: bool, sources: Sources) -> Factor | None:
    """None leaves it to the image or host."""
    name, leader = component.name, found.get(component.loads or component.follows or "")
    if component.for_device:
        return _for_device(component, found[DEVICE], sources)
    if leader and component.loads:
        return _newest_pinned(name, leader, sources)
    layered = leader is not None and any(value.source for value in leader.values)
    if leader and layered and (needed or sources.known.is_gpu_driver(leader.name)):
        return _follower(FactorSpec(name, "component"), leader, sources)
    if needed and component.default_version:
        return Factor(name, "component", (sources.resolve(name, None, component.default_version),))
    if needed and leader and [value.name for value in leader.values] == [SYSTEM]:
        return _for_images(component, found[IMAGE], sources)
    return None


def _for_device(component: Component, device: Factor, sources: Sources) -> Factor | None:
    wanted = [value.device is not None and value.device.kind == component.for_device for value in device.values]
    if not any(wanted):
        return None
    held = sources.resolve(component.name, None, component.default_version or "")
    return _following(component.name, device, [held if needs_it else Value(SYSTEM) for needs_it in wanted])


def _newest_pinned(name: str, driver: Factor, sources: Sources) -> Factor | None:
    """A loader serves older drivers too, so it need not move with them."""
    pins = filter(None, (sources.pinned(name, driver.name, value) for value in driver.values))
    newest = max(pins, key=lambda pin: version_key(pin.version or ""), default=None)
    return Factor(name, "component", (newest,)) if newest else None


def _for_images(tool: Component, image: Factor, sources: Sources) -> Factor | None:
    pins = [_fitting_image(tool, value, sources) for value in image.values]
    return _following(tool.name, image, pins) if any(pin.source for pin in pins) else None


def _fitting_image(tool: Component, image: Value, sources: Sources) -> Value:
    """The release of a tool that fits an image's own copy of its leader, unless the image brings the tool too."""
    assert image.image and tool.follows
    if image.image.id.startswith("sha256:") and image.image.env.keys().isdisjoint(tool.variables):
        with suppress(InputError):  # the image lacks the leader
            leader = sources.resolve_named(tool.follows, ImageSource(image.image.id), SYSTEM)
            pin = sources.pinned(tool.name, tool.follows, leader)
            if pin and not isinstance(pin.source, ImageSource):
                return pin
    return Value(SYSTEM)


def _follower(spec: FactorSpec, leader: Factor, sources: Sources) -> Factor:
    name = str(spec.name)
    with values.located(spec.follows):
        if spec.values:
            return _in_step(spec, leader, sources)
        pins = [_pin(spec, leader.name, value, sources) for value in leader.values]
        if spec.follows and not any(value.source for value in pins):
            raise InputError(f"no value of '{leader.name}' pins a version of '{name}'", f"List the values of '{name}'.")
    return _following(name, leader, pins)


def _in_step(spec: FactorSpec, leader: Factor, sources: Sources) -> Factor:
    factor = values.factor(spec, sources)
    if len(factor.values) != len(leader.values):
        raise InputError(
            f"'{spec.name}' follows '{leader.name}', so it needs one value for each of its {len(leader.values)}",
            "Or list none, and it takes what each of them pins.",
        )
    return replace(factor, follows=leader.name, pinned=tuple(value.name for value in factor.values))


def _pin(spec: FactorSpec, leader: str, value: Value, sources: Sources) -> Value:
    """The follower's value for one of its leader's."""
    name = str(spec.name)
    component = sources.known.components.get(name)
    # A driver's own dependency that it does not pin is left to the image. A tool that fits no release is absent.
    is_tool = component is None or (component.follows and not sources.known.is_gpu_driver(component.follows))
    unpinned = Value(None if is_tool else SYSTEM)
    if value.name is None:
        return unpinned
    if value.name == SYSTEM and not value.source:
        return Value(SYSTEM)
    pinned = sources.pinned(name, leader, value)
    if spec.source:
        return sources.resolve(name, spec.source, (pinned or value).version or value.name)
    if component is None:
        raise InputError(f"'{name}' is not a known component", "Give it a `source`, which gets the leader's value.")
    return pinned or unpinned


def _following(name: str, leader: Factor, pins: list[Value]) -> Factor:
    distinct: dict[tuple[object, ...], Value] = {}
    for pin in pins:
        # One version from two sources is two values, so the later gets a number.
        twins = sum(other == pin.name for other, _ in distinct)
        distinct.setdefault((pin.name, pin.source), replace(pin, name=f"{pin.name} ({twins + 1})") if twins else pin)
    if len(distinct) == 1:
        return Factor(name, "component", tuple(distinct.values()))
    names = tuple(distinct[pin.name, pin.source].name for pin in pins)
    return Factor(name, "component", tuple(distinct.values()), follows=leader.name, pinned=names)


def glibc_notes(plan: Plan, sources: Sources) -> Iterator[str]:
    """What the packages' records already tell: values that an image of the plan is too old for."""
    present = {value.image.glibc for value in plan.factor(IMAGE).values if value.image}
    for factor in plan.factors:
        for value in factor.values if factor.kind == "component" else ():
            needed = sources.glibc(factor.name, value) if value.source else None
            reasons = (glibc_shortfall(f"{factor.name} {value.name}", needed, glibc) for glibc in present)
            yield from (f"Untestable: {reason}." for reason in reasons if reason)
