// Tells which operations will finish with no further signal or submission from the application.
#pragma once

#include <unordered_map>

#include "schedule/operation.hpp"

namespace halyard::detail {

// It follows each wait to the producer of the lowest value that would meet it, and remembers its
// answers, so that asking about many operations takes time in proportion to the graph.
class Prospects {
 public:
  // Operations that wait for memory end by themselves, but not in time to provide any.
  enum class Starved {
    finish,
    never_finish,
    // Also doubts allocations that have no storage yet, so that a "yes" can never become a "no".
    never_finish_or_start,
  };
  // A host call, a collective, a transfer on a pipe and a wait for an imported fence depend on
  // something that the core cannot see, which may be the very thread that asks.
  enum class OpenEnded { finish, never_finish };

  explicit Prospects(Starved starved, OpenEnded open_ended = OpenEnded::finish)
      : starved_(starved), open_ended_(open_ended) {}

  // Under a lock, it needs an open cascade.
  bool will_finish(Operation& operation);

 private:
  struct Verdict {
    Ref<> operation;  // keeps the key from being reused
    bool finishes = false;
  };

  bool is_in_doubt(Operation& operation) const;

  Starved starved_;
  OpenEnded open_ended_;
  std::unordered_map<const Operation*, Verdict> verdicts_;
};

}  // namespace halyard::detail
