// Device::allocate, which blocks its thread where a queue-ordered allocation would wait in a line.
#include "allocation/allocator.hpp"
#include "async/task_pool.hpp"
#include "schedule/host_operation.hpp"

namespace halyard::detail {

// What one call remembers between its attempts.
struct Allocator::BlockedThread {
  EarlierWork earlier_work;
  Deadline give_up_at;  // set while only open-ended work could make room
  Deadline retry_at;    // the next attempt comes then, if nothing has happened before
  uint32_t retries_seen = 0;
  bool is_counted = false;  // in blocked_threads_
};

Result<Buffer> Allocator::allocate_now(uint64_t size, Memory memory) {
  const uint32_t heap = backend_.description().heap_for(memory);
  HALYARD_TRY(pool_.check_size(heap, size));
  for (BlockedThread thread = {EarlierWork(scheduler_.live_operations())};;) {
    HALYARD_ASSIGN(const Pool::Piece piece, try_allocate_now(heap, size, thread));
    if (piece.block) {
      HALYARD_ASSIGN(auto storage, Storage::of_piece(pool_, piece));
      return new_buffer(size, memory, std::move(storage));
    }
    const SleepingTask sleeping;
    retries_.wait(thread.retries_seen, thread.retry_at);
  }
}

// The piece's block is null if the caller should wait and try again.
Result<Pool::Piece> Allocator::try_allocate_now(uint32_t heap, uint64_t size,
                                                BlockedThread& thread) {
  const Cascade cascade;
  Lock lock(mutex_);
  wait_for_resize(lock);
  blocked_threads_ -= thread.is_counted ? 1 : 0;
  thread.retries_seen = retries_.current();
  // If this thread is running a host call, a free that follows the call cannot run until this
  // returns. Waiting for such a free would deadlock, so the call is marked as waiting for memory.
  Operation* host_call = current_host_operation();
  if (host_call) {
    host_call->set_waits_for_memory(true);
  }
  Result<Pool::Piece> piece =
      catch_bad_alloc([&] { return take_or_plan_wait(heap, size, thread, lock); });
  thread.is_counted = piece.ok() && !piece->block;
  if (thread.is_counted) {
    ++blocked_threads_;
  } else if (host_call) {
    host_call->set_waits_for_memory(false);
  }
  if (retry_is_due_) {
    catch_up(lock);
  }
  return piece;
}

Result<Pool::Piece> Allocator::take_or_plan_wait(uint32_t heap, uint64_t size,
                                                 BlockedThread& thread, Lock& lock) {
  const auto wait_until = [&](Deadline retry_at, Deadline give_up_at = {}) {
    thread.retry_at = retry_at;
    thread.give_up_at = give_up_at;
    return Pool::Piece();
  };
  // The room that a free is making now belongs to the allocations that have been waiting for it.
  if (frees_dropping_storage_ > 0 && !waiting_for_room_.empty()) {
    return wait_until({}, thread.give_up_at);
  }
  if (!thread_throttle_.admits(nullptr, size)) {
    return wait_until(thread_throttle_.pause_deadline());
  }
  Result<Pool::Piece> piece = take_from_pool(heap, size, lock);
  if (piece.status().code() != Code::out_of_memory) {
    return piece;
  }
  scheduler_.live_operations().report_next_end();
  // This is asked first, since the work that it counts on may meanwhile start to run, or end.
  const bool open_ended_work_may_help =
      frees_.any_will_finish(ProgressAnalysis::OpenEnded::finish) ||
      expects_dropped_buffers(nullptr, size);
  if (expects_room(thread.earlier_work)) {
    return wait_until({});
  }
  // Work may have ended since the first attempt.
  piece = take_from_pool(heap, size, lock);
  if (piece.status().code() != Code::out_of_memory || !open_ended_work_may_help) {
    return piece;
  }
  const Deadline give_up_at = thread.give_up_at.never() ? open_ended_timeout_ : thread.give_up_at;
  if (!has_passed(give_up_at)) {
    return wait_until(give_up_at, give_up_at);
  }
  return error(Code::out_of_memory,
               "{}. A freed or dropped buffer still waits for a host call, a collective, a pipe "
               "or an imported fence, which may need this thread: wait for that work first, "
               "or use Queue::allocate",
               piece.status().message());
}

}  // namespace halyard::detail
