// Decides which of one program's calls wait for which. Nothing else serialises calls.
//
// An *ordered* call is one whose place among the others a user could observe: it uses the program's
// state, writes to its caller's memory, or traces. It starts after every asynchronous call that was
// made before it. Any other call starts only after the ordered asynchronous calls made before it,
// and after its own thread's earlier calls, unless those were waiting for a fence or an input.
//
// A call that uses the state also holds a Turn while its function runs. A stateless `call` takes no
// lock at all while the program has no asynchronous call in flight.
#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "halyard/fence.hpp"
#include "support/thread_spares.hpp"

namespace halyard::detail {

class CallOrder {
 public:
  // An asynchronous call's entry in the order, from when the call is made until its function has
  // returned. The fences that it gives fail only in a child process that inherited them.
  class Entry {
   public:
    // `is_ready` says that the call has nothing of its own to wait for.
    Entry(CallOrder& order, bool is_ordered, bool is_ready);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

    // Reached once the earlier calls that this one follows have returned.
    const Fence& predecessors() const { return predecessors_; }
    // For a call that was not ready when it was made, and now has nothing left to wait for. Such
    // calls from one thread run one at a time, so that a single signal cannot start thousands. They
    // cannot join that thread's ready calls, some of which may be waiting for them.
    Fence follow_late_calls();
    void note_start();

   private:
    friend class CallOrder;

    // The lock must be held for these two.
    Fence join_lane(bool is_late);
    Timepoint returned();

    CallOrder& order_;
    const std::thread::id caller_ = std::this_thread::get_id();
    const bool is_ordered_;
    uint64_t serial_ = 0;
    Fence predecessors_;
    Semaphore returned_;  // made only if a later call in the lane has to wait for this one
    bool is_in_lane_ = false;
    bool is_late_ = false;
    bool has_started_ = false;
  };

  // Exclusive use of the program's state. Turns are given in the order in which they are asked for.
  class Turn {
   public:
    explicit Turn(CallOrder& order);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { (void)order_.turns_.signal(ticket_ + 1); }

    // An error in a child process that inherited the program while another call had the turn.
    const Status& status() const { return status_; }

   private:
    CallOrder& order_;
    const uint64_t ticket_;
    Status status_;
  };

  explicit CallOrder(std::string_view program_name);

  bool has_unreturned_calls() const { return backlog_.load(std::memory_order_acquire) > 0; }
  // What a synchronous call that this thread makes now has to wait for.
  Fence predecessors(bool is_ordered);
  // Pauses a thread that is far ahead of its calls, for as long as those make progress.
  void limit_backlog();

 private:
  static constexpr size_t usual_backlog_limit = 1024;

  using Serials = std::set<uint64_t, std::less<>, SpareAllocator<uint64_t>>;
  // A lane is a thread's ready calls, or its late ones.
  using Lane = std::pair<std::thread::id, bool>;

  // The lock must be held.
  Fence after_serial(uint64_t serial);

  std::atomic<uint64_t> next_ticket_ = 0;
  const Semaphore turns_ = Semaphore::create();

  // All asynchronous calls up to its value have returned. It rises only while it is awaited.
  const Semaphore retired_ = Semaphore::create();
  std::atomic<size_t> backlog_ = 0;  // the size of `unreturned_`
  std::atomic<size_t> running_ = 0;

  std::mutex mutex_;  // guards the rest
  std::condition_variable call_returned_;
  Serials unreturned_;  // serials, which count from 1
  uint64_t last_serial_ = 0;
  uint64_t last_ordered_serial_ = 0;
  uint64_t last_awaited_serial_ = 0;
  uint64_t return_count_ = 0;
  size_t backlog_limit_ = usual_backlog_limit;
  // The last unreturned call of each lane.
  std::map<Lane, Entry*, std::less<>, SpareAllocator<std::pair<const Lane, Entry*>>> lanes_;
};

}  // namespace halyard::detail
