// Polls the channel provider while it has unfinished collectives.
#pragma once

#include "halyard/collectives.h"
#include "sync/submitted_work.hpp"
#include "threads/poll_thread.hpp"

namespace halyard::detail {

// A small collective takes less time than waking a thread, so a thread that waits for a collective
// polls the provider itself. Otherwise a PollThread polls. The poller and its thread live until the
// process ends.
class CollectivePoller final : public PolledWait, private PollThread::Source {
 public:
  // Call these two before anything else.
  void set_poll(uint32_t (*provider_poll)()) { provider_poll_ = provider_poll; }
  Status start_thread() { return thread_.start(); }

  // Call these two around each collective. The poll thread starts on an `urgent` collective
  // immediately, instead of leaving it for a waiter to poll.
  void started(bool urgent);
  void ended() { ended_.fetch_add(1); }
  void expedite() { thread_.expedite(); }
  // Keeps polling the provider until it reports that it is idle.
  void linger();

  void poll_for(hy_waiter& waiter) override;

 private:
  uint64_t started_count() const override { return started_; }
  uint64_t finished_count() const override { return ended_; }
  bool has_unfinished_work() const override;
  bool waiter_is_polling() const override { return polling_waiters_ > 0; }
  void poll() override;

  bool poll_once();
  void hand_to_thread();

  uint32_t (*provider_poll_)() = nullptr;
  std::atomic<uint64_t> started_ = 0;
  std::atomic<uint64_t> ended_ = 0;
  std::atomic<uint32_t> polling_waiters_ = 0;
  std::atomic<bool> lingering_ = false;  // while true, this counts as one unfinished collective
  PollThread thread_{*this, "halyard-channel"};
};

}  // namespace halyard::detail
