/* Asks an image's own libsycl, Level Zero, OpenCL, HIP or CUDA runtime about the device. $PROBE_ASK is the question:
 *
 *   sycl         libsycl finds it, and advertises $PROBE_ASPECT if that is set
 *   level-zero   the Level Zero loader finds it
 *   opencl       the OpenCL loader finds it, and its driver compiles a kernel
 *   kernel       that kernel also runs, and gives the right values
 *   hip, cuda    that runtime finds it
 *
 * An image in production has neither a compiler nor headers, so this is built on the host and reaches each library by
 * its binary interface alone.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../../freestanding.h"
#include "outcome.h"
#include "tools.h"

enum { OLDEST_SONAME = 6, NEWEST_SONAME = 30, PATH_SIZE = 4096, MOST_HANDLES = 64 };

static void *library;

#define CALL(result, name) ((result(*)())symbol(name))

static bool on_cpu(void) { return !strcmp(variable("BISECT_ENV_DEVICE"), "cpu"); }

/* In the loader's own words, as a program that links against it would end. */
static void load(const char *name) {
  library = dlopen(name, RTLD_LAZY | RTLD_GLOBAL);
  if (!library) finish(ERROR, "error while loading shared libraries: %s", dlerror());
}

static void *symbol(const char *name) {
  void *found = dlsym(library, name);
  if (!found) finish(UNTESTABLE, "this release has no %s, through which it is asked", name);
  return found;
}

/* The SONAME of the first libsycl in a list of folders, with its path; 0 if there is none. */
static int sycl_in(const char *folders, char *path) {
  for (const char *stop; *folders; folders = stop + (*stop == ':')) {
    stop = strchrnul(folders, ':');
    for (int soname = NEWEST_SONAME; soname >= OLDEST_SONAME && stop > folders; soname--) {
      snprintf(path, PATH_SIZE, "%.*s/libsycl.so.%d", (int)(stop - folders), folders, soname);
      if (!access(path, F_OK)) return soname;
    }
  }
  return 0;
}

/* Loads libsycl by name, as a program would, and returns its SONAME. */
static int load_sycl(void) {
  char name[PATH_SIZE];
  int soname = sycl_in(variable("LD_LIBRARY_PATH"), name);
  if (soname) {
    load(strrchr(name, '/') + 1);
    return soname;
  }
  for (soname = NEWEST_SONAME; soname >= OLDEST_SONAME; soname--) {
    snprintf(name, sizeof name, "libsycl.so.%d", soname);
    if ((library = dlopen(name, RTLD_LAZY | RTLD_GLOBAL))) return soname;
    const char *why = dlerror();
    if (strncmp(why, name, strlen(name))) finish(ERROR, "error while loading shared libraries: %s", why);
  }
  finish(ERROR, "error while loading shared libraries: libsycl.so: the loader finds none");
}

/* The number after `key` in a header that lies beside libsycl, or -1. */
static int from_header(const char *header, const char *key) {
  Dl_info where;
  char line[PATH_SIZE];
  dladdr(symbol("_ZN4sycl3_V16deviceC1Ev"), &where);
  int folder = strrchr(where.dli_fname, '/') - where.dli_fname;
  snprintf(line, sizeof line, "%.*s/../include/sycl/%s", folder, where.dli_fname, header);
  FILE *file = fopen(line, "r");
  int found = -1;
  for (const char *at; file && found < 0 && fgets(line, sizeof line, file);)
    if ((at = strstr(line, key))) found = leading_number(at + strlen(key));
  if (file) fclose(file);
  return found;
}

/* Aspects are numbered anew when the SONAME changes. Without headers, only these are known. */
static int aspect_number(const char *name, int soname) {
  static const struct {
    const char *name;
    int soname, number;
  } known[] = {{"ext_intel_matrix", 8, 58}, {"ext_intel_matrix", 9, 53}, {"fp16", 8, 5},
               {"fp16", 9, 5},              {"fp64", 8, 6},              {"fp64", 9, 6}};
  char key[128];
  snprintf(key, sizeof key, "__SYCL_ASPECT(%s, ", name);
  if (from_header("version.hpp", "define __LIBSYCL_MAJOR_VERSION ") == soname) {
    int number = from_header("info/aspects.def", key);
    if (number >= 0) return number;
  }
  for (size_t i = 0; i < sizeof known / sizeof *known; i++)
    if (known[i].soname == soname && !strcmp(known[i].name, name)) return known[i].number;
  finish(UNTESTABLE, "libsycl.so.%d comes without its headers, and the number of %s in it is not known", soname, name);
}

static void ask_sycl(void) {
  enum { ASPECT_CPU = 1, ASPECT_GPU = 2 };
  const int soname = load_sycl();
  void *device[16] = {NULL}; /* more room than a sycl::device takes */
  /* With no device this throws, and the C++ runtime prints libsycl's own words as it aborts. */
  ((void (*)(void *))symbol("_ZN4sycl3_V16deviceC1Ev"))(device);
  bool (*has)(void *, int) = symbol("_ZNK4sycl3_V16device3hasENS0_6aspectE");
  if (!has(device, on_cpu() ? ASPECT_CPU : ASPECT_GPU)) finish(NO_DEVICE, "libsycl chose one of another type");
  const char *aspect = variable("PROBE_ASPECT");
  if (!*aspect) finish(PASS, "libsycl finds the device");
  const bool advertised = has(device, aspect_number(aspect, soname));
  fact(aspect, "%s", advertised ? "yes" : "no");
  finish(advertised ? PASS : WRONG, "%sadvertised: %s", advertised ? "" : "not ", aspect);
}

static void ask_level_zero(void) {
  enum { GPU_ONLY = 1 };
  void *drivers[MOST_HANDLES];
  uint32_t count = MOST_HANDLES;
  load("libze_loader.so.1");
  int status = CALL(int, "zeInit")(GPU_ONLY) ?: CALL(int, "zeDriverGet")(&count, drivers);
  if (status) finish(NO_DEVICE, "Level Zero starts with the error 0x%x", status);
  for (uint32_t i = 0; i < count; i++) {
    uint32_t devices = 0;
    if (!CALL(int, "zeDeviceGet")(drivers[i], &devices, NULL) && devices) finish(PASS, "Level Zero finds the device");
  }
  finish(NO_DEVICE, "no Level Zero driver has one");
}

static void check(int32_t status, const char *call) {
  if (status) finish(ERROR, "error: %s gives %d", call, status);
}

#define CHECKED(name, ...) check(CALL(int32_t, #name)(__VA_ARGS__), #name)
#define MADE(name, ...)                                                                                                \
  ({                                                                                                                   \
    int32_t status = 0;                                                                                                \
    void *made = CALL(void *, #name)(__VA_ARGS__, &status);                                                            \
    check(status, #name);                                                                                              \
    made;                                                                                                              \
  })

static void *opencl_device(void) {
  const uint64_t type = on_cpu() ? 2 : 4;
  void *platforms[MOST_HANDLES], *device = NULL;
  uint32_t count = 0;
  load("libOpenCL.so.1");
  if (CALL(int32_t, "clGetPlatformIDs")(MOST_HANDLES, platforms, &count)) count = 0;
  for (uint32_t i = 0; i < count && i < MOST_HANDLES; i++)
    if (!CALL(int32_t, "clGetDeviceIDs")(platforms[i], type, 1, &device, NULL)) return device;
  finish(NO_DEVICE, "none of OpenCL's %u platforms has one", count);
}

static void ask_opencl(bool execute) {
  enum { ITEMS = 4096, WRITE_ONLY = 2, BUILD_LOG = 0x1183 };
  static uint32_t values[ITEMS];
  static char log[1 << 14];
  const char *source = "kernel void mix(global uint *out) { uint i = get_global_id(0); out[i] = i * i ^ i >> 3; }";
  void *device = opencl_device();
  void *context = MADE(clCreateContext, NULL, 1, &device, NULL, NULL);
  void *program = MADE(clCreateProgramWithSource, context, 1, &source, NULL);
  if (CALL(int32_t, "clBuildProgram")(program, 1, &device, "", NULL, NULL)) {
    CALL(int32_t, "clGetProgramBuildInfo")(program, device, BUILD_LOG, sizeof log - 1, log, NULL);
    finish(WRONG, "the kernel does not compile: %s", log);
  }
  if (!execute) finish(PASS, "OpenCL finds the device, and compiles for it");

  const size_t items = ITEMS, zero = 0;
  void *kernel = MADE(clCreateKernel, program, "mix");
  void *queue = MADE(clCreateCommandQueue, context, device, (uint64_t)0);
  void *buffer = MADE(clCreateBuffer, context, (uint64_t)WRITE_ONLY, sizeof values, NULL);
  CHECKED(clSetKernelArg, kernel, 0, sizeof buffer, &buffer);
  CHECKED(clEnqueueNDRangeKernel, queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL);
  CHECKED(clEnqueueReadBuffer, queue, buffer, 1, zero, sizeof values, values, 0, NULL, NULL);
  for (uint32_t i = 0; i < ITEMS; i++)
    if (values[i] != (i * i ^ i >> 3)) finish(WRONG, "wrong: work-item %u gave %u", i, values[i]);
  finish(PASS, "all %d values are right", ITEMS);
}

/* HIP and CUDA have the same functions under two prefixes. */
static void ask_runtime(const char *prefix, const char *name) {
  if (!(library = open_library((const char *[]){text("%s.%%d", name), text("%s.%%d.0", name), NULL})))
    finish(ERROR, "error while loading shared libraries: %s: the loader finds none", name);
  int count = 0;
  const int status = CALL(int, text("%sGetDeviceCount", prefix))(&count);
  if (status || !count) finish(NO_DEVICE, "%s says: %s", name, CALL(char *, text("%sGetErrorString", prefix))(status));
  finish(PASS, "%s finds the device", name);
}

int main(void) {
  const char *question = variable("PROBE_ASK");
  if (!strcmp(question, "sycl")) ask_sycl();
  if (!strcmp(question, "hip")) ask_runtime("hip", "libamdhip64.so");
  if (!strcmp(question, "cuda")) ask_runtime("cuda", "libcudart.so");
  if (!strcmp(question, "level-zero")) ask_level_zero();
  if (!strcmp(question, "opencl") || !strcmp(question, "kernel")) ask_opencl(!strcmp(question, "kernel"));
  finish(UNTESTABLE, "there is no question '%s'", question);
}
