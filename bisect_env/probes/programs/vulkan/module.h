/* A compute shader as SPIR-V, and what it says of itself. */
#pragma once

#include <stdbool.h>

#include "api.h"

typedef struct {
  const uint32_t *words;
  size_t count;
} Module;

/* A specialisation constant of 32 bits. */
typedef struct {
  uint32_t id, bits;
} Constant;

enum { MOST_BINDINGS = 64 };

typedef struct {
  const char *entry;
  VkDescriptorSetLayoutBinding bindings[MOST_BINDINGS];
  uint32_t binding_count;
  bool has_push_constants;
  uint32_t invocations;          /* in a work-group */
  uint32_t sub_group_operations; /* as VkSubgroupFeatureFlags */
} Interface;

Module read_module(const char *path);
/* By the stack's glslc, for the Vulkan version of the device. */
Module compile_module(const char *path, const char *options);
/* step.comp, for a stack that has no glslc. */
Module step_module(void);

/* A shader that needs anything but buffers in set 0 and push constants is untestable. */
Interface interface_of(Module module, const Constant *constants, size_t constant_count);
