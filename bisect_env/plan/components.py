"""The plan's components: those that the matrix names, those that follow them, and those that it needs unasked."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from bisect_env.errors import InputError
from bisect_env.installed import prefix
from bisect_env.matrix.spec import FactorSpec, Matrix
from bisect_env.model.description import Component
from bisect_env.model.plan import DEVICE, GLIBC, IMAGE, SYSTEM, Factor, Plan, Value
from bisect_env.model.probe import Probe
from bisect_env.model.source import ImageSource, PypiSource
from bisect_env.plan import values
from bisect_env.sources import Sources
from bisect_env.sources.builders import Setting
from bisect_env.sources.sources import provides
from bisect_env.versions import version_key
from bisect_env.witness.obstacles import glibc_shortfall


def resolve(
    matrix: Matrix, hardware: list[Factor], probes: tuple[Probe, ...], sources: Sources, notes: list[str]
) -> list[Factor]:
    """In catalog order, and the matrix's own after them."""
    found = {factor.name: factor for factor in hardware}
    specs = {str(spec.name): spec for spec in matrix.factors}

    alone = [name for name, spec in specs.items() if spec.kind == "component" and not spec.follows]
    built = [it.name for it in sources.known.among(alone) if it.has_builders]
    indexed = [name for name in alone if isinstance(specs[name].source, PypiSource)]
    found |= zip(indexed, sources.each(lambda name: values.factor(specs[name], sources), indexed), strict=True)
    found |= {name: values.factor(specs[name], sources) for name in alone if name not in found and name not in built}
    setting = _setting(matrix, found, sources.known.among(built))
    for component in sources.known.components.values():
        with values.located(specs[component.name].name if component.name in specs else None):
            sources.suit(component.name, values.left_to_the_catalog(specs.get(component.name)), setting)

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
        default = None if _is_given(component, found) else _default(component, found, needed, sources)
        if default:
            found[name] = replace(default, declared=False)
            chosen.append(found[name])
            if not default.follows and default.values[0].source:
                notes.append(f"The matrix leaves {name} out, so it is held at {default.values[0].name}.")
    order = {name: position for position, name in enumerate(sources.known.components)}
    return sorted(chosen, key=lambda factor: order.get(factor.name, len(order)))


def _setting(matrix: Matrix, found: dict[str, Factor], built: list[Component]) -> Setting:
    sources = (value.source for factor in found.values() for value in factor.values)
    wheels = {source.package for source in sources if isinstance(source, PypiSource)}
    python = shutil.which("python3")
    if python and matrix.inherit is True and any(origin.goes_with for it in built for origin in it.origins):
        wheels |= {package.name for package in prefix.read(python).packages}
    return Setting({value.device.kind for value in found[DEVICE].values if value.device}, wheels)


def _is_given(component: Component, found: dict[str, Factor]) -> bool:
    """By a factor of its name, or by a component of the matrix's own that is one of its packages."""
    own = (it for it in found.values() if it.declared and component.loads)
    packages = {name for factor in own for value in factor.values for name in provides(factor.name, value)}
    named = (component.has_package(ecosystem, name) for name in packages for ecosystem in ("conda", "deb"))
    return component.name in found or any(named)


def _default(component: Component, found: dict[str, Factor], needs: set[str], sources: Sources) -> Factor | None:
    """None leaves it to the image or host."""
    name, leader = component.name, found.get(component.loads or component.follows or "")
    needed, layered = name in needs, leader is not None and any(value.source for value in leader.values)
    if component.for_device:
        in_use = sources.known.among({*needs, *found})
        return None if _served_otherwise(component, in_use) else _for_device(component, found[DEVICE], sources)
    if leader and component.loads and (pinned := _newest_pinned(name, leader, sources)):
        return pinned
    if component.loads or component.gpu_driver:
        return _driver_or_loader(component, found, sources) if needed or layered else None
    if leader and layered and (needed or sources.known.is_gpu_driver(leader.name)):
        return _follower(FactorSpec(name, "component"), leader, sources)
    if needed and component.default_version:
        return Factor(name, "component", (sources.resolve(name, None, component.default_version),))
    if needed and leader and [value.name for value in leader.values] == [SYSTEM]:
        return _for_images(component, found[IMAGE], sources)
    return None


def _served_otherwise(driver: Component, in_use: list[Component]) -> bool:
    """Whether the stack has a driver of another interface, and nothing of this driver's vendor."""
    others = [it for it in in_use if it.replaced_by]
    return bool(others) and not any(it.vendor == driver.vendor for it in in_use)


def _driver_or_loader(component: Component, found: dict[str, Factor], sources: Sources) -> Factor | None:
    """A layer would hide what images differ in, or the copy that was installed for a real GPU."""
    devices = [value.device for value in found[DEVICE].values if value.device]
    if not component.default_version or all(it.drivers == (component.replaced_by,) for it in devices):
        return None
    driver, image = found.get(component.loads or ""), found[IMAGE]
    if driver:
        left = not any(value.source for value in driver.values)
    else:
        left = image.free or (component.gpu_driver and image.declared and all(it.kind == "real" for it in devices))
    value = Value(SYSTEM) if left else sources.resolve(component.name, None, component.default_version)
    return Factor(component.name, "component", (value,))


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
    for factor in () if plan.has(GLIBC) else plan.factors:
        for value in factor.values if factor.kind == "component" else ():
            needed = sources.glibc(factor.name, value) if value.source else None
            reasons = (glibc_shortfall(f"{factor.name} {value.name}", needed, glibc) for glibc in present)
            yield from (f"Untestable: {reason}." for reason in reasons if reason)
