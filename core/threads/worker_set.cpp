#include "threads/worker_set.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/system.hpp"

namespace halyard::detail {

WorkerSet::WorkerSet(const Topology& topology, std::function<void(Worker&)> serve)
    : topology_(topology), serve_(std::move(serve)) {
  grow(cores_);
  for (Worker& worker : workers_) {
    for (const int cpu : worker.place.owns_core ? worker.place.cpus : std::vector<int>()) {
      worker_by_cpu_.resize(std::max<size_t>(worker_by_cpu_.size(), cpu + 1));
      worker_by_cpu_[cpu] = &worker;
    }
  }
}

void WorkerSet::grow(size_t count) {
  sleepers_.reserve(count);
  while (workers_.size() < count) {
    WorkerPlace place = topology_.place_of(workers_.size());
    workers_.emplace_back().place = std::move(place);
    workers_.back().number = workers_.size() - 1;
    sleepers_.push_back(&workers_.back());
  }
}

const Worker* WorkerSet::worker_on_this_core() const {
  const auto cpu = static_cast<size_t>(current_cpu());
  return cpu < worker_by_cpu_.size() ? worker_by_cpu_[cpu] : nullptr;
}

Worker* WorkerSet::choose_sleeper() {
  // A worker that is pinned to this core cannot search while this thread runs.
  const Worker* here = worker_on_this_core();
  const uint32_t able_searchers = searching_ - (here && here->state == Worker::searching ? 1 : 0);
  if (able_searchers > 0 || sleepers_.empty() || working_ >= workers_.size() ||
      (is_crowded() && stall_watcher_)) {
    return nullptr;
  }
  const uint32_t node = topology_.node_of_cpu(current_cpu());
  const auto drawback = [&](const Worker* worker) {
    const bool is_spare = worker->number >= cores_;
    const bool core_is_taken = worker == here || (helpers_ > 0 && worker == helper_core_);
    return std::tuple(core_is_taken, is_spare, worker->place.node != node);
  };
  // The search is from the back, because the latest sleeper has the warmest cache.
  const auto best = std::ranges::min_element(sleepers_.rbegin(), sleepers_.rend(), {}, drawback);
  if ((*best)->has_thread || start_thread(**best)) {
    return &wake(std::next(best).base());
  }
  // No thread can start, so use one that exists. A later post tries again.
  const auto started = std::ranges::find_if(sleepers_, &Worker::has_thread);
  return started == sleepers_.end() ? nullptr : &wake(started);
}

Worker& WorkerSet::wake(std::vector<Worker*>::iterator sleeper) {
  Worker& worker = **sleeper;
  sleepers_.erase(sleeper);
  stall_watcher_ = stall_watcher_ == &worker ? nullptr : stall_watcher_;
  begin_search(worker);
  return worker;
}

bool WorkerSet::start_thread(Worker& worker) {
  const Status status = Thread().start("halyard-worker", [this, &worker] { serve_(worker); });
  if (!std::exchange(starts_fail_, !status.ok())) {
    log_failure(LogLevel::warning, status);
  }
  worker.has_thread = status.ok();
  return status.ok();
}

void WorkerSet::begin_search(Worker& worker) {
  worker.state = Worker::searching;
  ++searching_;
}

void WorkerSet::put_to_sleep(Worker& worker) {
  worker.state = Worker::asleep;
  sleepers_.push_back(&worker);
}

void WorkerSet::add_helper() {
  ++helpers_;
  helper_core_ = worker_on_this_core();
}

void WorkerSet::vacate(Worker& worker) {
  end_job();
  worker.has_thread = false;
  worker.state = Worker::asleep;
  // It goes to the front, so that a sleeper that has a thread is preferred.
  sleepers_.insert(sleepers_.begin(), &worker);
}

bool WorkerSet::reclaim(Worker& worker) {
  if (worker.has_thread) {
    return false;
  }
  remove_sleeper(worker);
  worker.has_thread = true;
  worker.state = Worker::working;
  begin_job();
  return true;
}

}  // namespace halyard::detail
