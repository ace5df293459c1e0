// The worker pool's workers, their states, and the choice of which one to wake.
#pragma once

#include <atomic>
#include <deque>
#include <functional>

#include "threads/topology.hpp"

namespace halyard::detail {

// A worker is a place on the machine. Its thread starts when the worker is first woken, and is
// replaced if it blocks in a BlockingJob.
//
//   asleep -> searching -> working -> searching -> asleep
struct Worker {
  enum State : uint32_t { asleep, searching, working };

  WorkerPlace place;
  uint32_t number = 0;
  std::atomic<uint32_t> state = asleep;  // the thread sleeps on this futex word
  bool has_thread = false;
};

// The pool's lock guards everything here.
class WorkerSet {
 public:
  // `serve` is the body of each worker's thread.
  WorkerSet(const Topology& topology, std::function<void(Worker&)> serve);

  // A crew may ask for more workers than there are cores.
  void grow(size_t count);
  // The worker that is pinned to the calling thread's core, or null.
  const Worker* worker_on_this_core() const;

  // Moves the best sleeper to `searching`, unless enough workers are awake. The caller wakes the
  // returned worker's futex after it has released the lock.
  Worker* choose_sleeper();
  void begin_search(Worker& worker);
  void begin_search() { ++searching_; }  // of a helper
  void end_search() { --searching_; }
  void put_to_sleep(Worker& worker);

  // Any thread calls these around its work on a job, whether or not it is a worker.
  void begin_job() { ++working_; }
  void end_job() { --working_; }
  // A helper is an application thread that runs the jobs that it waits for.
  void add_helper();
  void remove_helper() { --helpers_; }

  // The worker's thread is about to block, so the worker may get a new thread.
  void vacate(Worker& worker);
  // False if the worker has got a new thread since `vacate`.
  bool reclaim(Worker& worker);

  bool has_idle_core() const { return working_ < cores_; }
  // Every core has a thread at work, and there are further workers.
  bool is_crowded() const { return workers_.size() > cores_ && !has_idle_core(); }
  bool all_are_asleep() const { return searching_ + working_ == 0; }

  // In a crowded pool, one sleeper watches for a job that has stalled. Waking it ends its watch.
  const Worker* stall_watcher() const { return stall_watcher_; }
  void set_stall_watcher(const Worker* worker) { stall_watcher_ = worker; }
  void remove_sleeper(const Worker& worker) { std::erase(sleepers_, &worker); }

 private:
  Worker& wake(std::vector<Worker*>::iterator sleeper);
  bool start_thread(Worker& worker);

  const Topology& topology_;
  const uint32_t cores_ = topology_.default_workers();
  const std::function<void(Worker&)> serve_;
  std::vector<const Worker*> worker_by_cpu_;
  std::deque<Worker> workers_;
  std::vector<Worker*> sleepers_;  // the latest to fall asleep is last
  uint32_t searching_ = 0;
  uint32_t working_ = 0;  // helpers included
  uint32_t helpers_ = 0;
  const Worker* helper_core_ = nullptr;  // the worker on the core of the latest helper
  const Worker* stall_watcher_ = nullptr;
  bool starts_fail_ = false;  // so that one shortage is logged once
};

}  // namespace halyard::detail
