#include "threads/pinning.hpp"

#include <utility>

namespace halyard::detail {

Pinning::Pinning(const Topology& topology, const WorkerPlace& place, Clock::time_point now)
    : topology_(topology), place_(place), reviewed_(now) {
  topology_.bind_thread(place_.cpus);
}

void Pinning::review(Clock::time_point now, uint64_t (*preemptions)()) {
  if (!place_.owns_core || now - reviewed_ < review_interval) {
    return;
  }
  const uint64_t count = preemptions();
  const auto intervals = static_cast<uint64_t>((now - reviewed_) / review_interval);
  // A thread that shares a core loses it every few milliseconds.
  const bool contested = count - std::exchange(preemptions_, count) > intervals;
  reviewed_ = now;
  if (contested) {
    if (!loose_until_) {
      topology_.bind_thread(topology_.nodes()[place_.node].cpus);
    }
    loose_until_ = now + calm_time;
  } else if (loose_until_ && now >= *loose_until_) {
    topology_.bind_thread(place_.cpus);
    loose_until_.reset();
  }
}

}  // namespace halyard::detail
