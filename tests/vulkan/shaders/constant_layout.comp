#version 450
// Push constants with padding, a matrix and an array of structs.
layout(local_size_x = 1) in;
struct Pair { int index; float weight; };
layout(push_constant) uniform Constants {
  uint first;
  vec2 second;
  layout(row_major) mat3x2 matrix;
  Pair pairs[2];
};
layout(binding = 0) writeonly buffer Output { float result; };

void main() { result = first + second.y + matrix[2][1] + pairs[1].weight; }
