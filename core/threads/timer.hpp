// Runs a function on a callback thread at a deadline.
#pragma once

#include <functional>
#include <memory>

#include "base/event_count.hpp"
#include "threads/callback_pool.hpp"

namespace halyard::detail {

// The owner must not call `start` and `cancel` from two threads at once.
class Timer {
 public:
  Timer() = default;
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { cancel(); }

  // Replaces any earlier function. If this throws std::bad_alloc, the new one never runs.
  void start(Deadline deadline, std::function<void()> function) {
    cancel();
    cancelled_ = std::make_shared<EventCount>();
    post_callback([cancelled = cancelled_, deadline, function = std::move(function)] {
      if (!cancelled->wait(0, deadline)) {
        function();
      }
    });
  }

  // This does not wait, so a function whose deadline has come may still run.
  void cancel() {
    if (const auto cancelled = std::exchange(cancelled_, nullptr)) {
      cancelled->notify_all();
    }
  }

 private:
  std::shared_ptr<EventCount> cancelled_;
};

}  // namespace halyard::detail
