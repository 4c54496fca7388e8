"""Moves the machine from one stack's kernel side to the next, and says what each move costs."""

import os
from contextlib import ExitStack
from pathlib import Path

from bisect_env.devices import sysroot
from bisect_env.errors import InputError, MachineError, Paused, Untestable
from bisect_env.host import needs, pci, refusals, settings
from bisect_env.host.rebind import Rebind, recover
from bisect_env.model.device import Device
from bisect_env.model.events import Notice, OnEvent
from bisect_env.model.plan import DEVICE, KERNEL_DRIVER, Plan, Value
from bisect_env.model.stack import Stack

REBIND_SECONDS = 10.0
# Far more than a reboot takes, since it also takes the user: nearly anything is worth trying first.
REBOOT_SECONDS = 86_400.0


class Switch(ExitStack):
    """Every GPU that it took is given back on leaving the context. Stop any guest that holds one before that."""

    def __init__(self, plan: Plan, folder: Path, allow_rebind: bool, on_event: OnEvent) -> None:
        """`folder` is the run's own, where the machine is written down for the run's later starts."""
        super().__init__()
        self._plan = plan
        self._folder = folder
        self._allow_rebind = allow_rebind
        self._on_event = on_event
        self._boots = needs.boots(plan)
        self._settings = needs.settings(plan)
        self._release = settings.running_release(plan)
        self._checks: dict[str, str] = {}
        self._rebinds: dict[str, Rebind] = {}

    def __enter__(self) -> "Switch":
        """Refuses, before any trial, what would be refused later."""
        recover(self._on_event)
        plan = self._plan
        if self._boots or needs.pauses(plan):
            settings.vouch(plan, self._folder, self._on_event)
        if (modules := needs.modules(plan)) and all(each.kind in ("none", "cpu") for each in needs.devices(plan)):
            raise MachineError(
                f"kernel-driver names {modules[0]}, and there is no GPU for it to drive",
                "Choose a GPU with `device`, or set kernel-driver to `host`.",
            )
        for device in needs.devices(plan):
            for module in [None] if self._boots else modules:
                for address, driver in self._moves(device, module):
                    self._permit(device, address, driver)
                    refusals.refuse_display(address)
        self._run_checks()
        return self

    def cost(self, stack: Stack) -> float:
        """Seconds for the rebinds and the pause that `enter` would need now. A guest's boot is the runner's to tell."""
        device, value = self._sides(stack)
        return REBIND_SECONDS * len(self._moves(device, value.module)) + REBOOT_SECONDS * bool(self._chores(stack))

    def enter(self, stack: Stack) -> dict[str, str]:
        """Make the machine ready for a trial of `stack`, and return what each `host.NAME` check printed.

        Paused when the user has to act first. Untestable when the stack's module cannot drive its GPU.
        """
        device, value = self._sides(stack)
        if value.module and not needs.drives(self._plan.known, value.module, device):
            raise Untestable(f"{value.module} cannot drive the device {device.name}")
        self._run_checks()
        if chores := self._chores(stack):
            raise Paused(f"paused until you {' and '.join(chores)}", "Then run the same command again to go on.")
        for address, driver in self._moves(device, value.module):
            if address not in self._rebinds:
                self._permit(device, address, driver)
                self._rebinds[address] = Rebind(address)
                self.callback(self._give_back, self._rebinds[address])
            self._on_event(Notice(f"Moving the GPU at {address} to {driver}."))
            self._rebinds[address].move(driver)
        return dict(self._checks)

    def _sides(self, stack: Stack) -> tuple[Device, Value]:
        device = self._plan.value(stack, DEVICE).device
        assert device
        return device, self._plan.value(stack, KERNEL_DRIVER)

    def _moves(self, device: Device, module: str | None) -> list[tuple[str, str]]:
        """Each real GPU that is not on the driver that it needs, with that driver."""
        driver = pci.VFIO if self._boots else module
        if (
            device.kind != "real"
            or driver is None
            or not (self._boots or needs.drives(self._plan.known, driver, device))
        ):
            return []
        # A GPU that sysfs does not show, as under WSL, cannot have moved since it was planned.
        present = {
            g.address: pci.driver(g.address) if sysroot.pci(g.address).exists() else g.driver for g in device.gpus
        }
        return [(address, driver) for address, bound in present.items() if not needs.same_module(bound, driver)]

    def _permit(self, device: Device, address: str, driver: str) -> None:
        what = f"this matrix takes the GPU at {address} from {pci.driver(address) or 'the host'} for {driver}"
        if not self._allow_rebind:
            raise InputError(f"{what}, which needs --allow-rebind", "The GPU is given back when the run ends.")
        if os.geteuid():
            raise MachineError(f"{what}, which needs root", "Run the same command with sudo.")
        if needs.same_module(driver, pci.VFIO):
            refusals.refuse_shared_group(address, [gpu.address for gpu in device.gpus])

    def _give_back(self, rebind: Rebind) -> None:
        try:
            changed = rebind.give_back()
        except KeyboardInterrupt:  # an impatient second Ctrl-C must not leave the host without its GPU
            recover(self._on_event)
            raise
        if changed:
            self._on_event(Notice(f"Gave back the GPU at {rebind.address}."))

    def _run_checks(self) -> None:
        self._checks = {factor.name: settings.check(self._plan, factor) for factor in self._settings}

    def _chores(self, stack: Stack) -> list[str]:
        """What the user has to do before `stack` can be tried."""
        value = self._plan.value(stack, KERNEL_DRIVER)
        chores = []
        if value.release and not value.source and value.release != self._release:
            chores.append(f"boot kernel {value.release} ({os.uname().release} is running)")
        changes = (settings.chore(it, stack[it.name], self._checks.get(it.name, "")) for it in self._settings)
        return [*chores, *filter(None, changes)]
