// The small kernel of step.spvasm, and the same step on the host.
#pragma once

#include <algorithm>
#include <chrono>
#include <limits>
#include <optional>

#include "queue.hpp"

namespace probe {

using Values = std::vector<uint32_t>;
using Graph = experimental::command_graph<experimental::graph_state::executable>;

// No two alike, so that misplaced data shows.
inline Values first_values(size_t count) {
  Values values(count);
  for (size_t item = 0; item < count; item++) values[item] = (item + 1) * 2654435761u;
  return values;
}

// The reference for `steps` steps with the addends 0, 1, 2..., done `rounds` times over.
inline Values stepped(Values values, uint32_t steps, unsigned long rounds = 1) {
  for (size_t item = 0; item < values.size(); item++)
    for (unsigned long round = 0; round < rounds; round++)
      for (uint32_t addend = 0; addend < steps; addend++) values[item] = values[item] * 1664525u + addend + item;
  return values;
}

inline void expect(const std::string &what, const uint32_t *got, const Values &wanted) {
  for (size_t item = 0; item < wanted.size(); item++)
    if (got[item] != wanted[item])
      end(kWrong, "wrong: ", what, ": item ", item, " is ", got[item], ", expected ", wanted[item]);
}

struct Step {
  sycl::kernel kernel;
  uint32_t *values;
  size_t count;

  Step(sycl::queue &queue, const Values &first)
      : kernel(build_kernel(queue, "step.spvasm", "advance")), values(upload(queue, first)), count(first.size()) {}

  sycl::event submit(sycl::queue &queue, uint32_t addend, const std::optional<sycl::event> &after = {}) const {
    return queue.submit([&](sycl::handler &handler) {
      if (after) handler.depends_on(*after);
      handler.set_args(static_cast<uint32_t *>(values), static_cast<uint32_t>(addend));
      handler.parallel_for(sycl::range<1>{count}, kernel);
    });
  }

  Graph record(sycl::queue &queue, uint32_t steps) const {
    experimental::command_graph graph{queue.get_context(), queue.get_device()};
    graph.begin_recording(queue);
    for (uint32_t addend = 0; addend < steps; addend++) submit(queue, addend);
    graph.end_recording();
    return graph.finalize();
  }
};

// The quickest of the rounds: other work on the machine, and what is set up lazily, can only add to a time.
template <class Round> double best_seconds(int rounds, Round round) {
  double best = std::numeric_limits<double>::infinity();
  while (rounds--) {
    const auto start = std::chrono::steady_clock::now();
    round();
    best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

} // namespace probe
