/* Preloaded into a shell that does nothing: opens the first Vulkan device, and exits with 0 unless that goes wrong.
 *
 * A driver that lists no device has given its answer, so that is nothing wrong.
 */
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

#include "../../freestanding.h"

enum { INSTANCE_CREATE_INFO = 1, QUEUE_CREATE_INFO = 2, DEVICE_CREATE_INFO = 3 };

/* With the layouts of vulkan_core.h. */
struct names {
  uint32_t count;
  const char **names;
};
struct instance_info {
  uint32_t type;
  void *next;
  uint32_t flags;
  void *application;
  struct names layers, extensions;
};
struct queue_info {
  uint32_t type;
  void *next;
  uint32_t flags, family, count;
  const float *priorities;
};
struct device_info {
  uint32_t type;
  void *next;
  uint32_t flags, queue_count;
  struct queue_info *queues;
  struct names layers, extensions;
  void *features;
};

static int open_device(void) {
  void *loader = dlopen("libvulkan.so.1", RTLD_NOW), *instance, *physical, *device;
  if (!loader) return 0;
  int (*create_instance)(struct instance_info *, void *, void **) = dlsym(loader, "vkCreateInstance");
  int (*enumerate)(void *, uint32_t *, void **) = dlsym(loader, "vkEnumeratePhysicalDevices");
  int (*create_device)(void *, struct device_info *, void *, void **) = dlsym(loader, "vkCreateDevice");
  uint32_t count = 1;
  if (create_instance(&(struct instance_info){INSTANCE_CREATE_INFO}, NULL, &instance)) return 0;
  if (enumerate(instance, &count, &physical) < 0 || !count) return 0;
  struct queue_info queue = {QUEUE_CREATE_INFO, .count = 1, .priorities = &(float){1}};
  struct device_info info = {DEVICE_CREATE_INFO, .queue_count = 1, .queues = &queue};
  return create_device(physical, &info, NULL, &device) != 0;
}

__attribute__((constructor)) static void check(void) { SYS(exit_group, open_device()); }
