#version 450
// Buffers in more sets than any device can bind, declared out of order. One of them is unused.
layout(local_size_x = 1) in;
layout(set = 40, binding = 0) writeonly buffer Output { uint result; };
layout(set = 1, binding = 9) uniform Hundreds { uint hundreds; };
layout(set = 1, binding = 2) readonly buffer Tens { uint tens; };
layout(set = 0, binding = 700) readonly buffer Ones { uint ones; };
layout(set = 2, binding = 0) buffer Unused { uint unused; };

void main() { result = 100 * hundreds + 10 * tens + ones; }
