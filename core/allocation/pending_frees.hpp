// The frees that have been submitted and have not finished. The allocator's lock guards them.
#pragma once

#include "allocation/buffer_operations.hpp"
#include "schedule/progress_analysis.hpp"

namespace halyard::detail {

// Whether this is the last reference to the storage, and dropping it only gives a piece back to the
// pool. The device must have unfinished work, since the pool of a closed device calls the driver.
bool returns_to_pool_without_driver(const std::shared_ptr<Storage>& storage);

// A free is *reusable* while it is on a native queue, follows every other user of its storage on
// the device, and no allocation has taken that storage over.
class PendingFrees {
 public:
  void add(FreeOperation& free) { all_.push_back(free); }
  void remove(FreeOperation& free);
  void offer_for_reuse(FreeOperation& free);
  // This does nothing if the free is not reusable.
  void withdraw_from_reuse(FreeOperation& free);
  size_t reusable_count() const { return reusable_count_; }

  // Takes the storage of a reusable free that suits the allocation, or returns null. Unless
  // `may_add_wait`, the allocation has to follow that free on the device already.
  std::shared_ptr<Storage> take_over(AllocateOperation& allocation, bool may_add_wait);

  // Whether some free will finish without any more memory. This needs an open cascade.
  bool any_will_finish(ProgressAnalysis::OpenEnded open_ended);

 private:
  Chain<FreeOperation> all_;
  Chain<FreeOperation, Reusable> reusable_;
  size_t reusable_count_ = 0;
};

}  // namespace halyard::detail
