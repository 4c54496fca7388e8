/* Preloaded into a shell, it starts the driver that $BISECT_ENV_DRIVER names, has it compile, and ends the process.
 *
 * It is a library because a program would ask for the glibc that it was built against.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "opencl.h"

enum { CL_DEVICE_TYPE_GPU = 4, ZE_API_VERSION_1_0 = 1 << 16 };

#define THROUGH(handle, name, result) ((result(*)(void *, ...))(handle)->dispatch[SLOT_##name])

static void say(const char *what, const char *detail) {
  printf("\nbisect-env check: %s%s\n", what, detail);
  fflush(stdout);
}

static void use_opencl(int32_t (*list_platforms)(uint32_t, struct object **, uint32_t *)) {
  struct object *platform = NULL, *device = NULL;
  if (list_platforms(1, &platform, NULL) == CL_SUCCESS && platform)
    THROUGH(platform, clGetDeviceIDs, int32_t)(platform, (uint64_t)CL_DEVICE_TYPE_GPU, 1, &device, NULL);
  struct object *context = device ? THROUGH(device, clCreateContext, void *)(NULL, 1, &device, NULL, NULL, NULL) : NULL;
  say("started", "");
  if (!context) return;
  const char *source = "kernel void nothing() {}";
  struct object *program = THROUGH(context, clCreateProgramWithSource, void *)(context, 1, &source, NULL, NULL);
  if (program) THROUGH(program, clBuildProgram, int32_t)(program, 0, NULL, NULL, NULL, NULL);
}

/* It loads the compiler as it starts. */
static void use_level_zero(int (*fill_table)(int, void *)) {
  int (*table[16])(uint32_t flags) = {NULL};
  if (!fill_table(ZE_API_VERSION_1_0, table) && table[0]) table[0](0);
  say("started", "");
}

__attribute__((constructor)) static void check(void) {
  void *driver = dlopen(getenv("BISECT_ENV_DRIVER"), RTLD_LAZY), *entry;
  if (!driver) {
    say("cannot load: ", dlerror());
  } else if ((entry = dlsym(driver, "zeGetGlobalProcAddrTable"))) {
    use_level_zero(entry);
  } else if ((entry = dlsym(driver, "clGetExtensionFunctionAddress"))) {
    use_opencl(((void *(*)(const char *))entry)("clIcdGetPlatformIDsKHR"));
  }
  fflush(NULL);
  _exit(0);
}
