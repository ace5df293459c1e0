#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 1) in;
layout(constant_id = 0) const double scale = 1.0;
layout(constant_id = 1) const int64_t offset = 0;
layout(constant_id = 2) const int16_t narrow = int16_t(0);
layout(constant_id = 3) const uint plain = 0;
layout(push_constant) uniform Constants { float small; double large; int64_t count; };
layout(binding = 0) writeonly buffer Output { double result[2]; };

void main() {
  result[0] = scale * large + small;
  result[1] = double(count + offset + narrow + plain);
}
