// Submits one SYCL graph several times without waiting in between, and checks that every kernel ran.
#include <cstdio>
#include <exception>
#include <stdexcept>

#include <sycl/sycl.hpp>

#include <sycl/backend/opencl.hpp>

namespace {

constexpr int kNodes = 2;
constexpr int kSubmissions = 3;
constexpr std::size_t kItems = 16;

// Through OpenCL, so that an ordinary C++ compiler can build this program.
sycl::kernel increment_kernel(const sycl::context &context) {
  const char *source = "kernel void increment(global int *counts) { counts[get_global_id(0)] += 1; }";
  cl_program program =
      clCreateProgramWithSource(sycl::get_native<sycl::backend::opencl>(context), 1, &source, nullptr, nullptr);
  if (clBuildProgram(program, 0, nullptr, "", nullptr, nullptr) != CL_SUCCESS) {
    throw std::runtime_error("the kernel does not compile");
  }
  return sycl::make_kernel<sycl::backend::opencl>(clCreateKernel(program, "increment", nullptr), context);
}

int count_kernel_runs() {
  sycl::queue queue{sycl::property::queue::in_order{}};
  const sycl::kernel kernel = increment_kernel(queue.get_context());
  int *counts = sycl::malloc_shared<int>(kItems, queue);
  counts[0] = 0;

  sycl::ext::oneapi::experimental::command_graph graph{queue.get_context(), queue.get_device()};
  graph.begin_recording(queue);
  for (int node = 0; node < kNodes; ++node) {
    queue.submit([&](sycl::handler &handler) {
      handler.set_args(counts);
      handler.parallel_for(sycl::nd_range<1>(kItems, kItems), kernel);
    });
  }
  graph.end_recording();

  auto executable = graph.finalize();
  for (int submission = 0; submission < kSubmissions; ++submission) {
    queue.ext_oneapi_graph(executable);
  }
  queue.wait();
  return counts[0];
}

}  // namespace

int main() {
  try {
    const int runs = count_kernel_runs();
    std::printf("%d of %d kernels ran\n", runs, kNodes * kSubmissions);
    return runs == kNodes * kSubmissions ? 0 : 1;
  } catch (const std::exception &error) {
    std::printf("%s\n", error.what());
    return 1;
  }
}
