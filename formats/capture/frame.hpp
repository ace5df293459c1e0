// Defines the start of a capture file, and the frame: the checksummed header of each record.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace halyard::capture {

// A 32-bit version follows this. The line ending reveals a file that was copied in text mode.
inline constexpr std::string_view magic = "HYCAPT\r\n";
inline constexpr uint32_t format_version = 2;
inline constexpr uint64_t first_record_position = magic.size() + sizeof(format_version);

inline constexpr uint64_t max_piece_length = uint64_t{1} << 20;
inline constexpr uint64_t max_payload_length = uint64_t{64} << 20;
// The longest executable or update. Each of those is held in memory whole.
inline constexpr uint64_t max_blob_length = uint64_t{4} << 30;

// A 128-bit XXH3 hash.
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

  // The header has its own checksum, so a damaged length is not mistaken for a truncated capture.
  // That checksum depends on the position, so a missing record is noticed too.
  Bytes seal(uint64_t position) const;
  static std::optional<Frame> open(const Bytes& bytes, uint64_t position);
};

}  // namespace halyard::capture
