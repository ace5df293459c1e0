// Divides a driver's large blocks among buffers, within a bound.
#pragma once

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
  void add_gap(Block& block, uint64_t offset, uint64_t length);
  uint64_t remove_gap(Block& block, uint64_t offset);
  void free_unused();
  void report() const;

  DeviceState& device_;
  Purpose purpose_;
  mutable Mutex mutex_;
  std::vector<Heap> heaps_;
  MemoryStatistics statistics_;
  uint64_t blocks_made_ = 0;
  std::optional<uint32_t> node_;
  bool caching_ = true;
};

}  // namespace halyard::detail
