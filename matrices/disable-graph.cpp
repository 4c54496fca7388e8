// A decode loop in miniature. Like llama.cpp, it records each token's work as a new SYCL graph, unless
// DECODE_DISABLE_GRAPH=1 has it submit the work directly.
#include <sycl/sycl.hpp>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>

int main() {
  constexpr int kTokens = 200, kLayers = 200;
  const char *disabled = std::getenv("DECODE_DISABLE_GRAPH");
  const bool use_graph = !disabled || std::atoi(disabled) == 0;
  sycl::queue queue{sycl::property::queue::in_order{}};
  int *state = sycl::malloc_shared<int>(kLayers + 1, queue);
  const auto submit_layers = [&] {
    for (int layer = 0; layer < kLayers; layer++) queue.memcpy(state + layer + 1, state + layer, sizeof *state);
  };

  double best = 0;
  for (int token = 1; token <= kTokens; token++) {
    state[0] = token;
    const std::clock_t start = std::clock(); // processor time, which a busy machine disturbs less
    if (use_graph) {
      sycl::ext::oneapi::experimental::command_graph graph{queue.get_context(), queue.get_device()};
      graph.begin_recording(queue);
      submit_layers();
      graph.end_recording();
      queue.ext_oneapi_graph(graph.finalize()).wait();
    } else {
      submit_layers();
    }
    queue.wait();
    best = std::max(best, double{CLOCKS_PER_SEC} / (std::clock() - start));
    if (state[kLayers] != token) return 1;
  }
  std::printf("%.1f t/s\n", best);
}
