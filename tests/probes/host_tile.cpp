// The tile's product computed on the host, with A's elements read as LEFT, and then checked as the probe checks it.
#include "product.hpp"

using namespace probe;

int main() {
  const auto a = operand(kRows * kDepth), b = operand(kDepth * kColumns);
  std::vector<int32_t> c(kRows * kColumns);
  for (size_t k = 0; k < kDepth; k++)
    for (size_t at = 0; at < c.size(); at++)
      c[at] += static_cast<LEFT>(a[at / kColumns * kDepth + k]) * b[k * kColumns + at % kColumns];
  expect_product(a, b, c);
}
