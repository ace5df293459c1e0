// Allocation and freeing in the order of the work, on top of a device's pool.
#pragma once

#include "memory/buffer.hpp"
#include "schedule/backlog.hpp"
#include "schedule/buffer_users.hpp"
#include "schedule/prospects.hpp"
#include "schedule/throttle.hpp"

namespace halyard::detail {

class Allocator {
 public:
  Allocator(DeviceState& device, uint64_t limit)
      : device_(device),
        pool_(device, limit),
        backlog_(device),
        queue_throttle_(device, AllocationThrottle::for_queues),
        ready_work_throttle_(device, AllocationThrottle::for_ready_work),
        thread_throttle_(device, AllocationThrottle::for_threads),
        earlier_work_(device) {}

  Pool& pool() { return pool_; }
  Backlog& backlog() { return backlog_; }
  // How long a thread waits for room that only open-ended work can make, which may need the thread.
  std::chrono::milliseconds patience() const { return patience_; }
  // Before any allocation.
  void set_patience(std::chrono::milliseconds patience) { patience_ = patience; }

  // Blocks while the pool is full and submitted work may make room.
  Result<Buffer> allocate_now(uint64_t size, Memory memory);
  Result<Buffer> submit_allocate(const Order& order, uint64_t size, Memory memory);
  Status submit_free(const Order& order, const Buffer& buffer);

  // After something that allocations wait for may have happened. It needs an open cascade.
  void retry_waiting();

 private:
  class BufferOperation;
  class Allocate;
  class Free;
  struct Reusable;  // tags the chain below
  struct BlockedThread;

  Result<std::shared_ptr<Storage>> try_allocate_now(uint32_t heap, uint64_t size,
                                                    BlockedThread& thread);
  void start(Allocate& allocate);
  void start(Free& free);
  void finish(Free& free);
  void review(Allocate& allocate, bool polled);
  void release_admitted(Chain<Allocate>& line, AllocationThrottle& throttle);
  void release(Allocate& allocate);
  void provide(Allocate& allocate);
  Result<std::shared_ptr<Storage>> find_storage(Allocate& allocate);
  std::shared_ptr<Storage> take_over(Allocate& allocate, bool may_add_wait);
  void serve_waiting();
  void serve_starved();
  bool serve_any_that_fits();
  bool expects_room(EarlierWork& earlier_work);
  bool expects_a_free(Prospects::OpenEnded open_ended);
  bool expects_dropped_buffers(const Operation* allocation, uint64_t size);

  DeviceState& device_;
  Pool pool_;
  Backlog backlog_;
  std::chrono::milliseconds patience_ = std::chrono::seconds(10);
  Mutex mutex_;
  Chain<Free> frees_;               // submitted and unfinished
  Chain<Free, Reusable> reusable_;  // of those, on a native queue with their storage unclaimed
  size_t reusable_count_ = 0;
  AllocationThrottle queue_throttle_;
  AllocationThrottle ready_work_throttle_;
  AllocationThrottle thread_throttle_;
  Chain<Allocate> throttled_;  // with no demand
  Chain<Allocate> demanded_;   // throttled too, but an operation is ready to use them
  Chain<Allocate> starved_;    // never left waiting unless work that will finish may make room
  EarlierWork earlier_work_;   // for the first of those
  std::atomic<uint32_t> chances_ = 0;  // rises whenever a blocked thread should try again
  std::atomic<uint32_t> blocked_threads_ = 0;
};

}  // namespace halyard::detail
