// Lets idle threads look for jobs without taking the worker pool's lock.
#pragma once

#include <atomic>

#include "threads/waiter.hpp"
#include "threads/worker_set.hpp"

namespace halyard::detail {

// The hints are written under the pool's lock, and may be stale when they are read. They have a
// cache line of their own, so that looking at them does not disturb the lock.
class alignas(64) JobHints {
 public:
  // `poster_core` is the worker that is pinned to the posting thread's core, or null.
  void job_posted(uint64_t sequence, const Worker* poster_core) {
    last_posted_.store(sequence, std::memory_order_relaxed);
    poster_core_.store(poster_core, std::memory_order_relaxed);
  }
  void blocking_job_posted(uint64_t sequence, const Worker* poster_core) {
    last_blocking_.store(sequence, std::memory_order_relaxed);
    job_posted(sequence, poster_core);
  }
  // The sequence number of the oldest open job, or 0 if there is none.
  void set_oldest_open(uint64_t sequence) {
    oldest_open_.store(sequence, std::memory_order_relaxed);
  }

  bool parallel_jobs_are_waiting() const;

  // Spins until a job is worth taking. Returns false when the worker should sleep instead.
  bool search(const Worker& worker) const;
  // Spins until a job after `sequence` is posted or the wait is over. Returns false if neither
  // happens soon.
  bool await_post(uint64_t sequence, hy_waiter& waiter) const;

 private:
  std::atomic<uint64_t> oldest_open_ = 0;
  std::atomic<uint64_t> last_posted_ = 0;
  std::atomic<uint64_t> last_blocking_ = 0;
  std::atomic<const Worker*> poster_core_ = nullptr;
  const bool has_one_cpu_ = topology().has_one_cpu();  // then spinning only delays the poster
};

}  // namespace halyard::detail
