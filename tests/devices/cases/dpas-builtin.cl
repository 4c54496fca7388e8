// A matrix built-in that only some compilers declare.
__attribute__((intel_reqd_sub_group_size(8)))
kernel void multiply(global int8 *left, global int8 *right, global int8 *sum) {
  size_t i = get_global_id(0);
  sum[i] = intel_sub_group_i8_i8_matrix_mad_k32(left[i], right[i], sum[i]);
}
