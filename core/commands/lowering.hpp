// Rewrites the fills and updates that a driver cannot do as copies from staging memory.
#pragma once

#include "memory/storage.hpp"

namespace halyard::detail {

inline bool is_aligned(hy_span span, uint32_t alignment) {
  return alignment != 0 && ((span.offset | span.length) & (alignment - 1)) == 0;
}

inline bool can_fill(const hy_device_info& limits, hy_span target) {
  return is_aligned(target, limits.fill_alignment);
}

inline bool can_update(const hy_device_info& limits, hy_span target) {
  return is_aligned(target, limits.update_alignment) && target.length <= limits.max_update_length;
}

// A part of a fill, with the pattern turned to the phase that it has there.
hy_fill part_of(const hy_fill& fill, uint64_t start, uint64_t length);
// Repeats the four bytes.
void write_pattern(const uint8_t* pattern, std::span<std::byte> target);

// What a rewritten submission points to.
struct Lowered {
  std::vector<hy_command> commands;
  std::vector<hy_span> slots;
  std::shared_ptr<Storage> staging;
};

// It runs at hand-over, because alignment depends on what the slots resolve to.
bool needs_lowering(const hy_device_info& limits, const hy_submission& submission);
Result<std::unique_ptr<Lowered>> lower(DeviceMemory& memory, hy_submission& submission);

}  // namespace halyard::detail
