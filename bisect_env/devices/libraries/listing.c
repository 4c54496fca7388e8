/* Mesa finds GPUs through libdrm, which reads sysfs. These functions of libdrm list the virtual GPU alone instead. */
#include "kernel_driver.h"

#include <dlfcn.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

enum { RENDER_NODE = 2, PCI_BUS = 0, DRM_MAJOR = 226, FIRST_RENDER_MINOR = 128 };
enum { INTEL = 0x8086, AMD = 0x1002 };

/* With the layouts of xf86drm.h. */
struct pci_address {
  uint16_t domain;
  uint8_t bus, slot, function;
};
struct pci_identity {
  uint16_t vendor, device, board_vendor, board;
  uint8_t revision;
};
struct device {
  const char **nodes;
  int available_nodes, bus;
  struct pci_address *address;
  struct pci_identity *identity;
};

static struct pci_identity identity; /* zero until it is asked for */

bool serves_mesa(void) { return identity.vendor; }

static struct device *virtual_device(void) {
  static const char *nodes[] = {"", "", NODE};
  static struct pci_address address = {.bus = 3};
  static struct device device = {nodes, 1 << RENDER_NODE, PCI_BUS, &address, &identity};
  take_lock();
  if (!identity.vendor) {
    identify();
    uint16_t vendor = plays("amdgpu") ? AMD : INTEL;
    identity = (struct pci_identity){vendor, gpu.pci_id, vendor, 0, gpu.revision};
  }
  release_lock();
  return &device;
}

EXPORT int drmGetDevices2(uint32_t flags, struct device **devices, int room) {
  if (devices && room < 1) return 0;
  if (devices) devices[0] = virtual_device();
  return 1;
}

EXPORT int drmGetDevice2(int descriptor, uint32_t flags, struct device **device) {
  if (!memory_is_node(descriptor)) return -EINVAL;
  *device = virtual_device();
  return 0;
}

EXPORT int drmGetDeviceFromDevId(dev_t numbers, uint32_t flags, struct device **device) {
  if (numbers != makedev(DRM_MAJOR, FIRST_RENDER_MINOR)) return -ENODEV;
  *device = virtual_device();
  return 0;
}

EXPORT void drmFreeDevice(struct device **device) {
  if (device) *device = NULL;
}

EXPORT void drmFreeDevices(struct device **devices, int count) {}

/* RADV gives up on a node whose numbers it cannot learn. Any character device lends the other fields. */
EXPORT int stat64(const char *path, struct stat64 *status) {
  static int (*next)(const char *, struct stat64 *);
  if (!next) next = dlsym(RTLD_NEXT, "stat64");
  if (!is_path(path, NODE)) return next(path, status);
  int result = next("/dev/null", status);
  status->st_rdev = makedev(DRM_MAJOR, FIRST_RENDER_MINOR);
  return result;
}
