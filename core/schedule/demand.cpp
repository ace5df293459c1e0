#include "schedule/demand.hpp"

#include <algorithm>
#include <vector>

namespace halyard::detail {
namespace {

struct WaitState {
  bool pending = false;
  Ref<> throttled_producer;
};

// The semaphore's lock orders this with the end of the wait, which then sees any mark made before.
WaitState state_of_wait(SemaphoreState& semaphore, uint64_t value) {
  WaitState state;
  state.pending = semaphore.inspect_producer(value, [&](const Producer* producer) {
    if (producer && producer->operation->is_throttled()) {
      state.throttled_producer = Ref<>(*producer->operation);
    }
  });
  return state;
}

// One of the throttled allocations that it waits for, if it waits for nothing else.
Ref<> sole_obstacle_of(const Operation& operation) {
  Ref<> obstacle;
  for (const Operation::Wait& wait : operation.waits()) {
    WaitState state = state_of_wait(*wait.semaphore, wait.value);
    if (state.pending && !state.throttled_producer) {
      return {};
    }
    if (state.pending) {
      obstacle = std::move(state.throttled_producer);
    }
  }
  return obstacle;
}

}  // namespace

std::atomic<uint32_t> throttled_allocations = 0;

Demand demand_for(Operation& allocation) {
  allocation.set_concerns_throttle();
  // Its signal could not come before these anyway.
  const auto is_pending = [](const Operation::Wait& wait) {
    return state_of_wait(*wait.semaphore, wait.value).pending;
  };
  if (!allocation.is_doomed() && std::ranges::any_of(allocation.waits(), is_pending)) {
    return Demand::none;
  }
  bool host_waits = false;
  std::vector<Ref<>> waiting;
  allocation.inspect_waiters([&](const Waiter& waiter) {
    if (Operation* operation = waiter.waiting_operation()) {
      operation->set_concerns_throttle();
      waiting.emplace_back(*operation);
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
  if (operation.is_throttled()) {
    operation.reconsider(false);
  } else if (const Ref<> allocation = sole_obstacle_of(operation)) {
    // If there are several, the end of this one brings the next here.
    allocation->reconsider(false);
  }
}

void tell_throttled_producer(SemaphoreState& semaphore, uint64_t value, Interest interest) {
  if (!semaphore.check_process().ok()) {
    return;
  }
  if (const Ref<> allocation = state_of_wait(semaphore, value).throttled_producer) {
    // As on a driver's thread, what this releases must not run kernels here.
    const Cascade cascade(Cascade::Origin::driver);
    allocation->reconsider(interest == Interest::polls);
  }
}

}  // namespace halyard::detail
