// An allocation that does not fit waits in line while submitted work may still make room, and fails
// when none can. The allocator tells which work will finish by following waits to their producers.
#include <algorithm>

#include "allocation/allocator.hpp"

namespace halyard::detail {

void Allocator::serve_waiting_for_room(Lock& lock) {
  bool one_has_failed = false;  // then the searches that were made for it need not be repeated
  while (!waiting_for_room_.empty()) {
    AllocateOperation& first = waiting_for_room_.front();
    // This is asked before the attempt, since work may release memory and end in between.
    const bool may_wait = !one_has_failed && expects_room(earlier_work_);
    Result<std::shared_ptr<Storage>> storage = storage_from_pool(first, lock);
    if (storage.status().code() == Code::out_of_memory) {
      if (may_wait) {
        return;
      }
      // The wait could now be long, or a free could depend on a later allocation.
      if (!one_has_failed && serve_any_that_fits(lock)) {
        continue;
      }
      if (frees_.any_will_finish(ProgressAnalysis::OpenEnded::finish)) {
        return;
      }
      if (!one_has_failed) {
        // Work that was behind open-ended work may have begun to run since, or have ended.
        if (expects_dropped_buffers(&first, first.size()) || expects_room(earlier_work_)) {
          return;
        }
        storage = storage_from_pool(first, lock);
      }
      one_has_failed = !storage.ok();
    }
    conclude_waiting(first, std::move(storage));
  }
  earlier_work_.clear();
}

// In one heap, only an allocation that is smaller than all those before it can fit.
bool Allocator::serve_any_that_fits(Lock& lock) {
  const AllocateOperation& first = waiting_for_room_.front();
  uint64_t smallest = first.size();
  for (AllocateOperation& allocation : waiting_for_room_) {
    const bool same_heap = allocation.heap() == first.heap();
    if (same_heap && allocation.size() >= smallest) {
      continue;
    }
    if (auto storage = storage_from_pool(allocation, lock); storage.ok()) {
      conclude_waiting(allocation, std::move(storage));
      return true;
    }
    smallest = same_heap ? allocation.size() : smallest;
  }
  return false;
}

void Allocator::conclude_waiting(AllocateOperation& allocation,
                                 Result<std::shared_ptr<Storage>> storage) {
  const Ref<> kept(allocation);
  allocation.leave_line();
  allocation.conclude(std::move(storage));
  allocation.announce();
  earlier_work_.renew();
}

// Whether work that is sure to finish may make room. If so, the allocator hears when any work ends.
bool Allocator::expects_room(EarlierWork& earlier_work) {
  scheduler_.live_operations().report_next_end();
  return answer_or(false, [&] { return earlier_work.is_running(); }) ||
         frees_.any_will_finish(ProgressAnalysis::OpenEnded::never_finish);
}

// Whether enough of the pool is in dropped buffers whose work will finish, if open-ended work does.
bool Allocator::expects_dropped_buffers(const Operation* allocation, uint64_t size) {
  return answer_or(false, [&] {
    const DroppedBuffers dropped =
        find_dropped_buffers(scheduler_, allocation, BufferSource::either);
    const MemoryStatistics memory = pool_.statistics();
    if (dropped.bytes == 0 ||
        memory.used - std::min(memory.used, dropped.bytes) + size > memory.limit) {
      return false;
    }
    dropped.first_user->expedite();
    return true;
  });
}

}  // namespace halyard::detail
