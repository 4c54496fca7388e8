/* i915 as in the upstream kernel. The calls of Intel's own build are refused, which is how drivers probe for them. */
#include "kernel_driver.h"

enum {
  GETPARAM = 0x06,
  GEM_BUSY = 0x17,
  GEM_CREATE = 0x1b,
  GEM_SET_DOMAIN = 0x1f,
  GEM_SET_TILING = 0x21,
  GEM_GET_TILING = 0x22,
  GEM_GET_APERTURE = 0x23,
  GEM_MMAP_OFFSET = 0x24,
  GEM_EXECBUFFER2 = 0x29,
  GEM_WAIT = 0x2c,
  CONTEXT_CREATE = 0x2d,
  CONTEXT_DESTROY = 0x2e,
  GEM_SET_CACHING = 0x2f,
  REG_READ = 0x31,
  GET_RESET_STATS = 0x32,
  GEM_USERPTR = 0x33,
  CONTEXT_GETPARAM = 0x34,
  CONTEXT_SETPARAM = 0x35,
  QUERY = 0x39,
  VM_CREATE = 0x3a,
  VM_DESTROY = 0x3b,
  GEM_CREATE_EXT = 0x3c,
};
enum {
  CHIPSET_ID = 4,
  HAS_EXECBUF2 = 9,
  HAS_WAIT_TIMEOUT = 19,
  MMAP_VERSION = 30,
  REVISION = 32,
  HAS_EXEC_SOFTPIN = 37,
  MMAP_GTT_VERSION = 40,
  HAS_SCHEDULER = 41,
  HAS_EXEC_ASYNC = 43,
  HAS_EXEC_CAPTURE = 45,
  HAS_EXEC_FENCE_ARRAY = 49,
  HAS_CONTEXT_ISOLATION = 50,
  CS_TIMESTAMP_FREQUENCY = 51,
  HAS_EXEC_TIMELINE_FENCES = 55,
  HAS_USERPTR_PROBE = 56,
  OA_TIMESTAMP_FREQUENCY = 57,
};
enum {
  TOPOLOGY_INFO = 1,
  ENGINE_INFO = 2,
  MEMORY_REGIONS = 4,
  HWCONFIG_BLOB = 5,
  GEOMETRY_SUBSLICES = 6,
  GUC_VERSION = 7,
};
enum { CONTEXT_GTT_SIZE = 0x3, CONTEXT_VM = 0x9, CONTEXT_PERSISTENCE = 0xb };
enum { BATCH_FIRST = 1 << 18, FENCE_ARRAY = 1 << 19, USE_EXTENSIONS = 1 << 21 };
enum { TIMELINE_FENCES = 0, FENCE_SIGNAL = 2 };

/* The arguments of the calls, each up to its last field that matters here. */
struct parameter {
  int name, *value;
};
struct query_item {
  uint64_t name;
  int32_t size;
  uint32_t flags;
  void *data;
};
struct query {
  uint32_t count, flags;
  struct query_item *items;
};
struct gem_create {
  uint64_t size;
  uint32_t handle;
};
struct gem_userptr {
  void *memory;
  uint64_t size;
  uint32_t flags, handle;
};
struct mmap_offset {
  uint32_t handle;
  uint64_t offset;
};
struct vm_create {
  uint64_t extensions;
  uint32_t flags, vm;
};
struct context_parameter {
  uint32_t context, size;
  uint64_t name, value;
};
struct exec_object {
  uint32_t handle, relocation_count;
  uint64_t relocations, alignment, address, flags, reserved[2];
};
struct execbuffer {
  struct exec_object *objects;
  uint32_t count, start, size, unused[2], fence_count;
  void *fences; /* or extensions */
  uint64_t flags, context;
};
struct fence {
  uint32_t handle, flags;
};
struct timeline_fences {
  struct timeline_fences *next;
  uint32_t name, reserved[5];
  uint64_t count;
  struct fence *fences;
  uint64_t *points;
};
struct busy {
  uint32_t handle, busy;
};
struct aperture {
  uint64_t size, available;
};
struct wait {
  uint32_t handle, flags;
  int64_t timeout;
};
struct reg_read {
  uint64_t offset, value;
};

/* The answers to queries. A list starts with its length in 16 bytes. */
struct engine {
  uint16_t class, instance;
  uint64_t reserved[6];
};
struct region {
  uint16_t class, instance;
  uint64_t size, free, visible_size, visible_free, reserved[6];
};
struct topology {
  uint16_t flags, slices, cores, units, cores_offset, cores_stride, units_offset, units_stride;
  uint8_t masks[];
};

/* Fills zeroed memory, and gives the size of the answer, or zero if there is none. */
static size_t describe(uint64_t name, uint64_t *out) {
  switch (name) {
    case TOPOLOGY_INFO:
    case GEOMETRY_SUBSLICES: {
      struct topology *topology = (void *)out;
      uint16_t stride = (gpu.cores + 7) / 8, units = units_per_core();
      *topology = (struct topology){0, 1, gpu.cores, units, 1, stride, 1 + stride, units / 8};
      set_bits(topology->masks, 1);
      set_bits(topology->masks + topology->cores_offset, gpu.cores);
      set_bits(topology->masks + topology->units_offset, gpu.cores * units);
      return sizeof *topology + topology->units_offset + gpu.cores * topology->units_stride;
    }
    case ENGINE_INFO: {
      struct engine *engines = (void *)(out + 2);
      for (*out = 0; *out < engine_count(); ++*out) engines[*out].class = engine_classes[*out];
      return 2 * sizeof *out + *out * sizeof *engines;
    }
    case MEMORY_REGIONS: {
      struct region *regions = (void *)(out + 2);
      uint64_t free = MEMORY_SIZE - memory_used();
      for (*out = 0; *out <= gpu.discrete; ++*out)
        regions[*out] = (struct region){*out, 0, MEMORY_SIZE, free, MEMORY_SIZE, free};
      return 2 * sizeof *out + *out * sizeof *regions;
    }
    case GUC_VERSION: return guc_version(out);
    case HWCONFIG_BLOB: return engine_count() == 3 ? hardware_table(out) : 0;
  }
  return 0;
}

static int answer(const struct query *query) {
  for (struct query_item *item = query->items; item < query->items + query->count; item++) {
    uint64_t out[64] = {0};
    int32_t size = describe(item->name, out);
    if (size && item->size >= size) memcpy(item->data, out, size);
    item->size = size && (!item->size || item->size >= size) ? size : -EINVAL;
  }
  return 0;
}

static int get_parameter(const struct parameter *call) {
  enum { PRIORITIES_AND_PREEMPTION = 7, HAS_MMAP_OFFSET = 4 };
  switch (call->name) {
    case CHIPSET_ID: *call->value = gpu.pci_id; return 0;
    case REVISION: *call->value = gpu.revision; return 0;
    case HAS_EXECBUF2:
    case HAS_WAIT_TIMEOUT:
    case MMAP_VERSION:
    case HAS_EXEC_SOFTPIN:
    case HAS_EXEC_ASYNC:
    case HAS_EXEC_CAPTURE:
    case HAS_EXEC_FENCE_ARRAY:
    case HAS_EXEC_TIMELINE_FENCES:
    case HAS_USERPTR_PROBE: *call->value = true; return 0;
    case HAS_CONTEXT_ISOLATION: *call->value = 1 << RENDER_ENGINE | 1 << COPY_ENGINE | 1 << COMPUTE_ENGINE; return 0;
    case MMAP_GTT_VERSION: *call->value = HAS_MMAP_OFFSET; return 0;
    case HAS_SCHEDULER: *call->value = PRIORITIES_AND_PREEMPTION; return 0;
    case CS_TIMESTAMP_FREQUENCY:
    case OA_TIMESTAMP_FREQUENCY: *call->value = TIMESTAMP_HZ; return 0;
  }
  return -EINVAL;
}

static int get_context_parameter(struct context_parameter *call) {
  switch (call->name) {
    case CONTEXT_GTT_SIZE: call->value = 1ull << 48; return 0;
    case CONTEXT_VM: call->value = new_id(); return 0;
    case CONTEXT_PERSISTENCE: call->value = true; return 0;
  }
  return -EINVAL;
}

static void signal_fences(struct job job, const struct fence *fences, const uint64_t *points, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (!(fences[i].flags & FENCE_SIGNAL)) continue;
    engines_require_idle(job.client, job.queue);
    sync_signal(fences[i].handle, points ? points[i] : 0);
  }
}

/* Each submission lists its buffers with their addresses. */
static int execute(int client, const struct execbuffer *call) {
  if (!call->count) return -EINVAL;
  for (const struct exec_object *object = call->objects; object < call->objects + call->count; object++) {
    const struct buffer *buffer = buffer_find(object->handle);
    if (!buffer) return -ENOENT;
    memory_bind(client, 0, object->address, buffer->size, buffer->memory);
  }
  const struct exec_object *batch = &call->objects[call->flags & BATCH_FIRST ? 0 : call->count - 1];
  struct job job = {client, (uint32_t)call->context, batch->address + call->start};
  engines_submit(job);
  if (call->flags & FENCE_ARRAY) signal_fences(job, call->fences, NULL, call->fence_count);
  for (struct timeline_fences *more = call->flags & USE_EXTENSIONS ? call->fences : NULL; more; more = more->next)
    if (more->name == TIMELINE_FENCES) signal_fences(job, more->fences, more->points, more->count);
  return 0;
}

static int await(int client, int64_t timeout) {
  uint64_t start = now();
  for (engines_run(); engines_busy(client); nap())
    if (timed_out(start, timeout)) return -ETIME;
  return 0;
}

static int locate(struct mmap_offset *call) {
  const struct buffer *buffer = buffer_find(call->handle);
  if (!buffer) return -ENOENT;
  call->offset = buffer->offset;
  return 0;
}

int i915_call(int client, unsigned number, void *argument) {
  switch (number) {
    case GETPARAM: return get_parameter(argument);
    case QUERY: return answer(argument);
    case GEM_CREATE:
    case GEM_CREATE_EXT: {
      struct gem_create *call = argument;
      return buffer_create(call->size, &call->handle);
    }
    case GEM_USERPTR: {
      struct gem_userptr *call = argument;
      call->handle = buffer_wrap(call->memory, call->size);
      return 0;
    }
    case GEM_MMAP_OFFSET: return locate(argument);
    case GEM_EXECBUFFER2: return execute(client, argument);
    case GEM_WAIT: return await(client, ((struct wait *)argument)->timeout);
    case VM_CREATE: ((struct vm_create *)argument)->vm = new_id(); return 0;
    case CONTEXT_CREATE: *(uint32_t *)argument = new_id(); return 0;
    case CONTEXT_DESTROY: engines_drop(client, *(uint32_t *)argument); return 0;
    case CONTEXT_GETPARAM: return get_context_parameter(argument);
    case REG_READ: ((struct reg_read *)argument)->value = timestamp(); return 0;
    case GEM_BUSY: ((struct busy *)argument)->busy = engines_busy(client); return 0;
    case GEM_GET_APERTURE: *(struct aperture *)argument = (struct aperture){1ull << 32, 1ull << 32}; return 0;
    case GEM_SET_TILING:
    case GEM_GET_TILING: return -EOPNOTSUPP; /* as on any GPU with no fence registers */
    case GEM_SET_CACHING:
    case CONTEXT_SETPARAM:
    case GEM_SET_DOMAIN:
    case GET_RESET_STATS:
    case VM_DESTROY: return 0;
  }
  if (number <= GEM_CREATE_EXT) lacks("the ioctl", number);
  return -EINVAL;
}
