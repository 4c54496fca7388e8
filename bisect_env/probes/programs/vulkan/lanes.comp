#version 450
// Each sub-group operation, for the reference in ../lanes.hpp. The host defines the type T, and a macro for each class
// of operations that the device claims.
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_vote : enable
#extension GL_KHR_shader_subgroup_ballot : enable
#extension GL_KHR_shader_subgroup_arithmetic : enable
#extension GL_KHR_shader_subgroup_shuffle : enable
#extension GL_KHR_shader_subgroup_shuffle_relative : enable
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : enable
#extension GL_EXT_shader_subgroup_extended_types_int64 : enable

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint size = 1;
layout(constant_id = 2) const uint mask = 0; // before SPIR-V 1.5, a broadcast's lane must be a constant
layout(binding = 0) readonly buffer Inputs { T inputs[]; };
layout(binding = 1) readonly buffer Choices { uint choices[]; };
layout(binding = 2) writeonly buffer Answers { uint answers[]; };
layout(binding = 3) coherent buffer Results { T results[]; };
layout(push_constant) uniform Numbers { uint items, delta; };

const uint kLocalId = 0, kLocalRange = 1, kGroupId = 2, kGroupRange = 3, kAny = 4, kAll = 5;
const uint kBarrier = 0, kBroadcast = 1, kReduce = 2, kInclusiveScan = 3, kExclusiveScan = 4, kShuffle = 5,
           kShuffleUp = 6, kShuffleDown = 7, kShuffleXor = 8, kScratch = 11;

#define ANSWER(row) answers[row * items + item]
#define RESULT(row) results[row * items + item]

void main() {
  // Vulkan does not say which invocations form a sub-group, so an item is numbered by its lane. A wrong id then shows
  // as an item that nothing wrote.
  const uint lane = gl_SubgroupInvocationID, first = gl_WorkGroupID.x * gl_WorkGroupSize.x + gl_SubgroupID * size;
  const uint item = min(first + lane, items - 1), source = choices[items + item];
  const T value = inputs[item], other = inputs[items + item];

  ANSWER(kLocalId) = lane;
  ANSWER(kLocalRange) = gl_SubgroupSize;
  ANSWER(kGroupId) = gl_SubgroupID;
  ANSWER(kGroupRange) = gl_NumSubgroups;

  RESULT(kScratch) = value;
  subgroupBarrier();
  RESULT(kBarrier) = results[kScratch * items + min(first + source, items - 1)];
#ifdef VOTE
  ANSWER(kAny) = uint(subgroupAny(choices[item] != 0));
  ANSWER(kAll) = uint(subgroupAll(choices[item] != 0));
#endif
#ifdef BALLOT
  RESULT(kBroadcast) = subgroupBroadcast(value, mask);
#endif
#ifdef ARITHMETIC
  RESULT(kReduce) = subgroupAdd(value);
  RESULT(kInclusiveScan) = subgroupInclusiveAdd(value);
  RESULT(kExclusiveScan) = subgroupExclusiveAdd(value);
#endif
#ifdef SHUFFLE
  RESULT(kShuffle) = subgroupShuffle(value, source);
  RESULT(kShuffleXor) = subgroupShuffleXor(value, mask);
#endif
#ifdef RELATIVE
  // Every lane takes part in every shuffle, and only then chooses.
  const T up = subgroupShuffleUp(value, delta), before_first = subgroupShuffleDown(other, size - delta);
  const T down = subgroupShuffleDown(value, delta), after_last = subgroupShuffleUp(other, size - delta);
  RESULT(kShuffleUp) = lane >= delta ? up : before_first;
  RESULT(kShuffleDown) = lane + delta < size ? down : after_last;
#endif
}
