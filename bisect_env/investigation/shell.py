"""A shell, or one command, in a stack."""

from dataclasses import replace
from pathlib import Path

from bisect_env import host
from bisect_env.devices.reservation import reserve
from bisect_env.errors import InputError
from bisect_env.investigation.completing import completed
from bisect_env.model.events import Handover, Notice, OnEvent
from bisect_env.model.plan import DEVICE, Plan
from bisect_env.prepare import Session, wiring

_INTERACTIVE = "if command -v bash >/dev/null; then exec bash --norc; else exec sh; fi"


def shell(plan: Plan, command: str | None, cache: Path, on_event: OnEvent, terminal: str | None) -> int:
    """Enter the baseline as a trial of the first probe would find it, and return the exit code as a shell would."""
    if host.boots(plan):
        raise InputError("`shell` does not boot kernels", "Add --set kernel-driver=host, and a device of this machine.")
    stack, probe = plan.baseline, replace(plan.probes[0], run=command or _INTERACTIVE)
    device = plan.value(stack, DEVICE).device
    assert device
    with reserve(device, on_event), Session(plan, cache, on_event) as session:
        # The machine is never changed for a shell, so a stack whose kernel side is not the present one is refused.
        with host.Switch(plan, session.workspace.path, False, on_event) as switch:
            switch.enter(stack)
        if plan.environment:
            session.plan = completed(plan, session.packages.supplier)
            stack = session.plan.baseline
        assembly = session.assemble(stack, probe)
        if failure := session.build(assembly, probe).failure:
            on_event(Notice(f"The build of {probe.name} failed:\n{(failure.stdout + failure.stderr)[-3000:]}"))
        # The audit library also keeps what the stack declares absent from loading.
        launch = wiring.witnessed(session.launch(assembly), assembly, session.recorder.audit)
        launch = replace(launch, env={"TERM": terminal, **launch.env} if terminal else launch.env)
        session.workspace.renew_scratch()
        on_event(Handover())
        ending = session.plain_runner(launch).interact(launch)
    return 128 + ending.signal if ending.signal else ending.exit_code or 0
