#include "threads/callback_pool.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "base/log.hpp"
#include "base/process.hpp"
#include "base/system.hpp"
#include "threads/cascade.hpp"
#include "threads/topology.hpp"

namespace halyard::detail {
namespace {

using namespace std::chrono_literals;

constexpr auto idle_caller_lifetime = 2s;
// If tasks wait this long, none starts, and the latest to start is asleep, it counts as blocked.
constexpr auto stall_time = 1ms;
// One that is computing may be spinning for another. The time doubles with each thread added so.
constexpr auto first_busy_time = 100ms;

class CallbackPool {
 public:
  void post(std::function<void()> task) {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    if (tasks_.size() <= idle_) {
      work_arrived_.notify_one();
    } else if (runners_ < topology_.default_workers()) {
      add_runner();
    } else if (!watching_) {
      watching_ = start("halyard-watch", &CallbackPool::watch_for_stalls);
    }
  }

 private:
  bool start(const char* name, void (CallbackPool::*body)()) {
    const Status status = Thread().start(name, [this, body] {
      topology_.unbind_thread();
      (this->*body)();
    });
    if (!status.ok()) {
      log(LogLevel::error, "{}", status.message());
    }
    return status.ok();
  }

  void add_runner() {
    if (start("halyard-call", &CallbackPool::run_tasks)) {
      ++runners_;
      ++idle_;
    }
  }

  void run_tasks() {
    const int thread_id = current_thread_id();
    std::unique_lock lock(mutex_);
    while (work_arrived_.wait_for(lock, idle_caller_lifetime, [this] { return !tasks_.empty(); })) {
      std::function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      ++started_;
      latest_runner_ = thread_id;
      --idle_;
      lock.unlock();
      task();
      task = nullptr;
      lock.lock();
      ++idle_;
    }
    --idle_;
    --runners_;
  }

  void watch_for_stalls() {
    std::unique_lock lock(mutex_);
    auto busy_time = first_busy_time;
    for (auto last_start = Clock::now(); !tasks_.empty();) {
      const uint64_t started = started_;
      const int latest_runner = latest_runner_;
      lock.unlock();
      std::this_thread::sleep_for(stall_time);
      const bool computing = is_runnable(latest_runner);
      lock.lock();
      if (started != started_ || tasks_.size() <= idle_) {
        last_start = Clock::now();
      } else if (!computing) {
        add_runner();
      } else if (Clock::now() - last_start > busy_time) {
        add_runner();
        busy_time *= 2;
      }
    }
    watching_ = false;
  }

  const Topology& topology_ = topology();
  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::deque<std::function<void()>> tasks_;
  uint64_t started_ = 0;
  int latest_runner_ = 0;
  size_t runners_ = 0;
  size_t idle_ = 0;  // runners that will take a task without being replaced
  bool watching_ = false;
};

}  // namespace

void release_owner(std::shared_ptr<const void> owner) {
  if (owner && Cascade::is_open()) {
    post_callback([owner = std::move(owner)] {});
  }
}

void post_callback(std::function<void()> task) {
  per_process<CallbackPool>().post(std::move(task));
}

}  // namespace halyard::detail
