// Uses a GPU through libsycl in the way that its argument names.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <sycl/sycl.hpp>

namespace experimental = sycl::ext::oneapi::experimental;

static void identify(const sycl::device &device) {
  const auto architecture = device.get_info<experimental::info::device::architecture>();
  std::printf("backend=%s id=0x%04x architecture=0x%llx matrix=%d sub_groups=",
              device.get_backend() == sycl::backend::opencl ? "opencl" : "level_zero",
              device.get_info<sycl::ext::intel::info::device::device_id>(),
              static_cast<unsigned long long>(architecture), device.has(sycl::aspect::ext_intel_matrix));
  for (size_t size : device.get_info<sycl::info::device::sub_group_sizes>()) std::printf("%zu,", size);
  std::printf("\n");
}

int main(int, char **arguments) {
  const std::string use = arguments[1];
  const sycl::device device{sycl::gpu_selector_v};
  identify(device);
  std::fflush(stdout);
  if (use == "identify") return 0;

  sycl::queue queue{device, sycl::property::queue::in_order{}};
  queue.wait();
  if (use == "queue") return 0;

  constexpr size_t kBytes = 1 << 24;  // more than a driver would fill on the processor
  auto *memory = sycl::malloc_host<char>(kBytes, queue);
  memory[0] = 0;
  queue.ext_oneapi_submit_barrier().wait();
  if (use == "allocate") return 0;

  const auto done = [event = queue.memset(memory, 1, kBytes)] {
    return event.get_info<sycl::info::event::command_execution_status>() == sycl::info::event_command_status::complete;
  };
  done();  // asking makes OpenCL hand the work over
  if (use == "leave") _exit(0);
  if (use == "exit") std::exit(0);
  if (use == "peek") _exit(memory[0] != 1);
  if (use == "assert" && memory[0] != 1) std::abort();
  if (use == "wait") queue.wait();
  while (use == "ask" && !done()) usleep(1000);
  while (use == "spin" && !*static_cast<volatile char *>(memory)) continue;
  std::puts("went on");
  _exit(memory[0] != 1);
}
