// Moves the steps of a cascade to a callback thread, for a driver whose own thread must not be used
// to call the driver.
#pragma once

#include "base/mutex.hpp"
#include "threads/callback_pool.hpp"
#include "threads/cascade.hpp"

namespace halyard::detail {

// Call start_callback_supervisor before the first use, so that a thread exists to run the steps.
class StepForwarder final : private Callback {
 public:
  // Takes the waiting steps out of the open cascade. `owner` keeps this object in memory, and must
  // not be null. This cannot fail.
  void forward(const std::shared_ptr<void>& owner) {
    Cascade::StepList steps = Cascade::take_steps();
    if (!steps.first) {
      return;
    }
    std::unique_lock lock(mutex_);
    while (steps.first) {
      waiting_.push(*steps.pop());
    }
    if (!owner_while_posted_) {
      owner_while_posted_ = owner;
      lock.unlock();
      post_callback(*this);
    }
  }

 private:
  void call() override {
    std::unique_lock lock(mutex_);
    Cascade::StepList steps = std::exchange(waiting_, {});
    std::shared_ptr<void> owner = std::exchange(owner_while_posted_, nullptr);
    lock.unlock();
    // The owner goes before the steps signal anything, so that a device which the application then
    // drops closes at once. This object may be gone from here on.
    owner = nullptr;
    const Cascade cascade(Cascade::Origin::driver);
    while (steps.first) {
      Cascade::schedule(*steps.pop());
    }
  }

  // A step may block in the driver, so the posting thread must never make the call itself.
  bool needs_supervisor() const override { return true; }

  Mutex mutex_{LockRank::step_forwarder};
  Cascade::StepList waiting_;
  std::shared_ptr<void> owner_while_posted_;
};

}  // namespace halyard::detail
