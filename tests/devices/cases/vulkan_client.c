/* vulkan_client WORK [WAIT]: opens the first device, makes a buffer and a pipeline, and prints the buffer.
 *
 * WORK is name, nothing or timeline; or dispatch, fill or copy, which take a WAIT of idle, timeout or never.
 * It exits with 0 whatever the buffer holds.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define INFO(name, type, ...) &(Vk##name){.sType = VK_STRUCTURE_TYPE_##type, __VA_ARGS__}
#define CHECK(call) ((call) == VK_SUCCESS ? 0 : (puts("failed: " #call), exit(1), 0))

/* A compute shader that does nothing. */
static const uint32_t shader_code[] = {
    0x07230203, 0x00010000, 0, 5, 0,             /* header */
    0x00020011, 1, 0x0003000e, 0, 1,             /* capability and memory model */
    0x0005000f, 5, 1, 0x6e69616d, 0,             /* entry point "main" */
    0x00060010, 1, 17, 1, 1, 1,                  /* local size */
    0x00020013, 2, 0x00030021, 3, 2,             /* types */
    0x00050036, 2, 1, 0, 3, 0x000200f8, 4, 0x000100fd, 0x00010038, /* the function */
};

static VkPhysicalDevice physical;
static VkDevice device;
static VkQueue queue;
static VkBuffer buffer;
static VkPipeline pipeline;

static void open_device(void) {
  VkPhysicalDeviceVulkan12Features features = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  features.timelineSemaphore = VK_TRUE;
  VkDeviceQueueCreateInfo *queues =
      INFO(DeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &(float){1});
  CHECK(vkCreateDevice(
      physical,
      INFO(DeviceCreateInfo, DEVICE_CREATE_INFO, &features, .queueCreateInfoCount = 1, .pQueueCreateInfos = queues),
      NULL, &device));
  vkGetDeviceQueue(device, 0, 0, &queue);
}

static uint32_t *make_buffer(VkDeviceMemory *memory) {
  VkBufferUsageFlags usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
  CHECK(vkCreateBuffer(device, INFO(BufferCreateInfo, BUFFER_CREATE_INFO, .size = 64, .usage = usage), NULL, &buffer));
  VkMemoryRequirements needs;
  VkPhysicalDeviceMemoryProperties offered;
  vkGetBufferMemoryRequirements(device, buffer, &needs);
  vkGetPhysicalDeviceMemoryProperties(physical, &offered);
  uint32_t type = 0, *words;
  while (!(needs.memoryTypeBits >> type & 1) ||
         !(offered.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
    type++;
  CHECK(vkAllocateMemory(device, INFO(MemoryAllocateInfo, MEMORY_ALLOCATE_INFO, NULL, needs.size, type), NULL, memory));
  CHECK(vkBindBufferMemory(device, buffer, *memory, 0));
  CHECK(vkMapMemory(device, *memory, 0, VK_WHOLE_SIZE, 0, (void **)&words));
  return words;
}

static void make_pipeline(void) {
  VkShaderModule shader;
  VkPipelineLayout layout;
  CHECK(vkCreateShaderModule(
      device, INFO(ShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO, NULL, 0, sizeof shader_code, shader_code), NULL,
      &shader));
  CHECK(vkCreatePipelineLayout(device, INFO(PipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO), NULL, &layout));
  VkComputePipelineCreateInfo *info = INFO(ComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO, .layout = layout);
  info->stage = *INFO(PipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO, NULL, 0,
                      VK_SHADER_STAGE_COMPUTE_BIT, shader, "main");
  CHECK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, info, NULL, &pipeline));
}

/* A wait must time out before the semaphore is signalled, and succeed after. */
static void use_timeline(void) {
  VkSemaphore semaphore;
  VkSemaphoreTypeCreateInfo *type =
      INFO(SemaphoreTypeCreateInfo, SEMAPHORE_TYPE_CREATE_INFO, NULL, VK_SEMAPHORE_TYPE_TIMELINE, 1);
  CHECK(vkCreateSemaphore(device, INFO(SemaphoreCreateInfo, SEMAPHORE_CREATE_INFO, type), NULL, &semaphore));
  VkSemaphoreWaitInfo *wait = INFO(SemaphoreWaitInfo, SEMAPHORE_WAIT_INFO, NULL, 0, 1, &semaphore, &(uint64_t){5});
  CHECK(vkWaitSemaphores(device, wait, 1000000) != VK_TIMEOUT);
  CHECK(vkSignalSemaphore(device, INFO(SemaphoreSignalInfo, SEMAPHORE_SIGNAL_INFO, NULL, semaphore, 5)));
  CHECK(vkWaitSemaphores(device, wait, 1000000));
}

static void submit(const char *work, const char *wait) {
  VkCommandPool pool;
  VkCommandBuffer commands;
  VkFence fence = VK_NULL_HANDLE;
  CHECK(vkCreateCommandPool(device, INFO(CommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO), NULL, &pool));
  CHECK(vkAllocateCommandBuffers(
      device, INFO(CommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO, NULL, pool, 0, 1), &commands));
  CHECK(vkBeginCommandBuffer(commands, INFO(CommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO)));
  if (!strcmp(work, "fill")) vkCmdFillBuffer(commands, buffer, 0, 4, 9);
  if (!strcmp(work, "copy")) vkCmdCopyBuffer(commands, buffer, buffer, 1, &(VkBufferCopy){4, 0, 4});
  if (!strcmp(work, "dispatch")) {
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdDispatch(commands, 1, 1, 1);
  }
  CHECK(vkEndCommandBuffer(commands));
  if (!strcmp(wait, "timeout")) CHECK(vkCreateFence(device, INFO(FenceCreateInfo, FENCE_CREATE_INFO), NULL, &fence));
  CHECK(vkQueueSubmit(queue, 1, INFO(SubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands),
                      fence));
  if (fence) vkWaitForFences(device, 1, &fence, VK_TRUE, 1000000);
  if (!strcmp(wait, "idle")) vkQueueWaitIdle(queue);
}

int main(int count, char **arguments) {
  const char *work = arguments[1];
  VkInstance instance;
  VkApplicationInfo *application = INFO(ApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_2);
  CHECK(vkCreateInstance(INFO(InstanceCreateInfo, INSTANCE_CREATE_INFO, NULL, 0, application), NULL, &instance));
  CHECK(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical));
  VkPhysicalDeviceProperties properties;
  vkGetPhysicalDeviceProperties(physical, &properties);
  printf("%#x %s\n", properties.deviceID, properties.deviceName);
  if (!strcmp(work, "name")) return 0;

  VkDeviceMemory memory;
  open_device();
  uint32_t *words = make_buffer(&memory);
  words[0] = 7;
  make_pipeline();
  if (!strcmp(work, "timeline")) use_timeline();
  if (count > 2) submit(work, arguments[2]);
  printf("the buffer holds %u\n", words[0]);
  if (count > 2) return 0;

  CHECK(vkDeviceWaitIdle(device));
  vkDestroyPipeline(device, pipeline, NULL);
  vkDestroyBuffer(device, buffer, NULL);
  vkFreeMemory(device, memory, NULL);
  vkDestroyDevice(device, NULL);
  vkDestroyInstance(instance, NULL);
}
