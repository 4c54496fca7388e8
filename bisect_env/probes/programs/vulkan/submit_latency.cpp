// Microseconds per small dispatch on Vulkan: with a submission and a wait for each, or with all in one submission.
#include <iomanip>

#include "../step.hpp"
#include "buffers.hpp"

using namespace probe;

// Recorded beforehand, so that only submitting and waiting are timed.
static std::vector<void *> record(const Pipeline &pipeline, uint32_t kernels, uint32_t in_each) {
  const uint32_t one_group[] = {1, 1, 1};
  std::vector<void *> submissions;
  for (uint32_t first = 0; first < kernels; first += in_each) {
    void *commands = submissions.emplace_back(begin_commands());
    for (uint32_t addend = first; addend < first + in_each; addend++)
      add_dispatch(commands, &pipeline, &addend, sizeof addend, one_group);
    end_commands(commands);
  }
  return submissions;
}

static double microseconds(const std::string &mode, uint32_t kernels) {
  Pipeline pipeline = make_pipeline(step_module(), {});
  const Values first = first_values(pipeline.interface.invocations);
  const Buffer values = upload(first);
  bind_buffers(&pipeline, &values, 1);
  const auto submissions = record(pipeline, kernels, mode == "batch" ? kernels : 1);
  const double seconds = best_seconds(kRounds, [&] {
    for (void *commands : submissions) submit_and_wait(commands);
  });
  expect("mode " + mode, static_cast<const uint32_t *>(values.data), stepped(first, kernels, kRounds));
  return seconds * 1e6 / kernels;
}

int main() {
  const auto modes = chosen("PROBE_MODE", {"wait", "batch"});
  const uint32_t kernels = number("PROBE_KERNELS");
  open_gpu();
  std::vector<double> results;
  for (const auto &mode : modes) {
    results.push_back(microseconds(mode, kernels));
    say(mode, ": ", std::fixed, std::setprecision(3), results.back(), " us");
  }
  end(kPass, "microseconds per kernel: ", std::fixed, std::setprecision(3), results[0]);
}
