/* amdgpu as of Linux 6.16, for RADV. It submits nothing of its own, so every submission is the probe's. */
#include "kernel_driver.h"

enum {
  GEM_CREATE = 0x00,
  GEM_MMAP = 0x01,
  CONTEXT = 0x02,
  BO_LIST = 0x03,
  SUBMIT = 0x04,
  INFO = 0x05,
  GEM_METADATA = 0x06,
  GEM_WAIT_IDLE = 0x07,
  GEM_VA = 0x08,
  GEM_USERPTR = 0x11,
  VM = 0x13,
};
enum { ALLOCATE_CONTEXT = 1, SET_METADATA = 1 };

/* The arguments of the calls, each up to its last field that matters here. An answer overwrites its question. */
union gem_create {
  uint64_t size;
  uint32_t handle;
};
union gem_mmap {
  uint32_t handle;
  uint64_t offset;
};
union context {
  uint32_t operation, id;
  uint64_t state[2];
};
struct gem_metadata {
  uint32_t handle, operation;
};
struct gem_userptr {
  void *memory;
  uint64_t size;
  uint32_t flags, handle;
};

static int locate(union gem_mmap *call) {
  const struct buffer *buffer = buffer_find(call->handle);
  if (!buffer) return -ENOENT;
  call->offset = buffer->offset;
  return 0;
}

/* Zeros say that a context was never reset, and that its clocks are not held. */
static int serve_context(union context *call) {
  bool is_new = call->operation == ALLOCATE_CONTEXT;
  memset(call, 0, sizeof *call);
  if (is_new) call->id = new_id();
  return 0;
}

int amdgpu_call(int client, unsigned number, void *argument) {
  switch (number) {
    case INFO: return amdgpu_info(argument);
    case GEM_CREATE: {
      union gem_create *call = argument;
      return buffer_create(call->size, &call->handle);
    }
    case GEM_USERPTR: {
      struct gem_userptr *call = argument;
      call->handle = buffer_wrap(call->memory, call->size);
      return 0;
    }
    case GEM_MMAP: return locate(argument);
    case CONTEXT: return serve_context(argument);
    case SUBMIT: needs_execution();
    case GEM_WAIT_IDLE: *(uint64_t *)argument = 0; return 0; /* it is not busy */
    case GEM_METADATA:
      if (((struct gem_metadata *)argument)->operation != SET_METADATA) break;
      return 0;
    case BO_LIST:
    case GEM_VA:
    case VM: return 0; /* only commands would use what these set up */
  }
  lacks("the ioctl", number);
}
