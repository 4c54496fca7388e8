"""Does a kernel compute the right values: the user's, or else that of step.spvasm?"""

import ctypes
import json
import math
import os
import struct
from pathlib import Path
from typing import Any

from .stack import ERROR, WRONG, backend, devices, end, untestable, with_dpctl

SPIRV = b"\x03\x02\x23\x07"
# A back end sees only a scalar's bytes, so one type of each size serves all.
SCALARS = {1: ctypes.c_uint8, 2: ctypes.c_ushort, 4: ctypes.c_uint, 8: ctypes.c_ulonglong}

Argument = dict[str, Any]  # format (of `struct`), count (None for a scalar), values, expected


def sample() -> tuple[Path, str, list[Argument]]:
    addend, first = 7, [(item + 1) * 2654435761 % 2**32 for item in range(1024)]
    expected = [(value * 1664525 + addend + item) % 2**32 for item, value in enumerate(first)]
    buffer = {"format": "I", "count": len(first), "values": first, "expected": expected}
    scalar = {"format": "I", "count": None, "values": [addend], "expected": None}
    return Path(os.environ["BUILD_DIR"], "step.spv"), "advance", [buffer, scalar]


def expanded(items: list[Any], count: int) -> list[Any]:
    """Numbers and [first, last] runs written out, and repeated to fill `count`."""
    numbers = []
    for item in items:
        step = -1 if isinstance(item, list) and item[1] < item[0] else 1
        numbers += list(range(item[0], item[1] + step, step)) if isinstance(item, list) else [item]
    return numbers * (count // len(numbers))


def packed(argument: Argument, key: str) -> bytes:
    count = argument["count"] or 1
    if argument[key]:
        return struct.pack(f"{count}{argument['format']}", *expanded(argument[key], count))
    # An output starts as anything but what is expected, so that a kernel which does nothing is caught.
    size = struct.calcsize(argument["format"])
    return bytes(~byte & 0xFF for byte in packed(argument, "expected")) if argument["expected"] else bytes(count * size)


def place(dpctl: Any, queue: Any, argument: Argument) -> Any:
    data = packed(argument, "values")
    if argument["count"] is None:
        return SCALARS[len(data)](int.from_bytes(data, "little"))
    memory = dpctl.memory.MemoryUSMDevice(len(data), queue=queue)
    memory.copy_from_host(bytearray(data))
    return memory


def check(position: int, argument: Argument, memory: Any) -> None:
    layout = f"{argument['count']}{argument['format']}"
    tolerance = float(os.environ["PROBE_TOLERANCE"]) if argument["format"] in "efd" else 0
    got, expected = struct.unpack(layout, memory.tobytes()), struct.unpack(layout, packed(argument, "expected"))
    for item, (have, want) in enumerate(zip(got, expected, strict=True)):
        near = tolerance and math.isclose(have, want, rel_tol=tolerance, abs_tol=tolerance if want == 0 else 0)
        if not (have == want or near or (math.isnan(have) and math.isnan(want))):
            end(WRONG, f"wrong: argument {position}: item {item} is {have}, expected {want}")


def build(dpctl: Any, file: Path, arguments: list[Argument]) -> tuple[Any, Any]:
    code, options = file.read_bytes(), os.environ.get("PROBE_OPTIONS", "")
    usable = [device for device in devices(dpctl) if code.startswith(SPIRV) or backend(device) == "opencl"]
    if not usable:
        untestable("OpenCL C needs the device on the OpenCL back end; give the kernel as SPIR-V")
    print(f"device: {usable[0].name} on {backend(usable[0])}")
    if any(argument["format"] == "d" for argument in arguments) and not usable[0].has_aspect_fp64:
        untestable("the device has no fp64")
    if not usable[0].has_aspect_usm_device_allocations:
        untestable("the device has no unified shared memory")
    queue = dpctl.SyclQueue(dpctl.SyclContext(usable[0]), usable[0])
    try:
        if code.startswith(SPIRV):
            return queue, dpctl.program.create_program_from_spirv(queue, code, options)
        return queue, dpctl.program.create_program_from_source(queue, code.decode("utf-8-sig", "replace"), options)
    except dpctl.program.SyclProgramCompilationError:
        end(ERROR, f"error: the driver did not build {file.name}")


def sizes(variable: str) -> list[int]:
    """The user counts dimensions as OpenCL does, and SYCL the other way round."""
    return [int(size) for size in reversed(os.environ.get(variable, "").split())]


def main(dpctl: Any) -> None:
    if "PROBE_FILE" in os.environ:
        file, name = Path(os.environ["PROBE_FILE"]), os.environ["PROBE_KERNEL"]
        arguments = [json.loads(line) for line in os.environ["PROBE_ARGS"].splitlines()]
    else:
        file, name, arguments = sample()
    queue, program = build(dpctl, file, arguments)
    if not program.has_sycl_kernel(name):
        untestable(f"{file.name} has no kernel named {name}")
    kernel = program.get_sycl_kernel(name)
    if kernel.num_args != len(arguments):
        untestable(f"the kernel {name} takes {kernel.num_args} arguments, and args lists {len(arguments)}")

    placed = [place(dpctl, queue, argument) for argument in arguments]
    checked = [index for index, argument in enumerate(arguments) if argument["expected"]]
    items = sizes("PROBE_GLOBAL") or [arguments[checked[0]]["count"]]
    queue.submit(kernel, placed, items, sizes("PROBE_LOCAL") or None)
    for index in checked:
        check(index + 1, arguments[index], placed[index])
    print(f"{name} computed the right values")


with_dpctl(main)
