#include "program/undo_log.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "hal/objects.hpp"

namespace halyard::detail {
namespace {

bool has_failed(const Fence& fence) { return !fence.query().ok(); }

bool is_reached(const Fence& fence) {
  const Result<bool> reached = fence.query();
  return reached.ok() && *reached;
}

bool is_suspect(const UndoLog::Entry& entry) {
  return has_failed(entry.gate) || has_failed(entry.computed) || has_failed(entry.updated);
}

}  // namespace

vm::Ref<vm::Object>& UndoLog::value_of(const StoredGlobal& global) const {
  return instances_[global.instance]->global_refs[global.index];
}

const Fence& UndoLog::fence_in(const StoredGlobal& global) const {
  return hal::fence_of(vm::cast<hal::FenceObject>(value_of(global).get()));
}

void UndoLog::restore(const Entry& entry) const {
  for (size_t i = 0; i < entry.before.size(); ++i) {
    value_of(entry.uses->stored_globals[i]) = entry.before[i];
  }
  for (const auto& [place, byte] : entry.changed_numbers) {
    *place = byte;
  }
}

// A function that sets the whole of a tensor does not wait for its fence, and so mends it.
void UndoLog::mark_lost(const Entry& entry) const {
  const Status cause = entry.updated.query().status();
  const Semaphore lost = Semaphore::create();
  lost.fail({Code::failed_precondition,
             fmt::format("the program's state is lost, because an earlier call of @{} failed while "
                         "it was changing that state ({}); load the program again",
                         entry.function, cause.message())});
  for (const StoredGlobal& global : entry.uses->stored_globals) {
    if (has_failed(fence_in(global))) {
      value_of(global) = vm::make<hal::FenceObject>(lost.at(1));
    }
  }
}

UndoLog::Entry UndoLog::begin(std::string_view function, const FunctionUses& uses,
                              const Fence& wait) const {
  Entry entry{.function = function, .uses = &uses, .gate = wait};
  for (const StoredGlobal& global : uses.stored_globals) {
    entry.before.push_back(value_of(global));
    entry.gate.extend(fence_in(global));
    vm::Instance* instance = instances_[global.instance].get();
    if (entry.numbers_before.empty() || entry.numbers_before.back().first != instance) {
      entry.numbers_before.emplace_back(instance, instance->global_bytes);
    }
  }
  // Work on the state that needs no input would otherwise run even if the wait failed.
  if (!is_reached(entry.gate)) {
    entry.gate_object = vm::make<hal::FenceObject>(entry.gate);
    for (const StoredGlobal& global : uses.stored_globals) {
      if (global.is_fence) {
        value_of(global) = entry.gate_object;
      }
    }
  }
  return entry;
}

Fence UndoLog::end(Entry entry, const Fence& computed) {
  for (size_t i = 0; i < entry.before.size(); ++i) {
    const StoredGlobal& global = entry.uses->stored_globals[i];
    if (entry.gate_object && value_of(global) == entry.gate_object) {
      value_of(global) = entry.before[i];
    } else if (value_of(global) != entry.before[i]) {
      entry.updated.extend(fence_in(global));
    }
  }
  for (auto& [instance, before] : std::exchange(entry.numbers_before, {})) {
    for (size_t i = 0; i < before.size(); ++i) {
      if (instance->global_bytes[i] != before[i]) {
        entry.changed_numbers.emplace_back(&instance->global_bytes[i], before[i]);
      }
    }
  }
  entry.computed = computed;
  Fence updated = entry.updated;
  const std::lock_guard lock(mutex_);
  entries_.push_back(std::move(entry));
  has_entries_.store(true, std::memory_order_relaxed);
  return updated;
}

void UndoLog::undo_failures() {
  forget_complete();
  std::unique_lock lock(mutex_);
  // Each call waits for the state of the one before, so a failure shows at one end or the other.
  if (entries_.empty() || (!is_suspect(entries_.front()) && !is_suspect(entries_.back()))) {
    return;
  }
  std::deque<Entry> entries;
  entries.swap(entries_);
  lock.unlock();

  for (const Entry& entry : entries) {
    if (is_suspect(entry)) {
      // The failure may still be on its way through the queue.
      (void)entry.updated.wait();
    }
  }
  std::set<StoredGlobal> settled;  // by newer calls that stand
  for (size_t i = entries.size(); i-- > 0;) {
    const Entry& entry = entries[i];
    const FunctionUses& uses = *entry.uses;
    const bool failed = has_failed(entry.updated);
    const bool is_intact =
        !uses.frees_state && (!uses.writes_state_in_place || has_failed(entry.gate));
    if (failed && is_intact &&
        std::ranges::none_of(uses.stored_globals,
                             [&](const StoredGlobal& each) { return settled.contains(each); })) {
      restore(entry);
    } else {
      settled.insert(uses.stored_globals.begin(), uses.stored_globals.end());
      if (failed) {
        mark_lost(entry);
      }
    }
    if (failed) {
      entries.erase(entries.begin() + static_cast<ptrdiff_t>(i));
    }
  }
  lock.lock();
  entries_.swap(entries);
  has_entries_.store(!entries_.empty(), std::memory_order_relaxed);
}

std::vector<Fence> UndoLog::updates() {
  const std::lock_guard lock(mutex_);
  std::vector<Fence> fences;
  std::ranges::transform(entries_, std::back_inserter(fences), &Entry::updated);
  return fences;
}

void UndoLog::forget_complete() {
  const std::lock_guard lock(mutex_);
  while (!entries_.empty() && is_reached(entries_.front().updated)) {
    entries_.pop_front();
  }
  has_entries_.store(!entries_.empty(), std::memory_order_relaxed);
}

void UndoLog::clear() {
  const std::lock_guard lock(mutex_);
  entries_.clear();
}

}  // namespace halyard::detail
