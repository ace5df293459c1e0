#include "memory.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>

namespace halyard::simulated {
namespace {

constexpr std::align_val_t page{4096};
constexpr uint64_t junk_length = 256 << 10;  // more would only slow the tests

// From the heap, so that AddressSanitizer sees a leak or an overrun. New memory is never cleared.
Bytes new_bytes(uint64_t length) {
  auto* first = static_cast<std::byte*>(::operator new(length + line, page));
  std::memset(first, 0xCD, std::min(length, junk_length));
  return {first, length};
}

void delete_bytes(Bytes bytes) {
  const uintptr_t skew = reinterpret_cast<uintptr_t>(bytes.data()) % line;
  ::operator delete(bytes.data() - skew, page);
}

Bytes cached_bytes(const hy_span& span) {
  const Bytes cache = static_cast<const Block*>(span.memory)->cache;
  require(!cache.empty(), "a flush or an invalidation of coherent memory");
  require(span.offset % line == 0 && span.length % line == 0, "part of a cache line");
  return cache.subspan(span.offset, device_bytes(span).size());
}

}  // namespace

Bytes device_bytes(const hy_span& span) {
  if (span.length == 0) {
    return {};
  }
  const Bytes all = static_cast<const Block*>(span.memory)->device;
  require(span.offset <= all.size() && span.length <= all.size() - span.offset,
          "bytes outside their block");
  return all.subspan(span.offset, span.length);
}

hy_memory allocate_block(const Traits& traits, uint32_t heap_flags, uint64_t length) {
  auto block = std::make_unique<Block>(Block{new_bytes(length)});
  if (traits.has_bug("misaligns_memory")) {
    block->device = {block->device.data() + 16, length};
  }
  std::byte* address = block->device.data();
  if (heap_flags & HY_HEAP_NON_COHERENT) {
    block->cache = new_bytes(length);
    address = block->cache.data();
  }
  const bool mapped = (heap_flags & HY_HEAP_MAPPABLE) && !traits.has_bug("forgets_to_map");
  return {block.release(), mapped ? address : nullptr};
}

void free_block(hy_memory memory) {
  const std::unique_ptr<Block> block(static_cast<Block*>(memory.handle));
  delete_bytes(block->device);
  delete_bytes(block->cache);
}

void flush(const Traits& traits, hy_span span) {
  if (traits.has_bug("skips_flush")) {
    return;
  }
  if (traits.has_bug("flushes_from_the_start")) {
    span.offset = 0;
  }
  std::ranges::copy(cached_bytes(span), device_bytes(span).begin());
}

void invalidate(const Traits& traits, hy_span span) {
  // Readers of neighbouring bytes share a line, and the slower must not put older bytes back.
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  if (traits.has_bug("skips_invalidate")) {
    return;
  }
  // Another thread may be reading bytes that are current, so those are not written again.
  const Bytes fresh = device_bytes(span);
  const Bytes cached = cached_bytes(span);
  for (size_t i = 0; i < fresh.size(); ++i) {
    if (cached[i] != fresh[i]) {
      cached[i] = fresh[i];
    }
  }
}

Block* import_block(const Traits& traits, Bytes bytes) {
  require(reinterpret_cast<uintptr_t>(bytes.data()) % traits.alignment() == 0 &&
              bytes.size() % traits.alignment() == 0,
          "an unaligned import");
  if (traits.has_bug("copies_imports")) {
    const Bytes copy = new_bytes(bytes.size());
    std::ranges::copy(bytes, copy.begin());
    bytes = copy;
  }
  return new Block{bytes};
}

void release_block(const Traits& traits, Block* block) {
  if (traits.has_bug("copies_imports")) {
    delete_bytes(block->device);
  }
  delete block;
}

}  // namespace halyard::simulated
