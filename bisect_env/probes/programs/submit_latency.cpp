// Microseconds per small kernel, for each way to submit a chain of them.
#include <iomanip>

#include "sycl_step.hpp"

using namespace probe;

static double microseconds(const sycl::device &device, const std::string &mode, uint32_t kernels) {
  sycl::queue queue = open_queue(sycl::context{device}, device, mode == "in-order" || mode == "graph");
  const Values first = first_values(64);
  const Step step(queue, first);
  std::optional<Graph> graph;
  if (mode == "graph") graph = step.record(queue, kernels);
  const bool waits = mode == "wait", chains = mode == "event-chain";

  const double seconds = best_seconds(kRounds, [&] {
    if (graph) queue.ext_oneapi_graph(*graph);
    std::optional<sycl::event> previous;
    for (uint32_t addend = 0; !graph && addend < kernels; addend++) {
      sycl::event event = step.submit(queue, addend, previous);
      if (waits) event.wait();
      if (chains) previous = event;
    }
    queue.wait_and_throw();
  });
  expect("mode " + mode, download(queue, step.values, step.count).data(), stepped(first, kernels, kRounds));
  return seconds * 1e6 / kernels;
}

int main() {
  const auto modes = chosen("PROBE_MODE", {"wait", "event-chain", "in-order", "graph"});
  const uint32_t kernels = number("PROBE_KERNELS");
  return on_device([&](const sycl::device &device) {
    std::vector<double> results;
    for (const auto &mode : modes) {
      try {
        results.push_back(microseconds(device, mode, kernels));
        say(mode, ": ", std::fixed, std::setprecision(3), results.back(), " us");
      } catch (const sycl::exception &error) {
        // The first mode gives the metric, so it cannot be left out.
        if (results.empty() || error.code() != sycl::errc::feature_not_supported) throw;
        note("mode ", mode, " is not supported here");
      }
    }
    say("microseconds per kernel: ", std::fixed, std::setprecision(3), results[0]);
  });
}
