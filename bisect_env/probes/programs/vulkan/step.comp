#version 450
// The step of ../step.spvasm. step.c is this shader as SPIR-V.
layout(local_size_x = 64) in;
layout(binding = 0) buffer Values { uint values[]; };
layout(push_constant) uniform Step { uint addend; };

void main() {
  const uint item = gl_GlobalInvocationID.x;
  values[item] = values[item] * 1664525u + addend + item;
}
