#include "schedule/demand.hpp"

#include <algorithm>
#include <vector>

namespace halyard::detail {
namespace {

struct WaitState {
  bool pending = false;
  Ref<> deferred_producer;
};

// This takes the semaphore's lock. So if the wait ends later, the thread that ends it sees any
// watch_for_demand mark that was set before this call.
WaitState state_of_wait(SemaphoreState& semaphore, uint64_t value) {
  WaitState state;
  state.pending = semaphore.inspect_producer(value, [&](const Producer* producer) {
    if (producer && Operation::of(*producer).is_deferred()) {
      state.deferred_producer = Ref<>(Operation::of(*producer));
    }
  });
  return state;
}

// If the operation waits only for deferred operations, this returns one of those.
Ref<> sole_obstacle_of(const Operation& operation) {
  Ref<> obstacle;
  for (const Operation::Wait& wait : operation.waits()) {
    WaitState state = state_of_wait(*wait.semaphore, wait.value);
    if (state.pending && !state.deferred_producer) {
      return {};
    }
    if (state.pending) {
      obstacle = std::move(state.deferred_producer);
    }
  }
  return obstacle;
}

}  // namespace

Demand demand_for(Operation& deferred) {
  deferred.watch_for_demand();
  // While one of the operation's own waits is pending, running it early would signal nothing
  // sooner.
  const auto is_pending = [](const Operation::Wait& wait) {
    return state_of_wait(*wait.semaphore, wait.value).pending;
  };
  if (!deferred.has_failed_wait() && std::ranges::any_of(deferred.waits(), is_pending)) {
    return Demand::none;
  }
  bool host_waits = false;
  std::vector<Ref<>> waiting;
  deferred.inspect_waiters([&](const Waiter& waiter) {
    if (SubmittedWork* work = waiter.waiting_work()) {
      Operation::of(*work).watch_for_demand();
      waiting.emplace_back(Operation::of(*work));
    } else {
      host_waits = true;
    }
  });
  if (host_waits) {
    return Demand::host;
  }
  const auto could_start = [](const Ref<>& operation) {
    return static_cast<bool>(sole_obstacle_of(*operation));
  };
  return std::ranges::any_of(waiting, could_start) ? Demand::operation : Demand::none;
}

void review_demand(Operation& operation) {
  if (operation.is_deferred()) {
    operation.reconsider(Interest::waits);
  } else if (const Ref<> deferred = sole_obstacle_of(operation)) {
    // If the operation waits for several deferred ones, the end of this one causes another review.
    deferred->reconsider(Interest::waits);
  }
}

}  // namespace halyard::detail
