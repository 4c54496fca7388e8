// An out-of-order queue that has been waited for must say that it is empty.
#include <cstdio>
#include <sycl/sycl.hpp>

int main() try {
  sycl::queue queue;
  int *cell = sycl::malloc_shared<int>(1, queue);
  queue.memset(cell, 0, sizeof *cell);
  queue.wait();
  return queue.ext_oneapi_empty() ? 0 : 1;
} catch (const std::exception &error) {
  std::puts(error.what());
  return 1;
}
