// Tells which operations will finish with no further signal or submission from the application.
#pragma once

#include <unordered_map>

#include "schedule/operation.hpp"

namespace halyard::detail {

// The analysis follows each wait to the producer of the lowest value that would meet the wait. It
// remembers its answers, so that asking about many operations takes time in proportion to the
// graph. It stops at the first wait that cannot be met, which keeps it cheap enough to run under
// the allocator's lock. Hang reports need every producer instead, and so have their own WaitGraph.
class ProgressAnalysis {
 public:
  // An allocation that waits for memory will succeed or fail in the end, so closing may count on
  // it. The allocator must not, since a free behind it cannot supply the memory that it needs.
  enum class MemoryWaits {
    finish,
    never_finish,
    // Also doubts allocations that have no storage yet, so that a "yes" can never become a "no".
    never_finish_or_start,
  };
  // A host call, a collective, a transfer on a pipe and a wait for an imported fence depend on
  // something that the core cannot see, which may be the very thread that asks.
  enum class OpenEnded { finish, never_finish };

  explicit ProgressAnalysis(MemoryWaits memory_waits, OpenEnded open_ended = OpenEnded::finish)
      : memory_waits_(memory_waits), open_ended_(open_ended) {}

  // A caller that holds a lock must have a cascade open.
  bool will_finish(Operation& operation);

 private:
  struct Verdict {
    Ref<> operation;  // keeps the key from being reused
    bool finishes = false;
  };

  bool is_in_doubt(Operation& operation) const;

  MemoryWaits memory_waits_;
  OpenEnded open_ended_;
  std::unordered_map<const Operation*, Verdict> verdicts_;
};

}  // namespace halyard::detail
