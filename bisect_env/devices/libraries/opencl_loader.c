/* libOpenCL.so.1 for stacks that have an OpenCL driver and no loader: neither libsycl nor compute-runtime brings one.
 *
 * It loads the drivers that the .icd files in $OCL_ICD_VENDORS name, and hands each call to the driver of its object.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "opencl.h"

enum { MAX_PLATFORMS = 32, CL_CONTEXT_PLATFORM = 0x1084 };

/* No OpenCL call takes more than 14 arguments, and all are integers or pointers, so one signature passes them on. */
typedef intptr_t word;
#define PARAMETERS \
  word a1, word a2, word a3, word a4, word a5, word a6, word a7, word a8, word a9, word a10, word a11, word a12, \
      word a13, word a14
#define ARGUMENTS a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14
#define PASS(handle, slot) ((word(*)(PARAMETERS))((struct object *)(handle))->dispatch[slot])(ARGUMENTS)

static struct object *platforms[MAX_PLATFORMS];
static uint32_t platform_count;

static void load_driver(const char *icd_file) {
  char library[PATH_MAX] = "";
  FILE *file = fopen(icd_file, "re");
  if (!file) return;
  if (fgets(library, sizeof library, file)) library[strcspn(library, "\r\n")] = 0;
  fclose(file);

  void *driver = library[0] ? dlopen(library, RTLD_LAZY) : NULL;
  void *(*look_up)(const char *) = driver ? dlsym(driver, "clGetExtensionFunctionAddress") : NULL;
  int32_t (*list)(uint32_t, struct object **, uint32_t *) = look_up ? look_up("clIcdGetPlatformIDsKHR") : NULL;
  uint32_t room = MAX_PLATFORMS - platform_count, found = 0;
  if (list && room && list(room, platforms + platform_count, &found) == CL_SUCCESS)
    platform_count += found < room ? found : room;
}

static int is_icd(const struct dirent *entry) {
  const char *suffix = strrchr(entry->d_name, '.');
  return suffix && !strcmp(suffix, ".icd");
}

static void load_drivers(void) {
  const char *folder = getenv("OCL_ICD_VENDORS") ?: "/etc/OpenCL/vendors";
  struct dirent **entries;
  int count = scandir(folder, &entries, is_icd, alphasort);
  if (count < 0) return;
  for (int i = 0; i < count; i++) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, entries[i]->d_name);
    load_driver(path);
    free(entries[i]);
  }
  free(entries);
}

static struct object *first_platform(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_drivers);
  return platforms[0];
}

static word make_nothing(word error) {
  if (error) *(int32_t *)error = CL_INVALID_VALUE;
  return 0;
}

int32_t pass_clGetPlatformIDs(uint32_t room, struct object **out, uint32_t *count) {
  first_platform();
  if (count) *count = platform_count;
  for (uint32_t i = 0; out && i < room && i < platform_count; i++) out[i] = platforms[i];
  return platform_count ? CL_SUCCESS : CL_PLATFORM_NOT_FOUND_KHR;
}

word pass_clCreateContext(PARAMETERS) {
  struct object **devices = (struct object **)a3;
  return (uint32_t)a2 && devices && devices[0] ? PASS(devices[0], SLOT_clCreateContext) : make_nothing(a6);
}

word pass_clCreateContextFromType(PARAMETERS) {
  struct object *platform = first_platform();
  for (const word *property = (const word *)a1; property && property[0]; property += 2)
    if (property[0] == CL_CONTEXT_PLATFORM) platform = (struct object *)property[1];
  return platform ? PASS(platform, SLOT_clCreateContextFromType) : make_nothing(a5);
}

word pass_clWaitForEvents(PARAMETERS) {
  struct object **events = (struct object **)a2;
  return (uint32_t)a1 && events && events[0] ? PASS(events[0], SLOT_clWaitForEvents) : CL_INVALID_VALUE;
}

word pass_clGetExtensionFunctionAddress(PARAMETERS) {
  return first_platform() ? PASS(platforms[0], SLOT_clGetExtensionFunctionAddress) : 0;
}

int32_t pass_clUnloadCompiler(void) { return CL_SUCCESS; }

/* These two take a null platform for the first one. */
static word or_default(int slot, word handle) {
  return !handle && (slot == SLOT_clGetPlatformInfo || slot == SLOT_clGetDeviceIDs) ? (word)first_platform() : handle;
}

#define OWN(slot, name, version) __asm__(".symver pass_" #name ", " #name "@@OPENCL_" version);
#define CALL(slot, name, version)                          \
  word pass_##name(PARAMETERS) {                           \
    a1 = or_default(slot, a1);                             \
    if (a1) return PASS(a1, slot);                         \
    return slot == SLOT_clSVMAlloc ? 0 : CL_INVALID_VALUE; \
  }                                                        \
  OWN(slot, name, version)
#define MAKES(slot, name, version, error)                                                \
  word pass_##name(PARAMETERS) { return a1 ? PASS(a1, slot) : make_nothing(a##error); } \
  OWN(slot, name, version)
#include "opencl_calls.h"
