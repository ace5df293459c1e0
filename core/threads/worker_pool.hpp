// The process's one pool of CPU workers. It runs the parallel jobs of drivers (see crew.hpp), and
// the blocking jobs on which asynchronous tasks run.
#pragma once

#include "base/mutex.hpp"
#include "base/process.hpp"
#include "hooks/layers.hpp"
#include "threads/callback_pool.hpp"
#include "threads/job_hints.hpp"
#include "threads/job_queue.hpp"
#include "threads/worker_set.hpp"

namespace halyard::detail {

// The calling thread's number among the workers, or HY_NO_WORKER.
uint32_t worker_number();

// Begins what layers are told of a thread's work on a job.
layers::Activity begin_job_activity(const hy_job& task);

// Work for a single worker. Unlike a parallel job, it may block.
class BlockingJob {
 public:
  virtual void run() = 0;
  // Called in place of `run` if no thread can start. It must not block.
  virtual void refuse(const Status& cause) = 0;

 protected:
  BlockingJob();  // makes the pool, which may throw std::bad_alloc
  ~BlockingJob() = default;
};

// A thread that posts or leaves a job wakes at most one worker, and that worker wakes the next. If
// no worker's thread can start, the pool posts itself as a callback and runs the jobs there.
class WorkerPool final : private Callback {
 public:
  static WorkerPool& instance() { return per_process<WorkerPool>(); }

  void add(hy_crew& crew);
  bool remove_if_idle(hy_crew& crew);
  // It may throw std::bad_alloc, and then nothing is posted.
  void post(hy_crew& crew, const hy_job& task);
  // As hy_host.help.
  bool help(hy_crew& crew, uint64_t tag, hy_waiter& waiter);

  // This cannot fail. Post no other blocking job until this one has begun.
  void post(BlockingJob& job);
  // If this is true, a long blocking job should end, and post itself again to carry on.
  bool parallel_jobs_are_waiting() const { return hints_.parallel_jobs_are_waiting(); }
  // A blocking job calls these two before and after it blocks. In between, a new thread may become
  // the worker. Then `reclaim_worker` returns false, and the calling thread ends with its job.
  void vacate_worker();
  bool reclaim_worker();

 private:
  using Lock = std::unique_lock<Mutex>;

  void serve(Worker& worker);
  ParallelJob* watch_for_stall(Worker& worker, Lock& lock);
  void work_on(ParallelJob& job, uint32_t node, hy_waiter* waiter, Lock& lock);
  bool run_blocking_job(Lock& lock);
  const ParallelJob* publish_oldest_open();
  void unlock_and_wake(Lock& lock);

  void call() override { run_without_workers({}); }
  void call_without_thread(const Status& cause) override { run_without_workers(cause); }
  void run_without_workers(const Status& no_thread);

  const Topology& topology_ = topology();
  Mutex mutex_{LockRank::worker_pool};
  bool callback_is_posted_ = false;
  JobQueue jobs_{topology_};
  WorkerSet workers_{topology_, [this](Worker& worker) { serve(worker); }};
  JobHints hints_;
};

}  // namespace halyard::detail
