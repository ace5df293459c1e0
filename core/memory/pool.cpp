#include "memory/pool.hpp"

#include <algorithm>

#include "device/device_state.hpp"
#include "plugins/layers.hpp"
#include "threads/topology.hpp"

namespace halyard::detail {
namespace {

// The strictest binding alignment that a GPU may have, so that any piece can be lent to any device.
constexpr uint64_t min_granule = 256;
constexpr uint64_t first_block = 2 << 20;
constexpr uint64_t largest_block = 64 << 20;

// Moves the start of a gap. Its end stays, so it keeps its place in its block and both its nodes.
void move_start_of_gap(auto& gaps_of_heap, Pool::Block& block, auto gap, uint64_t offset) {
  auto& [end, length] = *gap;
  auto node = gaps_of_heap.extract({length, block.number, end - length, &block});
  length = end - offset;
  node.value() = {length, block.number, offset, &block};
  gaps_of_heap.insert(std::move(node));
}

}  // namespace

Pool::Pool(DeviceState& device, uint64_t limit, Purpose purpose)
    : device_(device), purpose_(purpose), heaps_(device.description().heaps.size()) {
  uint64_t capacity = 0;
  for (size_t i = 0; i < heaps_.size(); ++i) {
    Heap& heap = heaps_[i];
    heap.info = device.description().heaps[i];
    heap.granule = std::max<uint64_t>(
        {min_granule, heap.info.atom, device.description().limits.binding_alignment});
    // Under a small bound, blocks are small too, or a few bytes in each could use it all up.
    heap.largest_divided = std::min(
        {largest_block, heap.info.max_allocation, std::min(limit, heap.info.capacity) / 16});
    capacity += std::min(heap.info.capacity, UINT64_MAX - capacity);
  }
  statistics_.limit = std::min(limit, capacity);
}

uint64_t Pool::length_for(uint32_t heap, uint64_t size) const {
  return round_up(std::max<uint64_t>(size, 1), heaps_[heap].granule);
}

Status Pool::check_size(uint32_t heap, uint64_t size) const {
  const hy_heap_info& info = heaps_[heap].info;
  const uint64_t most = std::min({info.max_allocation, info.capacity, statistics_.limit});
  if (size <= most && length_for(heap, size) <= most) {
    return {};
  }
  return error(Code::out_of_memory, "out of memory: {} cannot allocate {} bytes, as {} is {}",
               device_.uri(), size,
               most == info.max_allocation ? "its largest allocation" : "its memory limit", most);
}

Pool::Piece Pool::take_existing(uint32_t heap, uint64_t size) {
  const std::lock_guard lock(mutex_);
  return find(heaps_[heap], length_for(heap, size));
}

Result<Pool::Piece> Pool::take(uint32_t heap, uint64_t size) {
  HALYARD_TRY(check_size(heap, size));
  const uint64_t length = length_for(heap, size);
  const Cascade cascade;
  const std::lock_guard lock(mutex_);
  if (const Piece piece = find(heaps_[heap], length); piece.block) {
    return piece;
  }
  // What is unused did not fit. Freeing it first keeps the pool near the peak of what is live.
  free_unused();
  HALYARD_ASSIGN(Block * block, add_block(heap, length));
  return cut(*block, 0, block->divided ? length : block->length);
}

Pool::Piece Pool::find(Heap& heap, uint64_t length) {
  if (const auto gap = heap.gaps.lower_bound({length, 0, 0, nullptr}); gap != heap.gaps.end()) {
    const auto [gap_length, number, offset, block] = *gap;
    return cut(*block, offset, length);
  }
  for (Block& block : heap.unused) {
    if (!block.divided && block.length >= length && block.length - length <= length / 8) {
      return cut(block, 0, block.length);
    }
  }
  return {};
}

Pool::Piece Pool::cut(Block& block, uint64_t offset, uint64_t length) {
  if (block.linked()) {
    block.unlink();
  }
  if (block.divided) {
    if (const auto gap = block.gaps.upper_bound(offset); gap->second > length) {
      move_start_of_gap(heaps_[block.heap].gaps, block, gap, offset + length);
    } else {
      remove_gap(block, offset);
    }
  }
  block.used += length;
  statistics_.used += length;
  statistics_.peak_used = std::max(statistics_.peak_used, statistics_.used);
  report();
  return {&block, offset, length};
}

Result<Pool::Block*> Pool::add_block(uint32_t heap_index, uint64_t length) {
  Heap& heap = heaps_[heap_index];
  const uint64_t room =
      std::min(statistics_.limit - statistics_.reserved, heap.info.capacity - heap.reserved);
  if (length > room) {
    return error(Code::out_of_memory,
                 "out of memory: {} has no room for {} bytes, with {} in use of a limit of {}",
                 device_.uri(), length, statistics_.used,
                 std::min(statistics_.limit, heap.info.capacity));
  }

  auto block = std::make_unique<Block>();
  block->heap = heap_index;
  block->number = ++blocks_made_;
  block->divided = length <= heap.largest_divided / 2;
  // Blocks double as the heap grows, and hold a whole number of such buffers.
  const uint64_t wanted =
      std::min({std::max(heap.reserved, first_block), heap.largest_divided, room});
  block->length = block->divided ? std::max<uint64_t>(wanted / length, 1) * length : length;
  Status status = allocate(*block);
  if (status.code() == Code::out_of_memory && block->length > length) {
    block->length = length;
    status = allocate(*block);
  }
  if (!status.ok()) {
    return status.with_context(fmt::format("allocating {} bytes on {}", length, device_.uri()));
  }

  if (node_ && block->memory.host) {
    topology().bind_memory({static_cast<std::byte*>(block->memory.host), block->length}, *node_);
  }
  if (block->divided) {
    add_gap(*block, 0, block->length);
  }
  heap.reserved += block->length;
  statistics_.reserved += block->length;
  ++statistics_.blocks;
  return block.release();
}

Status Pool::allocate(Block& block) const {
  if (layers::active()) {
    HALYARD_TRY(layers::allocate(device_, block.length));
  }
  hy_memory& memory = block.memory;
  HALYARD_TRY(
      adopt(device_.vtable().allocate(device_.handle(), block.heap, block.length, &memory)));
  if ((heaps_[block.heap].info.flags & HY_HEAP_MAPPABLE) &&
      (!memory.host || reinterpret_cast<uintptr_t>(memory.host) % 64 != 0)) {
    device_.vtable().free(device_.handle(), memory, block.length);
    return broken_rule("allocate-host",
                       "mappable memory has no host address that is aligned to 64 bytes");
  }
  return {};
}

void Pool::give_back(Piece piece) {
  const std::lock_guard lock(mutex_);
  Block& block = *piece.block;
  block.used -= piece.length;
  statistics_.used -= piece.length;
  report();
  if (block.divided) {
    const auto after = block.gaps.upper_bound(piece.offset);
    if (after != block.gaps.begin()) {
      if (const auto [end, length] = *std::prev(after); end == piece.offset) {
        remove_gap(block, end - length);
        piece = {&block, end - length, length + piece.length};
      }
    }
    if (after != block.gaps.end() && after->first - after->second == piece.offset + piece.length) {
      move_start_of_gap(heaps_[block.heap].gaps, block, after, piece.offset);
    } else {
      add_gap(block, piece.offset, piece.length);
    }
  }
  if (block.used == 0) {
    heaps_[block.heap].unused.push_back(block);
    if (!caching_) {
      free_unused();
    }
  }
}

void Pool::add_gap(Block& block, uint64_t offset, uint64_t length) {
  block.gaps.emplace(offset + length, length);
  heaps_[block.heap].gaps.emplace(length, block.number, offset, &block);
}

uint64_t Pool::remove_gap(Block& block, uint64_t offset) {
  const uint64_t length = block.gaps.extract(block.gaps.upper_bound(offset)).mapped();
  heaps_[block.heap].gaps.erase({length, block.number, offset, &block});
  return length;
}

void Pool::free_unused() {
  for (Heap& heap : heaps_) {
    for (auto next = heap.unused.begin(); next != heap.unused.end();) {
      const std::unique_ptr<Block> block(&*next);
      ++next;
      block->unlink();
      if (block->divided) {
        remove_gap(*block, 0);
      }
      device_.vtable().free(device_.handle(), block->memory, block->length);
      heap.reserved -= block->length;
      statistics_.reserved -= block->length;
      --statistics_.blocks;
      report();
    }
  }
}

void Pool::report() const {
  if (layers::active()) {
    layers::memory(device_, purpose_ == Purpose::staging, statistics_.reserved, statistics_.used);
  }
}

void Pool::trim() {
  const Cascade cascade;
  const std::lock_guard lock(mutex_);
  free_unused();
}

void Pool::stop_caching() {
  const Cascade cascade;
  const std::lock_guard lock(mutex_);
  caching_ = false;
  free_unused();
}

MemoryStatistics Pool::statistics() const {
  const std::lock_guard lock(mutex_);
  return statistics_;
}

}  // namespace halyard::detail
