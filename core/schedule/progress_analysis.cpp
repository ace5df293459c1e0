#include "schedule/progress_analysis.hpp"

namespace halyard::detail {
namespace {

bool is_open_ended(const Contents& contents) {
  return contents.kind == HY_OPERATION_HOST_CALL || contents.kind == HY_OPERATION_COLLECTIVE ||
         (contents.file && contents.file->is_stream()) ||
         (!contents.commands.empty() && contents.commands.front().kind == HY_COMMAND_AWAIT);
}

}  // namespace

bool ProgressAnalysis::is_in_doubt(Operation& operation) const {
  if (memory_waits_ != MemoryWaits::finish && operation.waits_for_memory()) {
    return true;
  }
  if (memory_waits_ != MemoryWaits::never_finish_or_start && open_ended_ == OpenEnded::finish) {
    return false;
  }
  const Operation::Pin pin(operation);
  if (!pin) {
    return false;
  }
  const Contents contents = operation.contents();
  if (contents.kind == HY_OPERATION_ALLOCATE) {
    return memory_waits_ == MemoryWaits::never_finish_or_start && !operation.is_queued() &&
           !contents.slots.front().buffer->has_storage();
  }
  return open_ended_ == OpenEnded::never_finish && is_open_ended(contents);
}

bool ProgressAnalysis::will_finish(Operation& operation) {
  struct Visit {
    Verdict* verdict;
    size_t next_wait = 0;
  };
  std::vector<Visit> path;

  // A verdict starts as "no", which is also right for a cycle. False if the walk can stop there.
  const auto enter = [&](Operation& next) {
    const auto [entry, is_new] = verdicts_.try_emplace(&next, Verdict{Ref<>(next)});
    if (!is_new || is_in_doubt(next)) {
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
    if (current.has_failed_wait() || visit.next_wait > current.waits().size()) {
      visit.verdict->finishes = true;
      path.pop_back();
      continue;
    }
    const size_t index = visit.next_wait++;
    if (index == current.waits().size()) {
      const CollectiveView* collective = current.as_collective();
      if (const Ref<> earlier = collective ? collective->held_up_by() : Ref<>();
          earlier && !enter(*earlier)) {
        return false;
      }
      continue;
    }
    const Operation::Wait& wait = current.waits()[index];
    Ref<> producer;
    const bool pending = wait.semaphore->inspect_producer(wait.value, [&](const Producer* found) {
      producer = found ? Ref<>(Operation::of(*found)) : Ref<>();
    });
    // Everything on the path depends on this wait.
    if (pending && !(producer && enter(*producer))) {
      return false;
    }
  }
  return true;
}

}  // namespace halyard::detail
