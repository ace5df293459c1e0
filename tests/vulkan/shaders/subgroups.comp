#version 450
// The first invocation stores the size that it is told, and the number of invocations beside it.
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 64, local_size_x_id = 0, local_size_y_id = 1) in;
layout(binding = 0) writeonly buffer Output { uint told; uint counted; };

void main() {
  uint count = subgroupAdd(1u);
  if (gl_LocalInvocationIndex == 0) {
    told = gl_SubgroupSize;
    counted = count;
  }
}
