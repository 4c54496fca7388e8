// Stands in for a GPU's memory count, which the CPU device lacks. It is preloaded in front of libsycl.so.9.
// The device has 8 GiB free, and $FALL MiB fewer from the second query on. With no $FALL it has no such query.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

#define HAS "_ZNK4sycl3_V16device3hasENS0_6aspectE"
enum { LEVEL_ZERO = 2 };

int backend(void *device) __asm__("_ZNK4sycl3_V16device11get_backendEv");
int backend(void *device) { return LEVEL_ZERO; }

_Bool has(void *device, int aspect) __asm__(HAS);
_Bool has(void *device, int aspect) {
  if (aspect == FREE_MEMORY_ASPECT) return getenv("FALL") != NULL;
  return ((_Bool(*)(void *, int))dlsym(RTLD_NEXT, HAS))(device, aspect);
}

uint64_t free_memory(void *device) __asm__(FREE_MEMORY_QUERY);
uint64_t free_memory(void *device) {
  static int queries;
  return (uint64_t)(8192 - (queries++ ? atoi(getenv("FALL")) : 0)) << 20;
}
