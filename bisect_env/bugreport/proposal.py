"""The matrix that a report leads to. Only versions, known switches and fixed names become its values."""

from collections.abc import Sequence
from dataclasses import replace

from bisect_env.bugreport import factors, machine, stand_in, stretches, vendors
from bisect_env.bugreport.pasted import Reading, subjects
from bisect_env.bugreport.pasted.claim import GPU, KERNEL, KEYS, MODULE, OPENCL_CPU, OS, PCI_ID, SWITCH, VENDOR
from bisect_env.bugreport.stretches import Stretch
from bisect_env.errors import InputError
from bisect_env.matrix.spec import FactorSpec, Matrix
from bisect_env.versions import LATEST


def warnings(reading: Reading) -> list[str]:
    """What makes the report's own comparison unsafe."""
    hardware = [key for key in (PCI_ID, GPU) if reading.differs(key)][:1]
    system = [key for key in (KERNEL, MODULE, OS) if reading.differs(key)]
    if not (hardware or system or (reading.second_machine and reading.good)):
        return []
    signs = [f"{key} {reading.good[key].value} against {reading.bad[key].value}" for key in (*hardware, *system)]
    signs += [f"line {reading.second_machine} speaks of another"] if reading.second_machine else []
    verb = "are" if hardware or reading.second_machine else "may be"
    return [
        f"Warning: the two sides {verb} different machines ({'; '.join(signs)}). Anything else may differ between"
        " them too, so the report's own comparison names no cause."
    ]


def _ends(found: Sequence[Stretch]) -> str:
    if any(stretch.compared for stretch in found):
        return "The baseline is the good side and the candidate the bad one."
    if any(stretch.active for stretch in found):
        return "The report has no good and bad version of one component, so older and newer releases are tried."
    return "The report names no version of a known component. Give a factor a range, or run it with a command."


def _left_out(reading: Reading, stack: str | None) -> list[str]:
    keys = dict.fromkeys(it.key for it in reading.claims if subjects.is_software(it.key) or it.key.startswith(SWITCH))
    foreign = [key for key in keys if stack and not vendors.belongs(reading, key, stack)]
    return [f"Left out, as no part of the stack that fails: {', '.join(foreign)}."] if foreign else []


def _unknown(reading: Reading, stack: str | None) -> list[str]:
    keys = [it for it in KEYS if vendors.owner(it) == (stack or vendors.INTEL) and it not in (OPENCL_CPU, "dpctl")]
    keys += [KERNEL, MODULE, PCI_ID, OS] if stack in (vendors.INTEL, None) else [KERNEL, OS]
    lines = ["The report leaves unknown:"]
    for side, facts in (("good", reading.good), ("bad", reading.bad)):
        missing = [key for key in keys if key not in facts]
        lines += [f"- the {side} side: {', '.join(missing) if facts else 'everything'}"] if missing else []
    return [*lines, "- both: firmware, the program itself, and any variable that is no known switch"]


def matrix(reading: Reading, name: str) -> Matrix:
    """`name` is the report's, for messages."""
    if all(claim.key == VENDOR for claim in reading.claims):
        raise InputError(
            f"{name}: the report states no version, GPU or system that could be read",
            "Add the output of `sycl-ls`, `vulkaninfo --summary`, `pip freeze` or `dpkg -l` from the failing machine.",
        )
    vendor, stack = vendors.choose(reading)
    found = stretches.find(reading, stack)
    made = factors.matrix(reading, found, stack)
    device, virtual = machine.device(reading, vendor)
    names = [spec.name for spec in made.factors if spec.active]
    probe = stand_in.choose(reading, stack, names, virtual=bool(virtual))
    needed = []
    if stand_in.needs_libsycl(probe, names) and all(spec.name != "libsycl" for spec in made.factors):
        why = "inferred: the probe needs one, so it is held at the newest release"
        needed.append(FactorSpec.listing("libsycl", "component", LATEST, comments=(why,)))
    header = [
        "Written by `bisect-env import`. Line numbers are the report's.",
        "~A is A or the nearest release, and at the end of a range the next release beyond A.",
        _ends(found),
        *warnings(reading),
        *reading.doubts,
        *_left_out(reading, stack),
        *_unknown(reading, stack),
    ]
    return replace(
        made,
        factors=(*needed, *made.factors, device, *machine.surroundings(reading, vendor, virtual)),
        probes=(probe,),
        comments=tuple(header),
    )
