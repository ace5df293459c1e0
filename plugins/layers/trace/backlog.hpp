// The events that have not been traced yet. A background thread processes them many times a second.
// A thread that fills the backlog processes it at once, which bounds its size.
#pragma once

#include <exception>
#include <functional>
#include <future>

#include "trace/call_batch.hpp"
#include "trace/drawing.hpp"

namespace halyard::trace {

// Any thread may call these methods at any time. The deferred calls run on one thread at a time.
class Backlog {
 public:
  // With no drawing there is only a profile, which is printed at the end, so no thread is started.
  explicit Backlog(Drawing* drawing);
  ~Backlog() { stop(); }

  // Defers an event. `make` copies whatever the event points to into the batch that it is given,
  // and returns the function to call later.
  template <class Make>
  void add(const Make& make) {
    std::unique_lock lock(batch_mutex_);
    open_->add(make(*open_));
    if (open_->is_full()) {
      lock.unlock();
      catch_up();
    }
  }
  // Defers a worker's or a proactor's activity. The activities are kept in stripes with a lock
  // each, so that workers which finish a job together do not queue for one lock.
  void add_to_row(const hy_layer_activity& activity);

  // Runs all the deferred calls, and then `last`.
  void catch_up(const std::function<void()>& last = [] {});
  // Runs the remaining calls. If any call has thrown, later calls were skipped, and this rethrows.
  void finish();

 private:
  struct alignas(64) Stripe {
    std::mutex mutex;
    std::vector<hy_layer_activity> activities;
  };

  void stop();

  Drawing* drawing_;
  std::array<Stripe, 32> stripes_;
  std::array<CallBatch, 2> batches_;

  std::mutex batch_mutex_;
  CallBatch* open_ = &batches_.front();

  std::mutex running_mutex_;  // taken before the other mutexes
  CallBatch* closed_ = &batches_.back();
  std::vector<hy_layer_activity> activities_;
  std::exception_ptr failure_;

  std::promise<void> stopping_;
  std::thread thread_;
};

}  // namespace halyard::trace
