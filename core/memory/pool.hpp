// Divides a driver's large blocks among buffers, by best fit and within a limit. A buffer that is
// too large to share a block gets a block of its own.
//
// Unused blocks stay until `trim`, or until the pool has to grow. A growing pool keeps some of
// them, so that sizes which take turns each keep a block, but it frees them all before it fails.
#pragma once

#include <array>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "backend/backend.hpp"
#include "base/chain.hpp"
#include "base/mutex.hpp"
#include "halyard/device.hpp"

namespace halyard::detail {

inline uint64_t round_up(uint64_t value, uint64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

// The pool's lock is released for every call into the driver. A block counts against the limit from
// before the driver allocates it until the driver has freed it, so the limit holds whatever other
// threads do meanwhile. `take` does not wait for another thread's call into the driver, so near the
// limit it can fail for want of room that such a call would have made. The Allocator avoids that by
// letting one thread at a time call `take` or `trim`.
class Pool {
 public:
  // A block is linked into its heap's list of unused blocks while no buffer has a piece of it.
  struct Block : Link<Block> {
    hy_memory memory{};
    uint64_t length = 0;
    uint64_t used = 0;
    uint64_t number = 0;
    uint32_t heap = 0;
    bool divided = false;               // otherwise it serves one buffer at a time
    std::map<uint64_t, uint64_t> gaps;  // lengths, by where they end
  };

  struct Piece {
    Block* block = nullptr;
    uint64_t offset = 0;
    uint64_t length = 0;
  };

  enum class Purpose { buffers, staging };

  Pool(Backend& backend, uint64_t limit, Purpose purpose);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { trim(); }

  Backend& backend() const { return backend_; }

  // Returns an error if not even an empty pool could hold this size.
  Status check_size(uint32_t heap, uint64_t size) const;
  // Never calls the driver. The piece's block is null if no existing block has room.
  Piece take_existing(uint32_t heap, uint64_t size);
  // As take_existing, but returns an error if the limit means that `take` would fail too.
  Result<Piece> take_without_driver(uint32_t heap, uint64_t size);
  // This may call the driver, so hold no lock.
  Result<Piece> take(uint32_t heap, uint64_t size);
  // This needs an open cascade. It calls the driver only after stop_caching.
  void give_back(Piece piece);

  // Before first use: puts mappable blocks on a node, by its index into Topology::nodes.
  void bind_to(uint32_t node) { node_ = node; }

  void trim();
  // From now on a block goes back to the driver as soon as it is unused.
  void stop_caching();
  MemoryStatistics statistics() const;

 private:
  using Lock = std::unique_lock<Mutex>;

  // Length first, for the best fit. The block's number makes ties favour old blocks.
  using Gap = std::tuple<uint64_t, uint64_t, uint64_t, Block*>;

  // What one gap takes in the two indexes. They are made in advance, so that give_back cannot fail.
  struct GapNodes {
    std::map<uint64_t, uint64_t>::node_type by_end;
    std::set<Gap>::node_type by_length;
  };

  struct Heap {
    hy_heap_info info{};
    uint64_t granule = 0;
    uint64_t largest_divided = 0;
    uint64_t reserved = 0;
    uint64_t requested = 0;  // bytes that the driver is allocating now
    std::set<Gap> gaps;
    Chain<Block> unused;
  };

  uint64_t length_for(uint32_t heap, uint64_t size) const;
  Piece find(Heap& heap, uint64_t length);
  Piece cut(Block& block, uint64_t offset, uint64_t length);
  Result<Piece> take_from_new_block(uint32_t heap, uint64_t length, Lock& lock);
  Status allocate_at_least(Block& block, uint64_t length) const;
  Status allocate(Block& block) const;
  uint64_t gap_nodes_needed() const { return pieces_ + statistics_.blocks + 2 * requested_blocks_; }
  void reserve_gap_nodes();
  void add_gap(Block& block, uint64_t offset, uint64_t length);
  void remove_gap(Block& block, uint64_t offset);
  void free_unused(uint64_t kept, Lock& lock);
  uint64_t bytes_to_keep(uint64_t length);
  uint64_t room_in(const Heap& heap) const;
  Status no_room(const Heap& heap, uint64_t length) const;
  void report() const;

  Backend& backend_;
  Purpose purpose_;
  mutable Mutex mutex_{LockRank::pool};
  std::vector<Heap> heaps_;
  MemoryStatistics statistics_;
  std::vector<GapNodes> spare_gaps_;
  uint64_t gap_nodes_ = 0;  // spare and in use
  uint64_t pieces_ = 0;
  uint64_t requested_blocks_ = 0;  // those that the driver is allocating now
  uint64_t requested_bytes_ = 0;
  uint64_t blocks_made_ = 0;
  uint64_t unused_bytes_ = 0;  // in blocks that have no buffer
  // The lengths of the last large blocks that were freed, and the bytes of those among them that
  // had to be fetched again.
  std::array<uint64_t, 16> freed_lengths_{};
  uint64_t blocks_freed_ = 0;
  uint64_t refetched_bytes_ = 0;
  std::optional<uint32_t> node_;
  bool caching_ = true;
};

}  // namespace halyard::detail
