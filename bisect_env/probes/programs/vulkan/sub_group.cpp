// The sub-group probe on Vulkan: every operation that the device claims, at every size, on 32-bit and 64-bit types.
#include "../lanes.hpp"
#include "buffers.hpp"

using namespace probe;

struct Claims {
  std::string macros;                     // for lanes.comp
  Operations left_out = kBlockOperations; // Vulkan has none
};

static Claims read_claims() {
  const struct {
    uint32_t flag;
    const char *macro;
    Operations operations;
  } classes[] = {
      {VK_SUBGROUP_FEATURE_VOTE_BIT, "VOTE", {"any", "all"}},
      {VK_SUBGROUP_FEATURE_BALLOT_BIT, "BALLOT", {"broadcast"}},
      {VK_SUBGROUP_FEATURE_ARITHMETIC_BIT, "ARITHMETIC", {"reduce", "inclusive scan", "exclusive scan"}},
      {VK_SUBGROUP_FEATURE_SHUFFLE_BIT, "SHUFFLE", {"shuffle", "shuffle xor"}},
      {VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT, "RELATIVE", {"shuffle up", "shuffle down"}},
  };
  const uint32_t claimed = gpu.sub_groups.supportedOperations;
  if (!(claimed & VK_SUBGROUP_FEATURE_BASIC_BIT)) untestable("the device has no sub-groups");
  Claims claims;
  for (const auto &one : classes) {
    if (claimed & one.flag) {
      claims.macros += text(" -D", one.macro);
    } else {
      claims.left_out.insert(one.operations.begin(), one.operations.end());
      note("left out, since the device does not claim it: ", joined(one.operations));
    }
  }
  return claims;
}

static std::vector<uint32_t> chosen_sizes() {
  std::vector<uint32_t> sizes;
  for (uint32_t size = gpu.smallest_sub_group; size && size <= gpu.largest_sub_group; size *= 2) sizes.push_back(size);
  fact("sub_group_sizes", joined(sizes));
  if (sizes.empty()) untestable("the device has no sub-groups");
  if (variable("PROBE_SIZE") == "all") return sizes;
  const uint32_t size = number("PROBE_SIZE");
  if (!std::count(sizes.begin(), sizes.end(), size))
    untestable("the device has no sub-group size ", size, ", only ", joined(sizes));
  return {size};
}

template <class T> static Launch<T> dispatch(Module module, uint32_t size) {
  const VkPhysicalDeviceLimits &limits = gpu.properties.limits;
  size_t largest = std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]);
  if (gpu.chooses_sub_group) largest = std::min(largest, size_t{gpu.most_sub_groups} * size);
  Launch<T> launch(size, largest);
  const Constant constants[] = {{0, launch.work_group}, {1, size}, {2, launch.mask}};
  Pipeline pipeline = make_pipeline(module, {constants, std::size(constants), size, /* full_sub_groups */ true});
  const Buffer buffers[] = {upload(launch.inputs), upload(launch.choices),
                            upload(launch.answers), upload(launch.results)};
  bind_buffers(&pipeline, buffers, std::size(buffers));

  const uint32_t numbers[] = {launch.items, launch.delta}, groups[] = {launch.items / launch.work_group, 1, 1};
  void *commands = begin_commands();
  add_dispatch(commands, &pipeline, numbers, sizeof numbers, groups);
  end_commands(commands);
  submit_and_wait(commands);
  download(launch.answers, buffers[2]);
  download(launch.results, buffers[3]);
  return launch;
}

int main() {
  open_gpu();
  const Claims claims = read_claims();
  const auto sizes = chosen_sizes();
  Findings findings(GroupIds::kDense);
  const auto run = [&](auto zero, const char *type, const char *in_glsl, bool claimed) {
    if (!claimed) return note("left out, since the device does not claim it: ", type);
    const std::string file = variable("PROBE_DIR") + "/vulkan/lanes.comp";
    const Module module = compile_module(file.c_str(), text("-DT=", in_glsl, claims.macros).c_str());
    for (const uint32_t size : sizes) findings.check(dispatch<decltype(zero)>(module, size), type, claims.left_out);
  };
  const VkPhysicalDeviceFeatures &features = gpu.features.features;
  run(uint32_t{}, "uint32", "uint", true);
  run(uint64_t{}, "uint64", "uint64_t", features.shaderInt64 && gpu.features12.shaderSubgroupExtendedTypes);
  run(float{}, "float", "float", true);
  run(double{}, "double", "double", features.shaderFloat64);
  findings.conclude();
  end(kPass, "all operations are right");
}
