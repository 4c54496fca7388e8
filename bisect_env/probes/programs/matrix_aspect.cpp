// Is ext_intel_matrix advertised? libsycl answers from a list of architectures, which can lag behind the list of
// those that it recognises.
#include <map>

#include "device.hpp"

using namespace probe;

static const std::map<unsigned long long, std::string> kArchitectures = {
#define __SYCL_ARCHITECTURE(NAME, NUMBER) {NUMBER, #NAME},
#define __SYCL_ARCHITECTURE_ALIAS(NAME, OTHER)
#if __has_include(<sycl/ext/oneapi/experimental/device_architecture.def>)
#include <sycl/ext/oneapi/experimental/device_architecture.def>
#elif __has_include(<sycl/ext/oneapi/experimental/architectures.def>)
#include <sycl/ext/oneapi/experimental/architectures.def>
#endif
};

// Empty when libsycl does not recognise the device, which some releases say by throwing.
static std::string architecture(const sycl::device &device) {
  namespace experimental = sycl::ext::oneapi::experimental;
  try {
    const auto found = device.get_info<experimental::info::device::architecture>();
    if (found == experimental::architecture::unknown) return "";
    const auto number = static_cast<unsigned long long>(found);
    return kArchitectures.count(number) ? kArchitectures.at(number) : text("0x", std::hex, number);
  } catch (const sycl::exception &) {
    return "";
  }
}

int main() {
  return on_device([](const sycl::device &device) {
    const bool has = device.has(sycl::aspect::ext_intel_matrix);
    const std::string name = architecture(device);
    fact("architecture", name.empty() ? "not recognised" : name);
    fact("ext_intel_matrix", has ? "yes" : "no");
    if (has) return;
    if (!name.empty()) note("libsycl recognises the architecture ", name, ", yet does not advertise ext_intel_matrix");
    end(kWrong, "not advertised: ext_intel_matrix");
  });
}
