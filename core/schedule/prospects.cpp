#include "schedule/prospects.hpp"

#include "commands/recording.hpp"
#include "io/file.hpp"

namespace halyard::detail {
namespace {

bool is_open_ended(const Contents& contents) {
  return contents.kind == HY_OPERATION_HOST_CALL || contents.kind == HY_OPERATION_COLLECTIVE ||
         (contents.file && contents.file->is_stream()) ||
         (!contents.commands.empty() && contents.commands.front().kind == HY_COMMAND_AWAIT);
}

}  // namespace

bool Prospects::is_in_doubt(Operation& operation) const {
  if (starved_ != Starved::finish && operation.is_starved()) {
    return true;
  }
  if (starved_ != Starved::never_finish_or_start && open_ended_ == OpenEnded::finish) {
    return false;
  }
  const Operation::Pin pin(operation);
  if (!pin) {
    return false;
  }
  const Contents contents = operation.contents();
  if (contents.kind == HY_OPERATION_ALLOCATE) {
    return starved_ == Starved::never_finish_or_start && !operation.is_queued() &&
           !contents.slots.front().buffer->has_storage();
  }
  return open_ended_ == OpenEnded::never_finish && is_open_ended(contents);
}

bool Prospects::will_finish(Operation& operation) {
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
