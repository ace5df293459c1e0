#include "trace/backlog.hpp"

#include <pthread.h>

namespace halyard::trace {
namespace {

constexpr std::chrono::milliseconds longest_backlog{50};
constexpr size_t most_activities = 1024;  // in one stripe

}  // namespace

Backlog::Backlog(Drawing* drawing) : drawing_(drawing) {
  if (!drawing) {
    return;
  }
  thread_ = start_without_signals([this, stopped = stopping_.get_future().share()] {
    pthread_setname_np(pthread_self(), "halyard-draw");
    while (stopped.wait_for(longest_backlog) == std::future_status::timeout) {
      catch_up();
    }
  });
}

void Backlog::add_to_row(const hy_layer_activity& activity) {
  Stripe& stripe = stripes_[activity.place % stripes_.size()];
  std::unique_lock lock(stripe.mutex);
  stripe.activities.push_back(activity);
  if (stripe.activities.size() >= most_activities) {
    lock.unlock();
    catch_up();
  }
}

void Backlog::catch_up(const std::function<void()>& last) {
  const std::lock_guard running(running_mutex_);
  const auto attempt = [this](const auto& work) {
    try {
      if (!failure_) {
        work();
      }
    } catch (...) {
      failure_ = std::current_exception();
    }
  };
  {
    const std::lock_guard lock(batch_mutex_);
    std::swap(open_, closed_);
  }
  // The stripes are drawn before the other events. A kernel's activities are added before its
  // executable is destroyed, so if this batch holds that destruction, the stripes already hold all
  // the activities, and they are drawn while the kernel's name is still known.
  for (Stripe& stripe : stripes_) {
    std::unique_lock lock(stripe.mutex);
    if (stripe.activities.empty()) {
      continue;
    }
    activities_.swap(stripe.activities);
    lock.unlock();
    for (const hy_layer_activity& activity : activities_) {
      attempt([&] { drawing_->activity(activity); });
    }
    activities_.clear();
  }
  attempt([&] { closed_->run(); });
  closed_->clear();
  attempt(last);
  if (drawing_) {
    attempt([&] { drawing_->flush(); });
  }
}

void Backlog::finish() {
  stop();
  catch_up();
  if (failure_) {
    std::rethrow_exception(failure_);
  }
}

void Backlog::stop() {
  if (thread_.joinable()) {
    stopping_.set_value();
    thread_.join();
  }
}

}  // namespace halyard::trace
