#include "threads/worker_pool.hpp"

#include <deque>
#include <thread>

#include "base/chain.hpp"
#include "base/log.hpp"
#include "base/mutex.hpp"
#include "base/process.hpp"
#include "plugins/layers.hpp"
#include "support/sized.hpp"
#include "threads/callback_pool.hpp"
#include "threads/cascade.hpp"
#include "threads/topology.hpp"
#include "threads/work_ranges.hpp"

namespace halyard::detail {
namespace {

using namespace std::chrono_literals;

// How long a thread with nothing to do looks for work before it sleeps: about one wake-up.
constexpr auto search_time = 50us;
// A searching worker takes only a job that it sees on two looks in a row. A job shorter than that
// is finished sooner by the thread that waits for it, with its data still in that core's cache.
constexpr auto look_interval = 1us;
// Each look costs the next poster a cache miss. So while jobs come and go without it, a worker
// doubles its interval up to this, which is still far less than a wake-up.
constexpr auto longest_look_interval = 8us;
// More threads than cores only take turns, and hold each other up at barriers. So a further worker
// joins only a job that has stayed open for this long, as when its workgroups wait for each other.
constexpr auto reserve_delay = 1ms;

// Linked into its crew while more threads may join it.
struct Job : Link<Job> {
  explicit Job(size_t nodes) : ranges(nodes) {}

  hy_job task{};
  hy_crew* crew = nullptr;
  uint64_t ticket = 0;
  uint32_t threads = 0;
  WorkRanges ranges;
};

}  // namespace
}  // namespace halyard::detail

// A thread takes a seat to work for the crew. Everything but the counts is under the pool's lock.
struct hy_crew : halyard::detail::Link<hy_crew> {
  uint32_t size = 0;
  std::vector<uint32_t> free_seats;
  halyard::detail::Chain<halyard::detail::Job> jobs;
  std::atomic<uint32_t> inline_jobs = 0;
};

namespace halyard::detail {
namespace {

// With no layer, it does not even look up the thread's number.
layers::Activity begin_activity(const hy_job& task) {
  return layers::active()
             ? layers::Activity(HY_ACTIVITY_JOB, worker_number(), task.entry, task.operation)
             : layers::Activity();
}

// A job for a crew of no workers.
class InlineJob final : public Step, private Callback {
 public:
  static void post(hy_crew& crew, const hy_job& task) {
    auto* job = new InlineJob(crew, task);
    ++crew.inline_jobs;
    if (Cascade::is_open_for_application() && has_kernel_stack()) {
      Cascade::schedule_last(*job);
      return;
    }
    // A driver's thread must stay free to report completions.
    post_callback(*job);
  }

  void run() override {
    {
      const KernelFloatMode mode;
      const hy_worker worker = {sizeof(hy_worker), 0};
      const layers::Activity activity = begin_activity(task_);
      task_.run(task_.context, 0, task_.count, &worker);
      activity.end(task_.count);
    }
    task_.done(task_.context);
    --crew_.inline_jobs;
    delete this;
  }

 private:
  InlineJob(hy_crew& crew, const hy_job& task) : crew_(crew), task_(task) {}

  void call() override {
    const Cascade cascade;
    Cascade::schedule_last(*this);
  }

  hy_crew& crew_;
  hy_job task_;
};

struct Worker {
  enum State : uint32_t { asleep, searching, working };

  WorkerPlace place;
  uint32_t number = 0;
  std::atomic<uint32_t> state = asleep;  // changes under the pool's lock; also its futex
  bool has_thread = false;               // one starts when it is woken without
};

// Set on a worker's thread, until another thread takes its place.
thread_local Worker* this_worker = nullptr;

// Set while this thread is in a job's `done`, after which it is sure to look at the pool again.
thread_local bool finishing_job = false;

// As a callback, it stands in for the workers when none is awake and none can start.
class WorkerPool final : private Callback {
 public:
  WorkerPool() {
    errands_.free_seats = {0};
    errand_job_.crew = &errands_;
    spare_jobs_.reserve(max_spare_jobs + 1);
    for (const NumaNodeInfo& node : topology_.nodes()) {
      workers_by_node_.push_back(node.workers);
    }
    grow(cores_);
    for (Worker& worker : workers_) {
      for (const int cpu : worker.place.owns_core ? worker.place.cpus : std::vector<int>()) {
        worker_by_cpu_.resize(std::max<size_t>(worker_by_cpu_.size(), cpu + 1));
        worker_by_cpu_[cpu] = &worker;
      }
    }
  }

  void add(hy_crew& crew) {
    const std::lock_guard lock(mutex_);
    grow(crew.size);
    crews_.push_back(crew);
  }

  bool remove_if_idle(hy_crew& crew) {
    const std::lock_guard lock(mutex_);
    if (crew.free_seats.size() < crew.size || crew.inline_jobs > 0) {
      return false;
    }
    crew.unlink();
    return true;
  }

  void post(hy_crew& crew, const hy_job& task) {
    std::unique_lock lock(mutex_);
    Job& job = take_spare_job();
    job.task = task;
    job.crew = &crew;
    job.ticket = ++last_ticket_;
    job.ranges.reset(task.count, workers_by_node_, crew.size);
    crew.jobs.push_back(job);
    posts_.store(job.ticket, std::memory_order_relaxed);
    poster_core_.store(finishing_job ? nullptr : core_here(), std::memory_order_relaxed);
    if (!finishing_job) {
      unlock_and_recruit(lock);
    }
  }

  void post_errand(Errand& errand) {
    std::unique_lock lock(mutex_);
    if (!errands_.linked()) {
      crews_.push_back(errands_);
    }
    Job& job = errand_job_;
    errand_ = &errand;
    job.ticket = ++last_ticket_;
    errands_.jobs.push_back(job);
    errand_ticket_.store(job.ticket, std::memory_order_relaxed);
    posts_.store(job.ticket, std::memory_order_relaxed);
    poster_core_.store(core_here(), std::memory_order_relaxed);
    unlock_and_recruit(lock);
  }

  bool jobs_are_waiting() const {
    const uint64_t open = open_ticket_.load(std::memory_order_relaxed);
    const bool only_an_errand = open == errand_ticket_.load(std::memory_order_relaxed) &&
                                open == posts_.load(std::memory_order_relaxed);
    return open != 0 && !only_an_errand;
  }

  void vacate(Worker& worker) {
    std::unique_lock lock(mutex_);
    --working_;
    worker.has_thread = false;
    worker.state = Worker::asleep;
    // At the front, so that a sleeper that has a thread is preferred.
    sleepers_.insert(sleepers_.begin(), &worker);
    unlock_and_recruit(lock);
  }

  bool reclaim(Worker& worker) {
    std::unique_lock lock(mutex_);
    if (worker.has_thread) {
      lock.unlock();
      topology_.unbind_thread();
      return false;
    }
    std::erase(sleepers_, &worker);
    worker.has_thread = true;
    worker.state = Worker::working;
    ++working_;
    return true;
  }

  bool help(hy_crew& crew, uint64_t tag, hy_waiter& waiter) {
    std::unique_lock lock(mutex_);
    Job* job = job_for_helper(crew, tag);
    if (!job) {
      // The work may be at a barrier, or behind another thread's last items.
      const uint64_t posts = last_ticket_;
      lock.unlock();
      const auto give_up = Clock::now() + search_time;
      while (!waiter.interrupted() && posts_.load(std::memory_order_relaxed) == posts) {
        if (topology_.has_one_cpu() || Clock::now() > give_up) {
          return false;
        }
        cpu_relax();
      }
      if (waiter.interrupted()) {
        return true;
      }
      lock.lock();
      job = job_for_helper(crew, tag);
    }
    const bool found = job != nullptr;
    const uint32_t node = topology_.node_of_cpu(current_cpu());
    ++helpers_;
    helper_core_ = core_here();
    for (; job; job = waiter.interrupted() ? nullptr : job_for_helper(crew, tag)) {
      work_on(*job, node, &waiter, lock);
    }
    --helpers_;
    unlock_and_recruit(lock);
    return found;
  }

 private:
  static constexpr size_t max_spare_jobs = 64;

  void grow(size_t count) {
    sleepers_.reserve(count);
    while (workers_.size() < count) {
      WorkerPlace place = topology_.place_of(workers_.size());
      workers_.emplace_back().place = std::move(place);
      workers_.back().number = workers_.size() - 1;
      sleepers_.push_back(&workers_.back());
    }
  }

  Job& take_spare_job() {
    if (spare_jobs_.empty()) {
      return *new Job(workers_by_node_.size());
    }
    Job& job = *spare_jobs_.back().release();
    spare_jobs_.pop_back();
    return job;
  }

  void retire(Job& job) {
    spare_jobs_.emplace_back(&job);
    if (spare_jobs_.size() > max_spare_jobs) {
      spare_jobs_.pop_back();
    }
  }

  // The worker that is pinned to the caller's core, if there is one.
  const Worker* core_here() const {
    const auto cpu = static_cast<size_t>(current_cpu());
    return cpu < worker_by_cpu_.size() ? worker_by_cpu_[cpu] : nullptr;
  }

  Job* oldest_open_job() {
    Job* oldest = nullptr;
    for (hy_crew& crew : crews_) {
      if (!crew.jobs.empty() && !crew.free_seats.empty() &&
          (!oldest || crew.jobs.front().ticket < oldest->ticket)) {
        oldest = &crew.jobs.front();
      }
    }
    return oldest;
  }

  Job* job_for_helper(hy_crew& crew, uint64_t tag) const {
    // Behind a long backlog, helping would save no wake-up.
    int looks = crew.free_seats.empty() ? 0 : 64;
    for (Job& job : crew.jobs) {
      if (looks-- == 0) {
        break;
      }
      if (job.task.tag == tag && (job.threads == 0 || working_ < cores_)) {
        return &job;
      }
    }
    return nullptr;
  }

  // Enters and leaves with the lock held. The caller then recruits, for what `done` posted.
  void work_on(Job& job, uint32_t node, hy_waiter* waiter, std::unique_lock<Mutex>& lock) {
    hy_crew& crew = *job.crew;
    const hy_job task = job.task;
    const hy_worker worker = {sizeof(hy_worker), crew.free_seats.back()};
    crew.free_seats.pop_back();
    ++working_;
    if (++job.threads >= task.count) {
      job.unlink();
    }
    unlock_and_recruit(lock);

    {
      const KernelFloatMode mode;
      const layers::Activity activity = begin_activity(task);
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

    lock.lock();
    const bool used_up = job.ranges.used_up();
    if (used_up && job.linked()) {
      job.unlink();
    } else if (!used_up && !job.linked()) {
      crew.jobs.push_back(job);
    }
    if (--job.threads == 0 && used_up) {
      retire(job);
      publish(oldest_open_job());
      lock.unlock();
      finishing_job = true;
      task.done(task.context);
      finishing_job = false;
      lock.lock();
    }
    crew.free_seats.push_back(worker.index);
    --working_;
  }

  // Enters with the lock held, and leaves with it unless this thread is no longer a worker.
  bool run_errand(Job& job, std::unique_lock<Mutex>& lock) {
    Errand& errand = *errand_;
    job.unlink();
    ++working_;
    unlock_and_recruit(lock);
    errand.run();
    if (!this_worker) {
      return false;
    }
    lock.lock();
    --working_;
    return true;
  }

  void publish(const Job* open) {
    open_ticket_.store(open ? open->ticket : 0, std::memory_order_relaxed);
  }

  // Sees to it that some worker will find the open work. That one recruits the next.
  void unlock_and_recruit(std::unique_lock<Mutex>& lock) {
    const Job* open = oldest_open_job();
    publish(open);
    const Worker* woken = open ? wake_sleeper() : nullptr;
    const bool needs_stand_in = open && is_deserted() && !std::exchange(stand_in_is_due_, true);
    lock.unlock();
    if (woken) {
      futex_wake(&woken->state);
    } else if (needs_stand_in) [[unlikely]] {
      post_callback(*this);
    }
  }

  // After recruiting, this means that no thread could start, so none will look for work.
  bool is_deserted() const { return searching_ + working_ == 0; }

  void call() override { stand_in({}); }
  void call_without_thread(const Status& cause) override { stand_in(cause); }

  // Does the oldest open work, and recruits for the rest. An errand may block, so it needs a thread
  // that is allowed to.
  void stand_in(const Status& no_thread) {
    std::unique_lock lock(mutex_);
    Job* job = oldest_open_job();
    if (job && job != &errand_job_) {
      work_on(*job, topology_.node_of_cpu(current_cpu()), nullptr, lock);
    }
    Errand* errand = job == &errand_job_ ? errand_ : nullptr;
    if (errand) {
      errand_job_.unlink();
    }
    stand_in_is_due_ = false;
    unlock_and_recruit(lock);
    if (errand && no_thread.ok()) {
      errand->run();
    } else if (errand) {
      errand->refuse(no_thread);
    }
  }

  Worker* wake_sleeper() {
    // A worker that is pinned to this core cannot search while this thread runs.
    const Worker* here = core_here();
    const uint32_t able_searchers = searching_ - (here && here->state == Worker::searching ? 1 : 0);
    if (able_searchers > 0 || sleepers_.empty() || working_ >= workers_.size() ||
        (is_crowded() && reserve_)) {
      return nullptr;
    }
    const uint32_t node = topology_.node_of_cpu(current_cpu());
    const auto drawback = [&](const Worker* worker) {
      const bool is_spare = worker->number >= cores_;
      const bool core_is_taken = worker == here || (helpers_ > 0 && worker == helper_core_);
      return std::tuple(core_is_taken, is_spare, worker->place.node != node);
    };
    // From the back, where the latest sleeper has the warmest cache.
    const auto best = std::ranges::min_element(sleepers_.rbegin(), sleepers_.rend(), {}, drawback);
    if ((*best)->has_thread || start(**best)) {
      return &rouse(std::next(best).base());
    }
    // Make do with the threads that exist. A later post tries again.
    const auto started = std::ranges::find_if(sleepers_, &Worker::has_thread);
    return started == sleepers_.end() ? nullptr : &rouse(started);
  }

  Worker& rouse(std::vector<Worker*>::iterator sleeper) {
    Worker& worker = **sleeper;
    sleepers_.erase(sleeper);
    reserve_ = reserve_ == &worker ? nullptr : reserve_;
    worker.state = Worker::searching;
    ++searching_;
    return worker;
  }

  bool start(Worker& worker) {
    const Status status = Thread().start("halyard-worker", [this, &worker] { serve(worker); });
    if (!std::exchange(starts_fail_, !status.ok())) {
      log_failure(LogLevel::warning, status);
    }
    worker.has_thread = status.ok();
    return status.ok();
  }

  // False when it is time to sleep.
  bool search(const Worker& worker) {
    auto now = Clock::now();
    auto give_up = now + (topology_.has_one_cpu() ? 0us : search_time);
    uint64_t posts = posts_.load(std::memory_order_relaxed);
    auto interval = look_interval;
    for (uint64_t seen = 0; now < give_up;) {
      const uint64_t open = open_ticket_.load(std::memory_order_relaxed);
      if (open != 0 && open == seen) {
        return true;
      }
      seen = open;
      // While jobs keep coming, staying awake saves each poster a system call.
      if (const uint64_t latest = posts_.load(std::memory_order_relaxed); latest != posts) {
        if (poster_core_.load(std::memory_order_relaxed) == &worker) {
          return false;
        }
        posts = latest;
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

  bool is_crowded() const { return workers_.size() > cores_ && working_ >= cores_; }

  // Enters and leaves with the lock held. Gives a job that has stalled, or else null once the
  // worker has been woken or nothing is left to watch.
  Job* stand_in_reserve(Worker& worker, std::unique_lock<Mutex>& lock) {
    reserve_ = &worker;
    Job* open = oldest_open_job();
    for (uint64_t posts = 0; open || posts != last_ticket_;) {
      posts = last_ticket_;
      const uint64_t watched = open ? open->ticket : 0;
      lock.unlock();
      futex_wait(worker.state, Worker::asleep, reserve_delay);
      lock.lock();
      if (reserve_ != &worker) {
        return nullptr;
      }
      open = oldest_open_job();
      if (open && open->ticket == watched) {
        std::erase(sleepers_, &worker);
        break;
      }
    }
    reserve_ = nullptr;
    return open;
  }

  void serve(Worker& worker) {
    this_worker = &worker;
    topology_.bind_thread(worker.place.cpus);
    for (;;) {
      const bool saw_work = search(worker);
      std::unique_lock lock(mutex_);
      Job* job = oldest_open_job();
      if (!job && saw_work) {
        continue;
      }
      --searching_;
      if (!job || is_crowded()) {
        worker.state = Worker::asleep;
        sleepers_.push_back(&worker);
        job = job && !reserve_ ? stand_in_reserve(worker, lock) : nullptr;
      }
      if (!job) {
        lock.unlock();
        while (worker.state == Worker::asleep) {
          futex_wait(worker.state, Worker::asleep);
        }
        continue;
      }
      worker.state = Worker::working;
      for (; job; job = is_crowded() ? nullptr : oldest_open_job()) {
        if (job->crew != &errands_) {
          work_on(*job, worker.place.node, nullptr, lock);
        } else if (!run_errand(*job, lock)) {
          return;
        }
      }
      publish(oldest_open_job());
      worker.state = Worker::searching;
      ++searching_;
    }
  }

  const Topology& topology_ = topology();
  const uint32_t cores_ = topology_.default_workers();
  std::vector<uint32_t> workers_by_node_;
  std::vector<const Worker*> worker_by_cpu_;

  Mutex mutex_;
  std::deque<Worker> workers_;
  std::vector<Worker*> sleepers_;
  Chain<hy_crew> crews_;
  hy_crew errands_;  // its one seat is never taken
  Job errand_job_{0};
  Errand* errand_ = nullptr;  // while errand_job_ is linked
  bool stand_in_is_due_ = false;
  bool starts_fail_ = false;  // so that one shortage is logged once
  std::vector<std::unique_ptr<Job>> spare_jobs_;
  uint64_t last_ticket_ = 0;
  uint32_t searching_ = 0;
  uint32_t working_ = 0;  // helpers included
  uint32_t helpers_ = 0;
  const Worker* helper_core_ = nullptr;
  const Worker* reserve_ = nullptr;  // the sleeper that watches for a stall

  // Hints for searching threads, on a cache line of their own so that looking disturbs no lock.
  alignas(64) std::atomic<uint64_t> open_ticket_ = 0;
  std::atomic<uint64_t> posts_ = 0;
  std::atomic<uint64_t> errand_ticket_ = 0;
  std::atomic<const Worker*> poster_core_ = nullptr;
};

}  // namespace

hy_crew* create_crew(uint32_t workers) try {
  auto crew = std::make_unique<hy_crew>();
  crew->size = workers;
  for (uint32_t seat = workers; seat > 0; --seat) {
    crew->free_seats.push_back(seat - 1);
  }
  per_process<WorkerPool>().add(*crew);
  return crew.release();
} catch (const std::bad_alloc&) {
  return nullptr;
}

void destroy_crew(hy_crew* crew) {
  // All work has completed, so at most the end of a `done` is left.
  while (!per_process<WorkerPool>().remove_if_idle(*crew)) {
    std::this_thread::yield();
  }
  delete crew;
}

bool try_post_job(hy_crew* crew, const hy_job* job) try {
  if (crew->size == 0) {
    InlineJob::post(*crew, read_sized(job));
  } else {
    per_process<WorkerPool>().post(*crew, read_sized(job));
  }
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

void post_job(hy_crew* crew, const hy_job* job) {
  while (!try_post_job(crew, job)) {
    std::this_thread::sleep_for(1ms);
  }
}

bool help_with_jobs(hy_crew* crew, uint64_t tag, hy_waiter* waiter) {
  return crew->size > 0 && has_kernel_stack() &&
         per_process<WorkerPool>().help(*crew, tag, *waiter);
}

uint32_t worker_number() { return this_worker ? this_worker->number : HY_NO_WORKER; }

Errand::Errand() { per_process<WorkerPool>(); }

void post_errand(Errand& errand) { per_process<WorkerPool>().post_errand(errand); }

bool jobs_are_waiting() { return per_process<WorkerPool>().jobs_are_waiting(); }

void vacate_worker() {
  if (this_worker) {
    per_process<WorkerPool>().vacate(*this_worker);
  }
}

bool reclaim_worker() {
  if (this_worker && !per_process<WorkerPool>().reclaim(*this_worker)) {
    this_worker = nullptr;
  }
  return this_worker != nullptr;
}

}  // namespace halyard::detail
