#version 450
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 2) in;
layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(push_constant) uniform Constants { uint first; Words target; };

void main() {
  if (first != 0) {
    target.at[gl_LocalInvocationIndex] = first + gl_LocalInvocationIndex;
  }
}
