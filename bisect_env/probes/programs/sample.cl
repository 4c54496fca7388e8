// What `compile` builds when it is given no kernel: a loop, local memory, a barrier and arithmetic that every GPU has.
kernel void sum_of_squares(global const float *values, global float *sums, local float *partial) {
  const size_t item = get_local_id(0);
  const float value = values[get_global_id(0)];
  partial[item] = value * value;
  for (size_t stride = get_local_size(0) / 2; stride > 0; stride /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < stride) partial[item] += partial[item + stride];
  }
  if (item == 0) sums[get_group_id(0)] = partial[0];
}
