/* The little of OpenCL's binary interface that the loader and the OpenCL stand-in need, so no headers need be. */
#ifndef BISECT_ENV_OPENCL_H
#define BISECT_ENV_OPENCL_H

#include <stddef.h>
#include <stdint.h>

enum {
#define CALL(slot, name, ...) SLOT_##name = slot,
#define MAKES CALL
#define OWN CALL
#include "opencl_calls.h"
  SLOTS
};

enum { CL_SUCCESS = 0, CL_DEVICE_NOT_FOUND = -1, CL_INVALID_VALUE = -30, CL_PLATFORM_NOT_FOUND_KHR = -1001 };

/* Every handle points at one of these. */
struct object {
  void **dispatch;
};

#endif
