// The events that have not been traced yet. A thread of its own catches up with them many times a
// second, and a thread that fills the backlog catches up itself, which bounds its size.
#pragma once

#include <exception>
#include <functional>
#include <future>

#include "trace/drawing.hpp"
#include "trace/journal.hpp"

namespace halyard::trace {

// Any thread may call it at any time. What it was given runs on one thread at a time.
class Backlog {
 public:
  // With no drawing, nothing is shown before the end, so it needs no thread.
  explicit Backlog(Drawing* drawing);
  ~Backlog() { stop(); }

  // `make` has the journal keep what the event points to, and returns the function to run later.
  template <class Make>
  void add(const Make& make) {
    std::unique_lock lock(journal_mutex_);
    open_->add(make(*open_));
    if (open_->is_full()) {
      lock.unlock();
      catch_up();
    }
  }
  // Workers that end a job together take no common lock in turn.
  void add_to_row(const hy_layer_activity& activity);

  // Runs all that was added, and then `last`.
  void catch_up(const std::function<void()>& last = [] {});
  // Catches up for the last time. It throws what anything threw, after which nothing more was run.
  void finish();

 private:
  struct alignas(64) Stripe {
    std::mutex mutex;
    std::vector<hy_layer_activity> activities;
  };

  void stop();

  Drawing* drawing_;
  std::array<Stripe, 32> stripes_;
  std::array<Journal, 2> journals_;

  std::mutex journal_mutex_;
  Journal* open_ = &journals_.front();

  std::mutex running_mutex_;  // before the others
  Journal* closed_ = &journals_.back();
  std::vector<hy_layer_activity> activities_;
  std::exception_ptr failure_;

  std::promise<void> stopping_;
  std::thread thread_;
};

}  // namespace halyard::trace
