// Keeps a worker on its core, except while another thread competes for that core.
#pragma once

#include "base/system.hpp"
#include "threads/topology.hpp"

namespace halyard::detail {

// A pinned worker that is preempted cannot move to an idle core, and every other worker waits for
// the items that it holds. So it is then loose: it may use any worker's core on its node.
// Only its own thread uses this.
class Pinning {
 public:
  static constexpr std::chrono::milliseconds review_interval{20};
  static constexpr std::chrono::seconds calm_time{1};

  // Binds the calling thread.
  Pinning(const Topology& topology, const WorkerPlace& place, Clock::time_point now = Clock::now());

  // Gives whether the thread is loose now. It calls `delay` only when a review is due.
  bool review(Clock::time_point now = Clock::now(), Clock::duration (*delay)() = run_queue_delay);

 private:
  const Topology& topology_;
  const WorkerPlace& place_;
  Clock::time_point reviewed_;
  Clock::time_point last_contested_;
  Clock::duration delay_{};
  bool is_loose_ = false;
};

}  // namespace halyard::detail
