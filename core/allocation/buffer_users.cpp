#include "allocation/buffer_users.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "schedule/progress_analysis.hpp"
#include "support/thread_spares.hpp"

namespace halyard::detail {
namespace {

// Past this many operations before a free, its storage is reused only once the free has finished.
constexpr size_t max_users_traced = 256;

// Compares the references that operations have to each buffer with all that there are.
class ReferenceTally {
 public:
  ReferenceTally(const Backend& backend, BufferSource source)
      : backend_(backend), source_(source) {}

  // The operation is pinned, and `index` is its place among those that are added.
  void add(const Operation& operation, size_t index) {
    const Contents contents = operation.contents();
    // An allocation may be finishing, and then cannot be pinned. Its buffer tells of its reference.
    if (contents.kind == HY_OPERATION_ALLOCATE) {
      return;
    }
    if (contents.kind == HY_OPERATION_FREE && operation.is_queued()) {
      if (const BufferState& buffer = *contents.slots.front().buffer;
          counts(buffer) && !buffer.was_handed_on()) {
        unclaimed_frees_.push_back({.size = buffer.size(), .last_user = index});
      }
      return;
    }
    for (const BoundSlot& slot : contents.slots) {
      add(slot.buffer, index);
    }
    const Recording* recording = contents.origin.recording;
    if (recording && recordings_.insert(recording).second) {
      for (const Recording::Slot& slot : recording->slots) {
        add(slot.buffer, index);
      }
    }
  }

  // The bytes that the end of each operation releases.
  std::vector<uint64_t> released_by(size_t operation_count) const {
    std::vector<uint64_t> bytes(operation_count);
    for (const auto& [buffer, entry] : entries_) {
      bytes[entry.last_user] += entry.unexplained <= 0 ? entry.size : 0;
    }
    if (unclaimed_frees_.size() > max_unclaimed_frees) {
      for (const Entry& entry : unclaimed_frees_) {
        bytes[entry.last_user] += entry.size;
      }
    }
    return bytes;
  }

 private:
  struct Entry {
    uint64_t size = 0;
    int64_t unexplained = 0;
    size_t last_user = 0;
  };

  // Imports and the core's staging memory are not the pool's.
  bool counts(const BufferState& buffer) const {
    const BufferOrigin origin = buffer.origin();
    const BufferSource source =
        origin.flags & HY_OBJECT_QUEUE_ORDERED ? BufferSource::queue : BufferSource::device;
    return &buffer.backend() == &backend_ && !origin.host && !(origin.flags & HY_OBJECT_BY_CORE) &&
           (source_ == BufferSource::either || source_ == source);
  }

  void add(const std::shared_ptr<BufferState>& buffer, size_t index) {
    if (!buffer || !counts(*buffer)) {
      return;
    }
    const auto [place, is_new] = entries_.try_emplace(buffer.get());
    Entry& entry = place->second;
    if (is_new) {
      entry.size = buffer->storage_length();
      entry.unexplained = buffer.use_count() - (buffer->held_by_allocation() ? 1 : 0);
    }
    --entry.unexplained;
    entry.last_user = index;
  }

  const Backend& backend_;
  const BufferSource source_;
  std::unordered_map<const BufferState*, Entry> entries_;
  std::vector<Entry> unclaimed_frees_;
  std::unordered_set<const Recording*> recordings_;
};

}  // namespace

DroppedBuffers find_dropped_buffers(Scheduler& scheduler, const Operation* allocation,
                                    BufferSource source) {
  const std::vector<Ref<>> operations = scheduler.live_operations().snapshot(allocation);
  ReferenceTally tally(scheduler.backend(), source);
  ProgressAnalysis analysis(ProgressAnalysis::MemoryWaits::never_finish_or_start);
  for (size_t i = 0; i < operations.size(); ++i) {
    Operation& operation = *operations[i];
    if (const Operation::Pin pin(operation);
        pin && (operation.is_queued() || analysis.will_finish(operation))) {
      tally.add(operation, i);
    }
  }
  const std::vector<uint64_t> released = tally.released_by(operations.size());
  DroppedBuffers dropped;
  for (const uint64_t bytes : released) {
    dropped.bytes += bytes;
    dropped.last_users += bytes > 0 ? 1 : 0;
  }
  uint64_t so_far = 0;
  for (size_t i = 0; 2 * so_far < dropped.bytes; so_far += released[i++]) {
    dropped.middle_user = Ref<>(*operations[i]);
    if (so_far == 0) {
      dropped.first_user = Ref<>(*operations[i]);
    }
  }
  return dropped;
}

bool follows_all_users(const Operation& free, const std::shared_ptr<Storage>& storage) {
  // No user can be added any more, so each one that the walk finds was counted here.
  int64_t unexplained = storage.use_count() - 1;
  std::vector<Ref<>, SpareAllocator<Ref<>>> earlier;
  const auto add_producers = [&](const Operation& operation) {
    for (const Operation::Wait& wait : operation.waits()) {
      const auto is_producer = [&](const Ref<>& known) { return &*known == &*wait.producer; };
      if (wait.producer && std::ranges::none_of(earlier, is_producer)) {
        earlier.emplace_back(*wait.producer);
      }
    }
  };
  add_producers(free);
  for (size_t i = 0; unexplained > 0 && i < std::min(earlier.size(), max_users_traced); ++i) {
    Operation& operation = *earlier[i];
    if (const Operation::Pin pin(operation); pin) {
      for (const BoundSlot& slot : operation.contents().slots) {
        // An earlier owner of the same storage has a count of its own.
        unexplained -=
            !slot.storage.owner_before(storage) && !storage.owner_before(slot.storage) ? 1 : 0;
      }
      add_producers(operation);
    }
  }
  return unexplained == 0;
}

bool EarlierWork::is_running() {
  if (any_will_finish()) {
    return true;
  }
  if (std::exchange(complete_, true)) {
    return false;
  }
  operations_ = live_.snapshot();
  std::reverse(operations_.begin(), operations_.end());
  return any_will_finish();
}

bool EarlierWork::any_will_finish() {
  while (!operations_.empty() && !live_.contains(*operations_.back())) {
    operations_.pop_back();
  }
  ProgressAnalysis analysis(ProgressAnalysis::MemoryWaits::never_finish,
                            ProgressAnalysis::OpenEnded::never_finish);
  for (size_t i = operations_.size(); i-- > 0;) {
    Operation& operation = *operations_[i];
    if (live_.contains(operation) && analysis.will_finish(operation)) {
      operation.expedite();
      return true;
    }
  }
  return false;
}

}  // namespace halyard::detail
