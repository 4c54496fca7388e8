/* The only Vulkan driver of a trial whose GPU Vulkan cannot be kept to. $BISECT_ENV_NO_VULKAN says why.
 *
 * Without it the loader would offer another device, such as the processor, whose results would pass for the GPU's.
 */
#include "stand_in.h"

/* Every loader calls this or the next first. */
EXPORT int vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
  untestable("%s", getenv("BISECT_ENV_NO_VULKAN") ?: "this device has no Vulkan driver");
}

EXPORT void *vk_icdGetInstanceProcAddr(void *instance, const char *name) {
  vk_icdNegotiateLoaderICDInterfaceVersion(NULL);
  return NULL;
}
