#pragma once

#include <algorithm>

#include "sync/watch.hpp"

namespace halyard::detail {

// Tells whether a wait is over, without registering with any semaphore or taking any lock. When all
// entries are awaited, each check takes constant time on average.
class FencePoller final : public hy_waiter {
 public:
  FencePoller(std::span<const Timepoint> entries, Watch::Mode mode)
      : entries_(entries), mode_(entries.size() > 1 ? mode : Watch::Mode::all) {}

  bool interrupted() override { return mode_ == Watch::Mode::all ? all_is_over() : any_is_over(); }

  Watch::Mode mode() const { return mode_; }
  std::span<const Timepoint> entries() const { return entries_; }
  std::span<const Timepoint> unreached() const { return entries_.subspan(cursor_); }

  // Call this once the wait is over. For Mode::any, it gives the index of a reached entry.
  Result<size_t> outcome() const {
    if (failed_) {
      return failed_->failure();
    }
    return cursor_ < entries_.size() ? cursor_ : 0;
  }

 private:
  static bool is_reached(const Timepoint& entry) {
    return semaphore_of(entry).reached(entry.value);
  }

  bool all_is_over() {
    while (cursor_ < entries_.size() && is_reached(entries_[cursor_])) {
      ++cursor_;
    }
    return cursor_ == entries_.size() || has_failed();
  }

  bool any_is_over() {
    const bool failed = has_failed();
    const auto reached = std::ranges::find_if(entries_, is_reached);
    if (reached == entries_.end()) {
      return failed;
    }
    cursor_ = reached - entries_.begin();
    failed_ = nullptr;
    return true;
  }

  bool has_failed() {
    if (const uint64_t failures = semaphore_failures; !failed_ && failures != failures_seen_) {
      failures_seen_ = failures;
      for (const Timepoint& entry : unreached()) {
        if (semaphore_of(entry).failed_before(entry.value)) {
          failed_ = &semaphore_of(entry);
          break;
        }
      }
    }
    return failed_ != nullptr;
  }

  std::span<const Timepoint> entries_;
  Watch::Mode mode_;
  size_t cursor_ = 0;
  uint64_t failures_seen_ = UINT64_MAX;
  const SemaphoreState* failed_ = nullptr;
};

}  // namespace halyard::detail
