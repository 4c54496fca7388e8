// The operations of sub_group.spvasm on a warp, in PTX; lanes.hpp has the arguments, the rows and the reference.
// It includes nothing, since NVRTC has no headers.
typedef unsigned int u32;
typedef unsigned long long u64;

#define SPECIAL_REGISTER(name, operand)                                                                                \
  __device__ u32 name() {                                                                                              \
    u32 value;                                                                                                         \
    asm volatile("mov.u32 %0, " operand ";" : "=r"(value));                                                            \
    return value;                                                                                                      \
  }
SPECIAL_REGISTER(local_id, "%%laneid")
SPECIAL_REGISTER(local_range, "WARP_SZ")
SPECIAL_REGISTER(group_id, "%%warpid")
SPECIAL_REGISTER(group_range, "%%nwarpid")

__device__ void barrier() { asm volatile("bar.warp.sync 0xffffffff;" ::: "memory"); }

#define VOTE(name, mode)                                                                                               \
  __device__ u32 name(u32 vote) {                                                                                      \
    u32 result;                                                                                                        \
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync." mode ".pred p, p, 0xffffffff;"                     \
                 " selp.u32 %0, 1, 0, p; }"                                                                            \
                 : "=r"(result)                                                                                        \
                 : "r"(vote));                                                                                         \
    return result;                                                                                                     \
  }
VOTE(vote_any, "any")
VOTE(vote_all, "all")

// shfl.sync moves 32 bits, so a 64-bit value goes in two halves. `bound` is the lane beyond which nothing is read.
#define SHUFFLE(name, mode, bound)                                                                                     \
  template <class T> __device__ T name(T value, u32 operand) {                                                         \
    u32 words[sizeof(T) / 4];                                                                                          \
    memcpy(words, &value, sizeof value);                                                                               \
    for (u32 word = 0; word < sizeof(T) / 4; word++)                                                                   \
      asm volatile("shfl.sync." mode ".b32 %0, %0, %1, " bound ", 0xffffffff;" : "+r"(words[word]) : "r"(operand));    \
    memcpy(&value, words, sizeof value);                                                                               \
    return value;                                                                                                      \
  }
SHUFFLE(shuffle, "idx", "31")
SHUFFLE(shift_up, "up", "0")
SHUFFLE(shift_down, "down", "31")
SHUFFLE(shuffle_xor, "bfly", "31")

// Every lane takes part in both shuffles, and only then chooses.
template <class T> __device__ T shuffle_up(T previous, T current, u32 delta) {
  const T near = shift_up(current, delta), far = shift_down(previous, 32 - delta);
  return local_id() >= delta ? near : far;
}

template <class T> __device__ T shuffle_down(T current, T next, u32 delta) {
  const T near = shift_down(current, delta), far = shift_up(next, 32 - delta);
  return local_id() + delta < 32 ? near : far;
}

template <class T> __device__ T reduce(T value) {
  for (u32 mask = 16; mask > 0; mask /= 2) value += shuffle_xor(value, mask);
  return value;
}

template <class T> __device__ T inclusive_scan(T value) {
  for (u32 delta = 1; delta < 32; delta *= 2) {
    const T below = shift_up(value, delta);
    if (local_id() >= delta) value += below;
  }
  return value;
}

template <class T> __device__ T exclusive_scan(T value) { return shuffle_up(T(0), inclusive_scan(value), 1); }

template <class T>
__device__ void lanes(const T *inputs, const u32 *choices, u32 *answers, T *results, u32 items, u32 delta, u32 mask) {
  const u32 item = blockIdx.x * blockDim.x + threadIdx.x, first = item / 32 * 32;
  const T value = inputs[item], other = inputs[items + item];
  const u32 vote = choices[item], source = choices[items + item];

  // Between these two all warps of the block are alive at once, so no two of them can have had the same slot.
  __syncthreads();
  const u32 told[] = {local_id(), local_range(), group_id(), group_range(), vote_any(vote), vote_all(vote)};
  __syncthreads();
  for (u32 row = 0; row < 6; row++) answers[row * items + item] = told[row];

  T *scratch = results + 11 * items;
  scratch[item] = value;
  barrier();
  const T found[] = {scratch[first + source],
                     shuffle(value, mask),
                     reduce(value),
                     inclusive_scan(value),
                     exclusive_scan(value),
                     shuffle(value, source),
                     shuffle_up(other, value, delta),
                     shuffle_down(value, other, delta),
                     shuffle_xor(value, mask),
                     inputs[first + local_id()]};
  for (u32 row = 0; row < 10; row++) results[row * items + item] = found[row];
  results[10 * items + first + local_id()] = value;
}

#define KERNEL(name, T)                                                                                                \
  extern "C" __global__ void name(const T *inputs, const u32 *choices, u32 *answers, T *results, u32 items, u32 delta, \
                                  u32 mask) {                                                                          \
    lanes(inputs, choices, answers, results, items, delta, mask);                                                      \
  }
KERNEL(lanes_uint32, u32)
KERNEL(lanes_uint64, u64)
KERNEL(lanes_float, float)
KERNEL(lanes_double, double)
