// Stands in for the driver of an H100, as far as a probe gets before it needs the GPU itself: NVRTC has run by then.
int cuInit(unsigned flags) { return 0; }
int cuDeviceGet(int *device, int ordinal) { return 0; }
int cuDeviceGetName(char *name, int size, int device) { return 0; }
int cuGetErrorName(int status, const char **name) { return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return 999; }

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  enum { MAX_THREADS = 1, WARP_SIZE = 10, MAJOR = 75 };
  *value = attribute == MAX_THREADS ? 1024 : attribute == WARP_SIZE ? 32 : attribute == MAJOR ? 9 : 0;
  return 0;
}
