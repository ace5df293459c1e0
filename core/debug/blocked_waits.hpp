// The threads that are inside a wait, which hang reports have to know of.
#pragma once

#include <vector>

#include "base/chain.hpp"
#include "schedule/operation.hpp"

namespace halyard::detail {

// The number of watchdogs. With none, only the waits of operations that run on the host are listed.
extern std::atomic<uint32_t> watchdog_count;

// Lists the calling thread's wait for as long as it lives.
class BlockedWait : public Link<BlockedWait> {
 public:
  struct Sighting {
    std::vector<Timepoint> entries;
    bool any;
    bool has_deadline;
    int thread;
    Ref<> operation;  // the one that the thread is running, if any
  };

  BlockedWait(std::span<const Timepoint> entries, bool any, Deadline deadline);
  BlockedWait(const BlockedWait&) = delete;
  BlockedWait& operator=(const BlockedWait&) = delete;
  ~BlockedWait();

  static std::vector<Sighting> snapshot();

 private:
  std::span<const Timepoint> entries_;
  Operation* operation_;
  int thread_ = 0;  // 0 unless it is listed
  bool any_;
  bool has_deadline_;
};

}  // namespace halyard::detail
