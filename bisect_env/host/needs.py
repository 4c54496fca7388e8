"""What a plan asks of the machine's kernel side, and what of that can never work."""

from collections.abc import Iterable

from bisect_env.errors import InputError
from bisect_env.model.description import Descriptions
from bisect_env.model.device import NVIDIA_DRIVER, Device
from bisect_env.model.plan import DEVICE, KERNEL_DRIVER, Factor, Plan, Value


def values(plan: Plan, factor: str) -> tuple[Value, ...]:
    return next((each.values for each in plan.factors if each.name == factor), ())


def devices(plan: Plan) -> list[Device]:
    return [value.device for value in values(plan, DEVICE) if value.device]


def modules(plan: Plan) -> list[str]:
    return list(dict.fromkeys(value.module for value in values(plan, KERNEL_DRIVER) if value.module))


def releases(plan: Plan) -> list[str]:
    """Those that the user has to boot."""
    wanted = (value.release for value in values(plan, KERNEL_DRIVER) if not value.source)
    return list(dict.fromkeys(filter(None, wanted)))


def settings(plan: Plan) -> list[Factor]:
    """The `host.NAME` factors, of which nvidia-driver is one."""
    return [factor for factor in plan.factors if factor.kind == "host"]


def boots(plan: Plan) -> bool:
    """Whether its trials run in a virtual machine."""
    return any(value.source for value in values(plan, KERNEL_DRIVER))


def pauses(plan: Plan) -> bool:
    """Whether it may have to wait for the user to change the host."""
    return bool(releases(plan) or settings(plan))


def same_module(one: str | None, other: str | None) -> bool:
    """The kernel writes one name with dashes in some places and with underscores in others."""
    return (one or "").replace("-", "_") == (other or "").replace("-", "_")


def drives(known: Descriptions, module: str, device: Device) -> bool:
    """Nothing is known against a module for a GPU with no description; binding it tells."""
    if device.kind in ("none", "cpu"):
        return False
    if device.kind == "real" and not any(known.gpu_model(gpu.pci_id, gpu.vendor_id) for gpu in device.gpus):
        return True
    return any(same_module(module, driver) for driver in device.drivers)


def notes(plan: Plan) -> list[str]:
    """What `plan` tells of the kernel side. InputError for a plan that cannot work on any machine."""
    _check_sources(plan)
    said = [*_module_notes(plan)]
    real = ", ".join(device.name for device in devices(plan) if device.kind == "real")
    if boots(plan):
        said.append("kernel-driver has a source, so every trial runs under qemu: emulated, unless KVM works here.")
        if real:
            said.append(f"{real} goes into the virtual machine by VFIO, which needs root and --allow-rebind.")
    elif real and len(modules(plan)) > 1:
        said.append(f"{real} is moved between {' and '.join(modules(plan))}, which needs root and --allow-rebind.")
    if releases(plan):
        said.append("kernel-driver has no source, so the run pauses (exit 5) when you have to boot another release.")
    for factor in settings(plan):
        if not factor.check and factor.name != NVIDIA_DRIVER:
            raise InputError(f"{factor.name} has no check", "Give it a `check` command that prints its present value.")
        said.append(f"The run pauses (exit 5) when you have to change {factor.name}.")
    return said


def _check_sources(plan: Plan) -> None:
    if not boots(plan):
        if any(device.kind == "virtio" for device in devices(plan)):
            raise InputError(
                "device virtio-gpu exists only in a booted kernel",
                "Give kernel-driver a `source` to boot kernels from.",
            )
    elif unbooted := [value.name for value in values(plan, KERNEL_DRIVER) if not value.source]:
        raise InputError(
            f"kernel-driver mixes booted kernels with {unbooted[0]}, so the virtual machine would be a hidden variable",
            "Give every value a source. A `path` source can hold a copy of this machine's own kernel.",
        )
    elif plan.container.network:
        raise InputError("a booted kernel has no network", "Remove container.network, or the source of kernel-driver.")
    # What a value leaves open is whatever runs, which after a rebind or a reboot is another value's.
    named = {(bool(each.module), bool(each.release or each.source)): each.name for each in values(plan, KERNEL_DRIVER)}
    if len(named) > 1:
        vague, exact = named[min(named)], named[max(named)]
        raise InputError(
            f"kernel-driver lists {vague} beside {exact}, and the two could be the same",
            "Write every value in one form: a module, a release, or MODULE@RELEASE. `bisect-env doctor` shows yours.",
        )


def _module_notes(plan: Plan) -> Iterable[str]:
    present = [device for device in devices(plan) if device.kind not in ("none", "cpu")]
    for module in modules(plan):
        if not present:
            yield f"There is no GPU for {module} to drive, so this matrix cannot run here."
            continue
        unfit = [_only(device, module) for device in present if not drives(plan.known, module, device)]
        if len(unfit) == len(present):
            raise InputError(unfit[0], f"Take {module} out of kernel-driver. Its releases can still be compared.")
        yield from (f"{reason}. Those stacks are untestable." for reason in unfit)


def _only(device: Device, module: str) -> str:
    which = "has only one driver," if len(device.drivers) == 1 else "has only the drivers"
    return f"{device.name} {which} {' and '.join(device.drivers)}, so {module} cannot drive it"
