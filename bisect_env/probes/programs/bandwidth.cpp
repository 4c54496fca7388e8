// GB/s of a copy, by route. A kernel changes the data on the device, so right values prove that they went there.
#include <iomanip>

#include "sycl_step.hpp"

using namespace probe;

constexpr int kCopies = 10;

static double rate(sycl::queue &queue, uint32_t *to, const uint32_t *from, size_t count) {
  const size_t bytes = count * sizeof *to;
  return bytes / best_seconds(kCopies, [&] { queue.memcpy(to, from, bytes).wait_and_throw(); }) / 1e9;
}

static double with_host(const sycl::device &device, const std::string &route, const Values &first) {
  sycl::queue queue = open_queue(device);
  const size_t count = first.size();
  const bool pinned = route.find("pinned") != std::string::npos, outward = route.rfind("device-to-", 0) != 0;
  Values pageable(pinned ? 0 : count);
  uint32_t *host = pinned ? allocate<uint32_t>(queue, count, sycl::usm::alloc::host) : pageable.data();
  const Step step(queue, Values(count));
  const auto copy = [&](uint32_t *to, const uint32_t *from, bool timed) {
    if (timed) return rate(queue, to, from, count);
    queue.memcpy(to, from, count * sizeof *to).wait_and_throw();
    return 0.0;
  };

  std::copy(first.begin(), first.end(), host);
  const double out = copy(step.values, host, outward);
  step.submit(queue, 0).wait_and_throw();
  const double back = copy(host, step.values, !outward);
  expect("route " + route, host, stepped(first, 1));
  sycl::free(step.values, queue);
  if (pinned) sycl::free(host, queue);
  return outward ? out : back;
}

static std::optional<sycl::device> second_gpu(const sycl::device &device) {
  for (const auto &other : device.get_platform().get_devices())
    if (other != device && other.is_gpu() && device.is_gpu()) return other;
  return {};
}

static double between(const sycl::device &device, const sycl::device &other, const Values &first) {
  const sycl::context both{std::vector<sycl::device>{device, other}};
  sycl::queue here = open_queue(both, device), there = open_queue(both, other);
  const uint32_t *sent = upload(here, first);
  const Step step(there, Values(first.size()));
  const double result = rate(here, step.values, sent, step.count);
  step.submit(there, 0).wait_and_throw();
  expect("route device-to-device", download(there, step.values, step.count).data(), stepped(first, 1));
  return result;
}

int main() {
  const auto routes = chosen("PROBE_ROUTE", {"pinned-to-device", "pageable-to-device", "device-to-pinned",
                                             "device-to-pageable", "device-to-device"});
  const size_t bytes = number("PROBE_MEGABYTES") << 20;
  return on_device([&](const sycl::device &device) {
    if (bytes > device.get_info<sycl::info::device::max_mem_alloc_size>())
      untestable("the device cannot allocate ", bytes >> 20, " MiB at once");
    const Values first = first_values(bytes / sizeof(uint32_t));
    const auto other = second_gpu(device);
    std::vector<double> results;
    for (const auto &route : routes) {
      const bool needs_two = route == "device-to-device";
      if (needs_two && !other) {
        if (results.empty()) untestable("device-to-device needs two GPUs: write device: ADDRESS+ADDRESS");
        say(route, ": not measured, since it needs two GPUs");
        continue;
      }
      results.push_back(needs_two ? between(device, *other, first) : with_host(device, route, first));
      say(route, ": ", std::fixed, std::setprecision(3), results.back(), " GB/s");
    }
    say("gigabytes per second: ", std::fixed, std::setprecision(3), results[0]);
  });
}
