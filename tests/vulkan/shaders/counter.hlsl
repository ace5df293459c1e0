// Without --auto-map-bindings, glslang puts the buffer and its counter at one binding.
RWStructuredBuffer<uint> result : register(u0);

[numthreads(1, 1, 1)]
void main() { result[result.IncrementCounter()] = 1; }
