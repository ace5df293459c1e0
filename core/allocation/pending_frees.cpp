#include "allocation/pending_frees.hpp"

#include "allocation/buffer_users.hpp"
#include "support/thread_spares.hpp"

namespace halyard::detail {
namespace {

constexpr size_t max_frees_examined = 64;

// The deleter of storage that an allocation has taken over.
struct ReleaseFirstOwner {
  std::shared_ptr<Storage> first_owner;
  void operator()(Storage* /*storage*/) { first_owner = nullptr; }
};

// The reference whose count decides when the storage is destroyed.
const std::shared_ptr<Storage>& first_owner_of(const std::shared_ptr<Storage>& storage) {
  const auto* deleter = std::get_deleter<ReleaseFirstOwner>(storage);
  return deleter ? deleter->first_owner : storage;
}

// Returns the same storage with a count of references of its own, which tells the new owner's users
// from those of earlier owners.
std::shared_ptr<Storage> for_new_owner(const std::shared_ptr<Storage>& storage) {
  return {storage.get(), ReleaseFirstOwner{first_owner_of(storage)}, SpareAllocator<Storage>()};
}

}  // namespace

bool returns_to_pool_without_driver(const std::shared_ptr<Storage>& storage) {
  // The counts come first, because any other holder could still import the storage.
  return storage.use_count() == 1 && first_owner_of(storage).use_count() == 1 &&
         storage->is_pooled() && !storage->was_imported();
}

void PendingFrees::remove(FreeOperation& free) {
  withdraw_from_reuse(free);
  free.Link<FreeOperation>::unlink();
}

void PendingFrees::offer_for_reuse(FreeOperation& free) {
  HALYARD_ASSERT(free.is_queued(), "a reusable free is on a native queue");
  reusable_.push_back(free);
  ++reusable_count_;
}

void PendingFrees::withdraw_from_reuse(FreeOperation& free) {
  if (free.Link<Reusable>::linked()) {
    free.Link<Reusable>::unlink();
    --reusable_count_;
  }
}

std::shared_ptr<Storage> PendingFrees::take_over(AllocateOperation& allocation, bool may_add_wait) {
  // A loose fit is refused even in a full pool, since the pool can divide the storage after the
  // free has finished.
  const uint64_t max_length = 2 * allocation.size() + 4096;
  size_t looks = max_frees_examined;
  for (FreeOperation& free : reusable_) {
    if (looks-- == 0) {
      break;
    }
    const Storage& storage = *free.storage();
    if (!storage.can_serve(allocation.heap(), allocation.size()) || storage.length() > max_length) {
      continue;
    }
    const bool adds_wait = !allocation.follows(free.timepoint());
    // One queue's submissions reach the driver in order. Another queue's must be there already.
    const bool can_wait =
        may_add_wait && (free.queue() == allocation.queue() || free.is_accepted());
    if (adds_wait && !can_wait) {
      continue;
    }
    auto claimed =
        answer_or(std::shared_ptr<Storage>(), [&] { return for_new_owner(free.storage()); });
    if (claimed) {
      if (adds_wait) {
        allocation.add_native_wait(free.timepoint());
      }
      withdraw_from_reuse(free);
      free.buffer().set_handed_on();
    }
    return claimed;
  }
  return nullptr;
}

bool PendingFrees::any_will_finish(ProgressAnalysis::OpenEnded open_ended) {
  return answer_or(false, [&] {
    ProgressAnalysis analysis(ProgressAnalysis::MemoryWaits::never_finish, open_ended);
    for (FreeOperation& free : all_) {
      if (analysis.will_finish(free)) {
        free.expedite();
        return true;
      }
    }
    return false;
  });
}

}  // namespace halyard::detail
