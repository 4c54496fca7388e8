// Has the driver build sub-group's kernel at each of the device's sizes, as far as that goes with nothing executed.
#define main sub_group_main
#include "sub_group.cpp"
#undef main

int main() {
  return on_device([](const sycl::device &device) {
    sycl::queue queue = open_queue(device);
    build_kernel(queue, "step.spvasm", "advance");
    for (const size_t size : device.get_info<query::sub_group_sizes>()) {
      build_lanes<uint32_t>(queue, size);
      build_lanes<uint64_t>(queue, size);
      build_lanes<float>(queue, size);
      if (device.has(sycl::aspect::fp64)) build_lanes<double>(queue, size);
      say("built at size ", size);
    }
  });
}
