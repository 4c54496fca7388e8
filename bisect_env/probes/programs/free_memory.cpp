// Does the free-memory query work, and fall after an allocation?
#include <thread>

#include "queue.hpp"

using namespace probe;

constexpr uint64_t kMiB = 1 << 20;

int main() {
  return on_device([](const sycl::device &device) {
    const bool has = device.has(sycl::aspect::ext_intel_free_memory);
    // OpenCL has no such query. On Level Zero its absence is the very fault that this probe looks for.
    if (!has && device.get_backend() == sycl::backend::opencl)
      untestable("the OpenCL back end has no free-memory query");
    fact("ext_intel_free_memory", has ? "yes" : "no");
    if (!has) end(kWrong, "not advertised: ext_intel_free_memory");

    const auto free_now = [&] { return device.get_info<sycl::ext::intel::info::device::free_memory>(); };
    sycl::queue queue = open_queue(device);
    const uint64_t before = free_now();
    if (before == 0) end(kWrong, "wrong: the query says that no memory is free");
    const uint64_t bytes =
        std::min({512 * kMiB, before / 4, uint64_t{device.get_info<sycl::info::device::max_mem_alloc_size>()}});
    if (bytes < 16 * kMiB) untestable("only ", before / kMiB, " MiB are free, too little to see a fall");
    // Drivers commit memory when it is first used.
    queue.memset(allocate<char>(queue, bytes), 1, bytes).wait_and_throw();

    // Half of it will do, and a moment is allowed: other programs allocate too, and the count may lag.
    uint64_t after = free_now();
    for (int waits = 0; after > before - bytes / 2 && waits < 10; waits++) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      after = free_now();
    }
    say("free: ", before / kMiB, " MiB, then ", after / kMiB, " MiB with ", bytes / kMiB, " MiB allocated");
    if (after > before - bytes / 2) end(kWrong, "wrong: free memory did not fall");
  });
}
