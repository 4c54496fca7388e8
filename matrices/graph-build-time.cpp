// Measures the CPU time that libsycl takes to finalize a graph of chained host tasks.
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <exception>

#include <sycl/sycl.hpp>

int main(int argc, char **argv) {
  const int nodes = argc > 1 ? std::atoi(argv[1]) : 3000;
  try {
    sycl::queue queue{sycl::property::queue::in_order{}};
    int *count = sycl::malloc_shared<int>(1, queue);

    sycl::ext::oneapi::experimental::command_graph graph{queue.get_context(), queue.get_device()};
    graph.begin_recording(queue);
    for (int node = 0; node < nodes; ++node) {
      queue.submit([&](sycl::handler &handler) { handler.host_task([=] { ++*count; }); });
    }
    graph.end_recording();

    // CPU time, which other work on the machine disturbs less than wall time.
    const std::clock_t start = std::clock();
    const auto executable = graph.finalize();
    std::printf("finalize_ms=%.2f\n", 1000.0 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
    return 0;
  } catch (const std::exception &error) {
    std::printf("%s\n", error.what());
    return 1;
  }
}
