// The list of threads that are inside a wait, for hang reports.
#pragma once

#include <functional>

#include "base/chain.hpp"
#include "halyard/fence.hpp"
#include "sync/submitted_work.hpp"

namespace halyard::detail {

// The count of watchdogs. While it is 0, only waits inside work that runs on the host are listed.
extern std::atomic<uint32_t> watchdog_count;

// Lists the calling thread's wait for as long as this object lives.
class BlockedWait : public Link<BlockedWait> {
 public:
  BlockedWait(std::span<const Timepoint> awaited, bool for_any, Deadline deadline);
  BlockedWait(const BlockedWait&) = delete;
  BlockedWait& operator=(const BlockedWait&) = delete;
  ~BlockedWait();

  // Visits each listed wait under the list's lock, which keeps what the wait points to alive.
  static void for_each(const std::function<void(const BlockedWait&)>& visit);

  int thread() const { return thread_; }

  const std::span<const Timepoint> entries;
  SubmittedWork* const work = work_on_this_thread;
  const bool any;
  const bool has_deadline;

 private:
  int thread_ = 0;  // 0 unless the wait is listed
};

}  // namespace halyard::detail
