#version 450
// The format spirv-bda-v1. Each workgroup adds a word of binding 0, times a constant, to binding 2.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
layout(local_size_x = 1) in;
layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(buffer_reference, buffer_reference_align = 8) buffer Table { uvec2 addresses[]; };
layout(push_constant) uniform Root { uvec2 table; uint zeros[6]; uint scale; };

void main() {
  uint i = gl_WorkGroupID.x;
  uint extra = zeros[0] | zeros[1] | zeros[2] | zeros[3] | zeros[4] | zeros[5];
  Words(Table(table).addresses[2]).at[i] += Words(Table(table).addresses[0]).at[i] * scale + extra;
}
