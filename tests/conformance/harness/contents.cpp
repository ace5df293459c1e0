#include "conformance/harness/contents.hpp"

#include <algorithm>
#include <random>

namespace halyard::conformance {

Bytes noise(size_t size, uint64_t seed) {
  std::mt19937_64 random(seed);
  Bytes bytes(size);
  for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
    const uint64_t value = random();
    std::memcpy(&bytes[offset], &value, std::min(sizeof(value), size - offset));
  }
  return bytes;
}

Bytes uniform_bytes(size_t size, std::byte value) {
  Bytes bytes(size, value);
  return bytes;
}

void model_fill(Bytes& target, size_t offset, size_t length, Pattern pattern) {
  for (size_t i = 0; i < length; ++i) {
    target.at(offset + i) = std::byte{pattern.bytes[i % pattern.size]};
  }
}

void model_write(Bytes& target, size_t offset, std::span<const std::byte> source) {
  std::ranges::copy(source, target.data() + offset);
}

void model_add(Bytes& target, std::span<const std::byte> source) {
  std::ranges::transform(target, source, target.begin(), [](std::byte a, std::byte b) {
    return static_cast<std::byte>(std::to_integer<int>(a) + std::to_integer<int>(b));
  });
}

std::span<const std::byte> slice(const Bytes& bytes, size_t offset, size_t length) {
  return std::span(bytes).subspan(offset, length);
}

uint64_t aligned_length(const Device& device, uint64_t length) {
  const uint64_t alignment = std::max<uint64_t>(device.info().limits.binding_alignment, 4);
  return (length + alignment - 1) / alignment * alignment;
}

Buffer upload_words(const Device& device, const Words& words, Memory memory) {
  return device.upload(std::as_bytes(std::span(words)), memory).value();
}

Words words_of(const Buffer& buffer) {
  Words words(buffer.size() / sizeof(uint32_t));
  buffer.read(std::as_writable_bytes(std::span(words))).check();
  return words;
}

Bytes bytes_of(const Buffer& buffer) {
  Bytes bytes(buffer.size());
  buffer.read(bytes).check();
  return bytes;
}

Check same_bytes(std::span<const std::byte> actual, std::span<const std::byte> expected) {
  using std::to_string;
  if (actual.size() != expected.size()) {
    return mismatch(to_string(expected.size()) + " bytes", to_string(actual.size()) + " bytes");
  }
  if (actual.empty() || std::memcmp(actual.data(), expected.data(), actual.size()) == 0) {
    return Check(true);
  }
  const auto [seen, wanted] = std::ranges::mismatch(actual, expected);
  return mismatch("byte " + to_string(seen - actual.begin()) + " of " + to_string(actual.size()) +
                      " is " + to_string(std::to_integer<int>(*wanted)),
                  to_string(std::to_integer<int>(*seen)));
}

Check holds(const Buffer& buffer, std::span<const std::byte> expected) {
  return same_bytes(bytes_of(buffer), expected);
}

}  // namespace halyard::conformance
