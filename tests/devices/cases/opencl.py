"""Uses the first GPU through libOpenCL.so.1: `name` it, `build` a kernel, `run` that, or `die` once it is launched."""

import os
import signal
import sys
from ctypes import CDLL, byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p, create_string_buffer

GPU, DEVICE_NAME = c_uint64(4), 0x102B
cl = CDLL("libOpenCL.so.1")


def make(name, *arguments):
    function = getattr(cl, name)
    function.restype = c_void_p
    return c_void_p(function(*arguments, None))


platform, device, name = c_void_p(), c_void_p(), create_string_buffer(200)
if cl.clGetPlatformIDs(1, byref(platform), None) or cl.clGetDeviceIDs(platform, GPU, 1, byref(device), None):
    sys.exit("No platforms found")
cl.clGetDeviceInfo(device, DEVICE_NAME, c_size_t(len(name)), name, None)
print(name.value.decode(), flush=True)
if sys.argv[1] == "name":
    sys.exit()

context = make("clCreateContext", None, 1, byref(device), None, None)
source = c_char_p(b"kernel void answer(global int *out) { *out = 42; }")
program = make("clCreateProgramWithSource", context, 1, byref(source), None)
if error := cl.clBuildProgram(program, 0, None, None, None, None):
    sys.exit(f"the build gave {error}")
if sys.argv[1] == "build":
    sys.exit()

queue = make("clCreateCommandQueueWithProperties", context, device, None)
kernel, buffer = make("clCreateKernel", program, b"answer"), make("clCreateBuffer", context, 0, c_size_t(4), None)
cl.clSetKernelArg(kernel, 0, c_size_t(8), byref(buffer))
cl.clEnqueueNDRangeKernel(queue, kernel, 1, None, byref(c_size_t(1)), None, 0, None, None)
if sys.argv[1] == "die":
    cl.clFlush(queue)
    os.kill(os.getpid(), signal.SIGKILL)
result = c_int()
cl.clEnqueueReadBuffer(queue, buffer, 1, c_size_t(0), c_size_t(4), byref(result), 0, None, None)
sys.exit(result.value != 42)
