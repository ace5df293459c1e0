// Making, reading and comparing the contents of buffers. Failures throw.
#pragma once

#include "conformance/harness/checks.hpp"
#include "halyard/device.hpp"

namespace halyard::conformance {

using Bytes = std::vector<std::byte>;
using Words = std::vector<uint32_t>;

inline constexpr uint64_t kib = 1024;
inline constexpr uint64_t mib = 1024 * kib;

// Bytes with no short period, so that a shifted or repeated piece shows.
Bytes noise(size_t size, uint64_t seed = 1);
Bytes uniform_bytes(size_t size, std::byte value);

// What the transfers should do, on the host.
void model_fill(Bytes& target, size_t offset, size_t length, Pattern pattern);
void model_write(Bytes& target, size_t offset, std::span<const std::byte> source);
// Adds each byte, wrapping around.
void model_add(Bytes& target, std::span<const std::byte> source);
std::span<const std::byte> slice(const Bytes& bytes, size_t offset, size_t length);

// Rounds up to a length at which the device binds and copies with no help from the core.
uint64_t aligned_length(const Device& device, uint64_t length);

Buffer upload_words(const Device& device, const Words& words, Memory memory = Memory::device);
Words words_of(const Buffer& buffer);
Bytes bytes_of(const Buffer& buffer);

// These name the first byte that differs.
Check same_bytes(std::span<const std::byte> actual, std::span<const std::byte> expected);
Check holds(const Buffer& buffer, std::span<const std::byte> expected);

}  // namespace halyard::conformance
