// The kernel of joint_matrix.cpp: C = A x B on one int8 tile. A SYCL compiler includes this file; without one, libsycl
// compiles its text at run time.
#include <sycl/sycl.hpp>

template <class T> auto in_global_memory(T *pointer) {
  return sycl::address_space_cast<sycl::access::address_space::global_space, sycl::access::decorated::no>(pointer);
}

inline void multiply_tile(sycl::sub_group group, int8_t *a, int8_t *b, int32_t *c) {
  using namespace sycl::ext::oneapi::experimental::matrix;
  constexpr size_t M = 8, N = 16, K = 32;
  joint_matrix<sycl::sub_group, int8_t, use::a, M, K, layout::row_major> left;
  joint_matrix<sycl::sub_group, int8_t, use::b, K, N, layout::row_major> right;
  joint_matrix<sycl::sub_group, int32_t, use::accumulator, M, N> product;
  joint_matrix_fill(group, product, 0);
  joint_matrix_load(group, left, in_global_memory(a), K);
  joint_matrix_load(group, right, in_global_memory(b), N);
  joint_matrix_mad(group, product, left, right, product);
  joint_matrix_store(group, product, in_global_memory(c), N, layout::row_major);
}
