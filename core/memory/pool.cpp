#include "memory/pool.hpp"

#include <algorithm>

#include "backend/layer_events.hpp"
#include "hooks/layers.hpp"
#include "threads/cascade.hpp"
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

Pool::Pool(Backend& backend, uint64_t limit, Purpose purpose)
    : backend_(backend), purpose_(purpose), heaps_(backend.description().heaps.size()) {
  uint64_t capacity = 0;
  for (size_t i = 0; i < heaps_.size(); ++i) {
    Heap& heap = heaps_[i];
    heap.info = backend.description().heaps[i];
    heap.granule = std::max<uint64_t>(
        {min_granule, heap.info.atom, backend.description().limits.binding_alignment});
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
               backend_.uri(), size,
               most == info.max_allocation ? "its largest allocation" : "its memory limit", most);
}

Pool::Piece Pool::take_existing(uint32_t heap, uint64_t size) {
  const std::lock_guard lock(mutex_);
  reserve_gap_nodes();
  return find(heaps_[heap], length_for(heap, size));
}

Result<Pool::Piece> Pool::take_without_driver(uint32_t heap, uint64_t size) {
  const uint64_t length = length_for(heap, size);
  const std::lock_guard lock(mutex_);
  reserve_gap_nodes();
  const Piece piece = find(heaps_[heap], length);
  if (!piece.block && unused_bytes_ == 0 && length > room_in(heaps_[heap])) {
    return no_room(heaps_[heap], length);
  }
  return piece;
}

Result<Pool::Piece> Pool::take(uint32_t heap, uint64_t size) {
  HALYARD_TRY(check_size(heap, size));
  const uint64_t length = length_for(heap, size);
  // A driver may lose the device from any function. The consequences then wait until it returns.
  const Cascade cascade;
  Lock lock(mutex_);
  Status refusal;
  for (;;) {
    // After a refusal, this finds what other threads gave back while the lock was released.
    reserve_gap_nodes();
    if (const Piece piece = find(heaps_[heap], length); piece.block) {
      return piece;
    }
    if (!refusal.ok() && unused_bytes_ == 0) {
      return refusal;
    }
    // The unused blocks do not fit, but at first some of them stay, for sizes that take turns.
    free_unused(refusal.ok() ? bytes_to_keep(length) : 0, lock);
    Result<Piece> piece = take_from_new_block(heap, length, lock);
    if (piece.status().code() != Code::out_of_memory) {
      return piece;
    }
    refusal = piece.status();
  }
}

// Returns how many bytes of unused blocks to keep while the pool grows for a buffer of this length.
// If the pool lately freed a block that would have suited the buffer, it keeps more from now on.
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
  return std::min(statistics_.limit - statistics_.reserved - requested_bytes_,
                  heap.info.capacity - heap.reserved - heap.requested);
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
               backend_.uri(), length, statistics_.used, limit, fragments);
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

// The lock is released while the driver allocates.
Result<Pool::Piece> Pool::take_from_new_block(uint32_t heap_index, uint64_t length, Lock& lock) {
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

  reserve_gap_nodes();
  const uint64_t requested = block->length;
  heap.requested += requested;
  requested_bytes_ += requested;
  ++requested_blocks_;
  lock.unlock();
  const Status allocated = catch_bad_alloc([&] { return allocate_at_least(*block, length); });
  lock.lock();
  heap.requested -= requested;
  requested_bytes_ -= requested;
  --requested_blocks_;
  HALYARD_TRY(allocated);

  Block& added = *block.release();
  if (added.divided) {
    add_gap(added, 0, added.length);
  }
  heap.reserved += added.length;
  statistics_.reserved += added.length;
  ++statistics_.blocks;
  return cut(added, 0, added.divided ? length : added.length);
}

// If the driver has no room for the whole block, this shortens the block to `length`.
Status Pool::allocate_at_least(Block& block, uint64_t length) const {
  Status status = allocate(block);
  if (status.code() == Code::out_of_memory && block.length > length) {
    block.length = length;
    status = allocate(block);
  }
  if (!status.ok()) {
    return status.with_context(fmt::format("allocating {} bytes on {}", length, backend_.uri()));
  }
  // This is for a driver whose pages arrive only on first touch.
  if (node_ && block.memory.host) {
    topology().bind_memory({static_cast<std::byte*>(block.memory.host), block.length}, *node_);
  }
  return {};
}

Status Pool::allocate(Block& block) const {
  if (layers::active()) {
    HALYARD_TRY(layers::allocate(backend_, block.length));
  }
  hy_memory& memory = block.memory;
  // A GPU's driver pins the pages as it allocates them, and after that they cannot move.
  const ScopedMemoryNode on_node(node_);
  HALYARD_TRY(backend_.allocate(block.heap, block.length, memory));
  if ((heaps_[block.heap].info.flags & HY_HEAP_MAPPABLE) &&
      (!memory.host || reinterpret_cast<uintptr_t>(memory.host) % 64 != 0)) {
    backend_.free(block.heap, memory, block.length);
    return broken_rule("allocate-host",
                       "mappable memory has no host address that is aligned to 64 bytes");
  }
  return {};
}

void Pool::give_back(Piece piece) {
  Cascade::assert_open();
  Lock lock(mutex_);
  Block& block = *piece.block;
  HALYARD_ASSERT(piece.length <= block.used, "a piece is given back once");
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
      free_unused(0, lock);
    }
  }
}

// Enough for one more piece and one more block. A block has at most one gap more than its pieces.
void Pool::reserve_gap_nodes() {
  for (; gap_nodes_ < gap_nodes_needed() + 2; ++gap_nodes_) {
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

// Leaves at most `kept` bytes in unused blocks. The blocks that have been unused for longest go
// first. The lock is released while the driver frees each.
void Pool::free_unused(uint64_t kept, Lock& lock) {
  Chain<Block> leaving;
  for (Heap& heap : heaps_) {
    while (!heap.unused.empty() && unused_bytes_ > kept) {
      Block& block = heap.unused.pop_front();
      if (block.divided) {
        remove_gap(block, 0);
      } else {
        freed_lengths_[blocks_freed_++ % freed_lengths_.size()] = block.length;
      }
      unused_bytes_ -= block.length;
      leaving.push_back(block);
    }
  }
  for (auto next = leaving.begin(); next != leaving.end();) {
    const std::unique_ptr<Block> block(&*next);
    ++next;
    lock.unlock();
    backend_.free(block->heap, block->memory, block->length);
    lock.lock();
    heaps_[block->heap].reserved -= block->length;
    statistics_.reserved -= block->length;
    --statistics_.blocks;
    report();
  }
}

void Pool::report() const {
  if (layers::active()) {
    layers::memory(backend_, purpose_ == Purpose::staging, statistics_.reserved, statistics_.used);
  }
}

void Pool::trim() {
  const Cascade cascade;
  Lock lock(mutex_);
  free_unused(0, lock);
  freed_lengths_ = {};
  refetched_bytes_ = 0;
  for (; gap_nodes_ > gap_nodes_needed(); --gap_nodes_) {
    spare_gaps_.pop_back();
  }
}

void Pool::stop_caching() {
  const Cascade cascade;
  Lock lock(mutex_);
  caching_ = false;
  free_unused(0, lock);
}

MemoryStatistics Pool::statistics() const {
  const std::lock_guard lock(mutex_);
  return statistics_;
}

}  // namespace halyard::detail
