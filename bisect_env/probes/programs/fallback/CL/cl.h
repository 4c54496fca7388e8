// The SYCL headers include OpenCL's, which the 2026.1.1 wheel lacks. They use only these names, and no probe calls
// OpenCL. This folder is searched last, so real headers always win.
#pragma once

#include <stdint.h>

typedef int32_t cl_int;
typedef uint32_t cl_uint;
typedef struct _cl_command_buffer_khr *cl_command_buffer_khr;
typedef struct _cl_command_queue *cl_command_queue;
typedef struct _cl_context *cl_context;
typedef struct _cl_device_id *cl_device_id;
typedef struct _cl_event *cl_event;
typedef struct _cl_kernel *cl_kernel;
typedef struct _cl_mem *cl_mem;
typedef struct _cl_platform_id *cl_platform_id;
typedef struct _cl_program *cl_program;
typedef struct _cl_sampler *cl_sampler;
