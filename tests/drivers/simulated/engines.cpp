#include "engines.hpp"

#include <algorithm>
#include <cinttypes>
#include <utility>

namespace halyard::simulated {
namespace {

constexpr ptrdiff_t reorder_window = 16;  // also how often one submission can be overtaken
constexpr std::chrono::microseconds reorder_delay{100};

}  // namespace

Engines::Engines(hy_core* core, const Traits& traits)
    : core_(core),
      traits_(traits),
      crew_(host->crew_create(traits.has_bug("overstates_concurrency") ? 1 : traits.workers)),
      queues_(traits.queues) {}

Engines::~Engines() {
  Lock lock(mutex_);
  closing_ = true;
  changed_.notify_all();
  lock.unlock();
  for (Queue& queue : queues_) {
    if (queue.engine.joinable()) {
      queue.engine.join();
    }
  }
  host->crew_destroy(crew_);
  host->log(HY_LOG_INFO, "simulated", "closed after %" PRIu64 " busy and %" PRIu64 " reordered",
            times_busy_, times_reordered_);
}

void Engines::submit(std::span<const hy_submission* const> batch, uint32_t& accepted) {
  const uint32_t index = batch.front()->queue;
  Queue& queue = queues_.at(index);
  const Lock lock(mutex_);
  changed_.notify_all();
  if (!queue.engine.joinable()) {
    queue.engine = std::thread([this, index] { serve(index); });
  }
  for (accepted = 0; accepted < batch.size(); ++accepted) {
    // The usual slip: a ring that is empty and one that is full both have head == tail.
    const bool looks_full = traits_.has_bug("takes_empty_for_full") && queue.unfinished.empty() &&
                            queue.last_serial == traits_.ring;
    if (queue.unfinished.size() >= traits_.ring || looks_full) {
      ++times_busy_;
      return;
    }
    require(batch[accepted]->serial == queue.last_serial + 1, "a serial out of sequence");
    require(traits_.max_commands == 0 || batch[accepted]->command_count <= traits_.max_commands,
            "more commands than the ring holds");
    queue.waiting.push_back(make_job(*batch[accepted]));
    queue.unfinished.insert(++queue.last_serial);
  }
  if (traits_.has_bug("reports_the_rings_position")) {
    accepted = queue.last_serial;
  }
}

Engines::Job Engines::make_job(const hy_submission& submission) {
  Job job = {submission.serial,
             encode(traits_, submission),
             {submission.waits, submission.waits + submission.wait_count}};
  for (const hy_timepoint& wait : job.waits) {
    require(wait.serial <= queues_.at(wait.queue).last_serial, "a wait for work not yet accepted");
  }
  job.hangs = submission.command_count > 0 && ++jobs_with_commands_ == traits_.hang;
  // What a lost wait allows happens at once, so that no test depends on winning a race.
  const auto crosses = [&](const hy_timepoint& wait) { return wait.queue != submission.queue; };
  if ((traits_.has_bug("ignores_native_waits") && !job.waits.empty()) ||
      (traits_.has_bug("ignores_other_queues") && std::ranges::any_of(job.waits, crosses))) {
    host->discard(execute(traits_, crew_, *job.program));
    job.program = std::make_shared<Program>();
    job.waits.clear();
  }
  return job;
}

bool Engines::reached(std::span<const hy_timepoint> timepoints) const {
  return std::ranges::none_of(timepoints, [this](const hy_timepoint& timepoint) {
    return queues_[timepoint.queue].unfinished.contains(timepoint.serial);
  });
}

// The oldest job, or out of order the newest that may start. Gives end() if it has to wait.
std::deque<Engines::Job>::iterator Engines::choose(Queue& queue) const {
  const bool reorders = traits_.out_of_order && !queue.waiting.empty() &&
                        queue.waiting.front().times_overtaken < reorder_window;
  for (ptrdiff_t i = std::min(std::ssize(queue.waiting), reorders ? reorder_window : 1); i-- > 0;) {
    if (aborted_ || reached(queue.waiting[i].waits)) {
      return queue.waiting.begin() + i;
    }
  }
  return queue.waiting.end();
}

void Engines::serve(uint32_t index) {
  Queue& queue = queues_[index];
  Lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return closing_ || choose(queue) != queue.waiting.end(); });
    if (closing_) {
      return;
    }
    if (traits_.out_of_order) {
      changed_.wait_for(lock, reorder_delay, [&] { return queue.waiting.size() > 1; });
    }
    const auto chosen = choose(queue);
    if (chosen != queue.waiting.begin()) {
      ++queue.waiting.front().times_overtaken;
      ++times_reordered_;
    }
    Job job = std::move(*chosen);
    queue.waiting.erase(chosen);

    hy_status status = run(job, lock);
    queue.unfinished.erase(job.serial);
    changed_.notify_all();
    lock.unlock();
    report(index, job, status);
    lock.lock();
  }
}

hy_status Engines::run(Job& job, Lock& lock) {
  changed_.wait(lock, [&] { return !job.hangs || aborted_; });
  changed_.wait(lock, [&] { return !traits_.has_bug("runs_only_for_waiters") || waiters_ > 0; });
  if (aborted_) {
    host->log(HY_LOG_INFO, "simulated", "aborted serial %" PRIu64, job.serial);
    return host->error(HY_ABORTED, "the simulated device was reset");
  }
  if (has_failed_ && traits_.has_bug("never_clears_an_error")) {
    return host->error(HY_ABORTED, "the fault register is set");
  }
  if (traits_.has_bug("signals_early")) {
    // Each submission really runs only when the next one is signalled.
    const SharedProgram earlier = std::exchange(late_, job.program);
    return earlier ? execute(traits_, crew_, *earlier) : HY_OK;
  }
  lock.unlock();
  hy_status status = execute(traits_, crew_, *job.program);
  lock.lock();
  if (traits_.has_bug("drops_work_on_abort")) {
    // An abort that is on its way always comes before the completion.
    changed_.wait_for(lock, std::chrono::seconds(1), [&] { return aborted_.load(); });
  }
  has_failed_ = has_failed_ || status != HY_OK;
  return status;
}

void Engines::report(uint32_t queue, const Job& job, hy_status status) {
  if (traits_.has_bug("loses_errors")) {
    host->discard(std::exchange(status, HY_OK));
  }
  const bool lost = (traits_.has_bug("drops_work_on_abort") && aborted_) ||
                    traits_.has_bug("never_completes") ||
                    (traits_.has_bug("never_completes_failures") && status != HY_OK);
  if (lost) {
    host->discard(status);
    return;
  }
  const uint64_t stray_bit = traits_.has_bug("garbles_serials") ? uint64_t{1} << 32 : 0;
  host->complete(core_, queue, job.serial | stray_bit, status);
  if (traits_.has_bug("completes_twice")) {
    host->complete(core_, queue, job.serial, HY_OK);
  }
}

void Engines::wait(std::span<const hy_timepoint> timepoints, uint64_t timeout_ns,
                   hy_waiter* waiter) {
  const uint64_t start = now();
  const bool overstays = traits_.has_bug("waits_past_the_deadline");
  while (overstays || (now() - start < timeout_ns && !host->interrupted(waiter))) {
    Lock lock(mutex_);
    const std::chrono::nanoseconds nap(std::min<uint64_t>(timeout_ns, 1'000'000));
    if (traits_.has_bug("runs_only_for_waiters")) {
      changed_.notify_all();
    }
    ++waiters_;
    const bool ended = changed_.wait_for(lock, nap, [&] { return reached(timepoints); });
    --waiters_;
    if (ended) {
      return;
    }
  }
}

void Engines::abort() {
  const Lock lock(mutex_);
  aborted_ = true;
  changed_.notify_all();
}

void Engines::forget_late_work() {
  const Lock lock(mutex_);
  late_ = nullptr;
}

}  // namespace halyard::simulated
