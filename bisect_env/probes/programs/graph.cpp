// Does a recorded graph, submitted again and again with no wait in between, give the right result?
#include "sycl_step.hpp"

using namespace probe;

int main() {
  const uint32_t nodes = number("PROBE_NODES");
  const unsigned long replays = number("PROBE_REPLAYS");
  return on_device([&](const sycl::device &device) {
    sycl::queue queue = open_queue(device);
    const Values first = first_values(256);
    const Step step(queue, first);
    Graph graph = step.record(queue, nodes);
    expect("recording changed the data", download(queue, step.values, step.count).data(), first);
    for (unsigned long replay = 0; replay < replays; replay++) queue.ext_oneapi_graph(graph);
    queue.wait_and_throw();
    expect("the replayed graph", download(queue, step.values, step.count).data(), stepped(first, nodes, replays));
    say(replays, " replays of ", nodes, " nodes gave the right values");
  });
}
