#version 450
// Doubles 64 words, from one address to another. It has no binding.
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 64) in;
layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(push_constant) uniform Constants { Words source; Words target; };

void main() { target.at[gl_LocalInvocationIndex] = 2 * source.at[gl_LocalInvocationIndex]; }
