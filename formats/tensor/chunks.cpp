#include "formats/tensor/chunks.hpp"

#include <algorithm>
#include <vector>

namespace halyard::formats {

Status write_chunks(const Buffer& buffer, const ChunkProducer& produce) {
  const uint64_t length = buffer.size();
  std::vector<std::byte> host_copy(buffer.fast_to_read() ? 0 : std::min(length, chunk_size));
  for (uint64_t offset = 0; offset < length; offset += chunk_size) {
    const uint64_t size = std::min(length - offset, chunk_size);
    if (buffer.fast_to_read()) {
      HALYARD_ASSIGN(const Mapping mapping, buffer.map(MapAccess::write, offset, size));
      HALYARD_TRY(produce(mapping.bytes()));
      HALYARD_TRY(mapping.flush());
    } else {
      HALYARD_TRY(produce(std::span(host_copy).first(size)));
      HALYARD_TRY(buffer.write(std::span(host_copy).first(size), offset));
    }
  }
  return {};
}

Status read_chunks(const Range& range, const ChunkConsumer& consume) {
  const Buffer& buffer = range.buffer;
  const uint64_t end = range.offset + range.length;
  std::vector<std::byte> host_copy(buffer.fast_to_read() ? 0 : std::min(range.length, chunk_size));
  for (uint64_t offset = range.offset; offset < end; offset += chunk_size) {
    const uint64_t size = std::min(end - offset, chunk_size);
    if (buffer.fast_to_read()) {
      HALYARD_ASSIGN(const Mapping mapping, buffer.map(MapAccess::read, offset, size));
      HALYARD_TRY(consume(mapping.bytes()));
    } else {
      HALYARD_TRY(buffer.read(std::span(host_copy).first(size), offset));
      HALYARD_TRY(consume(std::span(host_copy).first(size)));
    }
  }
  return {};
}

}  // namespace halyard::formats
