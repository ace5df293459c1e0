// Lets one thread have a device to itself.
#pragma once

#include <functional>
#include <vector>

#include "base/event_count.hpp"
#include "base/mutex.hpp"
#include "threads/cascade.hpp"

namespace halyard::detail {

// How an operation passes the gate. It is `exclusive` if its submitter has locked the gate.
enum class GateMode : uint8_t { shared, exclusive };

// To change part of a line that a copy engine can only move whole, the core reads the line and
// writes it back. Nothing else may write its other bytes meanwhile. Only such devices use the gate.
// Locking the gate holds no mutex, and blocks only other threads that lock it: work is put aside.
class DeviceGate {
 public:
  // Calls `admitted` at once, or when the device is shared again. It needs an open cascade.
  void enter(std::function<void()> admitted) {
    Cascade::assert_open();
    std::unique_lock lock(mutex_);
    if (locked_) {
      waiting_.push_back(std::move(admitted));
      return;
    }
    ++inside_;
    lock.unlock();
    admitted();
  }

  void leave() {
    const std::lock_guard lock(mutex_);
    HALYARD_ASSERT(inside_ > 0, "only work that has entered the gate leaves it");
    if (--inside_ == 0 && locked_) {
      changed_.notify_all();
    }
  }

  // Blocks until all that entered have left.
  void lock() {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, {}, [this] { return !locked_; });
    locked_ = true;
    changed_.wait_until(lock, {}, [this] { return inside_ == 0; });
  }

  void unlock() {
    const Cascade cascade;
    std::unique_lock lock(mutex_);
    const auto admitted = std::exchange(waiting_, {});
    inside_ += admitted.size();
    locked_ = false;
    changed_.notify_all();
    lock.unlock();
    for (const auto& proceed : admitted) {
      proceed();
    }
  }

 private:
  Mutex mutex_{LockRank::device_gate};
  EventCount changed_;
  std::vector<std::function<void()>> waiting_;
  size_t inside_ = 0;
  bool locked_ = false;
};

}  // namespace halyard::detail
