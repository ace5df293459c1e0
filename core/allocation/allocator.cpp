#include "allocation/allocator.hpp"

#include "schedule/demand.hpp"

namespace halyard::detail {
namespace {

// An allocation up to this size never makes an operation wait. The backlog bounds their number.
constexpr uint64_t small_allocation_size = 64 << 10;

}  // namespace

Allocator::Allocator(Scheduler& scheduler)
    : scheduler_(scheduler),
      queue_throttle_(scheduler, AllocationThrottle::for_queues),
      // The reference is weak, so that the driver closes with the device's last handle.
      ready_work_throttle_(scheduler, AllocationThrottle::for_ready_work,
                           [weak = std::weak_ptr(backend_.share(*this))] {
                             if (const std::shared_ptr<Allocator> allocator = weak.lock()) {
                               const Cascade cascade(Cascade::Origin::driver);
                               allocator->retry_waiting();
                             }
                           }),
      thread_throttle_(scheduler, AllocationThrottle::for_threads),
      earlier_work_(scheduler.live_operations()) {
  scheduler.live_operations().set_end_listener(*this);
}

Allocator::~Allocator() {
  // The thread that started the device's last operation may not have released the lock yet.
  const std::lock_guard lock(mutex_);
  HALYARD_ASSERT(!has_waiting_allocations(), "a device closes after its last allocation");
}

// With no storage, the buffer is queue-ordered.
Buffer Allocator::new_buffer(uint64_t size, Memory memory, std::shared_ptr<Storage> storage) const {
  const Description& description = backend_.description();
  const uint32_t flags = (memory == Memory::mappable ? HY_OBJECT_HOST_MEMORY : 0) |
                         (storage ? 0 : HY_OBJECT_QUEUE_ORDERED);
  return make_buffer(backend_, size, description.heaps[description.heap_for(memory)].flags,
                     std::move(storage), {flags});
}

Result<Buffer> Allocator::submit_allocate(const SubmitArgs& args, uint64_t size, Memory memory) {
  Buffer buffer = new_buffer(size, memory, nullptr);
  const uint32_t heap = backend_.description().heap_for(memory);
  HALYARD_TRY(Operation::make<AllocateOperation>(args, 0, *this, Access::state(buffer), heap)
                  ->submit(args));
  return buffer;
}

Status Allocator::submit_free(const SubmitArgs& args, const Buffer& buffer) {
  const std::shared_ptr<BufferState>& state = Access::state(buffer);
  if (!state) {
    return empty_handle("Buffer");
  }
  if (&state->backend() != &backend_) {
    return error(Code::invalid_argument,
                 "the buffer belongs to another device, {}, so free it there",
                 state->backend().uri());
  }
  return Operation::make<FreeOperation>(args, 0, *this, state)->submit(args);
}

void Allocator::trim() {
  const Cascade cascade;
  Lock lock(mutex_);
  wait_for_resize(lock);
  begin_resize(lock);
  pool_.trim();
  end_resize(lock);
  catch_up(lock);
}

void Allocator::start(AllocateOperation& allocation) {
  if (Status possible = pool_.check_size(allocation.heap(), allocation.size()); !possible.ok()) {
    allocation.conclude(std::move(possible));
    return;
  }
  Lock lock(mutex_);
  // With no waits, this runs inside Queue::allocate. The caller may use the buffer on return, so
  // the storage must not depend on whether another thread happens to be resizing the pool.
  if (resizing_ && allocation.waits().empty() && Cascade::is_open_for_application()) {
    wait_for_resize(lock);
  }
  if (resizing_) {
    postponed_.push_back(allocation);
    retry_is_due_ = true;
    return;
  }
  admit(allocation, lock);
  if (retry_is_due_) {
    catch_up(lock);
  }
}

// Makes the first decision about an allocation that has started.
void Allocator::admit(AllocateOperation& allocation, Lock& lock) {
  // Storage that is taken over uses no more of the pool, so the throttle has no say in it.
  if (auto storage = waiting_for_room_.empty() ? frees_.take_over(allocation, false) : nullptr) {
    allocation.conclude(std::move(storage));
  } else if (throttled_.empty() && queue_throttle_.admits(&allocation, allocation.size())) {
    provide(allocation, lock);
  } else {
    allocation.defer_in(throttled_);
  }
  if (!waiting_for_room_.empty()) {
    serve_waiting_for_room(lock);
  }
}

void Allocator::review_demand(AllocateOperation& allocation, bool polled) {
  Lock lock(mutex_);
  if (!allocation.is_deferred()) {
    return;
  }
  const Demand demand =
      polled ? Demand::host : answer_or(Demand::host, [&] { return demand_for(allocation); });
  if (demand == Demand::none) {
    return;
  }
  if (demand == Demand::host || allocation.size() <= small_allocation_size) {
    allocation.end_deferral();
    postponed_.push_back(allocation);
  } else if (allocation.note_demand()) {
    allocation.Link<AllocateOperation>::unlink();
    allocation.wait_in(demanded_);
  }
  retry_is_due_ = true;
  catch_up(lock);
}

void Allocator::release_from_throttle(Line& line, AllocationThrottle& throttle, Lock& lock) {
  while (!line.empty() && throttle.admits(&line.front(), line.front().size())) {
    const Ref<AllocateOperation> allocation(line.front());
    allocation->end_deferral();
    provide(*allocation, lock);
    allocation->announce();
  }
}

// Gives the allocation storage, or puts it in line for room.
void Allocator::provide(AllocateOperation& allocation, Lock& lock) {
  // The later steps of a loop must not take the room that an earlier step waits for.
  if (waiting_for_room_.empty()) {
    Result<std::shared_ptr<Storage>> storage =
        catch_bad_alloc([&] { return find_storage(allocation, lock); });
    if (storage.status().code() != Code::out_of_memory) {
      allocation.conclude(std::move(storage));
      return;
    }
  }
  allocation.wait_in(waiting_for_room_);
}

Result<std::shared_ptr<Storage>> Allocator::find_storage(AllocateOperation& allocation,
                                                         Lock& lock) {
  if (const Pool::Piece piece = pool_.take_existing(allocation.heap(), allocation.size());
      piece.block) {
    return Storage::of_piece(pool_, piece);
  }
  if (frees_.reusable_count() >= max_unclaimed_frees) {
    if (auto storage = frees_.take_over(allocation, true)) {
      return storage;
    }
  }
  Result<std::shared_ptr<Storage>> fresh = storage_from_pool(allocation, lock);
  if (fresh.status().code() == Code::out_of_memory) {
    if (auto storage = frees_.take_over(allocation, true)) {
      return storage;
    }
  }
  return fresh;
}

Result<std::shared_ptr<Storage>> Allocator::storage_from_pool(const AllocateOperation& allocation,
                                                              Lock& lock) {
  HALYARD_ASSIGN(const Pool::Piece piece,
                 take_from_pool(allocation.heap(), allocation.size(), lock));
  return Storage::of_piece(pool_, piece);
}

// This throws nothing.
Result<Pool::Piece> Allocator::take_from_pool(uint32_t heap, uint64_t size, Lock& lock) {
  Result<Pool::Piece> piece =
      catch_bad_alloc([&] { return pool_.take_without_driver(heap, size); });
  if (piece.ok() && !piece->block) {
    begin_resize(lock);
    piece = catch_bad_alloc([&] { return pool_.take(heap, size); });
    end_resize(lock);
  }
  return piece;
}

// Only an application's call waits for a resize. A completion never does.
void Allocator::wait_for_resize(Lock& lock) {
  resize_ended_.wait_until(lock, {}, [this] { return !resizing_; });
}

void Allocator::begin_resize(Lock& lock) {
  HALYARD_ASSERT(!resizing_, "one thread at a time resizes the pool");
  resizing_ = true;
  lock.unlock();
}

// The caller has to call catch_up before it releases the lock for good.
void Allocator::end_resize(Lock& lock) {
  lock.lock();
  resizing_ = false;
  resize_ended_.notify_all();
}

void Allocator::add(FreeOperation& free) {
  const std::lock_guard lock(mutex_);
  frees_.add(free);
}

void Allocator::enqueue(FreeOperation& free, bool reusable) {
  // The lock keeps the free from finishing before it has been offered.
  const std::lock_guard lock(mutex_);
  free.enqueue();
  if (reusable) {
    frees_.offer_for_reuse(free);
  }
}

bool Allocator::has_waiting_allocations() const {
  return resizing_ || blocked_threads_ > 0 || !waiting_for_room_.empty() || !throttled_.empty() ||
         !demanded_.empty();
}

void Allocator::finish(FreeOperation& free) {
  Lock lock(mutex_);
  // These two happen under one lock, so an allocation either takes the storage over or finds it in
  // the pool. In between, it would grow the pool for nothing.
  frees_.withdraw_from_reuse(free);
  if (returns_to_pool_without_driver(free.storage())) {
    free.drop_storage();
  }
  if (!has_waiting_allocations()) {
    // An allocation that comes before the storage is back counts this free as running work.
    frees_.remove(free);
    lock.unlock();
    free.drop_buffer_and_storage();
    return;
  }
  // The free stays pending until its storage is back, so that no waiting allocation gives up.
  ++frees_dropping_storage_;
  lock.unlock();
  free.drop_buffer_and_storage();
  lock.lock();
  --frees_dropping_storage_;
  frees_.remove(free);
  retry_is_due_ = true;
  catch_up(lock);
}

void Allocator::retry_waiting() {
  Lock lock(mutex_);
  retry_is_due_ = true;
  catch_up(lock);
}

// Serves every waiting allocation that can be served. During another thread's resize this does
// nothing, because that thread will call it.
void Allocator::catch_up(Lock& lock) {
  Cascade::assert_open();
  while (!resizing_ && std::exchange(retry_is_due_, false)) {
    while (!postponed_.empty()) {
      const Ref<AllocateOperation> allocation(postponed_.pop_front());
      if (allocation->was_deferred()) {
        provide(*allocation, lock);
      } else {
        admit(*allocation, lock);
      }
      allocation->announce();
    }
    release_from_throttle(demanded_, ready_work_throttle_, lock);
    release_from_throttle(throttled_, queue_throttle_, lock);
    if (!waiting_for_room_.empty()) {
      serve_waiting_for_room(lock);
    }
    for (auto* throttle : {&queue_throttle_, &ready_work_throttle_, &thread_throttle_}) {
      throttle->end_pause_if_work_has_ended();
    }
    retries_.notify_all();
  }
}

}  // namespace halyard::detail
