// Runs the assembled kernel of ptxas-abs.ptx on -3. The driver is opened at run time, so this needs no CUDA toolkit.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

using Handle = void *;

// Only a wrong value is the bug, so any error makes the trial untestable.
template <class... Arguments> static void call(const char *name, Arguments... arguments) {
  static const Handle driver = dlopen("libcuda.so.1", RTLD_NOW);
  const auto function = reinterpret_cast<int (*)(Arguments...)>(driver ? dlsym(driver, name) : nullptr);
  const int status = function ? function(arguments...) : 0;
  if (function && !status) return;
  if (function) std::printf("bisect-env untestable: %s gives the error %d\n", name, status);
  else std::puts("bisect-env untestable: there is no NVIDIA driver");
  std::exit(125);
}

int main(int, char **argv) {
  Handle context, module, kernel;
  int device, number = -3;
  unsigned long long memory;
  void *arguments[] = {&memory};
  call("cuInit", 0u);
  call("cuDeviceGet", &device, 0);
  call("cuDevicePrimaryCtxRetain", &context, device);
  call("cuCtxSetCurrent", context);
  call("cuModuleLoad", &module, argv[1]);
  call("cuModuleGetFunction", &kernel, module, "clamped_distance");
  call("cuMemAlloc_v2", &memory, sizeof number);
  call("cuMemcpyHtoD_v2", memory, &number, sizeof number);
  call("cuLaunchKernel", kernel, 1u, 1u, 1u, 1u, 1u, 1u, 0u, Handle{}, arguments, Handle{});
  call("cuMemcpyDtoH_v2", &number, memory, sizeof number);
  std::printf("bisect-env fact: result for -3 = %d\n", number);
  return number == 3 ? 0 : 1;
}
