// Moves a buffer's bytes to and from the host in order, with no second copy of the whole.
#pragma once

#include <functional>

#include "halyard/buffer.hpp"

namespace halyard::formats {

// A multiple of every element size, so that no element lies in two chunks.
inline constexpr uint64_t chunk_size = uint64_t{4} << 20;

using ChunkProducer = std::function<Status(std::span<std::byte> chunk)>;
using ChunkConsumer = std::function<Status(std::span<const std::byte> chunk)>;

// Fills the buffer.
Status write_chunks(const Buffer& buffer, const ChunkProducer& produce);

// The range has an explicit length.
Status read_chunks(const Range& range, const ChunkConsumer& consume);

}  // namespace halyard::formats
