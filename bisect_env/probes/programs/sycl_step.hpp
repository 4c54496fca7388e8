// The small kernel of step.spvasm on a SYCL queue.
#pragma once

#include <optional>

#include "queue.hpp"
#include "step.hpp"

namespace probe {

using Graph = experimental::command_graph<experimental::graph_state::executable>;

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

} // namespace probe
