#include "sync/blocked_waits.hpp"

#include "base/mutex.hpp"
#include "base/process.hpp"

namespace halyard::detail {
namespace {

struct BlockedWaits {
  Mutex mutex{LockRank::blocked_waits};
  Chain<BlockedWait> all;
};

}  // namespace

std::atomic<uint32_t> watchdog_count = 0;

BlockedWait::BlockedWait(std::span<const Timepoint> awaited, bool for_any, Deadline deadline)
    : entries(awaited), any(for_any), has_deadline(!deadline.never()) {
  if (work || watchdog_count.load(std::memory_order_relaxed) > 0) {
    thread_ = current_thread_id();
    auto& waits = per_process<BlockedWaits>();
    const std::lock_guard lock(waits.mutex);
    waits.all.push_back(*this);
  }
}

BlockedWait::~BlockedWait() {
  if (thread_ != 0) {
    const std::lock_guard lock(per_process<BlockedWaits>().mutex);
    unlink();
  }
}

void BlockedWait::for_each(const std::function<void(const BlockedWait&)>& visit) {
  auto& waits = per_process<BlockedWaits>();
  const std::lock_guard lock(waits.mutex);
  for (const BlockedWait& wait : waits.all) {
    visit(wait);
  }
}

}  // namespace halyard::detail
