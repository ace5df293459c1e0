#include "schedule/prospects.hpp"

namespace halyard::detail {

bool Prospects::will_finish(Operation& operation) {
  struct Visit {
    Verdict* verdict;
    size_t next_wait = 0;
  };
  std::vector<Visit> path;

  // A verdict starts as "no", which is also right for a cycle. False if the walk can stop there.
  const auto enter = [&](Operation& next) {
    const auto [entry, is_new] = verdicts_.try_emplace(&next, Verdict{Ref<>(next)});
    if (!is_new || (starved_ == Starved::never_finish && next.is_starved())) {
      return entry->second.finishes;
    }
    path.push_back({&entry->second});
    return true;
  };

  if (!enter(operation)) {
    return false;
  }
  while (!path.empty()) {
    Visit& visit = path.back();
    const Operation& current = *visit.verdict->operation;
    if (current.is_doomed() || visit.next_wait > current.waits().size()) {
      visit.verdict->finishes = true;
      path.pop_back();
      continue;
    }
    const size_t index = visit.next_wait++;
    if (index == current.waits().size()) {
      if (const Ref<> earlier = current.held_up_by(); earlier && !enter(*earlier)) {
        return false;
      }
      continue;
    }
    const Operation::Wait& wait = current.waits()[index];
    Ref<> producer;
    const bool pending = wait.semaphore->inspect_producer(wait.value, [&](const Producer* found) {
      producer = found ? Ref<>(*found->operation) : Ref<>();
    });
    // Everything on the path depends on this wait.
    if (pending && !(producer && enter(*producer))) {
      return false;
    }
  }
  return true;
}

}  // namespace halyard::detail
