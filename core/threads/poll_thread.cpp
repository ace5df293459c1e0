#include "threads/poll_thread.hpp"

#include "threads/topology.hpp"

namespace halyard::detail {
namespace {

// A program that turns from waiting to polling with `query` can see one completion two naps late.
constexpr std::chrono::milliseconds nap_time{2};

}  // namespace

Status PollThread::start_thread() {
  const std::lock_guard lock(start_mutex_);
  if (!started_ && !stopping_) {
    HALYARD_TRY(thread_.start(name_, [this] {
      topology().unbind_thread();
      run();
    }));
  }
  started_ = true;
  return {};
}

void PollThread::stop() {
  {
    const std::lock_guard lock(start_mutex_);
    stopping_ = true;
  }
  wake();
  thread_.join();
}

void PollThread::work_started() {
  const State state = state_;
  if (state == State::parked || (state == State::napping && !lazy_)) {
    wake();
  }
}

void PollThread::expedite() {
  if (lazy_.load(std::memory_order_relaxed) && lazy_.exchange(false) && state_ == State::napping) {
    wake();
  }
}

void PollThread::wake() {
  state_ = State::polling;
  wakes_.notify_all();
}

// Before it sleeps, the thread stores its state and then reads the condition again. Another thread
// changes the condition and then reads the state, so one of the two always sees the other.
void PollThread::run() {
  for (uint64_t seen = 0;;) {
    const uint32_t wakes = wakes_.current();
    if (stopping_) {
      return;
    }
    const uint64_t started = source_.started_count();
    const bool unfinished = source_.has_unfinished_work();
    if (unfinished && !leaves_work_to_waiters()) {
      state_ = State::polling;
      source_.poll();
    } else if (unfinished || (lazy_ && started != seen)) {
      seen = started;
      state_ = State::napping;
      if (leaves_work_to_waiters()) {
        wakes_.wait(wakes, nap_time);
      }
      if (source_.finished_count() < started) {
        lazy_ = false;
      }
    } else {
      state_ = State::parked;
      if (!source_.has_unfinished_work()) {
        wakes_.wait(wakes);
      }
    }
  }
}

}  // namespace halyard::detail
