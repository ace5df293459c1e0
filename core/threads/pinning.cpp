#include "threads/pinning.hpp"

#include <utility>

namespace halyard::detail {

Pinning::Pinning(const Topology& topology, const WorkerPlace& place, Clock::time_point now)
    : topology_(topology), place_(place), reviewed_(now) {
  topology_.bind_thread(place_.cpus);
}

bool Pinning::review(Clock::time_point now, Clock::duration (*delay)()) {
  if (!place_.owns_core || now - reviewed_ < review_interval) {
    return is_loose_;
  }
  const Clock::duration total = delay();
  const Clock::duration lost = total - std::exchange(delay_, total);
  if (lost > (now - std::exchange(reviewed_, now)) / 8) {
    last_contested_ = now;
    if (!std::exchange(is_loose_, true)) {
      topology_.bind_thread(topology_.worker_cpus(place_.node));
    }
  } else if (is_loose_ && now - last_contested_ >= calm_time) {
    is_loose_ = false;
    topology_.bind_thread(place_.cpus);
  }
  return is_loose_;
}

}  // namespace halyard::detail
