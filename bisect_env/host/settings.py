"""What only the user can change on this machine, and the proof that nothing else changed with it."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from bisect_env import files, journal, native, process
from bisect_env.devices import sysroot
from bisect_env.devices.kernel import driver_versions
from bisect_env.devices.nvidia import driver as nvidia_driver
from bisect_env.errors import MachineError
from bisect_env.host import needs, pci
from bisect_env.model.device import NVIDIA_DRIVER
from bisect_env.model.events import Notice, OnEvent
from bisect_env.model.launch import HOST
from bisect_env.model.plan import IMAGE, Factor, Plan
from bisect_env.runners import vm

_CHECK_SECONDS = 60.0
_TIP = "Put that back and run the same command again, or start over with --fresh."
# Boot loaders write these, and they differ between the entries of two kernels.
_OWN_TO_ENTRY = re.compile(r"(BOOT_IMAGE|initrd|init|systemd\.machine_id)=.*")


def running_release(plan: Plan) -> str | None:
    """Which of the plan's releases runs."""
    return _closest(needs.releases(plan), os.uname().release)


def _closest(names: Iterable[str], version: str) -> str | None:
    """`6.17` names 6.17.8-1-amd64, but only the closest name counts."""
    fitting = (name for name in names if re.fullmatch(rf"{re.escape(name)}([^0-9A-Za-z].*)?", version))
    return max(fitting, key=len, default=None)


def chore(factor: Factor, wanted: str | None, printed: str) -> str | None:
    """What the user has to do for a `host.NAME` factor to have the value `wanted`, given what its check printed."""
    if factor.name != NVIDIA_DRIVER:
        said = f"set {factor.name} to {wanted or 'nothing'} (its check prints '{printed[:200]}')"
        return None if printed == (wanted or "") else said
    present = _closest(filter(None, (value.name for value in factor.values)), printed) or printed
    said = f"set {factor.name} to {wanted or 'nothing'} ({printed[:200] or 'none'} is loaded)"
    return None if present == (wanted or "") else said


def check(plan: Plan, factor: Factor) -> str:
    """What a `host.NAME` factor's check prints now."""
    if factor.name == NVIDIA_DRIVER and not factor.check:
        return nvidia_driver.version() or ""
    tip = f"`{factor.check}` must print the present value of {factor.name} and exit 0."
    try:
        done = process.run(["/bin/sh", "-c", factor.check or ""], cwd=Path(plan.folder), timeout=_CHECK_SECONDS)
    except MachineError as error:
        raise MachineError(f"the check of {factor.name} failed: {str(error).strip()}", tip) from error
    return done.stdout.strip()


def vouch(plan: Plan, folder: Path, on_event: OnEvent) -> None:
    """Compare the machine with what the run in `folder` saw of it so far, and write down what is new."""
    record = folder / "machine.json"
    try:
        before = dict(json.loads(record.read_bytes()))
    except FileNotFoundError:
        before = {}
    except (ValueError, TypeError) as error:
        raise MachineError(f"{record} is damaged", "Start over with --fresh.") from error
    fixed, adjustable = _fixed(plan), _adjustable()
    if before and before.get("machine") != fixed["machine"]:
        raise MachineError(
            "this run was begun on another machine or under another host name, and two machines prove nothing",
            "Go on there, or start over here with --fresh.",
        )
    # A host.NAME factor may be any of the adjustable things, and there is no telling which.
    excused = any(factor.free and factor.name != NVIDIA_DRIVER for factor in needs.settings(plan))
    moved = _moved(before, fixed if excused else fixed | adjustable)
    if before and needs.pauses(plan):
        moved = moved or _replaced_libraries(folder)
    if moved:
        raise MachineError(f"something that is no factor has moved since this run began: {moved}", _TIP)
    if moved := _moved(before, adjustable):
        on_event(Notice(f"Taken to be part of the host.NAME change: {moved}."))
    files.write(record, json.dumps(before | fixed | adjustable, indent=1))


def _moved(before: Mapping[str, str], now: Mapping[str, str]) -> str:
    changed = (name for name in now if before.get(name, now[name]) != now[name])
    return "; ".join(f"{name} was '{before[name]}' and is '{now[name]}'" for name in changed)


def _fixed(plan: Plan) -> dict[str, str]:
    identity = (sysroot.read(Path("/etc/machine-id")), os.uname().nodename)  # clones of one disk share the first
    facts = {"machine": files.digest("machine", identity), "the processor": _processor("model name")}
    for gpu in (gpu for device in needs.devices(plan) for gpu in device.gpus):
        parts = (
            sysroot.read(sysroot.pci(gpu.address) / name)
            for name in ("vendor", "device", "subsystem_device", "revision")
        )
        facts[f"the GPU at {gpu.address}"] = " ".join(filter(None, parts)) or "absent"
        if not (needs.modules(plan) or needs.boots(plan)):
            facts[f"the driver of {gpu.address}"] = pci.driver(gpu.address) or "none"
    if not needs.values(plan, NVIDIA_DRIVER):
        facts |= driver_versions(gpu for device in needs.devices(plan) for gpu in device.gpus)
    if needs.boots(plan):
        facts["KVM"] = "offered" if vm.kvm_offered() else "not offered"
    elif not needs.releases(plan):
        facts["the kernel"] = os.uname().release
    elif release := running_release(plan):
        facts[f"the kernel called {release}"] = os.uname().release
    on_host = any(value.image and value.image.id == HOST for value in needs.values(plan, IMAGE))
    # Installing a kernel often brings other upgrades along, and a rebuild would pass for the kernel's co-change.
    if on_host and any(probe.build for probe in plan.probes) and (compiler := native.compiler()):
        facts["the compiler"] = process.run([compiler, "--version"]).stdout.partition("\n")[0]
    return facts


def _replaced_libraries(folder: Path) -> str:
    """The host's own libraries that the run's trials loaded, and that are no longer the same."""
    trials = (trial for trial in journal.read(folder).trials if trial.witness.image == HOST)
    loaded = {it.path: it.sha256 for trial in trials for it in trial.witness.libraries if it.owner == IMAGE}
    paths = [path for path, known in loaded.items() if known and files.current_sha256(Path(path)) not in (known, None)]
    return "; ".join(f"{path} has other bytes" for path in paths[:10])


def _adjustable() -> dict[str, str]:
    options = (sysroot.read(Path("/proc/cmdline")) or "").split()
    return {
        "the BIOS": sysroot.read(sysroot.path("/sys/class/dmi/id/bios_version")) or "",
        "the microcode": _processor("microcode"),
        "the kernel's command line": " ".join(word for word in options if not _OWN_TO_ENTRY.fullmatch(word)),
    }


def _processor(key: str) -> str:
    match = re.search(rf"^{key}\s*: (.*)", sysroot.read(Path("/proc/cpuinfo")) or "", re.MULTILINE)
    return match[1] if match else ""
