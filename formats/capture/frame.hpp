// What surrounds the records: the start of the file, and the checksummed header of each.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace halyard::capture {

// The version follows, as 32 bits. The line end catches a transfer in text mode.
inline constexpr std::string_view magic = "HYCAPT\r\n";
inline constexpr uint32_t format_version = 2;
inline constexpr uint64_t first_record_position = magic.size() + sizeof(format_version);

inline constexpr uint64_t max_piece_length = uint64_t{1} << 20;
inline constexpr uint64_t max_payload_length = uint64_t{64} << 20;
// Of an executable or an update, each of which is held in memory whole.
inline constexpr uint64_t max_blob_length = uint64_t{4} << 30;

// XXH3's, of 128 bits.
struct Digest {
  uint64_t low = 0;
  uint64_t high = 0;

  bool operator==(const Digest&) const = default;
};

Digest digest_of(std::string_view bytes);

struct Frame {
  static constexpr size_t size = 20;
  static constexpr uint16_t skippable = 1;  // a reader that does not know the type passes over it
  using Bytes = std::array<char, size>;

  uint16_t type = 0;
  uint16_t flags = 0;
  uint32_t length = 0;    // of the payload
  uint64_t checksum = 0;  // the low half of the payload's digest

  // The header has a check of its own, so a damaged length cannot pass for a capture that was cut
  // short. The check depends on the position, so a record cannot go missing unnoticed either.
  Bytes seal(uint64_t position) const;
  static std::optional<Frame> open(const Bytes& bytes, uint64_t position);
};

}  // namespace halyard::capture
