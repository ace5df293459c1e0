// Decides when each allocation gets storage from a device's pool, and which storage it gets.
//
//   allocator.cpp            allocations and frees in the order of the work
//   full_pool.cpp            whether an allocation that does not fit waits or fails
//   blocking_allocation.cpp  Device::allocate
//
// A queue-ordered allocation takes the first of these that it can have:
//   1. the storage of a free that it already follows on the device;
//   2. a gap in the pool;
//   3. if many frees are on the device, the storage of one, with a native wait added for it;
//   4. a new block;
//   5. the storage of any free on the device, with that wait.
#pragma once

#include "allocation/buffer_users.hpp"
#include "allocation/pending_frees.hpp"
#include "allocation/throttle.hpp"
#include "schedule/scheduler.hpp"

namespace halyard::detail {

// One lock guards every decision, and it is released while the pool calls the driver. That period
// is a *resize*, and only one thread resizes at a time. Meanwhile other threads decide nothing: a
// completion only leaves a note, or an allocation in `postponed_`, and the resizing thread catches
// up with those when the driver returns. So the driver stalls no completion, and allocations are
// decided in the same order as if the lock had been held throughout. Device::allocate, Device::trim
// and a Queue::allocate with nothing to wait for block until the resize has ended.
class Allocator final : private LiveOperations::EndListener {
 public:
  explicit Allocator(Scheduler& scheduler);
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;
  ~Allocator();

  // Blocks while the pool is full and submitted work may make room.
  Result<Buffer> allocate_now(uint64_t size, Memory memory);
  Result<Buffer> submit_allocate(const SubmitArgs& args, uint64_t size, Memory memory);
  Status submit_free(const SubmitArgs& args, const Buffer& buffer);
  // Gives the pool's unused blocks back to the driver.
  void trim();

  // How long allocate_now waits for room that only open-ended work can make, since that work may
  // need the waiting thread. Set it before any allocation.
  std::chrono::milliseconds open_ended_timeout() const { return open_ended_timeout_; }
  void set_open_ended_timeout(std::chrono::milliseconds time) { open_ended_timeout_ = time; }

  // ---- For the two operations. These need an open cascade. ----

  void start(AllocateOperation& allocation);
  // Lets a deferred allocation pass the others, if something gains by that.
  void review_demand(AllocateOperation& allocation, bool polled);
  void add(FreeOperation& free);
  void enqueue(FreeOperation& free, bool reusable);
  void finish(FreeOperation& free);

 private:
  using Lock = std::unique_lock<Mutex>;
  using Line = AllocateOperation::Line;
  struct BlockedThread;

  void operation_ended() override { retry_waiting(); }
  void retry_waiting();
  Buffer new_buffer(uint64_t size, Memory memory, std::shared_ptr<Storage> storage) const;
  bool has_waiting_allocations() const;

  // A function that takes the lock may resize, so the lock may have been released in between.
  void catch_up(Lock& lock);
  void admit(AllocateOperation& allocation, Lock& lock);
  void release_from_throttle(Line& line, AllocationThrottle& throttle, Lock& lock);
  void provide(AllocateOperation& allocation, Lock& lock);
  Result<std::shared_ptr<Storage>> find_storage(AllocateOperation& allocation, Lock& lock);
  Result<std::shared_ptr<Storage>> storage_from_pool(const AllocateOperation& allocation,
                                                     Lock& lock);
  Result<Pool::Piece> take_from_pool(uint32_t heap, uint64_t size, Lock& lock);
  void wait_for_resize(Lock& lock);
  void begin_resize(Lock& lock);
  void end_resize(Lock& lock);

  void serve_waiting_for_room(Lock& lock);
  bool serve_any_that_fits(Lock& lock);
  void conclude_waiting(AllocateOperation& allocation, Result<std::shared_ptr<Storage>> storage);
  bool expects_room(EarlierWork& earlier_work);
  bool expects_dropped_buffers(const Operation* allocation, uint64_t size);

  Result<Pool::Piece> try_allocate_now(uint32_t heap, uint64_t size, BlockedThread& thread);
  Result<Pool::Piece> take_or_plan_wait(uint32_t heap, uint64_t size, BlockedThread& thread,
                                        Lock& lock);

  Scheduler& scheduler_;
  Backend& backend_ = scheduler_.backend();
  Pool& pool_ = scheduler_.memory().pool();
  std::chrono::milliseconds open_ended_timeout_ = std::chrono::seconds(10);

  Mutex mutex_{LockRank::allocator};
  bool resizing_ = false;
  bool retry_is_due_ = false;  // something that allocations wait for may have happened
  Line postponed_;             // arrived during a resize
  EventCount resize_ended_;

  PendingFrees frees_;
  uint32_t frees_dropping_storage_ = 0;  // counted only while allocations wait

  AllocationThrottle queue_throttle_;
  AllocationThrottle ready_work_throttle_;
  AllocationThrottle thread_throttle_;
  Line throttled_;  // deferred, with no demand
  Line demanded_;   // deferred, although an operation is ready to use them

  Line waiting_for_room_;     // never left there unless work that will finish may make room
  EarlierWork earlier_work_;  // what the first of those waits for
  uint32_t blocked_threads_ = 0;
  EventCount retries_;  // wakes the threads that are blocked in allocate_now
};

}  // namespace halyard::detail
