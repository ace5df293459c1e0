// Writes each of its constants as a float. They have every layout whose types can be reflected.
#version 450

layout(local_size_x = 1) in;
layout(constant_id = 3) const float scale = 1.0;
layout(constant_id = 4) const int shift = 0;

struct Pair {
  int count;
  float weight;
};

layout(binding = 0) writeonly buffer Out { float result[10]; };
layout(push_constant) uniform Constants {
  vec2 point;
  uint words[2];
  Pair pairs[2];
};

void main() {
  result = float[](point.x, point.y, words[0], words[1], pairs[0].count, pairs[0].weight,
                   pairs[1].count, pairs[1].weight, scale, shift);
}
