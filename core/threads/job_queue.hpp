// The jobs that wait for the worker pool. The pool's lock guards everything here.
#pragma once

#include <memory>

#include "base/chain.hpp"
#include "halyard/driver.h"
#include "threads/topology.hpp"
#include "threads/work_ranges.hpp"

namespace halyard::detail {

class BlockingJob;

// A driver's hy_job. It is *open*, and linked into its crew, while more threads may join it.
struct ParallelJob : Link<ParallelJob> {
  explicit ParallelJob(size_t nodes) : ranges(nodes) {}

  hy_job task{};
  hy_crew* crew = nullptr;
  uint64_t sequence = 0;  // jobs are numbered from 1, in the order in which they were posted
  uint32_t threads = 0;
  WorkRanges ranges;
};

}  // namespace halyard::detail

struct hy_crew : halyard::detail::Link<hy_crew> {
  uint32_t size = 0;
  // A thread takes one of these as its hy_worker.index while it works for the crew.
  std::vector<uint32_t> free_indices;
  halyard::detail::Chain<halyard::detail::ParallelJob> jobs;
  std::atomic<uint32_t> inline_jobs = 0;  // these need no lock, as they never enter the queue
};

namespace halyard::detail {

class JobQueue {
 public:
  explicit JobQueue(const Topology& topology);

  void add(hy_crew& crew) { crews_.push_back(crew); }
  // It may throw std::bad_alloc, and then nothing is posted.
  void post(hy_crew& crew, const hy_job& task);
  // Takes back a job whose last thread has left.
  void retire(ParallelJob& job);

  // A BlockingJob waits in the queue as a placeholder, so that it keeps its place among the others.
  void post(BlockingJob& job);
  bool is_placeholder(const ParallelJob& job) const { return &job == &placeholder_; }
  BlockingJob& take_blocking_job();

  uint64_t last_sequence() const { return last_sequence_; }
  // The oldest open job of any crew that has room for another thread, or null.
  ParallelJob* oldest_open();
  // An open job with this tag, or null. Unless `may_share`, no other thread is working on it.
  static ParallelJob* find_tagged(hy_crew& crew, uint64_t tag, bool may_share);

 private:
  std::vector<uint32_t> workers_by_node_;
  Chain<hy_crew> crews_;
  hy_crew placeholder_crew_;
  ParallelJob placeholder_{0};
  BlockingJob* blocking_job_ = nullptr;  // while the placeholder is linked
  std::vector<std::unique_ptr<ParallelJob>> spare_jobs_;
  uint64_t last_sequence_ = 0;
};

}  // namespace halyard::detail
