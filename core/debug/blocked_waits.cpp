#include "debug/blocked_waits.hpp"

#include "schedule/host_operation.hpp"

namespace halyard::detail {
namespace {

struct BlockedWaits {
  Mutex mutex;
  Chain<BlockedWait> all;
};

}  // namespace

std::atomic<uint32_t> watchdog_count = 0;

BlockedWait::BlockedWait(std::span<const Timepoint> entries, bool any, Deadline deadline)
    : entries_(entries),
      operation_(current_host_operation()),
      any_(any),
      has_deadline_(!deadline.never()) {
  if (operation_ || watchdog_count.load(std::memory_order_relaxed) > 0) {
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

std::vector<BlockedWait::Sighting> BlockedWait::snapshot() {
  std::vector<Sighting> sightings;
  auto& waits = per_process<BlockedWaits>();
  const std::lock_guard lock(waits.mutex);
  for (const BlockedWait& wait : waits.all) {
    sightings.push_back({{wait.entries_.begin(), wait.entries_.end()},
                         wait.any_,
                         wait.has_deadline_,
                         wait.thread_,
                         wait.operation_ ? Ref<>(*wait.operation_) : Ref<>()});
  }
  return sightings;
}

}  // namespace halyard::detail
