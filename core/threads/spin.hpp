#pragma once

#include <algorithm>

#include "base/system.hpp"
#include "threads/topology.hpp"

namespace halyard::detail {

// Spins until `is_over` returns true, but for no longer than a sleep and a wake-up would take. So
// calling this before a sleep at most doubles the cost of any wait.
template <class Condition>
void spin_briefly(Deadline deadline, const Condition& is_over) {
  constexpr std::chrono::microseconds spin_time{30};
  const auto until = std::min(Clock::now() + spin_time, deadline.time());
  while (!is_over() && !topology().has_one_cpu() && Clock::now() < until) {
    cpu_relax();
  }
}

}  // namespace halyard::detail
