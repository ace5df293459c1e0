#include "schedule/relay.hpp"

#include "device/device_state.hpp"
#include "threads/topology.hpp"

namespace halyard::detail {
namespace {

constexpr std::chrono::milliseconds nap_time{2};
// Bounds how long stopping takes when the hardware hangs.
constexpr std::chrono::nanoseconds poll_time = std::chrono::milliseconds(100);

}  // namespace

Status Relay::start_thread() {
  const std::lock_guard lock(thread_mutex_);
  if (!ready_ && !stopping_ && queue_.device().vtable().poll) {
    HALYARD_TRY(thread_.start("halyard-poll", [this] {
      topology().unbind_thread();
      run();
    }));
  }
  ready_ = true;
  return {};
}

void Relay::work_accepted() {
  const State state = state_;
  if (state == State::parked || (state == State::napping && !lazy_)) {
    wake();
  }
}

void Relay::expedite() {
  if (lazy_.load(std::memory_order_relaxed) && lazy_.exchange(false) && state_ == State::napping) {
    wake();
  }
}

void Relay::stop() {
  {
    // No thread starts after this.
    const std::lock_guard lock(thread_mutex_);
    stopping_ = true;
  }
  wake();
  thread_.join();
}

void Relay::wake() {
  state_ = State::polling;
  ++wakes_;
  futex_wake(&wakes_);
}

void Relay::run() {
  DeviceState& device = queue_.device();
  for (uint64_t seen = 0;;) {
    const uint32_t wakes = wakes_;
    if (stopping_) {
      return;
    }
    const uint64_t accepted = queue_.accepted();
    const bool in_flight = queue_.has_work_in_flight();
    if (in_flight && !lazy_) {
      state_ = State::polling;
      device.vtable().poll(device.handle(), queue_.index(), poll_time.count());
    } else if (in_flight || (lazy_ && accepted != seen)) {
      seen = accepted;
      state_ = State::napping;
      if (lazy_) {
        futex_wait(wakes_, wakes, nap_time);
      }
      if (queue_.retired() < accepted) {
        lazy_ = false;
      }
    } else {
      state_ = State::parked;
      if (!queue_.has_work_in_flight()) {
        futex_wait(wakes_, wakes);
      }
    }
  }
}

}  // namespace halyard::detail
