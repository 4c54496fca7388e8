// The sub-group queries, then every operation at every size, on 32-bit and 64-bit types.
#include "lanes.hpp"
#include "queue.hpp"

using namespace probe;
namespace query = sycl::info::device;

// IGC has no 32-lane block operations for the GPUs that are 8 lanes wide, those up to Alchemist and Arrow Lake.
static bool has_blocks(const sycl::device &device, size_t size) {
  const auto sizes = device.get_info<query::sub_group_sizes>();
  return size < 32 || !device.is_gpu() || std::find(sizes.begin(), sizes.end(), 8) == sizes.end();
}

template <class T> static sycl::kernel build_lanes(const sycl::queue &queue, size_t size) {
  constexpr bool real = std::is_floating_point_v<T>, is_double = std::is_same_v<T, double>;
  const std::string bits = sizeof(T) == 4 ? "uint" : "ulong";
  return build_kernel(queue, "sub_group.spvasm", "lanes",
                      {{"size", text(size)},
                       {"T", real ? "real" : bits},
                       {"bits", bits},
                       {"cast", real ? "OpBitcast" : "OpCopyObject"},
                       {"add", real ? "OpGroupFAdd" : "OpGroupIAdd"},
                       {"real", is_double ? "64" : "32"},
                       {"capability", is_double ? "Float64" : "Int64"},
                       {"blocks", has_blocks(queue.get_device(), size) ? "" : ";"}});
}

template <class T> static void run(sycl::queue &queue, uint32_t size, const std::string &type, Findings &findings) {
  const sycl::kernel kernel = build_lanes<T>(queue, size);
  Launch<T> launch(size, kernel.get_info<sycl::info::kernel_device_specific::work_group_size>(queue.get_device()));
  auto *inputs = upload(queue, launch.inputs), *results = upload(queue, launch.results);
  auto *choices = upload(queue, launch.choices), *answers = upload(queue, launch.answers);
  queue.submit([&](sycl::handler &handler) {
    handler.set_args(inputs, choices, answers, results, launch.items, launch.delta, launch.mask);
    handler.parallel_for(sycl::nd_range<1>{launch.items, launch.work_group}, kernel);
  });
  queue.wait_and_throw();
  launch.answers = download(queue, answers, launch.answers.size());
  launch.results = download(queue, results, launch.results.size());
  findings.check(launch, type, has_blocks(queue.get_device(), size) ? Operations{} : kBlockOperations);
}

// Returns the sizes.
static std::vector<size_t> check_queries(const sycl::device &device, Findings &findings) {
  const auto sizes = device.get_info<query::sub_group_sizes>();
  fact("sub_group_sizes", joined(sizes));
  if (sizes.empty()) untestable("the device has no sub-groups");
  for (const size_t size : sizes)
    if (size == 0 || (size & (size - 1)) || size > device.get_info<query::max_work_group_size>())
      findings.wrong("sub_group_sizes", size, " cannot be the size of a sub-group");

  const size_t most = device.get_info<query::max_num_sub_groups>();
  fact("max_num_sub_groups", most);
  if (most == 0) findings.wrong("max_num_sub_groups", "it is 0 on a device with sub-groups");
  // Either answer is allowed; an exception is not.
  fact("sub_group_independent_forward_progress",
       device.get_info<query::sub_group_independent_forward_progress>() ? "yes" : "no");
  return sizes;
}

int main() {
  return on_device([](const sycl::device &device) {
    Findings findings(GroupIds::kDense);
    auto sizes = check_queries(device, findings);
    findings.conclude();
    if (variable("PROBE_SIZE") != "all") {
      const size_t size = number("PROBE_SIZE");
      if (std::find(sizes.begin(), sizes.end(), size) == sizes.end())
        untestable("the device has no sub-group size ", size, ", only ", joined(sizes));
      sizes = {size};
    }
    sycl::queue queue = open_queue(device);
    for (const size_t size : sizes) {
      if (!has_blocks(device, size)) note("this GPU has no block load and store at size ", size);
      run<uint32_t>(queue, size, "uint32", findings);
      run<uint64_t>(queue, size, "uint64", findings);
      run<float>(queue, size, "float", findings);
      if (device.has(sycl::aspect::fp64)) run<double>(queue, size, "double", findings);
    }
    findings.conclude();
  });
}
