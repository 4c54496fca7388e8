/* xe as of Linux 6.12. What came later is refused as that kernel refuses it, which is how drivers probe for it. */
#include "kernel_driver.h"

enum {
  DEVICE_QUERY,
  GEM_CREATE,
  GEM_MMAP_OFFSET,
  VM_CREATE,
  VM_DESTROY,
  VM_BIND,
  EXEC_QUEUE_CREATE,
  EXEC_QUEUE_DESTROY,
  EXEC_QUEUE_GET_PROPERTY,
  EXEC,
  WAIT_USER_FENCE,
  OBSERVATION,
};
enum { ENGINES, MEM_REGIONS, CONFIG, GT_LIST, HWCONFIG, GT_TOPOLOGY, ENGINE_CYCLES, FIRMWARE_VERSION };
enum { DSS_GEOMETRY = 1, DSS_COMPUTE = 2, EU_PER_DSS = 4, SIMD16_EU_PER_DSS = 5 };
enum { MAP, UNMAP, MAP_USERPTR, UNMAP_ALL, PREFETCH };
enum { SYNC_OBJECT, SYNC_TIMELINE, SYNC_USER_FENCE };
enum { SYNC_SIGNAL = 1, WAIT_ABSOLUTE = 1, SYSTEM_MEMORY = 1, VIDEO_MEMORY = 2 };

/* The arguments of the calls, each up to its last field that matters here. */
struct query {
  uint64_t extensions;
  uint32_t name, size;
  void *data;
};
struct gem_create {
  uint64_t extensions, size;
  uint32_t placement, flags, vm, handle;
};
struct mmap_offset {
  uint64_t extensions;
  uint32_t handle, flags;
  uint64_t offset;
};
struct vm_create {
  uint64_t extensions;
  uint32_t flags, vm;
};
struct sync {
  uint64_t extensions;
  uint32_t type, flags;
  union {
    uint64_t address;
    uint32_t handle;
  };
  uint64_t value, reserved[2];
};
struct bind_operation {
  uint64_t extensions;
  uint32_t handle, pat_index;
  uint64_t offset, size, address;
  uint32_t name, flags;
  uint64_t reserved[4];
};
struct vm_bind {
  uint64_t extensions;
  uint32_t vm, queue, pad, count;
  union {
    struct bind_operation one, *many;
  };
  uint32_t pad2, sync_count;
  struct sync *syncs;
};
struct queue_create {
  uint64_t extensions;
  uint32_t shape, vm, flags, queue;
};
struct queue_property {
  uint64_t extensions;
  uint32_t queue, property;
  uint64_t value;
};
struct exec {
  uint64_t extensions;
  uint32_t queue, sync_count;
  struct sync *syncs;
  uint64_t address;
  uint16_t batch_count;
};
struct wait {
  uint64_t extensions, *fence;
  uint16_t comparison, flags;
  uint64_t value, mask;
  int64_t timeout;
};

/* The answers to queries. A list starts with its length in eight bytes. */
struct engine {
  uint16_t class, instance, gt, pad;
  uint64_t reserved[3];
};
struct region {
  uint16_t class, instance;
  uint32_t page_size;
  uint64_t size, used, visible_size, visible_used, reserved[6];
};
struct gt {
  uint16_t type, tile, id, pad[3];
  uint32_t clock;
  uint64_t near_regions, far_regions;
  uint16_t architecture, release, stepping, pad2;
  uint64_t reserved[7];
};
struct mask {
  uint16_t gt, type;
  uint32_t size;
  uint8_t bits[16];
};
struct firmware {
  uint32_t type, version[4], pad;
  uint64_t reserved;
};
struct cycles {
  uint64_t engine;
  uint32_t clock, width;
  uint64_t gpu_time, cpu_time, cpu_delta;
};

static struct mask mask(uint16_t type, uint32_t count) {
  struct mask made = {.type = type, .size = sizeof made.bits};
  set_bits(made.bits, count);
  return made;
}

/* Fills zeroed memory, and gives the size of the answer, or zero if there is none. */
static size_t describe(uint32_t name, uint64_t *out) {
  switch (name) {
    case ENGINES: {
      struct engine *engines = (void *)(out + 1);
      for (*out = 0; *out < engine_count(); ++*out) engines[*out].class = engine_classes[*out];
      return sizeof *out + *out * sizeof *engines;
    }
    case MEM_REGIONS: {
      struct region *regions = (void *)(out + 1);
      regions[0] = (struct region){0, 0, 1 << 12, MEMORY_SIZE};
      regions[1] = (struct region){1, 1, 1 << 16, MEMORY_SIZE, .visible_size = MEMORY_SIZE};
      regions[gpu.discrete].used = memory_used();
      *out = 1 + gpu.discrete;
      return sizeof *out + *out * sizeof *regions;
    }
    case CONFIG: {
      enum { ADDRESS_BITS = 48, HIGHEST_PRIORITY = 2 };
      const uint64_t config[] = {5, gpu.revision << 16 | gpu.pci_id, gpu.discrete, gpu.discrete ? 1 << 16 : 1 << 12,
                                 ADDRESS_BITS, HIGHEST_PRIORITY};
      memcpy(out, config, sizeof config);
      return sizeof config;
    }
    case GT_LIST: {
      struct gt *gt = (void *)(out + 1);
      *out = 1;
      gt->clock = TIMESTAMP_HZ;
      gt->near_regions = gpu.discrete ? VIDEO_MEMORY : SYSTEM_MEMORY;
      gt->far_regions = gpu.discrete ? SYSTEM_MEMORY : 0;
      if (gpu.architecture > 12 || gpu.release >= 70) /* older GPUs have no register for it */
        gt->architecture = gpu.architecture, gt->release = gpu.release, gt->stepping = gpu.stepping;
      return sizeof *out + sizeof *gt;
    }
    case HWCONFIG: return hardware_table(out);
    case GT_TOPOLOGY: {
      uint16_t units = gpu.narrowest_sub_group == 16 ? SIMD16_EU_PER_DSS : EU_PER_DSS;
      const struct mask masks[] = {mask(DSS_GEOMETRY, gpu.cores), mask(DSS_COMPUTE, gpu.cores),
                                   mask(units, units_per_core())};
      memcpy(out, masks, sizeof masks);
      return sizeof masks;
    }
    case FIRMWARE_VERSION: {
      struct firmware *firmware = (void *)out;
      guc_version(firmware->version);
      return sizeof *firmware;
    }
    case ENGINE_CYCLES:
      *(struct cycles *)out = (struct cycles){.width = 64, .gpu_time = timestamp(), .cpu_time = now()};
      return sizeof(struct cycles);
  }
  return 0;
}

static int answer(struct query *query) {
  uint64_t out[64] = {0};
  size_t size = describe(query->name, out);
  if (!size || (query->size && query->size < size)) return -EINVAL;
  if (query->size) memcpy(query->data, out, size);
  query->size = size;
  return 0;
}

static bool signals_object(const struct sync *sync) {
  return sync->type != SYNC_USER_FENCE && sync->flags & SYNC_SIGNAL;
}

static void signal_object(const struct sync *sync) {
  sync_signal(sync->handle, sync->type == SYNC_TIMELINE ? sync->value : 0);
}

static int bind(int client, const struct vm_bind *call) {
  engines_run(); /* a real engine would have got this far before its memory goes */
  const struct bind_operation *operation = call->count == 1 ? &call->one : call->many;
  for (uint32_t i = 0; i < call->count; i++, operation++) {
    const struct buffer *buffer = buffer_find(operation->handle);
    char *memory = operation->name == MAP_USERPTR    ? (char *)operation->offset
                   : operation->name == MAP && buffer ? buffer->memory + operation->offset
                                                      : NULL;
    if (operation->name < UNMAP_ALL) memory_bind(client, call->vm, operation->address, operation->size, memory);
  }
  for (const struct sync *sync = call->syncs; sync < call->syncs + call->sync_count; sync++) {
    if (sync->type == SYNC_USER_FENCE && sync->address) *(uint64_t *)sync->address = sync->value;
    if (signals_object(sync)) signal_object(sync);
  }
  return 0;
}

static int execute(int client, const struct exec *call) {
  struct job job = {client, call->queue, call->address};
  for (const struct sync *sync = call->syncs; sync < call->syncs + call->sync_count; sync++)
    if (sync->type == SYNC_USER_FENCE) job.fence = sync->address, job.value = sync->value;
  if (call->batch_count) engines_submit(job); /* with none, it only asks when the queue is idle */
  for (const struct sync *sync = call->syncs; sync < call->syncs + call->sync_count; sync++) {
    if (!signals_object(sync)) continue;
    engines_require_idle(client, call->queue);
    signal_object(sync);
  }
  return 0;
}

static int await(const struct wait *call) {
  uint64_t start = call->flags & WAIT_ABSOLUTE ? 0 : now(), bound = call->value & call->mask;
  if (call->comparison > 5 || !call->fence) return -EINVAL;
  for (engines_run();; nap()) {
    uint64_t is = __atomic_load_n(call->fence, __ATOMIC_ACQUIRE) & call->mask;
    const bool holds[] = {is == bound, is != bound, is > bound, is >= bound, is < bound, is <= bound};
    if (holds[call->comparison]) return 0;
    if (timed_out(start, call->timeout)) return -ETIME;
  }
}

static int locate(struct mmap_offset *call) {
  const struct buffer *buffer = buffer_find(call->handle);
  if (!buffer || call->flags) return -EINVAL;
  call->offset = buffer->offset;
  return 0;
}

int xe_call(int client, unsigned number, void *argument) {
  switch (number) {
    case DEVICE_QUERY: return answer(argument);
    case GEM_CREATE: {
      struct gem_create *call = argument;
      return buffer_create(call->size, &call->handle);
    }
    case GEM_MMAP_OFFSET: return locate(argument);
    case VM_CREATE: ((struct vm_create *)argument)->vm = new_id(); return 0;
    case VM_DESTROY: memory_unbind(client, *(uint32_t *)argument, 0, UINT64_MAX); return 0;
    case VM_BIND: return bind(client, argument);
    case EXEC_QUEUE_CREATE: ((struct queue_create *)argument)->queue = new_id(); return 0;
    case EXEC_QUEUE_DESTROY: engines_drop(client, *(uint32_t *)argument); return 0;
    case EXEC_QUEUE_GET_PROPERTY: ((struct queue_property *)argument)->value = 0; return 0; /* it is not banned */
    case EXEC: return execute(client, argument);
    case WAIT_USER_FENCE: return await(argument);
    case OBSERVATION: lacks("the ioctl", number);
  }
  return -EINVAL;
}
