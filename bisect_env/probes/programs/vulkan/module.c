#include "module.h"

#include <string.h>

#include "../c/outcome.h"
#include "../c/tools.h"
#include "device.h"
#include "spirv.h"

/* read_module has checked that the lengths add up. */
#define EACH_INSTRUCTION(it, module)                                                                                   \
  for (const uint32_t *it = (module).words + HEADER_WORDS; it < (module).words + (module).count; it += *it >> 16)

static uint32_t operation(const uint32_t *instruction) { return *instruction & 0xffff; }

/* 0 past the instruction's end. */
static uint32_t operand(const uint32_t *instruction, uint32_t index) {
  return index + 1 < *instruction >> 16 ? instruction[index + 1] : 0;
}

Module read_module(const char *path) {
  size_t size, at = HEADER_WORDS;
  const uint32_t *words = (const uint32_t *)read_file(path, &size);
  const Module module = {words, size / 4};
  while (at < module.count && words[at] >> 16) at += words[at] >> 16;
  if (size % 4 || at != module.count || words[0] != SPIRV_MAGIC) finish(UNTESTABLE, "%s is not whole SPIR-V", path);
  if (words[1] >= 0x10600 && !has_version(1, 3))
    finish(UNTESTABLE, "SPIR-V 1.6 needs Vulkan 1.3, which the device lacks");
  return module;
}

Module compile_module(const char *path, const char *options) {
  const char *output = temporary("shader.spv");
  if (!run_glslc(path, has_version(1, 3) ? "vulkan1.3" : "vulkan1.2", options, output))
    finish(ERROR, "error: glslc does not compile the shader");
  return read_module(output);
}

/* The first instruction of a kind that has `value` as the operand at `index`, or NULL. */
static const uint32_t *find(Module module, uint32_t wanted, uint32_t index, uint32_t value) {
  EACH_INSTRUCTION(it, module)
    if (operation(it) == wanted && operand(it, index) == value) return it;
  return NULL;
}

static const uint32_t *decoration(Module module, uint32_t id, uint32_t wanted) {
  EACH_INSTRUCTION(it, module)
    if (operation(it) == OP_DECORATE && operand(it, 0) == id && operand(it, 1) == wanted) return it;
  return NULL;
}

/* 0 for one that is computed from others. */
static uint32_t value_of(Module module, uint32_t id, const Constant *constants, size_t count) {
  const uint32_t *specialised = decoration(module, id, SPEC_ID);
  for (size_t i = 0; specialised && i < count; i++)
    if (constants[i].id == operand(specialised, 2)) return constants[i].bits;
  const uint32_t *constant = find(module, OP_CONSTANT, 1, id) ?: find(module, OP_SPEC_CONSTANT, 1, id);
  return constant ? operand(constant, 2) : 0;
}

/* The instruction whose operands 2 to 4 give the work-group's size. The built-in constant overrides the mode. */
static const uint32_t *work_group_size(Module module) {
  EACH_INSTRUCTION(it, module) {
    if (operation(it) != OP_DECORATE || operand(it, 1) != BUILT_IN || operand(it, 2) != WORKGROUP_SIZE) continue;
    const uint32_t id = operand(it, 0);
    return find(module, OP_CONSTANT_COMPOSITE, 1, id) ?: find(module, OP_SPEC_CONSTANT_COMPOSITE, 1, id);
  }
  return find(module, OP_EXECUTION_MODE_ID, 1, LOCAL_SIZE_ID) ?: find(module, OP_EXECUTION_MODE, 1, LOCAL_SIZE);
}

static uint32_t invocations(Module module, const Constant *constants, size_t count) {
  const uint32_t *size = work_group_size(module);
  if (!size) return 0;
  uint32_t product = 1;
  for (uint32_t index = 2; index <= 4; index++) {
    const uint32_t given = operand(size, index);
    product *= operation(size) == OP_EXECUTION_MODE ? given : value_of(module, given, constants, count);
  }
  return product;
}

static void add_variable(Interface *interface, Module module, const uint32_t *declared) {
  const uint32_t id = operand(declared, 1), storage = operand(declared, 2);
  interface->has_push_constants |= storage == PUSH_CONSTANT;
  if (storage != UNIFORM_CONSTANT && storage != UNIFORM && storage != STORAGE_BUFFER) return;
  const uint32_t *binding = decoration(module, id, BINDING), *set = decoration(module, id, DESCRIPTOR_SET);
  const uint32_t *pointer = find(module, OP_TYPE_POINTER, 0, operand(declared, 0));
  if (!binding || !pointer || (set && operand(set, 2)) || !find(module, OP_TYPE_STRUCT, 0, operand(pointer, 2)))
    finish(UNTESTABLE, "the shader needs something other than single buffers in set 0");

  const uint32_t number = operand(binding, 2);
  for (uint32_t i = 0; i < interface->binding_count; i++)
    if (interface->bindings[i].binding == number) return; /* the same buffer, seen as another type */
  if (interface->binding_count == MOST_BINDINGS) finish(UNTESTABLE, "the shader has over %d buffers", MOST_BINDINGS);
  const bool is_storage = storage == STORAGE_BUFFER || decoration(module, operand(pointer, 2), BUFFER_BLOCK);
  const uint32_t type = is_storage ? VK_DESCRIPTOR_TYPE_STORAGE_BUFFER : VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER;
  interface->bindings[interface->binding_count++] =
      (VkDescriptorSetLayoutBinding){number, type, 1, VK_SHADER_STAGE_COMPUTE_BIT};
}

Interface interface_of(Module module, const Constant *constants, size_t constant_count) {
  const uint32_t *entry = find(module, OP_ENTRY_POINT, 0, GL_COMPUTE);
  if (!entry || *entry >> 16 < 4) finish(UNTESTABLE, "the file holds no compute shader for Vulkan");
  Interface interface = {(const char *)(entry + 3), .invocations = invocations(module, constants, constant_count)};
  EACH_INSTRUCTION(it, module) {
    if (operation(it) == OP_VARIABLE) add_variable(&interface, module, it);
    /* These capabilities are in the order of Vulkan's flags. */
    if (operation(it) == OP_CAPABILITY && operand(it, 0) >= FIRST_OF_SUB_GROUPS && operand(it, 0) <= LAST_OF_SUB_GROUPS)
      interface.sub_group_operations |= 1u << (operand(it, 0) - FIRST_OF_SUB_GROUPS);
  }
  return interface;
}
