#version 450
// Two used bindings with high numbers, the first with two views, and an unused one after them.
layout(local_size_x = 1) in;
layout(binding = 300) readonly buffer Words { uint words[]; };
layout(binding = 300) readonly buffer Pairs { uvec2 pairs[]; };
layout(binding = 1000) writeonly buffer Output { uint result; };
layout(binding = 1001) uniform Unused { uint unused; };

void main() { result = words[0] + pairs[1].y; }
