/* The kernel-driver stand-in: a preloaded render node under the real compute-runtime or Mesa.
 *
 *   kernel_driver.c   the node, and the calls that all drivers share
 *   listing.c         shows the node to those who ask libdrm for the machine's GPUs
 *   xe.c, i915.c      Intel's drivers' own calls, with the layouts of the kernel's xe_drm.h and i915_drm.h
 *   amdgpu.c          AMD's, with its answers about the hardware in amdgpu_info.c
 *   sync.c            sync objects, through which Mesa waits
 *   memory.c          buffers, and the GPU addresses at which they are bound
 *   engines.c         follows Intel's commands up to the first that would compute or copy
 *   stall.c           decides what becomes of a process once its GPU has stopped there
 *
 * One lock guards all state. A `client` is the descriptor that one driver library opened, with its own addresses.
 * Functions that serve an ioctl return minus errno on failure.
 */
#ifndef BISECT_ENV_KERNEL_DRIVER_H
#define BISECT_ENV_KERNEL_DRIVER_H

#include "stand_in.h"

#include <errno.h>

#define NODE "/dev/dri/renderD128"
#define MEMORY_SIZE (16ull << 30)
#define TIMESTAMP_HZ 19200000
#define NANOSECONDS 1000000000ull

enum { DRIVER_CALLS = 0x40 }; /* the number of a driver's first own ioctl */
enum { RENDER_ENGINE = 0, COPY_ENGINE = 1, COMPUTE_ENGINE = 4 };

/* Appends a zeroed element to an array that grows, and gives its address. */
#define APPEND(array, count) ((__typeof__(array))grow((void **)&(array), &(count), sizeof *(array)))
void *grow(void **array, size_t *count, size_t size);

/* Whether this is the module that the stand-in plays. */
bool plays(const char *module);
/* A program may hand a null path to a function of the C library, and expects an error for it. */
bool is_path(const char *path, const char *wanted);
uint64_t now(void); /* nanoseconds */
uint64_t timestamp(void);
uint32_t new_id(void);
void take_lock(void);
void release_lock(void);
/* For code that a signal handler may call, while its own thread holds the lock. */
bool try_lock(void);
/* Lets other threads in for a moment. */
void nap(void);
/* Whether a wait that began at `start` should give up. A negative timeout never does. */
bool timed_out(uint64_t start, int64_t timeout);
__attribute__((noreturn)) void lacks(const char *what, unsigned number);

uint32_t units_per_core(void);
uint32_t engine_count(void);
extern const uint16_t engine_classes[];
void set_bits(uint8_t *mask, uint32_t count);
size_t hardware_table(void *out);
size_t guc_version(void *out);

/* Whether this process asked libdrm for the GPU, as Mesa does and compute-runtime does not. */
bool serves_mesa(void);

int xe_call(int client, unsigned number, void *argument);
int i915_call(int client, unsigned number, void *argument);
int amdgpu_call(int client, unsigned number, void *argument);
int amdgpu_info(void *argument);

int sync_call(unsigned number, void *argument);
void sync_signal(uint32_t handle, uint64_t point);
/* A new descriptor that `poll` finds ready. */
int ready_descriptor(int32_t *descriptor);

/* A buffer's `offset` is where the node maps it. Its `memory` is null once it is closed. */
struct buffer {
  char *memory;
  uint64_t size, offset;
};
int memory_open(int flags);
bool memory_is_node(int descriptor);
int buffer_create(uint64_t size, uint32_t *handle);
uint32_t buffer_wrap(void *memory, uint64_t size);
const struct buffer *buffer_find(uint32_t handle);
int buffer_close(uint32_t handle);
uint64_t memory_used(void);
void memory_bind(int client, uint32_t vm, uint64_t address, uint64_t size, char *memory);
void memory_unbind(int client, uint32_t vm, uint64_t address, uint64_t size);
/* Null where nothing is bound. */
void *memory_at(int client, uint64_t address, size_t size);

/* Commands at `address`. When they end, `value` is written to the GPU address `fence`, unless that is zero. */
struct job {
  int client;
  uint64_t queue, address, fence, value;
};
void engines_submit(struct job job);
void engines_drop(int client, uint64_t queue);
void engines_run(void);
bool engines_busy(int client);
/* Returns only if all that was submitted to a queue has ended, so that a sync object may say so. */
void engines_require_idle(int client, uint64_t queue);

__attribute__((noreturn)) void needs_execution(void);
void stall_prepare(void);
void stall_begin(void);
void stall_check(void);

#endif
