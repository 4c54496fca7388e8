"""The table of built-in probes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from bisect_env.errors import InputError
from bisect_env.model.probe import Metric, Probe
from bisect_env.probes import arguments, compilers, host_built, vulkan, vulkan_options
from bisect_env.probes import options as read
from bisect_env.probes.named import Named
from bisect_env.probes.options import Option

FILE = Option("file", "an OpenCL C or SPIR-V file; without it a sample kernel is used")

# With no libsycl layer the build looks for the image's own, and these decide which one it finds.
_LIBSYCL = ("libsycl", "env.LD_LIBRARY_PATH", "env.CPATH")
_BUILT = '"$BUILD_DIR/probe"'
_SHELL = '. "$PROBE_DIR/shell.sh" && '
_MODES = ("all", "wait", "event-chain", "in-order", "graph", "batch")
_QUESTIONS = ("sycl", "level-zero", "opencl", "kernel", "hip", "cuda")
_ROUTES = (
    "all",
    "pinned-to-device",
    "pageable-to-device",
    "device-to-pinned",
    "device-to-pageable",
    "device-to-device",
)
_TARGET = Option("target", "the GPU to compile for, such as b70 or dg2-g10; without it the stack's", read.target)
_COMPILER_OPTIONS = Option("options", "for the OpenCL compiler, such as -DN=4")
_TOLERANCE = Option("tolerance", "relative, for floating point", read.tolerance, "1e-5")
_SUB_GROUP_SIZES = tuple(str(2**n) for n in range(8))
_API = Option("api", "sycl or vulkan; without it the one that the stack has", read.one_of("sycl", "vulkan"))


@dataclass(frozen=True)
class Builtin:
    description: str  # what it detects
    needs: str  # in words
    probe: Probe  # before any option is applied
    options: tuple[Option, ...] = ()
    # Checks how the options go together, and makes the probe fit them and the stack.
    settle: Callable[[Probe, Named], Probe] = lambda probe, _: probe


def _sycl(name: str, *, executes: bool = False, metric: Metric | None = None) -> Probe:
    """A host program that g++ builds against the stack's libsycl."""
    # Much of a submission is inline code from the headers, which a timing should see as applications build it.
    build = f'sh "$PROBE_DIR/build-sycl.sh" {name.replace("-", "_")}.cpp{" -O1" if metric else ""}'
    return Probe(name, _BUILT, build, builds_with=_LIBSYCL, executes=executes, metric=metric)


def _settle_kernel(probe: Probe, _: Named) -> Probe:
    given = {variable.removeprefix("PROBE_").lower(): text for variable, text in probe.env.items()}
    if not probe.files:
        if idle := [name for name in ("kernel", "args", "global", "local") if name in given]:
            raise InputError(f"'{idle[0]}' describes a kernel of your own, so it needs the option 'file'")
        return probe
    if missing := [name for name in ("kernel", "args") if name not in given]:
        raise InputError(f"'file' needs the option '{missing[0]}'", "`bisect-env probes kernel` describes it.")
    if not arguments.expects_something(given["args"]):
        raise InputError("no argument has expected values", "Give them after an arrow: 'float[4] -> 2 4 6 8'.")
    whole, group = (given.get(name, "").split() for name in ("global", "local"))
    if len(whole) > 3:
        raise InputError("'global' has more than three dimensions")
    if group and (len(group) != len(whole) or any(int(a) % int(b) for a, b in zip(whole, group, strict=True))):
        raise InputError("'local' needs a 'global' that it divides in every dimension")
    return replace(probe, build=None)


def _settle_joint_matrix(probe: Probe, _: Named) -> Probe:
    if probe.env["PROBE_AOT"] == "true":
        return replace(probe, builds_with=None)  # ocloc, IGC and the device all go into the binary
    if _TARGET.variable in probe.env:
        raise InputError("'target' is for ahead-of-time code", "Add aot: true. The JIT compiles for the device.")
    return probe


def _settle_prebuilt(probe: Probe, _: Named) -> Probe:
    return replace(host_built.with_program(probe, "prebuilt"), executes=probe.env["PROBE_ASK"] == "kernel")


_TABLE = (
    Builtin(
        "A device that is missing, and changes in its back ends, aspects, sub-group sizes or driver version.",
        "dpctl",
        Probe("device", _SHELL + "with_dpctl device", needs=("dpctl",)),
        (Option("backend", "level-zero or opencl: it must be there", read.one_of("level-zero", "opencl"), many=True),),
    ),
    Builtin(
        "Wrong values from a small kernel, or from your own OpenCL C or SPIR-V file.",
        "dpctl, a device that executes; g++ for the sample",
        Probe(
            "kernel",
            _SHELL + "with_dpctl kernel",
            _SHELL + 'gxx "$PROBE_DIR/assemble.cpp" -o "$BUILD_DIR/assemble" && '
            '"$BUILD_DIR/assemble" step.spvasm "$BUILD_DIR/step.spv"',
            env={"DPCTL_VERBOSITY": "warning"},  # or dpctl keeps the driver's error codes to itself
            needs=("dpctl",),
            builds_with=(),
            executes=True,
        ),
        (
            FILE,
            Option("kernel", "the name of the kernel in the file", read.identifier),
            Option(
                "args", "its arguments: 'int 4', 'float[] 1 2 3', 'float[3] -> 2 4 6'", arguments.argument, many=True
            ),
            Option("global", "work-items; without it one for each expected value", read.up_to(2**31), many=True),
            Option("local", "work-items in a work-group", read.up_to(2**31), many=True),
            _TOLERANCE,
            _COMPILER_OPTIONS,
        ),
        _settle_kernel,
    ),
    Builtin(
        "A SYCL aspect that is not advertised.",
        "libsycl, g++",
        _sycl("aspect"),
        (Option("aspect", "its name, or a list that must all be there", read.aspect, required=True, many=True),),
    ),
    Builtin(
        "ext_intel_matrix missing, and whether the architecture is recognised all the same.",
        "libsycl, g++",
        _sycl("matrix-aspect"),
    ),
    Builtin(
        "An int8 8x16x32 joint_matrix tile that does not compile, launch or multiply correctly.",
        "sycl-compiler, or g++ and libsycl from 2026.0.0; a GPU with its driver",
        Probe(
            "joint-matrix",
            _BUILT,
            'sh "$PROBE_DIR/build-joint-matrix.sh"',
            needs=("sycl-compiler",),
            builds_with=(*_LIBSYCL, "sycl-compiler", "env.SYCL_CXX"),
        ),
        (Option("aot", "true compiles ahead of time, so that the run bypasses IGC", read.switch, "false"), _TARGET),
        _settle_joint_matrix,
    ),
    Builtin(
        "A kernel that ocloc, ptxas, NVRTC, hiprtc or glslc does not build for a GPU.",
        "compute-runtime with ocloc and igc, or ptxas, nvrtc, hip or shaderc; no GPU",
        Probe("compile", 'sh "$PROBE_DIR/compile.sh"'),
        (
            replace(FILE, description="OpenCL C, SPIR-V, .ptx, .cu, .hip or GLSL; without it a sample is used"),
            replace(_TARGET, description="the GPU, such as b70, rx9070, gfx1201 or sm_61; without it the stack's"),
            Option(
                "compiler",
                f"{', '.join(compilers.NAMES)}; without it the file, the target or the stack tells",
                read.one_of(*compilers.NAMES),
            ),
            replace(_COMPILER_OPTIONS, description="for the compiler, such as -DN=4"),
        ),
        compilers.settle,
    ),
    Builtin(
        "A Vulkan device that is missing, or lacks an extension, a limit, a sub-group size or a matrix shape.",
        "vulkan-loader, and mesa or NVIDIA's driver; no compiler or headers in the image",
        Probe("vulkan", host_built.RUN, needs=vulkan.NEEDS, timeout=120.0),
        (
            Option("extension", "such as VK_KHR_cooperative_matrix", vulkan_options.extension, many=True),
            Option("limit", "such as 'maxPrimitiveCount >= 536870911'", vulkan_options.limit, many=True),
            Option("sub-group-size", "one that a compute shader can have", read.one_of(*_SUB_GROUP_SIZES), many=True),
            Option("cooperative-matrix", "any, 8x16x16, bf16 or '8x16x16 bf16 f32'", vulkan_options.shape, many=True),
        ),
        vulkan.settle_query,
    ),
    Builtin(
        "A Vulkan compute shader that gives wrong values, does not compile, or has a worse driver statistic.",
        "vulkan-loader, and mesa or NVIDIA's driver; shaderc for GLSL",
        Probe("shader", host_built.RUN, needs=vulkan.NEEDS, executes=True),
        (
            replace(FILE, description="a GLSL or SPIR-V compute shader; without it a sample is used"),
            Option(
                "args",
                "as for kernel: buffers are bindings 0, 1, 2... and scalars are push constants",
                arguments.shader_argument,
                many=True,
            ),
            Option("groups", "work-groups; without it enough for each expected value", read.up_to(2**31), many=True),
            Option("constants", "specialisation constants, such as 0=64", vulkan_options.constant, many=True),
            Option("sub-group-size", "the one to ask the driver for", read.one_of(*_SUB_GROUP_SIZES)),
            Option("run", "false only compiles it, which a virtual GPU can do", read.switch),
            Option(
                "statistic",
                "instructions, registers, spills, code-size, cycles or a driver's own name: the metric, with no run",
                vulkan_options.statistic,
            ),
            _TOLERANCE,
            replace(_COMPILER_OPTIONS, description="for glslc, such as -DN=4"),
        ),
        vulkan.settle_shader,
    ),
    Builtin(
        "The sub-group query or operation that is wrong, at each size, on 32-bit and 64-bit types.",
        "libsycl, or a Vulkan driver and shaderc; g++, a device that executes",
        _sycl("sub-group", executes=True),
        (Option("size", "one size to try, or all", read.one_of("all", *_SUB_GROUP_SIZES), "all"), _API),
        vulkan.settle_sub_group,
    ),
    Builtin(
        "The warp operation that is wrong on an NVIDIA GPU.",
        "nvrtc, g++, an NVIDIA GPU",
        Probe(
            "cuda-warp",
            _BUILT,
            _SHELL + f'gxx "$PROBE_DIR/cuda_warp.cpp" -ldl -o {_BUILT}',
            needs=("nvrtc",),
            builds_with=(),
            executes=True,
        ),
    ),
    Builtin(
        "More microseconds per small kernel, or a way to submit that gives wrong values.",
        "libsycl or a Vulkan driver; g++, a device that executes",
        _sycl("submit-latency", executes=True, metric=Metric(r"microseconds per kernel: ([0-9.]+)", tolerance=0.15)),
        (
            Option("mode", f"{', '.join(_MODES)}; all checks each and measures wait", read.one_of(*_MODES), "all"),
            Option("kernels", "how many in one timed round", read.up_to(10_000), "100"),
            _API,
        ),
        vulkan.settle_submit_latency,
    ),
    Builtin(
        "Wrong values from a recorded SYCL graph that is submitted repeatedly.",
        "libsycl, g++, a device that executes",
        _sycl("graph", executes=True),
        (
            Option("nodes", "kernels in the graph", read.up_to(10_000), "8"),
            Option("replays", "submissions, with no wait in between", read.up_to(1_000), "5"),
        ),
    ),
    Builtin(
        "Slower or wrong copies between host and device, or between two GPUs.",
        "libsycl, g++, a device that executes",
        _sycl(
            "bandwidth",
            executes=True,
            metric=Metric(r"gigabytes per second: ([0-9.]+)", better="higher", tolerance=0.15),
        ),
        (
            Option(
                "route", f"{', '.join(_ROUTES)}; all checks each and measures the first", read.one_of(*_ROUTES), "all"
            ),
            Option("megabytes", "the size of one copy", read.up_to(4096), "64"),
        ),
    ),
    Builtin(
        "A free-memory query that is missing, or does not fall after an allocation.",
        "libsycl, g++, a real GPU on Level Zero",
        replace(_sycl("free-memory", executes=True), env={"ZES_ENABLE_SYSMAN": "1"}),
    ),
    Builtin(
        "A device or an aspect that an image's own runtime does not offer, or a wrong kernel.",
        "the library that is asked; no compiler or headers in the image",
        Probe("prebuilt", host_built.RUN, timeout=120.0),
        (
            Option(
                "ask", "sycl, level-zero, opencl, hip, cuda, or kernel to run one", read.one_of(*_QUESTIONS), "sycl"
            ),
            Option("aspect", "one that libsycl must advertise", read.aspect),
        ),
        _settle_prebuilt,
    ),
)
BUILTINS = {entry.probe.name: entry for entry in _TABLE}
