#version 450
// Each macro gives a shader that the driver must refuse, at least at the minimum limits.
#extension GL_EXT_shader_image_load_formatted : enable
layout(local_size_x = 1) in;
layout(binding = 0) buffer Output { uint result; };

#if defined(REFUSE_image)
layout(binding = 1, r32ui) uniform uimage2D picture;
#define VALUE imageLoad(picture, ivec2(0)).x
#elif defined(REFUSE_formatless_image)
layout(binding = 1) uniform uimage2D picture;
#define VALUE imageLoad(picture, ivec2(0)).x
#elif defined(REFUSE_sampler)
layout(binding = 1) uniform usampler2D picture;
#define VALUE textureSize(picture, 0).x
#elif defined(REFUSE_buffer_array)
layout(binding = 1) buffer Many { uint word; } many[2];
#define VALUE many[1].word
#elif defined(REFUSE_many_constants)
layout(push_constant) uniform Constants { uint words[33]; };
#define VALUE words[32]
#elif defined(REFUSE_many_bindings)
layout(binding = 1) buffer Second { uint second; };
layout(binding = 2) buffer Third { uint third; };
layout(set = 1, binding = 0) buffer Fourth { uint fourth; };
layout(set = 1, binding = 1) buffer Fifth { uint fifth; };
#define VALUE second + third + fourth + fifth
#elif defined(REFUSE_large_uniform)
layout(binding = 1) uniform Table { uvec4 rows[1025]; };
#define VALUE rows[result].x
#endif

void main() { result = VALUE; }
