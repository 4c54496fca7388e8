#include "compute.h"

#include <string.h>

#include "../c/outcome.h"

#define STATISTICS "VK_KHR_pipeline_executable_properties"
/* The last work-group of a shader with no bounds check runs past a short buffer, and must not hit anything there. */
enum { SPARE_BYTES = 1 << 16 };

static void *device, *queue, *command_pool;

/* Any structure of features, which is a row of switches. */
typedef struct {
  CHAINED;
  uint32_t switches[64];
} Features;

static void chain(uint32_t structure_type) {
  Features *features = zeroed(1, sizeof *features);
  *features = (Features){structure_type, gpu.features.pNext};
  gpu.features.pNext = features;
}

/* Switches on in `gpu.features` what the device has. Returns how many extensions that takes. */
static uint32_t choose_features(const char **extensions) {
#define FEATURES(name) VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##name
  static const struct {
    const char *extension;
    uint32_t structure_type;
  } optional[] = {
      {STATISTICS, FEATURES(PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR)},
      {"VK_KHR_cooperative_matrix", FEATURES(COOPERATIVE_MATRIX_FEATURES_KHR)},
      {"VK_NV_cooperative_matrix2", FEATURES(COOPERATIVE_MATRIX_2_FEATURES_NV)},
      {"VK_KHR_shader_bfloat16", FEATURES(SHADER_BFLOAT16_FEATURES_KHR)},
      {"VK_EXT_shader_float8", FEATURES(SHADER_FLOAT8_FEATURES_EXT)},
      {"VK_EXT_shader_atomic_float", FEATURES(SHADER_ATOMIC_FLOAT_FEATURES_EXT)},
      {"VK_EXT_shader_atomic_float2", FEATURES(SHADER_ATOMIC_FLOAT_2_FEATURES_EXT)},
  };
  uint32_t count = 0;
  for (size_t i = 0; i < LENGTH(optional); i++) {
    if (!has_extension(optional[i].extension)) continue;
    extensions[count++] = optional[i].extension;
    chain(optional[i].structure_type);
  }
  chain(FEATURES(VULKAN_1_1_FEATURES));
  if (has_version(1, 4)) chain(FEATURES(VULKAN_1_4_FEATURES));
  CALL(vkGetPhysicalDeviceFeatures2, gpu.handle, &gpu.features);
  /* These change the code or the allocations of a program that never asked for them. */
  gpu.features.features.robustBufferAccess = false;
  gpu.features12.bufferDeviceAddressCaptureReplay = false;
  gpu.features13.robustImageAccess = false;
  return count;
}

static uint32_t compute_family(void) {
  VkQueueFamilyProperties families[32];
  uint32_t count = LENGTH(families);
  CALL(vkGetPhysicalDeviceQueueFamilyProperties, gpu.handle, &count, families);
  for (uint32_t i = 0; i < count; i++)
    if (families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) return i;
  finish(UNTESTABLE, "the device has no queue for compute shaders");
}

void open_gpu(void) {
  find_gpu();
  if (!has_version(1, 2)) finish(UNTESTABLE, "this probe needs Vulkan 1.2, which the device lacks");
  const uint32_t family = compute_family();
  const float priority = 1;
  const char *extensions[16];
  const VkDeviceQueueCreateInfo queues = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueFamilyIndex = family,
                                          .queueCount = 1, .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &gpu.features,
                                   .queueCreateInfoCount = 1, .pQueueCreateInfos = &queues,
                                   .enabledExtensionCount = choose_features(extensions),
                                   .ppEnabledExtensionNames = extensions};
  CHECKED(vkCreateDevice, gpu.handle, &info, NULL, &device);
  CALL(vkGetDeviceQueue, device, family, 0, &queue);
  const VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = family};
  CHECKED(vkCreateCommandPool, device, &pool, NULL, &command_pool);
}

static uint32_t mappable_memory_type(uint32_t allowed) {
  const uint32_t wanted = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  VkPhysicalDeviceMemoryProperties memory;
  CALL(vkGetPhysicalDeviceMemoryProperties, gpu.handle, &memory);
  for (uint32_t i = 0; i < memory.memoryTypeCount; i++)
    if (allowed >> i & 1 && (memory.memoryTypes[i].propertyFlags & wanted) == wanted) return i;
  finish(ERROR, "error: the device has no memory that the host can map");
}

Buffer make_buffer(size_t size) {
  if (size > gpu.properties.limits.maxStorageBufferRange)
    finish(UNTESTABLE, "the device has no buffers of %zu bytes", size);
  Buffer buffer = {.size = size};
  const VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = size + SPARE_BYTES,
                                   .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT};
  CHECKED(vkCreateBuffer, device, &info, NULL, &buffer.handle);
  VkMemoryRequirements needs;
  CALL(vkGetBufferMemoryRequirements, device, buffer.handle, &needs);
  const VkMemoryAllocateInfo allocation = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = needs.size,
                                           .memoryTypeIndex = mappable_memory_type(needs.memoryTypeBits)};
  void *memory = NULL;
  CHECKED(vkAllocateMemory, device, &allocation, NULL, &memory);
  CHECKED(vkBindBufferMemory, device, buffer.handle, memory, UINT64_C(0));
  CHECKED(vkMapMemory, device, memory, UINT64_C(0), needs.size, 0, &buffer.data);
  memset(buffer.data, 0, info.size);
  return buffer;
}

static void make_layout(Pipeline *pipeline) {
  const Interface *interface = &pipeline->interface;
  const VkDescriptorSetLayoutCreateInfo set = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                               .bindingCount = interface->binding_count,
                                               .pBindings = interface->bindings};
  CHECKED(vkCreateDescriptorSetLayout, device, &set, NULL, &pipeline->set_layout);
  const VkPushConstantRange range = {VK_SHADER_STAGE_COMPUTE_BIT, 0, gpu.properties.limits.maxPushConstantsSize};
  const VkPipelineLayoutCreateInfo info = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                           .setLayoutCount = 1, .pSetLayouts = &pipeline->set_layout,
                                           .pushConstantRangeCount = interface->has_push_constants,
                                           .pPushConstantRanges = &range};
  CHECKED(vkCreatePipelineLayout, device, &info, NULL, &pipeline->layout);
}

static VkSpecializationInfo specialisation(const Constant *constants, size_t count) {
  VkSpecializationMapEntry *entries = zeroed(count, sizeof *entries);
  for (size_t i = 0; i < count; i++)
    entries[i] = (VkSpecializationMapEntry){constants[i].id, i * sizeof(Constant) + offsetof(Constant, bits), 4};
  return (VkSpecializationInfo){count, entries, count * sizeof(Constant), constants};
}

/* What a driver does beyond its limits is undefined, and would pass for its bug. */
static void check_limits(const Interface *interface, uint32_t sub_group_size) {
  if (interface->invocations > gpu.properties.limits.maxComputeWorkGroupInvocations)
    finish(UNTESTABLE, "the device has no work-groups of %u invocations", interface->invocations);
  if (sub_group_size && (sub_group_size < gpu.smallest_sub_group || sub_group_size > gpu.largest_sub_group))
    finish(UNTESTABLE, "the device has no sub-group size %u", sub_group_size);
}

Pipeline make_pipeline(Module module, PipelineOptions options) {
  Pipeline pipeline = {.interface = interface_of(module, options.constants, options.constant_count)};
  check_limits(&pipeline.interface, options.sub_group_size);
  make_layout(&pipeline);
  const VkSpecializationInfo constants = specialisation(options.constants, options.constant_count);
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size = {
      VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, NULL, options.sub_group_size};
  VkComputePipelineCreateInfo info = {
      VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO, .layout = pipeline.layout,
      .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .pName = pipeline.interface.entry, .pSpecializationInfo = &constants}};
  if (options.statistics && has_extension(STATISTICS)) info.flags = VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR;
  if (options.sub_group_size && gpu.chooses_sub_group) info.stage.pNext = &size;
  if (options.full_sub_groups && gpu.features13.computeFullSubgroups)
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;

  const VkShaderModuleCreateInfo code = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = 4 * module.count,
                                         .pCode = module.words};
  CHECKED(vkCreateShaderModule, device, &code, NULL, &info.stage.module);
  CHECKED(vkCreateComputePipelines, device, NULL, 1, &info, NULL, &pipeline.handle);
  return pipeline;
}

VkPipelineExecutableStatisticKHR *statistics_of(const Pipeline *pipeline, uint32_t *count) {
  *count = 0;
  if (!has_extension(STATISTICS)) return NULL;
  const VkPipelineExecutableInfoKHR first = {VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR,
                                             .pipeline = pipeline->handle};
  CHECKED(vkGetPipelineExecutableStatisticsKHR, device, &first, count, NULL);
  VkPipelineExecutableStatisticKHR *statistics = zeroed(*count, sizeof *statistics);
  for (uint32_t i = 0; i < *count; i++) statistics[i].sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR;
  CHECKED(vkGetPipelineExecutableStatisticsKHR, device, &first, count, statistics);
  return statistics;
}

void bind_buffers(Pipeline *pipeline, const Buffer *buffers, size_t count) {
  const VkDescriptorPoolSize sizes[] = {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, MOST_BINDINGS},
                                        {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, MOST_BINDINGS}};
  const VkDescriptorPoolCreateInfo pool = {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1,
                                           .poolSizeCount = LENGTH(sizes), .pPoolSizes = sizes};
  VkDescriptorSetAllocateInfo set = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, .descriptorSetCount = 1,
                                     .pSetLayouts = &pipeline->set_layout};
  CHECKED(vkCreateDescriptorPool, device, &pool, NULL, &set.descriptorPool);
  CHECKED(vkAllocateDescriptorSets, device, &set, &pipeline->set);
  for (uint32_t i = 0; i < pipeline->interface.binding_count; i++) {
    const VkDescriptorSetLayoutBinding *slot = &pipeline->interface.bindings[i];
    if (slot->binding >= count) finish(UNTESTABLE, "args lists no buffer for the shader's binding %u", slot->binding);
    const VkDescriptorBufferInfo buffer = {buffers[slot->binding].handle, 0, buffers[slot->binding].size};
    const VkWriteDescriptorSet write = {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, .dstSet = pipeline->set,
                                        .dstBinding = slot->binding, .descriptorCount = 1,
                                        .descriptorType = slot->descriptorType, .pBufferInfo = &buffer};
    CALL(vkUpdateDescriptorSets, device, 1, &write, 0, NULL);
  }
}

void *begin_commands(void) {
  const VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                            .commandPool = command_pool, .commandBufferCount = 1};
  const VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  void *commands = NULL;
  CHECKED(vkAllocateCommandBuffers, device, &info, &commands);
  CHECKED(vkBeginCommandBuffer, commands, &begin);
  return commands;
}

void add_dispatch(void *commands, const Pipeline *pipeline, const void *push, size_t push_size,
                  const uint32_t groups[3]) {
  for (int axis = 0; axis < 3; axis++)
    if (groups[axis] > gpu.properties.limits.maxComputeWorkGroupCount[axis])
      finish(UNTESTABLE, "the device takes no dispatch of %u work-groups in one dimension", groups[axis]);
  CALL(vkCmdBindPipeline, commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->handle);
  CALL(vkCmdBindDescriptorSets, commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->layout, 0, 1,
       &pipeline->set, 0, NULL);
  if (pipeline->interface.has_push_constants)
    CALL(vkCmdPushConstants, commands, pipeline->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, (uint32_t)push_size, push);
  CALL(vkCmdDispatch, commands, groups[0], groups[1], groups[2]);
  const VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_SHADER_WRITE_BIT,
                                   VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_HOST_READ_BIT};
  CALL(vkCmdPipelineBarrier, commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
       VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0, NULL, 0, NULL);
}

void end_commands(void *commands) { CHECKED(vkEndCommandBuffer, commands); }

void submit_and_wait(void *commands) {
  const VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
  CHECKED(vkQueueSubmit, queue, 1, &info, NULL);
  CHECKED(vkQueueWaitIdle, queue);
}
