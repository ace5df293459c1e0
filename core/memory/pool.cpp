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
// When the pool grows it keeps unused blocks of up to its peak use, but no more than this.
constexpr uint64_t always_kept = 256 << 20;
// It keeps more only after fetching the same lengths again, and never more than so many peaks.
constexpr uint64_t most_peaks_kept = 4;

// Whether a block that serves one buffer at a time wastes little on this one.
bool suits_buffer(uint64_t block_length, uint64_t length) {
  return block_length >= length && block_length - length <= length / 8;
}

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
    if (i == 0 || !(heap.info.flags & HY_HEAP_SHARES_CAPACITY)) {
      capacity += std::min(heap.info.capacity, UINT64_MAX - capacity);
    }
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
  reserve_gap_nodes();
  return find(heaps_[heap], length_for(heap, size));
}

Result<Pool::Piece> Pool::take(uint32_t heap, uint64_t size) {
  HALYARD_TRY(check_size(heap, size));
  const uint64_t length = length_for(heap, size);
  const Cascade cascade;
  const std::lock_guard lock(mutex_);
  reserve_gap_nodes();
  if (const Piece piece = find(heaps_[heap], length); piece.block) {
    return piece;
  }
  // What is unused did not fit, but some of it stays, for sizes that take turns.
  free_unused(bytes_to_keep(length));
  Result<Block*> added = add_block(heap, length);
  if (added.status().code() == Code::out_of_memory && unused_bytes_ > 0) {
    free_unused();
    added = add_block(heap, length);
  }
  HALYARD_ASSIGN(Block * block, added);
  return cut(*block, 0, block->divided ? length : block->length);
}

// Learns from a buffer of this length for which there was no block.
uint64_t Pool::bytes_to_keep(uint64_t length) {
  const auto freed = std::ranges::find_if(
      freed_lengths_, [length](uint64_t block) { return suits_buffer(block, length); });
  if (freed != freed_lengths_.end()) {
    refetched_bytes_ += std::exchange(*freed, 0);
  }
  const uint64_t peak = statistics_.peak_used;
  return std::min(std::min(peak, always_kept) + refetched_bytes_, most_peaks_kept * peak);
}

uint64_t Pool::room_in(const Heap& heap) const {
  return std::min(statistics_.limit - statistics_.reserved, heap.info.capacity - heap.reserved);
}

Status Pool::no_room(const Heap& heap, uint64_t length) const {
  const uint64_t limit = std::min(statistics_.limit, heap.info.capacity);
  const uint64_t scattered = statistics_.reserved - statistics_.used;
  const std::string fragments =
      scattered + room_in(heap) < length
          ? ""
          : fmt::format(
                ". The pool is fragmented: another {} bytes are reserved between live buffers, in "
                "pieces of at most {}. Allocate long-lived buffers together, or raise memory_limit",
                scattered, heap.gaps.empty() ? 0 : std::get<0>(*heap.gaps.rbegin()));
  return error(Code::out_of_memory,
               "out of memory: {} has no room for {} bytes, with {} in use of a limit of {}{}",
               device_.uri(), length, statistics_.used, limit, fragments);
}

Pool::Piece Pool::find(Heap& heap, uint64_t length) {
  if (const auto gap = heap.gaps.lower_bound({length, 0, 0, nullptr}); gap != heap.gaps.end()) {
    const auto [gap_length, number, offset, block] = *gap;
    return cut(*block, offset, length);
  }
  for (Block& block : heap.unused) {
    if (!block.divided && suits_buffer(block.length, length)) {
      return cut(block, 0, block.length);
    }
  }
  return {};
}

Pool::Piece Pool::cut(Block& block, uint64_t offset, uint64_t length) {
  if (block.linked()) {
    block.unlink();
    unused_bytes_ -= block.length;
  }
  if (block.divided) {
    if (const auto gap = block.gaps.upper_bound(offset); gap->second > length) {
      move_start_of_gap(heaps_[block.heap].gaps, block, gap, offset + length);
    } else {
      remove_gap(block, offset);
    }
  }
  ++pieces_;
  block.used += length;
  statistics_.used += length;
  statistics_.peak_used = std::max(statistics_.peak_used, statistics_.used);
  report();
  return {&block, offset, length};
}

Result<Pool::Block*> Pool::add_block(uint32_t heap_index, uint64_t length) {
  Heap& heap = heaps_[heap_index];
  const uint64_t room = room_in(heap);
  if (length > room) {
    return no_room(heap, length);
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

  // For a driver whose pages arrive only on first touch.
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
  // A GPU's driver pins the pages as it allocates them, and after that they cannot move.
  const ScopedMemoryNode on_node(node_);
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
  --pieces_;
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
    unused_bytes_ += block.length;
    if (!caching_) {
      free_unused();
    }
  }
}

// Enough for one more piece and one more block. A block has at most one gap more than its pieces.
void Pool::reserve_gap_nodes() {
  for (; gap_nodes_ < pieces_ + statistics_.blocks + 2; ++gap_nodes_) {
    if (spare_gaps_.capacity() <= gap_nodes_) {
      spare_gaps_.reserve(2 * gap_nodes_ + 2);
    }
    std::map<uint64_t, uint64_t> by_end = {{0, 0}};
    std::set<Gap> by_length = {Gap()};
    spare_gaps_.push_back({by_end.extract(by_end.begin()), by_length.extract(by_length.begin())});
  }
}

void Pool::add_gap(Block& block, uint64_t offset, uint64_t length) {
  GapNodes& nodes = spare_gaps_.back();
  nodes.by_end.key() = offset + length;
  nodes.by_end.mapped() = length;
  nodes.by_length.value() = {length, block.number, offset, &block};
  block.gaps.insert(std::move(nodes.by_end));
  heaps_[block.heap].gaps.insert(std::move(nodes.by_length));
  spare_gaps_.pop_back();
}

void Pool::remove_gap(Block& block, uint64_t offset) {
  auto by_end = block.gaps.extract(block.gaps.upper_bound(offset));
  auto by_length = heaps_[block.heap].gaps.extract({by_end.mapped(), block.number, offset, &block});
  spare_gaps_.push_back({std::move(by_end), std::move(by_length)});
}

// Those that have been unused for longest go first.
void Pool::free_unused(uint64_t kept) {
  for (Heap& heap : heaps_) {
    for (auto next = heap.unused.begin(); next != heap.unused.end() && unused_bytes_ > kept;) {
      const std::unique_ptr<Block> block(&*next);
      ++next;
      block->unlink();
      if (block->divided) {
        remove_gap(*block, 0);
      } else {
        freed_lengths_[blocks_freed_++ % freed_lengths_.size()] = block->length;
      }
      unused_bytes_ -= block->length;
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
  freed_lengths_ = {};
  refetched_bytes_ = 0;
  for (; gap_nodes_ > pieces_ + statistics_.blocks; --gap_nodes_) {
    spare_gaps_.pop_back();
  }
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
