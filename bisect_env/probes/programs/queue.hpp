// What the probes that run kernels share: queues that report their errors, device memory, and kernels from SPIR-V.
#pragma once

#include <sycl/sycl.hpp>

#include "device.hpp"
#include "spirv.hpp"

namespace probe {

namespace experimental = sycl::ext::oneapi::experimental;

inline sycl::queue open_queue(const sycl::context &context, const sycl::device &device, bool in_order = true) {
  const auto rethrow = [](const sycl::exception_list &errors) {
    for (const auto &error : errors) std::rethrow_exception(error);
  };
  if (in_order) return {context, device, rethrow, sycl::property::queue::in_order{}};
  return {context, device, rethrow};
}

inline sycl::queue open_queue(const sycl::device &device) { return open_queue(sycl::context{device}, device); }

// Never freed: after an error the device may still be using it, and the process is short-lived.
template <class T> T *allocate(sycl::queue &queue, size_t count, sycl::usm::alloc kind = sycl::usm::alloc::device) {
  T *memory = sycl::malloc<T>(count, queue, kind);
  if (!memory) throw std::runtime_error(text("could not allocate ", count * sizeof(T), " bytes"));
  return memory;
}

template <class T> T *upload(sycl::queue &queue, const std::vector<T> &values) {
  T *memory = allocate<T>(queue, values.size());
  queue.memcpy(memory, values.data(), values.size() * sizeof(T)).wait_and_throw();
  return memory;
}

template <class T> std::vector<T> download(sycl::queue &queue, const T *memory, size_t count) {
  std::vector<T> values(count);
  queue.memcpy(values.data(), memory, count * sizeof(T)).wait_and_throw();
  return values;
}

inline sycl::kernel build_kernel(const sycl::queue &queue, const std::string &file, const std::string &name,
                                 const Blanks &blanks = {}) {
  if (queue.get_backend() != sycl::backend::opencl && queue.get_backend() != sycl::backend::ext_oneapi_level_zero)
    untestable("this back end does not take SPIR-V kernels");
  const auto module = assemble(file, blanks);
  const auto *first = reinterpret_cast<const std::byte *>(module.data());
  const std::vector<std::byte> bytes(first, first + module.size() * sizeof module[0]);
  auto bundle =
      experimental::create_kernel_bundle_from_source(queue.get_context(), experimental::source_language::spirv, bytes);
  return experimental::build(bundle).ext_oneapi_get_kernel(name);
}

} // namespace probe
