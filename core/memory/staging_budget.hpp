// Bounds the staging memory of all a device's file transfers together.
#pragma once

#include <functional>

#include "base/mutex.hpp"
#include "threads/callback_pool.hpp"
#include "threads/cascade.hpp"

namespace halyard::detail {

class StagingBudget {
 public:
  static constexpr uint64_t total = 32 << 20;

  // Calls `granted` at once, or on a core thread when its turn comes. It needs an open cascade.
  // `granted` must not throw. If this throws std::bad_alloc, it has taken nothing.
  void take(uint64_t bytes, std::function<void()> granted) {
    Cascade::assert_open();
    std::unique_lock lock(mutex_);
    if (!waiting_.empty() || bytes > left_) {
      waiting_.push_back(*new Claim(bytes, std::move(granted)));
      return;
    }
    left_ -= bytes;
    lock.unlock();
    granted();
  }

  void give_back(uint64_t bytes) {
    const Cascade cascade;
    const std::lock_guard lock(mutex_);
    for (left_ += bytes; !waiting_.empty() && waiting_.front().bytes <= left_;) {
      left_ -= waiting_.front().bytes;
      post_callback(waiting_.pop_front());
    }
  }

 private:
  struct Claim final : Callback {
    Claim(uint64_t length, std::function<void()> next) : bytes(length), granted(std::move(next)) {}

    void call() override {
      const std::unique_ptr<Claim> self(this);
      const Cascade cascade;
      granted();
    }

    uint64_t bytes;
    std::function<void()> granted;
  };

  Mutex mutex_{LockRank::staging_budget};
  uint64_t left_ = total;
  Chain<Claim, Callback> waiting_;
};

}  // namespace halyard::detail
