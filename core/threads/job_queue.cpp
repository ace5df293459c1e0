#include "threads/job_queue.hpp"

#include "base/assert.hpp"

namespace halyard::detail {
namespace {

constexpr size_t max_spare_jobs = 64;
// Behind a longer queue than this, helping would save the waiter no wake-up.
constexpr int max_jobs_examined = 64;

}  // namespace

JobQueue::JobQueue(const Topology& topology) {
  placeholder_crew_.free_indices = {0};  // no thread ever takes it
  placeholder_.crew = &placeholder_crew_;
  spare_jobs_.reserve(max_spare_jobs + 1);
  for (const NumaNodeInfo& node : topology.nodes()) {
    workers_by_node_.push_back(node.workers);
  }
}

void JobQueue::post(hy_crew& crew, const hy_job& task) {
  if (spare_jobs_.empty()) {
    spare_jobs_.push_back(std::make_unique<ParallelJob>(workers_by_node_.size()));
  }
  ParallelJob& job = *spare_jobs_.back().release();
  spare_jobs_.pop_back();
  job.task = task;
  job.crew = &crew;
  job.sequence = ++last_sequence_;
  job.ranges.reset(task.count, workers_by_node_, crew.size);
  crew.jobs.push_back(job);
}

void JobQueue::retire(ParallelJob& job) {
  spare_jobs_.emplace_back(&job);
  if (spare_jobs_.size() > max_spare_jobs) {
    spare_jobs_.pop_back();
  }
}

void JobQueue::post(BlockingJob& job) {
  HALYARD_ASSERT(!placeholder_.linked(), "only one blocking job waits at a time");
  if (!placeholder_crew_.linked()) {
    crews_.push_back(placeholder_crew_);
  }
  blocking_job_ = &job;
  placeholder_.sequence = ++last_sequence_;
  placeholder_crew_.jobs.push_back(placeholder_);
}

BlockingJob& JobQueue::take_blocking_job() {
  placeholder_.unlink();
  return *blocking_job_;
}

ParallelJob* JobQueue::oldest_open() {
  ParallelJob* oldest = nullptr;
  for (hy_crew& crew : crews_) {
    if (!crew.jobs.empty() && !crew.free_indices.empty() &&
        (!oldest || crew.jobs.front().sequence < oldest->sequence)) {
      oldest = &crew.jobs.front();
    }
  }
  return oldest;
}

ParallelJob* JobQueue::find_tagged(hy_crew& crew, uint64_t tag, bool may_share) {
  int looks = crew.free_indices.empty() ? 0 : max_jobs_examined;
  for (ParallelJob& job : crew.jobs) {
    if (looks-- == 0) {
      break;
    }
    if (job.task.tag == tag && (job.threads == 0 || may_share)) {
      return &job;
    }
  }
  return nullptr;
}

}  // namespace halyard::detail
