// Divides a driver's large blocks among buffers, within a bound.
#pragma once

#include <array>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "base/chain.hpp"
#include "base/mutex.hpp"
#include "halyard/device.hpp"
#include "halyard/driver.h"

namespace halyard::detail {

class DeviceState;

inline uint64_t round_up(uint64_t value, uint64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

class Pool {
 public:
  // Linked into its heap while none of it is in use.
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

  Pool(DeviceState& device, uint64_t limit, Purpose purpose = Purpose::buffers);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { trim(); }

  // An error if not even an empty pool could hold it.
  Status check_size(uint32_t heap, uint64_t size) const;
  // The piece's block is null if that would take a new one.
  Piece take_existing(uint32_t heap, uint64_t size);
  Result<Piece> take(uint32_t heap, uint64_t size);
  // It needs an open cascade.
  void give_back(Piece piece);

  // Before first use: puts mappable blocks on a node, by its index into Topology::nodes.
  void bind_to(uint32_t node) { node_ = node; }

  void trim();
  // From now on a block goes back to the driver as soon as it is unused.
  void stop_caching();
  MemoryStatistics statistics() const;

 private:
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
    std::set<Gap> gaps;
    Chain<Block> unused;
  };

  uint64_t length_for(uint32_t heap, uint64_t size) const;
  Piece find(Heap& heap, uint64_t length);
  Piece cut(Block& block, uint64_t offset, uint64_t length);
  Result<Block*> add_block(uint32_t heap, uint64_t length);
  Status allocate(Block& block) const;
  void reserve_gap_nodes();
  void add_gap(Block& block, uint64_t offset, uint64_t length);
  void remove_gap(Block& block, uint64_t offset);
  void free_unused(uint64_t kept = 0);
  uint64_t bytes_to_keep(uint64_t length);
  uint64_t room_in(const Heap& heap) const;
  Status no_room(const Heap& heap, uint64_t length) const;
  void report() const;

  DeviceState& device_;
  Purpose purpose_;
  mutable Mutex mutex_;
  std::vector<Heap> heaps_;
  MemoryStatistics statistics_;
  std::vector<GapNodes> spare_gaps_;
  uint64_t gap_nodes_ = 0;  // spare and in use
  uint64_t pieces_ = 0;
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
