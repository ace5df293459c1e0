// The layers that are attached to the process.
#pragma once

#include <shared_mutex>
#include <vector>

#include "base/mutex.hpp"
#include "halyard/layer.h"

namespace halyard::detail {

struct NumberedLayer {
  hy_layer table;
  uint32_t number;  // higher for each layer that is attached later, even after a fork
};

// A readers-writer lock that prefers the writer. A plain std::shared_mutex may let readers in ahead
// of a waiting writer, and then a steady flow of events would put off a detach for ever.
class LayerListMutex {
 public:
  void lock();
  void unlock();
  void lock_shared();
  void unlock_shared();

 private:
  std::shared_mutex mutex_;
  Mutex writer_mutex_{LockRank::layer_list_writer};  // a writer holds this while it waits
  std::atomic<bool> writer_waits_ = false;
};

// Each process has its own list, so a forked child starts with no layers.
struct LayerList {
  LayerListMutex mutex;  // shared while hooks run
  std::vector<const NumberedLayer*> in_order;
  std::atomic<uint32_t> timing = HY_TIMING_NONE;
  Mutex identity_mutex{LockRank::identities};  // guards the names and introductions of all objects
};

// What a Layer handle holds. The layer is attached from construction until `detach` or destruction.
class AttachedLayer {
 public:
  explicit AttachedLayer(const hy_layer& table);
  AttachedLayer(const AttachedLayer&) = delete;
  AttachedLayer& operator=(const AttachedLayer&) = delete;
  ~AttachedLayer();

  Status detach() const;
  // Logs an error from `detach`, for callers that cannot return it.
  static void log_if_unfinished(const Status& outcome);

 private:
  NumberedLayer layer_{};
};

}  // namespace halyard::detail
