/* The Vulkan device that a probe asks about. */
#pragma once

#include <stdbool.h>

#include "api.h"

typedef struct {
  void *handle;
  VkPhysicalDeviceProperties properties;
  VkPhysicalDeviceDriverProperties driver;
  VkPhysicalDeviceSubgroupProperties sub_groups;
  /* The sizes that a compute shader can ask for. Where it cannot ask, both are the usual one. */
  uint32_t smallest_sub_group, largest_sub_group, most_sub_groups;
  bool chooses_sub_group;
  VkPhysicalDeviceFeatures2 features;
  VkPhysicalDeviceVulkan12Features features12;
  VkPhysicalDeviceVulkan13Features features13;
  VkExtensionProperties *extensions;
  uint32_t extension_count;
} Gpu;

extern Gpu gpu;

/* Fills `gpu` with the stack's device, or ends the probe. */
void find_gpu(void);
bool has_version(uint32_t major, uint32_t minor);
bool has_extension(const char *name);
/* Fills a structure that extends VkPhysicalDeviceProperties2. */
void read_properties(void *structure);

typedef int32_t (*VulkanFunction)();
VulkanFunction vulkan_function(const char *name);
void check_result(int32_t result, const char *function);

/* There are no prototypes, so each argument must already have the width that the function takes. */
#define CALL(name, ...)                                                                                                \
  ({                                                                                                                   \
    static VulkanFunction function;                                                                                    \
    if (!function) function = vulkan_function(#name);                                                                  \
    function(__VA_ARGS__);                                                                                             \
  })
#define CHECKED(name, ...) check_result(CALL(name, __VA_ARGS__), #name)
