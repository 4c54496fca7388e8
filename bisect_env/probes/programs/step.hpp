// The host's reference for the small kernel of step.spvasm and vulkan/step.comp, and how steps are timed.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>

#include "outcome.hpp"

namespace probe {

using Values = std::vector<uint32_t>;

// No two alike, so that misplaced data shows.
inline Values first_values(size_t count) {
  Values values(count);
  for (size_t item = 0; item < count; item++) values[item] = (item + 1) * 2654435761u;
  return values;
}

// The reference for `steps` steps with the addends 0, 1, 2..., done `rounds` times over.
inline Values stepped(Values values, uint32_t steps, unsigned long rounds = 1) {
  for (size_t item = 0; item < values.size(); item++)
    for (unsigned long round = 0; round < rounds; round++)
      for (uint32_t addend = 0; addend < steps; addend++) values[item] = values[item] * 1664525u + addend + item;
  return values;
}

inline void expect(const std::string &what, const uint32_t *got, const Values &wanted) {
  for (size_t item = 0; item < wanted.size(); item++)
    if (got[item] != wanted[item])
      end(kWrong, "wrong: ", what, ": item ", item, " is ", got[item], ", expected ", wanted[item]);
}

constexpr int kRounds = 200; // of submissions: many and short, so that some escape the scheduler even on a busy machine

// The quickest of the rounds: other work on the machine, and what is set up lazily, can only add to a time.
template <class Round> double best_seconds(int rounds, Round round) {
  double best = std::numeric_limits<double>::infinity();
  while (rounds--) {
    const auto start = std::chrono::steady_clock::now();
    round();
    best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

} // namespace probe
