#include "formats/capture/frame.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>
#include <cstring>

namespace halyard::capture {

static_assert(std::endian::native == std::endian::little);
static_assert(sizeof(Frame) + sizeof(uint32_t) == Frame::size);

Digest digest_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

Frame::Bytes Frame::seal(uint64_t position) const {
  Bytes bytes;
  std::memcpy(bytes.data(), this, sizeof(Frame));
  const auto check =
      static_cast<uint32_t>(XXH3_64bits_withSeed(bytes.data(), sizeof(Frame), position));
  std::memcpy(&bytes[sizeof(Frame)], &check, sizeof(check));
  return bytes;
}

std::optional<Frame> Frame::open(const Bytes& bytes, uint64_t position) {
  Frame frame;
  std::memcpy(static_cast<void*>(&frame), bytes.data(), sizeof(Frame));
  return frame.seal(position) == bytes ? std::optional(frame) : std::nullopt;
}

}  // namespace halyard::capture
