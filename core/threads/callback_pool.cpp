#include "threads/callback_pool.hpp"

#include <thread>

#include "base/event_count.hpp"
#include "base/log.hpp"
#include "base/mutex.hpp"
#include "base/process.hpp"
#include "base/system.hpp"
#include "support/error.hpp"
#include "threads/cascade.hpp"
#include "threads/topology.hpp"

namespace halyard::detail {
namespace {

using namespace std::chrono_literals;

constexpr auto idle_caller_lifetime = 2s;
// A *runner* is a thread that calls callbacks. The supervisor adds a runner when callbacks have
// waited this long, no callback has started meanwhile, and the last runner to start one is asleep.
constexpr auto stall_time = 1ms;
// If that runner is computing instead, it may be spinning until another callback has run. So the
// supervisor adds a runner after this longer time, which doubles for each runner that it adds.
constexpr auto first_busy_time = 100ms;
// If no thread can start, callbacks wait this long for a blocked runner. Then the supervisor calls
// them itself.
constexpr auto blocked_runner_timeout = 2s;

class CallbackPool final : private CascadeStep {
 public:
  void post(Callback& callback) {
    std::unique_lock lock(mutex_);
    waiting_.push_back(callback);
    if (++waiting_count_ <= idle_) {
      // The woken thread often takes this thread's core at once, and would then spin for the lock.
      lock.unlock();
      work_arrived_.notify_one();
      return;
    }
    // The supervisor starts first, so that no runner can block without being watched.
    Status started = ensure_supervisor();
    if (started.ok() && runners_ < topology_.default_workers()) {
      started = add_runner();
      if (started.ok()) {
        return;
      }
    }
    if (runners_ > 0 || (has_supervisor_ && !supervisor_is_calling_)) {
      lock.unlock();
      backlog_arose_.notify_one();
      return;
    }
    no_thread_ = started;
    if (!std::exchange(step_is_due_, true)) {
      lock.unlock();
      const Cascade cascade;
      Cascade::schedule_last(*this);
    }
  }

  Status start_supervisor() {
    if (has_supervisor_.load(std::memory_order_relaxed)) {
      return {};
    }
    const std::lock_guard lock(mutex_);
    return ensure_supervisor();
  }

 private:
  using Lock = std::unique_lock<Mutex>;

  template <void (CallbackPool::*body)()>
  Status start(const char* name) {
    Status status = Thread().start(name, [this] {
      topology_.unbind_thread();
      (this->*body)();
    });
    if (!std::exchange(starts_fail_, !status.ok())) {
      log_failure(LogLevel::warning, status);
    }
    return status;
  }

  Status ensure_supervisor() {
    if (!has_supervisor_) {
      HALYARD_TRY(start<&CallbackPool::supervise>("halyard-watch"));
      has_supervisor_ = true;
    }
    return {};
  }

  Status add_runner() {
    HALYARD_TRY(start<&CallbackPool::run_callbacks>("halyard-call"));
    ++runners_;
    ++idle_;
    return {};
  }

  Callback& take(Callback& callback) {
    callback.unlink();
    --waiting_count_;
    return callback;
  }

  // Takes the oldest callback that can end without blocking, or returns null.
  Callback* take_non_blocking() {
    for (Callback& callback : waiting_) {
      if (!callback.needs_supervisor()) {
        return &take(callback);
      }
    }
    return nullptr;
  }

  void run_callbacks() {
    const int thread_id = current_thread_id();
    Lock lock(mutex_);
    const auto has_work = [this] { return !waiting_.empty(); };
    while (work_arrived_.wait_until(lock, idle_caller_lifetime, has_work)) {
      Callback& callback = take(waiting_.front());
      ++started_;
      latest_runner_ = thread_id;
      --idle_;
      lock.unlock();
      callback.call();
      lock.lock();
      ++idle_;
    }
    --idle_;
    --runners_;
  }

  void supervise() {
    Lock lock(mutex_);
    for (;;) {
      backlog_arose_.wait_until(lock, {}, [this] { return waiting_count_ > idle_; });
      watch_for_stalls(lock);
    }
  }

  void watch_for_stalls(Lock& lock) {
    auto busy_time = first_busy_time;
    for (auto last_start = Clock::now(); !waiting_.empty();) {
      const uint64_t started = started_;
      const int latest_runner = latest_runner_;
      lock.unlock();
      std::this_thread::sleep_for(stall_time);
      const bool computing = is_runnable(latest_runner);
      lock.lock();
      if (started != started_ || waiting_count_ <= idle_) {
        last_start = Clock::now();
        continue;
      }
      const auto stalled_for = Clock::now() - last_start;
      if (computing && stalled_for <= busy_time) {
        continue;
      }
      if (const Status added = add_runner(); added.ok()) {
        busy_time *= computing ? 2 : 1;
      } else if (runners_ == 0 || (!computing && stalled_for > blocked_runner_timeout)) {
        call_on_supervisor(added, lock);
      }
    }
  }

  // A callback that may block is called last, because it may be waiting for the other callbacks.
  void call_on_supervisor(const Status& cause, Lock& lock) {
    Callback* callback = take_non_blocking();
    callback = callback ? callback : &take(waiting_.front());
    supervisor_is_calling_ = true;
    lock.unlock();
    callback->call_without_thread(cause);
    lock.lock();
    supervisor_is_calling_ = false;
  }

  // Runs at the end of the posting thread's cascade, if no thread existed or could start.
  void run() override {
    Lock lock(mutex_);
    const Status cause = no_thread_;
    while (Callback* callback = runners_ == 0 ? take_non_blocking() : nullptr) {
      lock.unlock();
      callback->call_without_thread(cause);
      lock.lock();
    }
    step_is_due_ = false;
  }

  const Topology& topology_ = topology();
  Mutex mutex_{LockRank::callback_pool};
  EventCount work_arrived_;
  EventCount backlog_arose_;
  Chain<Callback> waiting_;
  size_t waiting_count_ = 0;
  uint64_t started_ = 0;
  int latest_runner_ = 0;
  size_t runners_ = 0;
  size_t idle_ = 0;  // runners that will take a callback without being replaced
  std::atomic<bool> has_supervisor_ = false;
  bool supervisor_is_calling_ = false;
  bool starts_fail_ = false;  // so that one shortage is logged once
  bool step_is_due_ = false;
  Status no_thread_;  // why no thread could start, for `run` to pass on
};

// Deletes itself after the call.
template <class Function>
class FunctionCallback final : public Callback {
 public:
  // The constructor moves from the function only once nothing can throw.
  explicit FunctionCallback(Function& function) : function_(std::move(function)) {}

  void call() override {
    const std::unique_ptr<FunctionCallback> self(this);
    log_exceptions(LogLevel::error, {}, function_);
  }

 private:
  Function function_;
};

}  // namespace

Callback::Callback() { per_process<CallbackPool>(); }

void post_callback(Callback& callback) { per_process<CallbackPool>().post(callback); }

void post_callback(std::function<void()> task) { post_callback(*new FunctionCallback(task)); }

Status start_callback_supervisor() { return per_process<CallbackPool>().start_supervisor(); }

void release_owner(std::shared_ptr<const void> owner) {
  if (!owner || !Cascade::is_open()) {
    return;
  }
  struct Holder {
    void operator()() const {}
    std::shared_ptr<const void> owner;
  } holder = {std::move(owner)};
  try {
    post_callback(*new FunctionCallback(holder));
  } catch (const std::bad_alloc&) {
    // This thread may hold a lock that the destructor needs.
    keep_forever(std::move(holder.owner));
  }
}

}  // namespace halyard::detail
