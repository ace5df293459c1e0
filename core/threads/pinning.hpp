// Keeps a worker on its core, except while another thread competes for that core.
#pragma once

#include "base/system.hpp"
#include "threads/topology.hpp"

namespace halyard::detail {

// A pinned worker that is preempted cannot move to an idle core, and every other worker waits for
// the items that it holds. So it may then use its whole node. Only its own thread uses this.
class Pinning {
 public:
  static constexpr std::chrono::milliseconds review_interval{20};
  static constexpr std::chrono::seconds calm_time{1};

  // Binds the calling thread.
  Pinning(const Topology& topology, const WorkerPlace& place, Clock::time_point now = Clock::now());

  // `preemptions` counts the thread's since it began, and is called only when a review is due.
  void review(Clock::time_point now = Clock::now(), uint64_t (*preemptions)() = preemption_count);

 private:
  const Topology& topology_;
  const WorkerPlace& place_;
  Clock::time_point reviewed_;
  uint64_t preemptions_ = 0;
  std::optional<Clock::time_point> loose_until_;
};

}  // namespace halyard::detail
