// What `compile` gives NVRTC and hiprtc when it has no kernel: a loop, shared memory and a barrier.
extern "C" __global__ void sum_of_squares(const float *values, float *sums) {
  __shared__ float partial[256];
  const unsigned item = threadIdx.x;
  const float value = values[blockIdx.x * blockDim.x + item];
  partial[item] = value * value;
  for (unsigned stride = blockDim.x / 2; stride > 0; stride /= 2) {
    __syncthreads();
    if (item < stride) partial[item] += partial[item + stride];
  }
  if (item == 0) sums[blockIdx.x] = partial[0];
}
