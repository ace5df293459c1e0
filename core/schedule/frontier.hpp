// The happens-before relation among the queues of a device group.
//
// Submissions may complete in any order, and each signals at once. Each queue also tracks its
// *retired* serial, the highest N for which 1 to N have all completed. Only a driver that declares
// HY_SEMAPHORE_CUMULATIVE adds pending serials to a frontier, because for any other driver a wait
// for one serial says nothing about earlier ones. Frontiers pass only along covered waits.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <vector>

#include "hooks/identity.hpp"

namespace halyard::detail {

// A small vector clock. For each of a few queues, it holds a serial up to which all of that queue's
// work happens before some operation. It forgets any further queues, which costs only a wait that
// could have been dropped.
class Frontier {
 public:
  // An axis is a queue's number in its group.
  static constexpr uint32_t max_axes = 1 << 8;

  bool contains(uint32_t axis, uint64_t serial) const {
    return std::ranges::any_of(
        entries_, [&](const Entry& entry) { return entry.axis == axis && entry.serial >= serial; });
  }

  void add(uint32_t axis, uint64_t serial) {
    for (Entry& entry : entries_) {
      if (entry.serial == 0 || entry.axis == axis) {
        entry = {axis, std::max<uint64_t>(entry.serial, serial)};
        return;
      }
    }
  }

  void merge(const Frontier& other) {
    for (const Entry& entry : other.entries_) {
      if (entry.serial != 0) {
        add(entry.axis, entry.serial);
      }
    }
  }

 private:
  struct Entry {
    uint64_t axis : 8;
    uint64_t serial : 56;  // 0 if unused
  };

  std::array<Entry, 3> entries_{};
};

class FrontierTracker {
 public:
  // What layers know the group by.
  uint64_t id() const { return id_; }

  // Only while the group is being opened.
  uint32_t add_axis() {
    retired_.emplace_back();
    return retired_.size() - 1;
  }
  size_t axis_count() const { return retired_.size(); }

  // Every serial up to this one has completed.
  void retire(uint32_t axis, uint64_t serial) {
    retired_[axis].serial.store(serial, std::memory_order_release);
  }
  uint64_t retired(uint32_t axis) const {
    return retired_[axis].serial.load(std::memory_order_acquire);
  }

  // Whether work with this frontier has no need to wait for that serial.
  bool implies(const Frontier& frontier, uint32_t axis, uint64_t serial) const {
    return frontier.contains(axis, serial) || retired(axis) >= serial;
  }

 private:
  struct alignas(64) Axis {
    std::atomic<uint64_t> serial = 0;
  };

  std::deque<Axis> retired_;
  uint64_t id_ = next_id();
};

}  // namespace halyard::detail
