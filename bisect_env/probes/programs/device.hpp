// The SYCL device that a probe asks about.
#pragma once

#include <sycl/device.hpp>
#include <sycl/device_selector.hpp>
#include <sycl/exception.hpp>
#include <sycl/platform.hpp>

#include "outcome.hpp"

namespace probe {

// A virtual GPU with no compute-runtime in the stack states what it is, and nothing of what it can do.
inline bool only_identity() { return variable("BISECT_ENV_STAND_IN") == "opencl"; }
constexpr const char *kAddDriver = ", and this virtual GPU has none: add the factor compute-runtime";

// A GPU that has gone missing must not be replaced by a CPU device that happens to be installed.
inline sycl::device select_device() {
  const std::string wanted = variable("BISECT_ENV_DEVICE");
  try {
    if (wanted.empty() || wanted == "none") return sycl::device{sycl::default_selector_v};
    return wanted == "cpu" ? sycl::device{sycl::cpu_selector_v} : sycl::device{sycl::gpu_selector_v};
  } catch (const sycl::exception &error) {
    end(kNoDevice, "No device of requested type available. libsycl says: ", error.what());
  }
}

// The whole of `main`: gives `body` the device, and turns what it throws into an outcome.
template <class Body> int on_device(Body body) {
  try {
    const sycl::device device = select_device();
    say("device: ", device.get_info<sycl::info::device::name>(), " on ",
        device.get_platform().get_info<sycl::info::platform::name>());
    body(device);
    return kPass;
  } catch (const sycl::exception &error) {
    if (error.code() == sycl::errc::feature_not_supported) untestable("not supported here: ", error.what());
    end(kError, "error: ", error.what());
  } catch (const std::exception &error) {
    end(kError, "error: ", error.what());
  }
}

} // namespace probe
