#include "threads/worker_pool.hpp"

namespace halyard::detail {
namespace {

// More threads than cores only take turns, and hold each other up at barriers. So a further worker
// joins only a job that has stayed open for this long, as when its workgroups wait for each other.
constexpr std::chrono::milliseconds stalled_job_time{1};

// Set on a worker's thread, until another thread takes its place.
thread_local Worker* this_worker = nullptr;

// Set while this thread is in a job's `done`, after which it is sure to look at the queue again.
thread_local bool finishing_job = false;

// Claims and runs items until none is left or the waiter, if there is one, is interrupted.
void run_items(ParallelJob& job, const hy_job& task, const hy_worker& worker, uint32_t node,
               hy_waiter* waiter) {
  const KernelFloatMode mode;
  const layers::Activity activity = begin_job_activity(task);
  uint64_t items = 0;
  ClaimPace pace(task.count);
  while (const WorkRanges::Claim claim = job.ranges.claim(node, pace.least())) {
    task.run(task.context, claim.first, claim.end, &worker);
    items += claim.end - claim.first;
    pace.ran(claim);
    if (waiter && waiter->interrupted()) {
      break;
    }
  }
  if (items > 0) {
    activity.end(items);
  }
}

}  // namespace

uint32_t worker_number() { return this_worker ? this_worker->number : HY_NO_WORKER; }

layers::Activity begin_job_activity(const hy_job& task) {
  // With no layer, this does not even look up the thread's number.
  return layers::active()
             ? layers::Activity(HY_ACTIVITY_JOB, worker_number(), task.entry, task.operation)
             : layers::Activity();
}

BlockingJob::BlockingJob() { WorkerPool::instance(); }

void WorkerPool::add(hy_crew& crew) {
  const std::lock_guard lock(mutex_);
  workers_.grow(crew.size);
  jobs_.add(crew);
}

bool WorkerPool::remove_if_idle(hy_crew& crew) {
  const std::lock_guard lock(mutex_);
  if (crew.free_indices.size() < crew.size || crew.inline_jobs > 0) {
    return false;
  }
  crew.unlink();
  return true;
}

void WorkerPool::post(hy_crew& crew, const hy_job& task) {
  Lock lock(mutex_);
  jobs_.post(crew, task);
  hints_.job_posted(jobs_.last_sequence(),
                    finishing_job ? nullptr : workers_.worker_on_this_core());
  if (!finishing_job) {
    unlock_and_wake(lock);
  }
}

void WorkerPool::post(BlockingJob& job) {
  Lock lock(mutex_);
  jobs_.post(job);
  hints_.blocking_job_posted(jobs_.last_sequence(), workers_.worker_on_this_core());
  unlock_and_wake(lock);
}

void WorkerPool::vacate_worker() {
  if (this_worker) {
    Lock lock(mutex_);
    workers_.vacate(*this_worker);
    unlock_and_wake(lock);
  }
}

bool WorkerPool::reclaim_worker() {
  if (!this_worker) {
    return false;
  }
  if (const std::lock_guard lock(mutex_); workers_.reclaim(*this_worker)) {
    return true;
  }
  this_worker = nullptr;
  topology_.unbind_thread();
  return false;
}

bool WorkerPool::help(hy_crew& crew, uint64_t tag, hy_waiter& waiter) {
  const auto find_job = [&] { return JobQueue::find_tagged(crew, tag, workers_.has_idle_core()); };
  Lock lock(mutex_);
  ParallelJob* job = find_job();
  if (!job) {
    // The work may be at a barrier, or behind another thread's last items.
    const uint64_t sequence = jobs_.last_sequence();
    // Meanwhile it counts as searching, or each post would wake a worker to compete for its core.
    workers_.begin_search();
    lock.unlock();
    const bool saw_change = hints_.await_post(sequence, waiter);
    lock.lock();
    workers_.end_search();
    if (!saw_change || waiter.interrupted()) {
      unlock_and_wake(lock);
      return saw_change;
    }
    job = find_job();
  }
  const bool found = job != nullptr;
  const uint32_t node = topology_.node_of_cpu(current_cpu());
  workers_.add_helper();
  for (; job; job = waiter.interrupted() ? nullptr : find_job()) {
    work_on(*job, node, &waiter, lock);
  }
  workers_.remove_helper();
  unlock_and_wake(lock);
  return found;
}

// The lock is held on entry and on return. The caller then has to find a thread for any job that
// `done` has posted.
void WorkerPool::work_on(ParallelJob& job, uint32_t node, hy_waiter* waiter, Lock& lock) {
  hy_crew& crew = *job.crew;
  const hy_job task = job.task;
  const hy_worker worker = {sizeof(hy_worker), crew.free_indices.back()};
  crew.free_indices.pop_back();
  workers_.begin_job();
  if (++job.threads >= task.count) {
    job.unlink();
  }
  unlock_and_wake(lock);

  HeldLocks::assert_none("a driver's job");
  run_items(job, task, worker, node, waiter);

  lock.lock();
  const bool used_up = job.ranges.used_up();
  if (used_up && job.linked()) {
    job.unlink();
  } else if (!used_up && !job.linked()) {
    crew.jobs.push_back(job);
  }
  if (--job.threads == 0 && used_up) {
    jobs_.retire(job);
    publish_oldest_open();
    lock.unlock();
    finishing_job = true;
    task.done(task.context);
    finishing_job = false;
    lock.lock();
  }
  crew.free_indices.push_back(worker.index);
  workers_.end_job();
}

// The lock is held on entry. Returns false, without the lock, if this thread is no longer a worker.
bool WorkerPool::run_blocking_job(Lock& lock) {
  BlockingJob& job = jobs_.take_blocking_job();
  workers_.begin_job();
  unlock_and_wake(lock);
  job.run();
  if (!this_worker) {
    return false;
  }
  lock.lock();
  workers_.end_job();
  return true;
}

const ParallelJob* WorkerPool::publish_oldest_open() {
  const ParallelJob* open = jobs_.oldest_open();
  hints_.set_oldest_open(open ? open->sequence : 0);
  return open;
}

// Makes sure that some thread will find the oldest open job.
void WorkerPool::unlock_and_wake(Lock& lock) {
  const ParallelJob* open = publish_oldest_open();
  const Worker* woken = open ? workers_.choose_sleeper() : nullptr;
  // If all are still asleep, no thread could start.
  const bool needs_callback =
      open && workers_.all_are_asleep() && !std::exchange(callback_is_posted_, true);
  lock.unlock();
  if (woken) {
    futex_wake(&woken->state);
  } else if (needs_callback) [[unlikely]] {
    post_callback(*this);
  }
}

// Runs the oldest open job on the calling thread. With `no_thread`, this thread must not block, so
// a blocking job is refused.
void WorkerPool::run_without_workers(const Status& no_thread) {
  Lock lock(mutex_);
  BlockingJob* blocking = nullptr;
  if (ParallelJob* job = jobs_.oldest_open(); job && jobs_.is_placeholder(*job)) {
    blocking = &jobs_.take_blocking_job();
  } else if (job) {
    work_on(*job, topology_.node_of_cpu(current_cpu()), nullptr, lock);
  }
  callback_is_posted_ = false;
  unlock_and_wake(lock);
  if (blocking && no_thread.ok()) {
    blocking->run();
  } else if (blocking) {
    blocking->refuse(no_thread);
  }
}

// The lock is held on entry and on return. Returns a job that has stalled, or null once the worker
// has been woken or nothing is left to watch.
ParallelJob* WorkerPool::watch_for_stall(Worker& worker, Lock& lock) {
  workers_.set_stall_watcher(&worker);
  ParallelJob* open = jobs_.oldest_open();
  for (uint64_t sequence = 0; open || sequence != jobs_.last_sequence();) {
    sequence = jobs_.last_sequence();
    const uint64_t watched = open ? open->sequence : 0;
    lock.unlock();
    futex_wait(worker.state, Worker::asleep, stalled_job_time);
    lock.lock();
    if (workers_.stall_watcher() != &worker) {
      return nullptr;
    }
    open = jobs_.oldest_open();
    if (open && open->sequence == watched) {
      workers_.remove_sleeper(worker);
      break;
    }
  }
  workers_.set_stall_watcher(nullptr);
  return open;
}

void WorkerPool::serve(Worker& worker) {
  this_worker = &worker;
  topology_.bind_thread(worker.place.cpus);
  for (;;) {
    const bool saw_work = hints_.search(worker);
    Lock lock(mutex_);
    ParallelJob* job = jobs_.oldest_open();
    if (!job && saw_work) {
      continue;
    }
    workers_.end_search();
    if (!job || workers_.is_crowded()) {
      workers_.put_to_sleep(worker);
      job = job && !workers_.stall_watcher() ? watch_for_stall(worker, lock) : nullptr;
    }
    if (!job) {
      lock.unlock();
      while (worker.state == Worker::asleep) {
        futex_wait(worker.state, Worker::asleep);
      }
      continue;
    }
    worker.state = Worker::working;
    for (; job; job = workers_.is_crowded() ? nullptr : jobs_.oldest_open()) {
      if (!jobs_.is_placeholder(*job)) {
        work_on(*job, worker.place.node, nullptr, lock);
      } else if (!run_blocking_job(lock)) {
        return;
      }
    }
    publish_oldest_open();
    workers_.begin_search(worker);
  }
}

}  // namespace halyard::detail
