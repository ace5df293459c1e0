#include "threads/job_hints.hpp"

#include <algorithm>

#include "base/system.hpp"

namespace halyard::detail {
namespace {

using namespace std::chrono_literals;

// A thread with nothing to do looks for work for this long, which is about what a wake-up costs.
constexpr auto search_time = 50us;
// A searching worker takes a job only if the job is still open this much later. A shorter job is
// finished sooner by the thread that waits for it, with its data still in that core's cache.
constexpr auto look_interval = 1us;
// Each look costs the next poster a cache miss. So while jobs keep finishing without it, a worker
// doubles its interval up to this, which is still far less than a wake-up.
constexpr auto longest_look_interval = 8us;

}  // namespace

bool JobHints::parallel_jobs_are_waiting() const {
  const uint64_t open = oldest_open_.load(std::memory_order_relaxed);
  const bool only_a_blocking_job = open == last_blocking_.load(std::memory_order_relaxed) &&
                                   open == last_posted_.load(std::memory_order_relaxed);
  return open != 0 && !only_a_blocking_job;
}

bool JobHints::search(const Worker& worker) const {
  auto now = Clock::now();
  auto give_up = now + (has_one_cpu_ ? 0us : search_time);
  uint64_t posted = last_posted_.load(std::memory_order_relaxed);
  auto interval = look_interval;
  for (uint64_t seen = 0; now < give_up;) {
    const uint64_t open = oldest_open_.load(std::memory_order_relaxed);
    if (open != 0 && open == seen) {
      return true;
    }
    seen = open;
    // While jobs keep coming, staying awake saves each poster a system call.
    if (const uint64_t latest = last_posted_.load(std::memory_order_relaxed); latest != posted) {
      if (poster_core_.load(std::memory_order_relaxed) == &worker) {
        return false;
      }
      posted = latest;
      give_up = now + search_time;
      interval = open == 0 ? std::min(2 * interval, longest_look_interval) : interval;
    }
    const auto next_look = now + (open == 0 ? interval : look_interval);
    for (; now < next_look; now = Clock::now()) {
      cpu_relax();
    }
  }
  return false;
}

bool JobHints::await_post(uint64_t sequence, hy_waiter& waiter) const {
  const auto give_up = Clock::now() + search_time;
  while (!waiter.interrupted() && last_posted_.load(std::memory_order_relaxed) == sequence) {
    if (has_one_cpu_ || Clock::now() > give_up) {
      return false;
    }
    cpu_relax();
  }
  return true;
}

}  // namespace halyard::detail
