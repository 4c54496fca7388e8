#include "kernel_driver.h"

#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <time.h>

#include "nodes.h"

#define I915_GETPARAM 0xc0106446

enum { DRM_VERSION = 0x00, DRM_GET_CLIENT = 0x05, DRM_GEM_CLOSE = 0x09, DRM_GET_CAP = 0x0c, DRM_HANDLE_TO_FD = 0x2d };
enum { LATER_SHARED_CALLS = 0xa0 }; /* the number after a driver's last own ioctl */
enum { CAP_PRIME = 0x05, CAP_MODIFIERS = 0x10, CAP_SYNCOBJ = 0x13, CAP_SYNCOBJ_TIMELINE = 0x14 };

struct text {
  size_t size;
  char *letters;
};
struct drm_version {
  int major, minor, patch;
  struct text name, date, description;
};
struct drm_client {
  int index, authenticated;
};
struct drm_capability {
  uint64_t name, value;
};
struct drm_shared_buffer {
  uint32_t handle, flags;
  int32_t descriptor;
};

static const struct module {
  const char *name;
  int major, minor;
  int (*call)(int client, unsigned number, void *argument);
} modules[] = {{"xe", 1, 1, xe_call}, {"i915", 1, 6, i915_call}, {"amdgpu", 3, 64, amdgpu_call}};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct module *module; /* null until the node is opened, as in most processes of a trial */

bool plays(const char *name) { return !strcmp(getenv("BISECT_ENV_STAND_IN") ?: "", name); }

bool is_path(const char *path, const char *wanted) { return path && !strcmp(path, wanted); }

void take_lock(void) { pthread_mutex_lock(&lock); }
void release_lock(void) { pthread_mutex_unlock(&lock); }

bool try_lock(void) {
  struct timespec limit;
  clock_gettime(CLOCK_REALTIME, &limit);
  limit.tv_sec += 1;
  return !pthread_mutex_timedlock(&lock, &limit);
}

void nap(void) {
  release_lock();
  nanosleep(&(struct timespec){.tv_nsec = 500000}, NULL);
  take_lock();
}

uint64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC_RAW, &time);
  return time.tv_sec * NANOSECONDS + time.tv_nsec;
}

uint64_t timestamp(void) { return now() / (NANOSECONDS / TIMESTAMP_HZ); }

bool timed_out(uint64_t start, int64_t timeout) { return timeout >= 0 && now() - start >= (uint64_t)timeout; }

uint32_t new_id(void) {
  static uint32_t last;
  return ++last;
}

void *grow(void **array, size_t *count, size_t size) {
  bool full = (*count & (*count - 1)) == 0; /* it doubles, so it is full at each power of two */
  if (full && !(*array = realloc(*array, (*count ? 2 * *count : 1) * size)))
    untestable("the virtual GPU ran out of memory");
  return memset((char *)*array + (*count)++ * size, 0, size);
}

void lacks(const char *what, unsigned number) {
  untestable("the virtual GPU's %s lacks %s 0x%x: use a real device", module->name, what, number);
}

uint32_t units_per_core(void) { return gpu.narrowest_sub_group == 16 ? 8 : 16; }

/* The compute engine came with Xe-HPG. */
const uint16_t engine_classes[] = {RENDER_ENGINE, COPY_ENGINE, COMPUTE_ENGINE};
uint32_t engine_count(void) { return gpu.architecture > 12 || gpu.release >= 55 ? 3 : 2; }

void set_bits(uint8_t *mask, uint32_t count) {
  for (uint32_t bit = 0; bit < count; bit++) mask[bit / 8] |= 1 << bit % 8;
}

/* The firmware's table of the hardware, in rows of key, length and value. */
size_t hardware_table(void *out) {
  enum { SLICES = 1, CORES = 2, UNITS_PER_CORE = 3, THREADS_PER_UNIT = 15, OLD_LOCAL_KIB = 65, LOCAL_KIB = 73 };
  uint32_t slices = (gpu.cores + 3) / 4, threads = gpu.architecture >= 30 ? 10 : engine_count() == 3 ? 8 : 7;
  const uint32_t table[][3] = {
      {SLICES, 1, slices},            {CORES, 1, slices * 4},  {UNITS_PER_CORE, 1, units_per_core()},
      {THREADS_PER_UNIT, 1, threads}, {OLD_LOCAL_KIB, 1, 128}, {LOCAL_KIB, 1, 128},
  };
  memcpy(out, table, sizeof table);
  return sizeof table;
}

/* Of the firmware's interface: branch, major, minor and patch. Before 1.1.3, ANV offers no compute queue. */
size_t guc_version(void *out) {
  const uint32_t version[] = {0, 1, 14, 1};
  memcpy(out, version, sizeof version);
  return sizeof version;
}

/* A driver may hand over commands with no call at all, by changing the memory that an engine waits on. */
static void *watch(void *unused) {
  for (take_lock();; nap()) {
    engines_run();
    stall_check();
  }
  return NULL;
}

static void start(void) {
  identify();
  for (size_t i = 0; i < sizeof modules / sizeof *modules; i++)
    if (plays(modules[i].name)) module = &modules[i];
  if (!module) untestable("the probe cleared BISECT_ENV_STAND_IN, which the virtual GPU needs");
  stall_prepare();
  sigset_t all, before; /* the probe's signals are not for this thread */
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  if (pthread_create(&thread, NULL, watch, NULL)) untestable("the virtual GPU could not start its thread");
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

int open_virtual_node(const char *path, int flags) {
  if (is_path(path, ROCM_NODE) && plays("amdgpu"))
    untestable("the probe looks for a GPU through ROCm, and a virtual Radeon has no " ROCM_NODE ": use a real device");
  if (!is_path(path, NODE)) return errno = ENOENT, -1;
  take_lock();
  if (!module) start();
  int client = memory_open(flags);
  release_lock();
  return client;
}

/* With no folder of links to go by, the driver tries each render node by its number. */
EXPORT DIR *opendir(const char *path) {
  DIR *(*next)(const char *) = dlsym(RTLD_NEXT, "opendir");
  return strncmp(path, "/dev/dri/by-path", strlen("/dev/dri/by-path")) ? next(path) : (errno = ENOENT, NULL);
}

static void tell(struct text *text, const char *letters) {
  size_t size = strlen(letters);
  if (text->letters) memcpy(text->letters, letters, size < text->size ? size : text->size);
  text->size = size;
}

/* libdrm crashes on an empty text. */
static int tell_version(struct drm_version *version) {
  version->major = module->major, version->minor = module->minor, version->patch = 0;
  tell(&version->name, module->name);
  tell(&version->date, "0");
  tell(&version->description, "virtual GPU");
  return 0;
}

static int tell_capability(struct drm_capability *call) {
  enum { IMPORT_AND_EXPORT = 3 };
  switch (call->name) {
    case CAP_PRIME: call->value = IMPORT_AND_EXPORT; return 0;
    case CAP_MODIFIERS:
    case CAP_SYNCOBJ:
    case CAP_SYNCOBJ_TIMELINE: call->value = true; return 0;
  }
  lacks("the capability", call->name);
}

static int serve(int client, unsigned number, void *argument) {
  switch (number) {
    case DRM_VERSION: return tell_version(argument);
    case DRM_GET_CLIENT: ((struct drm_client *)argument)->authenticated = false; return 0;
    case DRM_GEM_CLOSE: return buffer_close(*(uint32_t *)argument);
    case DRM_GET_CAP: return tell_capability(argument);
    case DRM_HANDLE_TO_FD: /* Mesa exports a buffer to see what the kernel can do. Importing one is untestable. */
      if (serves_mesa()) return ready_descriptor(&((struct drm_shared_buffer *)argument)->descriptor);
  }
  if (number < DRIVER_CALLS) lacks("the DRM ioctl", number);
  if (number >= LATER_SHARED_CALLS) return sync_call(number, argument);
  return module->call(client, number - DRIVER_CALLS, argument);
}

EXPORT int ioctl(int descriptor, unsigned long request, ...) {
  static int (*next)(int, unsigned long, ...);
  if (!next) next = dlsym(RTLD_NEXT, "ioctl");
  va_list arguments;
  va_start(arguments, request);
  void *argument = va_arg(arguments, void *);
  va_end(arguments);
  if (_IOC_TYPE(request) != 'd' || !memory_is_node(descriptor)) return next(descriptor, request, argument);

  /* A driver that predates xe takes it for i915. This call has the number of one of xe's, which finds it malformed. */
  if ((uint32_t)request == I915_GETPARAM && module->call == xe_call) return errno = EINVAL, -1;

  take_lock();
  int result = serve(descriptor, _IOC_NR(request), argument);
  release_lock();
  return result < 0 ? (errno = -result, -1) : result;
}
