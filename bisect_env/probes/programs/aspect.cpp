// Is each aspect of $PROBE_ASPECT advertised?
#include <map>
#include <set>

#include "device.hpp"

using namespace probe;

// From this libsycl's own list: names and numbers both change between releases.
static const std::map<std::string, int> kAspects = {
#define __SYCL_ASPECT(NAME, NUMBER) {#NAME, NUMBER},
#define __SYCL_ASPECT_DEPRECATED(NAME, NUMBER, WHY) {#NAME, NUMBER},
#define __SYCL_ASPECT_DEPRECATED_ALIAS(NAME, NUMBER, WHY) {#NAME, NUMBER},
#include <sycl/info/aspects.def>
#include <sycl/info/aspects_deprecated.def>
};

// libsycl works these out from what a GPU is. For the others it asks the driver, which the OpenCL stand-in is not.
static const std::set<std::string> kFromIdentity = {"ext_intel_matrix", "ext_intel_device_id", "gpu", "cpu",
                                                    "accelerator"};

int main() {
  const auto wanted = lines(variable("PROBE_ASPECT"));
  if (wanted.empty()) untestable("no aspect was named");
  for (const auto &name : wanted) {
    if (!kAspects.count(name)) untestable("this libsycl knows no aspect ", name);
    if (only_identity() && !kFromIdentity.count(name)) untestable("only a driver can tell ", name, kAddDriver);
  }

  return on_device([&](const sycl::device &device) {
    std::vector<std::string> missing;
    for (const auto &name : wanted) {
      const bool has = device.has(static_cast<sycl::aspect>(kAspects.at(name)));
      fact(name, has ? "yes" : "no");
      if (!has) missing.push_back(name);
    }
    if (!missing.empty()) end(kWrong, "not advertised: ", joined(missing));
  });
}
