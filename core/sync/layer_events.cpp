#include "sync/layer_events.hpp"

#include <array>

namespace halyard::detail::layers {

uint64_t mention(const Hooks& hooks, const SemaphoreState& semaphore, uint32_t flags) {
  return hooks.introduce(semaphore.identity(),
                         {.kind = HY_OBJECT_SEMAPHORE, .value = semaphore.value(), .flags = flags});
}

std::vector<hy_layer_timepoint> mention(const Hooks& hooks, std::span<const Timepoint> entries,
                                        uint32_t flags) {
  std::vector<hy_layer_timepoint> timepoints;
  timepoints.reserve(entries.size());
  for (const Timepoint& entry : entries) {
    timepoints.push_back({mention(hooks, semaphore_of(entry), flags), entry.value});
  }
  return timepoints;
}

void host_signal(const SemaphoreState& semaphore, uint64_t value, const Status& outcome) {
  const Hooks hooks;
  hooks.tell(&hy_layer::host_signal, hy_layer_timepoint{mention(hooks, semaphore), value},
             Outcome(outcome).view());
}

void wait_begin(std::span<const Timepoint> entries, bool any) {
  const Hooks hooks;
  try {
    hooks.tell(&hy_layer::wait_begin, mention(hooks, entries).data(),
               static_cast<uint32_t>(entries.size()), any);
  } catch (const std::bad_alloc&) {
    // The wait must go on, and layers pair each end with a beginning.
    const hy_layer_timepoint first = {mention(hooks, semaphore_of(entries[0])), entries[0].value};
    hooks.tell(&hy_layer::wait_begin, &first, 1U, any);
  }
}

void wait_end(const Status& outcome) { Hooks().tell(&hy_layer::wait_end, Outcome(outcome).view()); }

void observed(std::span<const Timepoint> entries, const Status& outcome) {
  const Hooks hooks;
  // In pieces, so that a completion that reports this needs no memory.
  std::array<hy_layer_timepoint, 64> seen;
  uint32_t count = 0;
  for (const Timepoint& entry : entries) {
    if (outcome.ok() || semaphore_of(entry).failed_before(entry.value)) {
      seen[count++] = {mention(hooks, semaphore_of(entry)), entry.value};
    }
    if (count == seen.size() || (count > 0 && &entry == &entries.back())) {
      hooks.tell(&hy_layer::observed, seen.data(), std::exchange(count, 0));
    }
  }
}

}  // namespace halyard::detail::layers
