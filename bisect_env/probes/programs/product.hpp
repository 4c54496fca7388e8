// The operands of the joint_matrix tile, and the host's reference for their product.
#pragma once

#include <cstdint>
#include <random>

#include "outcome.hpp"

namespace probe {

constexpr size_t kRows = 8, kColumns = 16, kDepth = 32;

// Over the whole signed range, so that a wrong sign or layout shows.
inline std::vector<int8_t> operand(size_t count) {
  std::mt19937 random(count);
  std::vector<int8_t> values(count);
  for (auto &value : values) value = static_cast<int>(random() % 256) - 128;
  return values;
}

inline void expect_product(const std::vector<int8_t> &a, const std::vector<int8_t> &b, const std::vector<int32_t> &c) {
  for (size_t row = 0; row < kRows; row++)
    for (size_t column = 0; column < kColumns; column++) {
      int32_t wanted = 0;
      for (size_t k = 0; k < kDepth; k++) wanted += a[row * kDepth + k] * b[k * kColumns + column];
      const int32_t got = c[row * kColumns + column];
      if (got != wanted) end(kWrong, "wrong: C[", row, "][", column, "] is ", got, ", expected ", wanted);
    }
}

} // namespace probe
