// A native queue's operations by serial, from the oldest that has not retired.
#pragma once

#include <vector>

#include "schedule/operation.hpp"

namespace halyard::detail {

// A ring that doubles when it is full. If the host has no memory for that, later operations wait in
// a list until earlier ones retire, so adding one cannot fail.
class SerialWindow {
 public:
  // Every serial up to this one has been taken out.
  uint64_t retired() const { return retired_; }
  // The last serial that `at` can reach.
  uint64_t last() const { return last_; }
  bool empty() const { return retired_ == last_; }

  // Null once it has been taken out.
  Operation*& at(uint64_t serial) { return ring_[serial & (ring_.size() - 1)]; }
  Operation* oldest() const {
    return empty() ? nullptr : ring_[(retired_ + 1) & (ring_.size() - 1)];
  }

  void add(Operation& operation) {
    if (!first_outside_ && !is_full()) {
      at(++last_) = &operation;
      return;
    }
    (first_outside_ ? last_outside_->queue_entry().next_outside_window : first_outside_) =
        &operation;
    last_outside_ = &operation;
    grow();
    let_in();
  }

  // Moves past the serials that have been taken out. True if `last` has risen.
  bool retire_prefix() {
    while (!empty() && !at(retired_ + 1)) {
      ++retired_;
    }
    return first_outside_ && let_in();
  }

  // Takes out the oldest operation past `last`, if there is one. Its serial never retires.
  Operation* take_outside() {
    return first_outside_
               ? std::exchange(first_outside_, first_outside_->queue_entry().next_outside_window)
               : nullptr;
  }

 private:
  bool is_full() const { return last_ - retired_ == ring_.size(); }

  bool grow() try {
    std::vector<Operation*> larger(2 * ring_.size());
    for (uint64_t serial = retired_ + 1; serial <= last_; ++serial) {
      larger[serial & (larger.size() - 1)] = at(serial);
    }
    ring_.swap(larger);
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }

  bool let_in() {
    const uint64_t before = last_;
    while (first_outside_ && !is_full()) {
      at(++last_) = take_outside();
    }
    return last_ > before;
  }

  std::vector<Operation*> ring_ = std::vector<Operation*>(64);
  uint64_t retired_ = 0;
  uint64_t last_ = 0;
  Operation* first_outside_ = nullptr;
  Operation* last_outside_ = nullptr;
};

}  // namespace halyard::detail
