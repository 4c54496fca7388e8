// Does an int8 8x16x32 joint_matrix tile at sub-group size 16 compile, launch and multiply correctly?
#include <algorithm>

#include "product.hpp"
#include "queue.hpp"

using namespace probe;

constexpr size_t kLanes = 16;
static const sycl::nd_range<1> kOneSubGroup{kLanes, kLanes};

static bool mentions(const sycl::exception &error, const char *words) {
  return std::string(error.what()).find(words) != std::string::npos;
}

#if defined(SYCL_LANGUAGE_VERSION) && (defined(__INTEL_LLVM_COMPILER) || defined(__clang__))
#include "tile.hpp"

static void submit(sycl::queue &queue, int8_t *a, int8_t *b, int32_t *c) {
  queue.parallel_for<class Tile>(kOneSubGroup, [=](sycl::nd_item<1> item) [[sycl::reqd_sub_group_size(kLanes)]] {
    multiply_tile(item.get_sub_group(), a, b, c);
  });
}

#elif __LIBSYCL_MAJOR_VERSION >= 9
constexpr const char *kEntry = R"(
namespace experimental = sycl::ext::oneapi::experimental;
extern "C" SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((experimental::nd_range_kernel<1>))
SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((experimental::sub_group_size<16>))
void tile(signed char *a, signed char *b, int *c) {
  multiply_tile(sycl::ext::oneapi::this_work_item::get_sub_group(), a, b, c);
}
)";

static void submit(sycl::queue &queue, int8_t *a, int8_t *b, int32_t *c) {
  if (!queue.get_device().ext_oneapi_can_build(experimental::source_language::sycl))
    untestable("no sycl-compiler fits this libsycl, and it lacks its run-time compiler libsycl-jit");
  auto bundle = experimental::create_kernel_bundle_from_source(queue.get_context(), experimental::source_language::sycl,
                                                               source("tile.hpp") + kEntry);
  const sycl::kernel kernel = experimental::build(bundle).ext_oneapi_get_kernel("tile");
  queue.submit([&](sycl::handler &handler) {
    handler.set_args(a, b, c);
    handler.parallel_for(kOneSubGroup, kernel);
  });
}

#else
static void submit(sycl::queue &, int8_t *, int8_t *, int32_t *) {
  untestable("no sycl-compiler fits this libsycl, and its run-time compiler builds joint_matrix only from 2026.0.0");
}
#endif

// A GPU that libsycl takes to have no matrix hardware is a failure: that is the known fault. One that is said to have
// other tiles, as Alchemist has, cannot be tested with this one.
static void require_tile(const sycl::device &device) {
  const bool has = device.has(sycl::aspect::ext_intel_matrix);
  fact("ext_intel_matrix", has ? "yes" : "no");
  if (!has && !device.is_gpu()) untestable("this device has no matrix hardware");
  const auto sizes = device.get_info<sycl::info::device::sub_group_sizes>();
  if (std::find(sizes.begin(), sizes.end(), kLanes) == sizes.end()) untestable("the device has no sub-group size 16");
  if (!has) return;
  if (only_identity()) untestable("only a driver can compile the tile", kAddDriver);
  const auto tiles = device.get_info<experimental::info::device::matrix_combinations>();
  const auto fits = [](size_t wanted, size_t exact, size_t most) { return exact ? exact == wanted : wanted <= most; };
  for (const auto &tile : tiles)
    if (tile.atype == experimental::matrix::matrix_type::sint8 && tile.btype == tile.atype &&
        fits(kRows, tile.msize, tile.max_msize) && fits(kColumns, tile.nsize, tile.max_nsize) &&
        fits(kDepth, tile.ksize, tile.max_ksize))
      return;
  if (!tiles.empty()) untestable("the device's matrix hardware has no int8 8x16x32 tile");
}

int main() {
#ifdef AHEAD_OF_TIME
  const bool ahead_of_time = true;
#else
  const bool ahead_of_time = false;
#endif
  if (ahead_of_time != (variable("PROBE_AOT") == "true"))
    untestable("aot decides the build, so give it under `with` and not as a factor");

  return on_device([](const sycl::device &device) {
    require_tile(device);
    const bool executes = variable("BISECT_ENV_VIRTUAL").empty();
    const auto a = operand(kRows * kDepth), b = operand(kDepth * kColumns);
    const std::vector<int32_t> unwritten(kRows * kColumns, -1);
    sycl::queue queue = open_queue(device);
    // On a virtual GPU nothing may be waited for, not even a copy.
    const auto place = [&](const auto &values) {
      using T = typename std::decay_t<decltype(values)>::value_type;
      if (executes) return upload(queue, values);
      return only_identity() ? nullptr : allocate<T>(queue, values.size());
    };
    int32_t *c = place(unwritten);
    try {
      submit(queue, place(a), place(b), c);
    } catch (const sycl::exception &error) {
      if (mentions(error, "Device compilation failed")) untestable("libsycl cannot compile the tile: ", error.what());
      end(mentions(error, "no matrix hardware") ? kWrong : kError, "error: ", error.what());
    }
    // The stand-in's own words, which it prints only if the driver has passed the kernel on by now.
    if (!executes) end(kPass, "bisect-env note: compiled and submitted, not executed");
    queue.wait_and_throw();
    expect_product(a, b, download(queue, c, unwritten.size()));
    say("the product is right");
  });
}
