// A constant buffer, a global that the compiler gathers into another, a raw buffer, and a
// structured buffer with a counter.
cbuffer Scaling : register(b0) { uint tens; uint3 packed; };
uniform uint hundreds;
ByteAddressBuffer ones : register(t0);
RWStructuredBuffer<uint> result : register(u0);

[numthreads(1, 1, 1)]
void main() { result[result.IncrementCounter()] = 100 * hundreds + 10 * tens + ones.Load(4); }
