// A thread that collects the completions of work that has to be polled for: that of a driver's
// queue, or of the channel provider.
#pragma once

#include "base/event_count.hpp"
#include "base/mutex.hpp"

namespace halyard::detail {

// A thread that waits for such work usually polls for it too, and then waking the poll thread would
// only take a core away. So the poll thread has three states:
//
//   polling  Work is unfinished, and no waiter is expected to collect it.
//   napping  Waiters have been collecting the work. The thread sleeps for short periods, and goes
//            back to polling if work stays unfinished for a whole period, or on `expedite`.
//   parked   There is no work, and the thread sleeps until some starts.
class PollThread {
 public:
  // The work to poll for. The poll thread calls these with no lock held.
  class Source {
   public:
    // These two counts only rise. All work that had started at one moment has finished once
    // finished_count reaches the started_count of that moment.
    virtual uint64_t started_count() const = 0;
    virtual uint64_t finished_count() const = 0;
    virtual bool has_unfinished_work() const = 0;
    virtual bool waiter_is_polling() const { return false; }
    // Collects what has finished. It may block, but only for a bounded time if `stop` is to work.
    virtual void poll() = 0;

   protected:
    ~Source() = default;
  };

  PollThread(Source& source, const char* name) : source_(source), name_(name) {}

  // Starts the thread unless it has started. After a failure, a later call tries again.
  Status start() { return started_.load(std::memory_order_acquire) ? Status() : start_thread(); }
  // Joins the thread, and no later call starts one. Only one thread may call this at a time.
  void stop();

  // Call this after the source's started_count has risen.
  void work_started();
  // A waiter has collected its own work, so the next one probably will too.
  void waiter_collected() { lazy_.store(true, std::memory_order_relaxed); }
  // Ends the naps now, because something needs a result and no thread is polling for it.
  void expedite();

 private:
  enum class State { polling, napping, parked };

  Status start_thread();
  bool leaves_work_to_waiters() const { return lazy_ || source_.waiter_is_polling(); }
  void run();
  void wake();

  Source& source_;
  const char* name_;
  Mutex start_mutex_{LockRank::thread_start};
  Thread thread_;
  EventCount wakes_;
  std::atomic<State> state_ = State::polling;
  std::atomic<bool> started_ = false;
  std::atomic<bool> lazy_ = false;  // waiters have been collecting the work
  std::atomic<bool> stopping_ = false;
};

}  // namespace halyard::detail
