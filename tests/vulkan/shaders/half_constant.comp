#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 1) in;
layout(constant_id = 0) const float16_t value = 1.0hf;
layout(binding = 0) writeonly buffer Output { float result; };

void main() {
  float16_t copy = value;
  result = float(copy);
}
