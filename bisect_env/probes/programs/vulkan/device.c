#include "device.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "../c/outcome.h"

Gpu gpu;
static void *instance;
static VulkanFunction (*find_function)(void *, const char *);

VulkanFunction vulkan_function(const char *name) {
  const VulkanFunction found = find_function(instance, name);
  if (!found) finish(UNTESTABLE, "this Vulkan loader has no %s", name);
  return found;
}

static const char *result_name(int32_t result) {
#define NAMED(error) case error: return #error
  switch (result) {
    NAMED(VK_ERROR_OUT_OF_HOST_MEMORY);
    NAMED(VK_ERROR_OUT_OF_DEVICE_MEMORY);
    NAMED(VK_ERROR_INITIALIZATION_FAILED);
    NAMED(VK_ERROR_DEVICE_LOST);
    NAMED(VK_ERROR_FEATURE_NOT_PRESENT);
    NAMED(VK_ERROR_INCOMPATIBLE_DRIVER);
    NAMED(VK_ERROR_UNKNOWN);
  default: return text("VkResult %d", result);
  }
}

void check_result(int32_t result, const char *function) {
  if (result < 0) finish(ERROR, "error: %s: %s", function, result_name(result));
}

bool has_version(uint32_t major, uint32_t minor) { return gpu.properties.apiVersion >= VULKAN_VERSION(major, minor); }

bool has_extension(const char *name) {
  for (uint32_t i = 0; i < gpu.extension_count; i++)
    if (!strcmp(gpu.extensions[i].extensionName, name)) return true;
  return false;
}

void read_properties(void *structure) {
  struct {
    CHAINED;
    VkPhysicalDeviceProperties properties;
  } all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, structure};
  CALL(vkGetPhysicalDeviceProperties2, gpu.handle, &all);
}

static void open_instance(void) {
  setenv("VK_LOADER_DEBUG", "error", false); /* or the loader does not say why a driver did not load */
  void *loader = dlopen("libvulkan.so.1", RTLD_NOW);
  if (!loader) finish(ERROR, "error while loading shared libraries: %s", dlerror());
  find_function = dlsym(loader, "vkGetInstanceProcAddr");
  if (!find_function) finish(ERROR, "symbol lookup error: %s", dlerror());
  const VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VULKAN_VERSION(1, 4)};
  const VkInstanceCreateInfo info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  void *made = NULL;
  const int32_t result = CALL(vkCreateInstance, &info, NULL, &made);
  if (result) finish(NO_DEVICE, "no Vulkan driver starts: %s", result_name(result));
  instance = made;
}

static void look_at(void *handle) {
  gpu = (Gpu){handle};
  CALL(vkGetPhysicalDeviceProperties, handle, &gpu.properties);
  CHECKED(vkEnumerateDeviceExtensionProperties, handle, NULL, &gpu.extension_count, NULL);
  gpu.extensions = zeroed(gpu.extension_count, sizeof *gpu.extensions);
  CHECKED(vkEnumerateDeviceExtensionProperties, handle, NULL, &gpu.extension_count, gpu.extensions);
}

static bool is_at(const char *address) {
  VkPhysicalDevicePCIBusInfoPropertiesEXT bus = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT};
  if (!has_extension("VK_EXT_pci_bus_info")) return false;
  read_properties(&bus);
  const char *own = text("%04x:%02x:%02x.%x", bus.pciDomain, bus.pciBus, bus.pciDevice, bus.pciFunction);
  return !strncmp(address, own, strlen(own));
}

enum Fit { OTHER_DEVICE, POSSIBLE, LIKELY, CERTAIN };

/* Neither a CPU device nor another model of GPU may take the place of a GPU that has gone missing. */
static enum Fit fit(void) {
  const char *wanted = variable("BISECT_ENV_DEVICE");
  const bool is_cpu = gpu.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  if (!*wanted || !strcmp(wanted, "none")) return is_cpu ? POSSIBLE : LIKELY;
  if (!strcmp(wanted, "cpu")) return is_cpu ? CERTAIN : OTHER_DEVICE;
  if (is_cpu) return OTHER_DEVICE;
  if (is_at(wanted)) return CERTAIN;
  /* A sandbox may number the bus anew, so the model counts too. */
  const unsigned long pci_id = strtoul(variable("BISECT_ENV_PCI_ID"), NULL, 16);
  if (pci_id == gpu.properties.deviceID) return LIKELY;
  return pci_id && strncmp(wanted, "virtual:", strlen("virtual:")) ? OTHER_DEVICE : POSSIBLE;
}

static void *best_fit(void) {
  void *handles[64], *best = NULL;
  uint32_t count = LENGTH(handles);
  const int32_t result = CALL(vkEnumeratePhysicalDevices, instance, &count, handles);
  if (result < 0) finish(NO_DEVICE, "the Vulkan driver finds none: %s", result_name(result));
  enum Fit most = OTHER_DEVICE;
  const char *names = "";
  for (uint32_t i = 0; i < count; i++) {
    look_at(handles[i]);
    names = text("%s%s %s", names, i ? "," : "", gpu.properties.deviceName);
    const enum Fit found = fit();
    if (found > most) {
      most = found;
      best = handles[i];
    }
  }
  if (!best) finish(NO_DEVICE, "Vulkan offers %s%s", count ? "only" : "none", names);
  return best;
}

static void read_features(void) {
  gpu.features.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
  gpu.features12.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES;
  gpu.features13.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES;
  if (has_version(1, 2)) gpu.features.pNext = &gpu.features12;
  if (has_version(1, 3)) gpu.features12.pNext = &gpu.features13;
  CALL(vkGetPhysicalDeviceFeatures2, gpu.handle, &gpu.features);
}

static void read_sub_groups(void) {
  VkPhysicalDeviceSubgroupSizeControlProperties control = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
  gpu.sub_groups.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES;
  read_properties(&gpu.sub_groups);
  if (gpu.features13.subgroupSizeControl) read_properties(&control);
  gpu.chooses_sub_group = control.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT && control.minSubgroupSize;
  gpu.smallest_sub_group = gpu.chooses_sub_group ? control.minSubgroupSize : gpu.sub_groups.subgroupSize;
  gpu.largest_sub_group = gpu.chooses_sub_group ? control.maxSubgroupSize : gpu.sub_groups.subgroupSize;
  gpu.most_sub_groups = control.maxComputeWorkgroupSubgroups;
}

void find_gpu(void) {
  open_instance();
  look_at(best_fit());
  say("device: %s", gpu.properties.deviceName);
  if (!has_version(1, 1)) finish(UNTESTABLE, "the device has only Vulkan 1.0");
  gpu.driver.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES;
  if (has_version(1, 2) || has_extension("VK_KHR_driver_properties")) read_properties(&gpu.driver);
  read_features();
  read_sub_groups();
}
