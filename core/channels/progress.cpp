#include "channels/progress.hpp"

#include <thread>

#include "threads/cascade.hpp"
#include "threads/topology.hpp"
#include "threads/worker_pool.hpp"

namespace halyard::detail {
namespace {

using namespace std::chrono_literals;

// How a poller waits for other ranks, which may need its very core.
class Patience {
 public:
  void reset() { since_ = {}; }

  // False once it is time to sleep.
  bool pause() {
    const Clock::time_point now = Clock::now();
    since_ = since_ == Clock::time_point() ? now : since_;
    idle_ = now - since_;
    if (idle_ > 20us) {
      std::this_thread::yield();
    }
    return idle_ < 2ms;
  }

  // A small share of the time that has been lost anyway.
  void sleep() const { std::this_thread::sleep_for(std::min<Clock::duration>(idle_ / 32, 1ms)); }

 private:
  Clock::time_point since_;
  Clock::duration idle_{};
};

}  // namespace

Status Progress::ensure_thread() {
  if (!has_thread_) {
    HALYARD_TRY(Thread().start("halyard-channel", [this] {
      topology().unbind_thread();
      run();
    }));
    has_thread_ = true;
  }
  return {};
}

void Progress::started(bool urgent) {
  started_.fetch_add(1);
  if (urgent || !lazy_) {
    expedite();
  } else if (state_ == State::parked) {
    wake();
  }
}

void Progress::expedite() {
  lazy_ = false;
  if (state_ != State::polling && !is_idle()) {
    wake();
  }
}

void Progress::wake() {
  ++wakes_;
  futex_wake(&wakes_);
}

void Progress::linger() {
  ++started_;
  if (lingering_.exchange(true)) {
    ended();
  }
  expedite();
}

bool Progress::poll_once() {
  // What a collective releases must not run kernels here, nor inside the provider.
  const Cascade cascade(Cascade::Origin::driver);
  const bool lingered = lingering_ && lingering_.exchange(false);
  const uint32_t answer = poll_();
  if (lingered && (answer == HY_POLL_IDLE || lingering_.exchange(true))) {
    ended();
  }
  return answer == HY_POLL_MOVED;
}

void Progress::help(hy_waiter& waiter) {
  ++helpers_;
  for (Patience patience; !waiter.interrupted();) {
    if (poll_once()) {
      patience.reset();
    } else if (!patience.pause()) {
      break;
    }
  }
  --helpers_;
  if (is_idle()) {
    lazy_ = true;
  } else {
    expedite();
  }
}

void Progress::poll_until_relieved() {
  for (Patience patience; !is_idle() && helpers_ == 0;) {
    if (poll_once()) {
      patience.reset();
    } else if (!patience.pause()) {
      patience.sleep();
    }
  }
}

void Progress::run() {
  for (uint64_t seen = 0;;) {
    const uint32_t wakes = wakes_;
    const uint64_t started = started_;
    const bool nothing_new = std::exchange(seen, started) == started;
    // The state is stored before the conditions are read again, so no wake-up is lost.
    if (!is_idle() && helpers_ == 0 && (nothing_new || !lazy_)) {
      state_ = State::polling;
      poll_until_relieved();
    } else if (is_idle() && nothing_new) {
      state_ = State::parked;
      if (started_ == started) {
        futex_wait(wakes_, wakes);
      }
    } else {
      state_ = State::napping;
      if (is_idle() || helpers_ > 0 || lazy_) {
        futex_wait(wakes_, wakes, 2ms);
      }
    }
  }
}

}  // namespace halyard::detail
