// The host's reference for sub-group operations, shared by sub_group.spvasm, warp.cu and vulkan/lanes.comp.
//
// The kernels take the buffers of a Launch, in its order, and then the three numbers. A buffer is a table with one
// column for each work-item. Values travel as their bits, so one buffer type serves integers and floating point.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <iomanip>
#include <limits>
#include <random>
#include <set>
#include <type_traits>

#include "outcome.hpp"

namespace probe {

template <class T> using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

template <class To, class From> To same_bits(From value) {
  static_assert(sizeof(To) == sizeof(From));
  To result;
  std::memcpy(&result, &value, sizeof result);
  return result;
}

enum AnswerRow { kLocalId, kLocalRange, kGroupId, kGroupRange, kAny, kAll, kAnswerRows };
enum ResultRow {
  kBarrier, kBroadcast, kReduce, kInclusiveScan, kExclusiveScan, kShuffle, kShuffleUp, kShuffleDown, kShuffleXor,
  kBlockLoad, kBlockStore, kScratch, kResultRows
};
constexpr const char *kResultNames[kScratch] = {
    "barrier", "broadcast", "reduce", "inclusive scan", "exclusive scan", "shuffle", "shuffle up", "shuffle down",
    "shuffle xor", "block load", "block store"};

template <class T> struct Launch {
  uint32_t size;        // of a sub-group
  uint32_t work_group;  // a multiple of it
  uint32_t items;       // a multiple of that
  std::vector<Bits<T>> inputs;   // rows: the value, and the other value of the two-input shuffles
  std::vector<uint32_t> choices; // rows: the vote, and the lane that the shuffle reads
  std::vector<uint32_t> answers; // AnswerRow
  std::vector<Bits<T>> results;  // ResultRow
  uint32_t delta, mask;          // of the shuffles; broadcast reads the lane `mask`

  Launch(uint32_t size, size_t largest_work_group)
      : size(size), work_group(size * std::clamp<size_t>(largest_work_group / size, 1, 4)), items(8 * work_group),
        inputs(2 * items), choices(2 * items), answers(kAnswerRows * items, ~0u),
        results(kResultRows * items, ~Bits<T>{0}), delta((size + 2) / 3), mask((size / 2 + 1) % size) {
    std::mt19937_64 random(size);
    // Whole numbers whose sums are exact in any order, yet which fill both halves of a 64-bit value.
    const int digits = std::is_integral_v<T> ? 8 * sizeof(T) : std::numeric_limits<T>::digits - 8;
    for (auto &input : inputs) input = same_bits<Bits<T>>(static_cast<T>(random() >> (64 - digits)));
    for (uint32_t item = 0; item < items; item++) {
      const bool last = item % size == size - 1;
      const bool votes[] = {false, true, last, !last};
      choices[item] = votes[item / size % 4];
      choices[items + item] = random() % size;
    }
  }

  T value(uint32_t item) const { return same_bits<T>(inputs[item]); }
  T other(uint32_t item) const { return same_bits<T>(inputs[items + item]); }

  T sum(uint32_t first, uint32_t count) const {
    T total = 0;
    for (uint32_t item = first; item < first + count; item++) total += value(item);
    return total;
  }

  T expected(int row, uint32_t item) const {
    const uint32_t lane = item % size, first = item - lane;
    switch (row) {
    case kBarrier:
    case kShuffle: return value(first + choices[items + item]);
    case kBroadcast: return value(first + mask);
    case kReduce: return sum(first, size);
    case kInclusiveScan: return sum(first, lane + 1);
    case kExclusiveScan: return sum(first, lane);
    case kShuffleUp: return lane >= delta ? value(item - delta) : other(item + size - delta);
    case kShuffleDown: return lane + delta < size ? value(item + delta) : other(item + delta - size);
    case kShuffleXor: return value(first + (lane ^ mask));
    default: return value(item);
    }
  }
};

// NVIDIA numbers warps by their slot in a multiprocessor, so a block's ids are distinct but need not be 0, 1, 2...
enum class GroupIds { kDense, kSparse };

using Operations = std::set<std::string>;
inline const Operations kBlockOperations = {"block load", "block store"};

// The operations that were wrong, over all launches.
class Findings {
public:
  explicit Findings(GroupIds ids) : ids_(ids) {}

  // `left_out` are the operations that the kernel did not try.
  template <class T> void check(const Launch<T> &launch, const std::string &type, const Operations &left_out = {}) {
    left_out_ = left_out;
    where_ = text(type, " at size ", launch.size);
    told_.clear();
    for (uint32_t item = 0; item < launch.items; item++) {
      check_answers(launch, item);
      for (int row = 0; row < kScratch; row++)
        compare(kResultNames[row], item, same_bits<T>(launch.results[row * launch.items + item]),
                launch.expected(row, item));
    }
    if (told_.empty()) say(where_, ": right");
  }

  template <class... Parts> void wrong(const std::string &operation, const Parts &...parts) {
    if (told_.insert(operation).second) say(operation, where_.empty() ? "" : " on ", where_, ": ", parts...);
    if (std::find(wrong_.begin(), wrong_.end(), operation) == wrong_.end()) wrong_.push_back(operation);
  }

  void conclude() const {
    if (wrong_.empty()) return;
    note("wrong operations: ", joined(wrong_));
    end(kWrong, "wrong: ", joined(wrong_));
  }

private:
  template <class T> void compare(const char *operation, uint32_t item, T got, T wanted) {
    if (got == wanted || left_out_.count(operation)) return;
    wrong(operation, std::setprecision(17), "item ", item, " has ", got, ", expected ", wanted);
  }

  template <class T> void check_answers(const Launch<T> &launch, uint32_t item) {
    const auto answer = [&](AnswerRow row, uint32_t of) { return launch.answers[row * launch.items + of]; };
    const uint32_t size = launch.size, first = item - item % size, groups = launch.work_group / size;
    const uint32_t votes = std::count(&launch.choices[first], &launch.choices[first] + size, 1u);
    compare("local id", item, answer(kLocalId, item), item % size);
    compare("local range", item, answer(kLocalRange, item), size);
    compare<uint32_t>("any", item, answer(kAny, item), votes > 0);
    compare<uint32_t>("all", item, answer(kAll, item), votes == size);

    const uint32_t id = answer(kGroupId, item), range = answer(kGroupRange, item);
    if (ids_ == GroupIds::kDense) {
      compare("group id", item, id, item % launch.work_group / size);
      compare("group range", item, range, groups);
      return;
    }
    if (range < groups || range == ~0u) wrong("group range", "item ", item, " has ", range, ", below ", groups);
    else if (id >= range) wrong("group id", "item ", item, " has ", id, " in a range of ", range);
    compare("group id", item, id, answer(kGroupId, first));
    for (uint32_t earlier = item - item % launch.work_group; earlier < first; earlier += size)
      if (answer(kGroupId, earlier) == id) wrong("group id", "items ", earlier, " and ", item, " both have ", id);
  }

  GroupIds ids_;
  std::string where_;
  Operations left_out_, told_; // of the present launch
  std::vector<std::string> wrong_;
};

} // namespace probe
