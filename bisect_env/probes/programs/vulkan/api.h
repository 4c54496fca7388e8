/* The part of Vulkan's binary interface that the probes use, so that neither the host nor an image needs its headers.
 *
 * Names are Vulkan's own. Every handle is a pointer, and every enumeration or set of flags has 32 bits. A member whose
 * name begins with `unused` stands for several that no probe reads. A test compares all this with the real headers.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define VULKAN_VERSION(major, minor) ((uint32_t)(major) << 22 | (minor) << 12)

enum {
  VK_STRUCTURE_TYPE_APPLICATION_INFO = 0,
  VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO = 1,
  VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO = 2,
  VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO = 3,
  VK_STRUCTURE_TYPE_SUBMIT_INFO = 4,
  VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO = 5,
  VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO = 12,
  VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO = 16,
  VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO = 18,
  VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO = 29,
  VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO = 30,
  VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO = 32,
  VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO = 33,
  VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO = 34,
  VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET = 35,
  VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO = 39,
  VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO = 40,
  VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO = 42,
  VK_STRUCTURE_TYPE_MEMORY_BARRIER = 46,
  VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO = 1000225001,
  VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR = 1000269003,
  VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR = 1000269004,
  VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR = 1000506001,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2 = 1000059001,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES = 1000094000,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES = 1000225000,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES = 1000196000,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT = 1000212000,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2 = 1000059000,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES = 49,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES = 51,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES = 53,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_4_FEATURES = 55,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR = 1000269000,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR = 1000506000,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_2_FEATURES_NV = 1000593000,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR = 1000141000,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT8_FEATURES_EXT = 1000567000,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT = 1000260000,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_2_FEATURES_EXT = 1000273000,
  VK_ERROR_OUT_OF_HOST_MEMORY = -1,
  VK_ERROR_OUT_OF_DEVICE_MEMORY = -2,
  VK_ERROR_INITIALIZATION_FAILED = -3,
  VK_ERROR_DEVICE_LOST = -4,
  VK_ERROR_FEATURE_NOT_PRESENT = -8,
  VK_ERROR_INCOMPATIBLE_DRIVER = -9,
  VK_ERROR_UNKNOWN = -13,
  VK_PHYSICAL_DEVICE_TYPE_CPU = 4,
  VK_QUEUE_COMPUTE_BIT = 0x2,
  VK_SHADER_STAGE_COMPUTE_BIT = 0x20,
  VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT = 0x2,
  VK_MEMORY_PROPERTY_HOST_COHERENT_BIT = 0x4,
  VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT = 0x10,
  VK_BUFFER_USAGE_STORAGE_BUFFER_BIT = 0x20,
  VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER = 6,
  VK_DESCRIPTOR_TYPE_STORAGE_BUFFER = 7,
  VK_PIPELINE_BIND_POINT_COMPUTE = 1,
  VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR = 0x40,
  VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT = 0x2,
  VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT = 0x800,
  VK_PIPELINE_STAGE_HOST_BIT = 0x4000,
  VK_ACCESS_SHADER_READ_BIT = 0x20,
  VK_ACCESS_SHADER_WRITE_BIT = 0x40,
  VK_ACCESS_HOST_READ_BIT = 0x2000,
  VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_BOOL32_KHR = 0,
  VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_FLOAT64_KHR = 3,
  VK_SUBGROUP_FEATURE_BASIC_BIT = 0x1,
  VK_SUBGROUP_FEATURE_VOTE_BIT = 0x2,
  VK_SUBGROUP_FEATURE_ARITHMETIC_BIT = 0x4,
  VK_SUBGROUP_FEATURE_BALLOT_BIT = 0x8,
  VK_SUBGROUP_FEATURE_SHUFFLE_BIT = 0x10,
  VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT = 0x20,
  VK_COMPONENT_TYPE_BFLOAT16_KHR = 1000141000,
  VK_COMPONENT_TYPE_FLOAT8_E4M3_EXT = 1000491002,
  VK_COMPONENT_TYPE_FLOAT8_E5M2_EXT = 1000491003,
};

#define CHAINED uint32_t sType; void *pNext

/* The instance and the device */
typedef struct {
  CHAINED;
  const char *pApplicationName;
  uint32_t applicationVersion;
  const char *pEngineName;
  uint32_t engineVersion, apiVersion;
} VkApplicationInfo;
typedef struct {
  CHAINED;
  uint32_t flags;
  const VkApplicationInfo *pApplicationInfo;
  uint64_t unused[4];
} VkInstanceCreateInfo;
typedef struct {
  char extensionName[256];
  uint32_t specVersion;
} VkExtensionProperties;
typedef struct {
  uint32_t queueFlags, unused[5];
} VkQueueFamilyProperties;
typedef struct {
  CHAINED;
  uint32_t flags, queueFamilyIndex, queueCount;
  const float *pQueuePriorities;
} VkDeviceQueueCreateInfo;
typedef struct {
  CHAINED;
  uint32_t flags, queueCreateInfoCount;
  const VkDeviceQueueCreateInfo *pQueueCreateInfos;
  uint64_t unused[2];
  uint32_t enabledExtensionCount;
  const char **ppEnabledExtensionNames;
  void *pEnabledFeatures;
} VkDeviceCreateInfo;

/* Properties */
typedef struct {
  uint32_t unused1[7], maxStorageBufferRange, maxPushConstantsSize;
  uint32_t unused2[45], maxComputeSharedMemorySize, maxComputeWorkGroupCount[3], maxComputeWorkGroupInvocations;
  uint32_t maxComputeWorkGroupSize[3];
  uint64_t unused3[32];
} VkPhysicalDeviceLimits;
typedef struct {
  uint32_t apiVersion, driverVersion, vendorID, deviceID, deviceType;
  char deviceName[256], unused1[16];
  VkPhysicalDeviceLimits limits;
  uint32_t unused2[5];
} VkPhysicalDeviceProperties;
typedef struct {
  CHAINED;
  uint32_t driverID;
  char driverName[256], driverInfo[256], unused[4];
} VkPhysicalDeviceDriverProperties;
typedef struct {
  CHAINED;
  uint32_t subgroupSize, supportedStages, supportedOperations, quadOperationsInAllStages;
} VkPhysicalDeviceSubgroupProperties;
typedef struct {
  CHAINED;
  uint32_t minSubgroupSize, maxSubgroupSize, maxComputeWorkgroupSubgroups, requiredSubgroupSizeStages;
} VkPhysicalDeviceSubgroupSizeControlProperties;
typedef struct {
  CHAINED;
  uint32_t pciDomain, pciBus, pciDevice, pciFunction;
} VkPhysicalDevicePCIBusInfoPropertiesEXT;
typedef struct {
  CHAINED;
  uint32_t MSize, NSize, KSize, AType, BType, CType, ResultType, saturatingAccumulation, scope;
} VkCooperativeMatrixPropertiesKHR;

/* Features */
typedef struct {
  uint32_t robustBufferAccess, unused1[38], shaderFloat64, shaderInt64, unused2[14];
} VkPhysicalDeviceFeatures;
typedef struct {
  CHAINED;
  VkPhysicalDeviceFeatures features;
} VkPhysicalDeviceFeatures2;
typedef struct {
  CHAINED;
  uint32_t unused1[7], shaderFloat16, shaderInt8, unused2[25], shaderSubgroupExtendedTypes, unused3[4];
  uint32_t bufferDeviceAddressCaptureReplay, unused4[7];
} VkPhysicalDeviceVulkan12Features;
typedef struct {
  CHAINED;
  uint32_t robustImageAccess, unused1[6], subgroupSizeControl, computeFullSubgroups, unused2[6];
} VkPhysicalDeviceVulkan13Features;

/* Memory */
typedef struct {
  uint32_t propertyFlags, heapIndex;
} VkMemoryType;
typedef struct {
  uint32_t memoryTypeCount;
  VkMemoryType memoryTypes[32];
  uint32_t memoryHeapCount;
  uint64_t unused[32];
} VkPhysicalDeviceMemoryProperties;
typedef struct {
  uint64_t size, alignment;
  uint32_t memoryTypeBits;
} VkMemoryRequirements;
typedef struct {
  CHAINED;
  uint64_t allocationSize;
  uint32_t memoryTypeIndex;
} VkMemoryAllocateInfo;
typedef struct {
  CHAINED;
  uint32_t flags;
  uint64_t size;
  uint32_t usage, unused[5];
} VkBufferCreateInfo;

/* Pipelines */
typedef struct {
  CHAINED;
  uint32_t flags;
  size_t codeSize;
  const uint32_t *pCode;
} VkShaderModuleCreateInfo;
typedef struct {
  uint32_t binding, descriptorType, descriptorCount, stageFlags;
  void *pImmutableSamplers;
} VkDescriptorSetLayoutBinding;
typedef struct {
  CHAINED;
  uint32_t flags, bindingCount;
  const VkDescriptorSetLayoutBinding *pBindings;
} VkDescriptorSetLayoutCreateInfo;
typedef struct {
  uint32_t stageFlags, offset, size;
} VkPushConstantRange;
typedef struct {
  CHAINED;
  uint32_t flags, setLayoutCount;
  void **pSetLayouts;
  uint32_t pushConstantRangeCount;
  const VkPushConstantRange *pPushConstantRanges;
} VkPipelineLayoutCreateInfo;
typedef struct {
  uint32_t constantID, offset;
  size_t size;
} VkSpecializationMapEntry;
typedef struct {
  uint32_t mapEntryCount;
  const VkSpecializationMapEntry *pMapEntries;
  size_t dataSize;
  const void *pData;
} VkSpecializationInfo;
typedef struct {
  CHAINED;
  uint32_t requiredSubgroupSize;
} VkPipelineShaderStageRequiredSubgroupSizeCreateInfo;
typedef struct {
  CHAINED;
  uint32_t flags, stage;
  void *module;
  const char *pName;
  const VkSpecializationInfo *pSpecializationInfo;
} VkPipelineShaderStageCreateInfo;
typedef struct {
  CHAINED;
  uint32_t flags;
  VkPipelineShaderStageCreateInfo stage;
  void *layout, *unused[2];
} VkComputePipelineCreateInfo;
typedef struct {
  CHAINED;
  void *pipeline;
  uint32_t executableIndex;
} VkPipelineExecutableInfoKHR;
typedef struct {
  CHAINED;
  char name[256], description[256];
  uint32_t format;
  uint64_t value;
} VkPipelineExecutableStatisticKHR;

/* Dispatches */
typedef struct {
  uint32_t type, descriptorCount;
} VkDescriptorPoolSize;
typedef struct {
  CHAINED;
  uint32_t flags, maxSets, poolSizeCount;
  const VkDescriptorPoolSize *pPoolSizes;
} VkDescriptorPoolCreateInfo;
typedef struct {
  CHAINED;
  void *descriptorPool;
  uint32_t descriptorSetCount;
  void **pSetLayouts;
} VkDescriptorSetAllocateInfo;
typedef struct {
  void *buffer;
  uint64_t offset, range;
} VkDescriptorBufferInfo;
typedef struct {
  CHAINED;
  void *dstSet;
  uint32_t dstBinding, dstArrayElement, descriptorCount, descriptorType;
  void *pImageInfo;
  const VkDescriptorBufferInfo *pBufferInfo;
  void *pTexelBufferView;
} VkWriteDescriptorSet;
typedef struct {
  CHAINED;
  uint32_t flags, queueFamilyIndex;
} VkCommandPoolCreateInfo;
typedef struct {
  CHAINED;
  void *commandPool;
  uint32_t level, commandBufferCount;
} VkCommandBufferAllocateInfo;
typedef struct {
  CHAINED;
  uint32_t flags;
  void *pInheritanceInfo;
} VkCommandBufferBeginInfo;
typedef struct {
  CHAINED;
  uint32_t srcAccessMask, dstAccessMask;
} VkMemoryBarrier;
typedef struct {
  CHAINED;
  uint64_t unused1[3];
  uint32_t commandBufferCount;
  void **pCommandBuffers;
  uint64_t unused2[2];
} VkSubmitInfo;
