// Polls the provider while it has unfinished collectives.
#pragma once

#include "base/system.hpp"
#include "halyard/collectives.h"

namespace halyard::detail {

// A small collective takes less time than waking a thread. So while the threads that wait for
// collectives do the polling, this one's only naps. It takes over when something else waits, or
// when one has been left alone for a whole nap.
class Progress {
 public:
  // These two come first, from one thread at a time. This object and its thread then live until
  // the process ends.
  void set_poll(uint32_t (*poll)()) { poll_ = poll; }
  Status ensure_thread();

  // Around each collective. One that is `urgent` does not wait for a helper.
  void started(bool urgent);
  void ended() { ended_.fetch_add(1); }
  void expedite();
  // Has the provider polled until it says that it is idle.
  void linger();

  // Polls on this thread until the waiter is interrupted, or nothing has moved for a while.
  void help(hy_waiter& waiter);

 private:
  enum class State { polling, napping, parked };

  bool is_idle() const { return ended_ == started_; }
  bool poll_once();
  void run();
  void poll_until_relieved();
  void wake();

  uint32_t (*poll_)() = nullptr;
  bool has_thread_ = false;
  std::atomic<uint64_t> started_ = 0;
  std::atomic<uint64_t> ended_ = 0;
  std::atomic<uint32_t> helpers_ = 0;
  std::atomic<uint32_t> wakes_ = 0;
  std::atomic<State> state_ = State::polling;
  std::atomic<bool> lazy_ = false;
  std::atomic<bool> lingering_ = false;  // counts as one that has started
};

}  // namespace halyard::detail
