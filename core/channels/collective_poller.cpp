#include "channels/collective_poller.hpp"

#include <thread>

#include "threads/cascade.hpp"

namespace halyard::detail {
namespace {

using namespace std::chrono_literals;

// Slows a polling thread down while nothing moves, since another rank may need this thread's core.
class Backoff {
 public:
  void reset() { since_ = {}; }

  // Pauses briefly. Returns false once nothing has moved for so long that the thread should sleep.
  bool pause() {
    const Clock::time_point now = Clock::now();
    since_ = since_ == Clock::time_point() ? now : since_;
    idle_ = now - since_;
    if (idle_ > 20us) {
      std::this_thread::yield();
    }
    return idle_ < 2ms;
  }

  // Sleeps for a small fraction of the time spent idle, which bounds the added latency.
  void sleep() const { std::this_thread::sleep_for(std::min<Clock::duration>(idle_ / 32, 1ms)); }

 private:
  Clock::time_point since_;
  Clock::duration idle_{};
};

}  // namespace

bool CollectivePoller::has_unfinished_work() const {
  // Because `ended_` is read first, the counts can be equal only if there was a moment with no
  // unfinished work.
  const uint64_t ended = ended_;
  return ended != started_;
}

void CollectivePoller::started(bool urgent) {
  ++started_;
  if (urgent) {
    thread_.expedite();
  }
  thread_.work_started();
}

void CollectivePoller::hand_to_thread() {
  thread_.expedite();
  thread_.work_started();
}

void CollectivePoller::linger() {
  ++started_;
  if (lingering_.exchange(true)) {
    ended();
  }
  hand_to_thread();
}

bool CollectivePoller::poll_once() {
  // The work that a collective releases must not run kernels on this thread, or inside the
  // provider.
  const Cascade cascade(Cascade::Origin::driver);
  const bool lingered = lingering_ && lingering_.exchange(false);
  const uint32_t answer = provider_poll_();
  if (lingered && (answer == HY_POLL_IDLE || lingering_.exchange(true))) {
    ended();
  }
  return answer == HY_POLL_MOVED;
}

void CollectivePoller::poll_for(hy_waiter& waiter) {
  ++polling_waiters_;
  for (Backoff backoff; !waiter.interrupted();) {
    if (poll_once()) {
      backoff.reset();
    } else if (!backoff.pause()) {
      break;
    }
  }
  --polling_waiters_;
  if (has_unfinished_work()) {
    hand_to_thread();
  } else {
    thread_.waiter_collected();
  }
}

void CollectivePoller::poll() {
  for (Backoff backoff; has_unfinished_work() && !waiter_is_polling();) {
    if (poll_once()) {
      backoff.reset();
    } else if (!backoff.pause()) {
      backoff.sleep();
    }
  }
}

}  // namespace halyard::detail
