// The host's access to any bytes of a buffer whose device copies only whole, aligned lines.
#pragma once

#include "halyard/buffer.hpp"

namespace halyard::detail {

// These block, and stage all of the bytes at once. The range is valid.
Status read_unaligned(const Buffer& source, uint64_t offset, std::span<std::byte> bytes);
Status write_unaligned(const Buffer& target, uint64_t offset, std::span<const std::byte> bytes);

}  // namespace halyard::detail
