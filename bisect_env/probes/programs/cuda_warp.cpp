// The sub-group probe on NVIDIA, where a sub-group is a warp. The driver and NVRTC are opened at run time, so this
// builds without a CUDA toolkit, and one build serves every NVRTC.
#include <dlfcn.h>

#include <filesystem>

#include "lanes.hpp"

using namespace probe;
using Handle = void *;
using DevicePointer = unsigned long long;

static Handle driver, nvrtc;

// Both libraries return 0 for success. Each argument must already have the type that the function takes.
template <class... Arguments> static int call(Handle library, const char *name, Arguments... arguments) {
  void *function = dlsym(library, name);
  if (!function) untestable("this ", library == driver ? "NVIDIA driver" : "NVRTC", " is too old: it lacks ", name);
  return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

static std::string error_name(int status) {
  const char *name = nullptr;
  call(driver, "cuGetErrorName", status, &name);
  return name ? name : text("error ", status);
}

template <class... Arguments> static void must(Handle library, const char *name, Arguments... arguments) {
  if (const int status = call(library, name, arguments...))
    end(kError, "error: ", name, ": ", library == driver ? error_name(status) : text("status ", status));
}

// By folder before name: a layer's libnvrtc.so.12 must win over the host's libnvrtc.so.13.
static Handle open_nvrtc() {
  const char *names[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so"};
  std::istringstream folders(variable("LD_LIBRARY_PATH"));
  for (std::string folder; std::getline(folders, folder, ':');)
    for (const char *name : names) {
      const std::string path = folder + "/" + name;
      std::error_code ignored;
      if (!std::filesystem::exists(path, ignored)) continue;
      if (Handle library = dlopen(path.c_str(), RTLD_NOW)) return library;
      untestable("NVRTC does not load: ", dlerror());
    }
  for (const char *name : names)
    if (Handle library = dlopen(name, RTLD_NOW)) return library;
  untestable("the stack has no NVRTC: add the factor nvrtc");
}

// Machine code where NVRTC knows the GPU, which any driver of its major version loads. Otherwise PTX for the newest
// older GPU that it knows, which the driver compiles.
static std::string compile(int architecture) {
  int count = 0, target = 0;
  must(nvrtc, "nvrtcGetNumSupportedArchs", &count);
  std::vector<int> known(count);
  must(nvrtc, "nvrtcGetSupportedArchs", known.data());
  for (const int one : known)
    if (one <= architecture) target = std::max(target, one);
  if (!target) untestable("this NVRTC no longer compiles for sm_", architecture);
  const bool exact = target == architecture;
  const std::string name = text(exact ? "sm_" : "compute_", target), option = "--gpu-architecture=" + name;
  fact("compiled for", name);

  const std::string code = source("warp.cu");
  const char *options[] = {option.c_str()};
  Handle program = nullptr;
  size_t size = 0;
  must(nvrtc, "nvrtcCreateProgram", &program, code.c_str(), "warp.cu", 0, Handle{}, Handle{});
  if (call(nvrtc, "nvrtcCompileProgram", program, 1, options)) {
    must(nvrtc, "nvrtcGetProgramLogSize", program, &size);
    std::string log(size, '\0');
    must(nvrtc, "nvrtcGetProgramLog", program, log.data());
    end(kError, "error: NVRTC did not compile the kernel:\n", log.c_str());
  }
  must(nvrtc, exact ? "nvrtcGetCUBINSize" : "nvrtcGetPTXSize", program, &size);
  std::string image(size, '\0');
  must(nvrtc, exact ? "nvrtcGetCUBIN" : "nvrtcGetPTX", program, image.data());
  say("compiled to ", size, " bytes");
  return image;
}

static Handle load(const std::string &image) {
  constexpr int kNoBinaryForGpu = 209, kUnsupportedPtxVersion = 222;
  Handle module = nullptr;
  const int status = call(driver, "cuModuleLoadData", &module, image.data());
  if (status == kNoBinaryForGpu || status == kUnsupportedPtxVersion)
    untestable("the NVIDIA driver is too old for this NVRTC: ", error_name(status));
  if (status) end(kError, "error: cuModuleLoadData: ", error_name(status));
  return module;
}

template <class T> static DevicePointer upload(const std::vector<T> &values) {
  DevicePointer memory = 0;
  must(driver, "cuMemAlloc_v2", &memory, values.size() * sizeof(T));
  must(driver, "cuMemcpyHtoD_v2", memory, values.data(), values.size() * sizeof(T));
  return memory;
}

template <class T> static void download(std::vector<T> &values, DevicePointer memory) {
  must(driver, "cuMemcpyDtoH_v2", values.data(), memory, values.size() * sizeof(T));
}

constexpr uint32_t kWarp = 32;

template <class T> static void run(Handle module, size_t largest_block, const std::string &type, Findings &findings) {
  Launch<T> launch(kWarp, largest_block);
  DevicePointer inputs = upload(launch.inputs), choices = upload(launch.choices);
  DevicePointer answers = upload(launch.answers), results = upload(launch.results);
  void *arguments[] = {&inputs, &choices, &answers, &results, &launch.items, &launch.delta, &launch.mask};
  Handle kernel = nullptr;
  must(driver, "cuModuleGetFunction", &kernel, module, ("lanes_" + type).c_str());
  must(driver, "cuLaunchKernel", kernel, launch.items / launch.work_group, 1u, 1u, launch.work_group, 1u, 1u, 0u,
       Handle{}, arguments, Handle{});
  must(driver, "cuCtxSynchronize");
  download(launch.answers, answers);
  download(launch.results, results);
  findings.check(launch, type);
}

static int open_device() {
  driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (!driver) untestable("the stack has no NVIDIA driver (libcuda.so.1): set the device to an NVIDIA GPU");
  int device = 0, status = call(driver, "cuInit", 0u);
  if (!status) status = call(driver, "cuDeviceGet", &device, 0);
  if (status) end(kNoDevice, "No device of requested type available. The NVIDIA driver says: ", error_name(status));
  char name[256] = "";
  must(driver, "cuDeviceGetName", name, int{sizeof name}, device);
  say("device: ", name);
  return device;
}

int main() {
  const int device = open_device();
  enum Attribute { kMaxThreadsPerBlock = 1, kWarpSize = 10, kComputeMajor = 75, kComputeMinor = 76 };
  const auto attribute = [&](Attribute which) {
    int value = 0;
    must(driver, "cuDeviceGetAttribute", &value, which, device);
    return value;
  };
  Findings findings(GroupIds::kSparse);
  fact("sub_group_sizes", attribute(kWarpSize));
  if (attribute(kWarpSize) != kWarp) findings.wrong("sub_group_sizes", "a warp must have 32 lanes");
  findings.conclude();
  fact("max_num_sub_groups", attribute(kMaxThreadsPerBlock) / kWarp);
  fact("sub_group_independent_forward_progress", attribute(kComputeMajor) >= 7 ? "yes" : "no"); // since Volta

  nvrtc = open_nvrtc();
  int major = 0, minor = 0;
  must(nvrtc, "nvrtcVersion", &major, &minor);
  fact("NVRTC", major, ".", minor);
  const std::string image = compile(10 * attribute(kComputeMajor) + attribute(kComputeMinor));

  Handle context = nullptr;
  must(driver, "cuDevicePrimaryCtxRetain", &context, device);
  must(driver, "cuCtxSetCurrent", context);
  const Handle module = load(image);
  const size_t largest_block = attribute(kMaxThreadsPerBlock);
  run<uint32_t>(module, largest_block, "uint32", findings);
  run<uint64_t>(module, largest_block, "uint64", findings);
  run<float>(module, largest_block, "float", findings);
  run<double>(module, largest_block, "double", findings);
  findings.conclude();
}
