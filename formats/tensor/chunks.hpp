// Moves a buffer's bytes to and from the host in consecutive chunks, so that the host never holds a
// whole copy.
#pragma once

#include <functional>

#include "halyard/buffer.hpp"

namespace halyard::formats {

// A multiple of every element size, so that no element lies in two chunks.
inline constexpr uint64_t chunk_size = uint64_t{4} << 20;

using ChunkProducer = std::function<Status(std::span<std::byte> chunk)>;
using ChunkConsumer = std::function<Status(std::span<const std::byte> chunk)>;

// Fills the whole buffer, calling `produce` for each chunk in order.
Status write_chunks(const Buffer& buffer, const ChunkProducer& produce);

// Calls `consume` with each chunk in order. The range must have an explicit length.
Status read_chunks(const Range& range, const ChunkConsumer& consume);

}  // namespace halyard::formats
