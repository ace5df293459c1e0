#version 450
// Each macro gives a shader that needs one feature more than its capabilities say.
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_atomic_float : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 1) in;
layout(binding = 0) buffer Output { float real; uint result; };

#if defined(USE_buffer_float_add)
#define VALUE atomicAdd(real, 1.0)
#elif defined(USE_shared_float_add)
shared float total;
#define VALUE atomicAdd(total, 1.0)
#elif defined(USE_buffer_float_exchange)
#define VALUE atomicExchange(real, 1.0)
#elif defined(USE_buffer_int64_add)
layout(binding = 1) buffer Wide { uint64_t total; };
#define VALUE atomicAdd(total, 1ul)
#elif defined(USE_shared_int64_add)
shared uint64_t total;
#define VALUE atomicAdd(total, 1ul)
#elif defined(USE_buffer_int8)
layout(binding = 1) buffer Narrow { uint8_t narrow[]; };
#define VALUE narrow[1] + uint8_t(1)
#elif defined(USE_uniform_int16)
layout(binding = 1) uniform Narrow { uint16_t narrow; };
#define VALUE narrow + uint16_t(1)
#elif defined(USE_constant_int8)
layout(push_constant) uniform Narrow { uint8_t narrow; };
#define VALUE narrow + uint8_t(1)
#elif defined(USE_scalar_layout)
layout(binding = 1, scalar) buffer Packed { vec3 points[]; };
#define VALUE points[1].x
#endif

void main() { result = uint(VALUE); }
