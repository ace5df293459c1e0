// Calls the hooks of the attached layers. Test `active` first: with no layer, that is the whole
// cost.
#pragma once

#include <atomic>

#include "halyard/fence.hpp"
#include "halyard/layer.h"

namespace halyard::detail {

class BufferState;
class DeviceState;
class ExecutableState;
class SemaphoreState;
struct Contents;
struct Order;

namespace layers {

// A build without the hooks is there to measure what they cost.
#ifdef HALYARD_WITHOUT_HOOKS
inline constexpr bool built_in = false;
#else
inline constexpr bool built_in = true;
#endif

extern std::atomic<uint32_t> attached_count;

inline bool active() { return built_in && attached_count.load(std::memory_order_relaxed) > 0; }

// Nanoseconds of CLOCK_MONOTONIC.
uint64_t now();
// The finest timing that a layer wants.
uint32_t timing();

// For objects that were just made. Each of the other calls introduces what it mentions.
void opened(const DeviceState& device);
void made(const BufferState& buffer);
void loaded(const ExecutableState& executable, const hy_executable_source& source);
void closing(const DeviceState& device);

// Returns the operation's new id.
Result<uint64_t> submit(const Order& order, const Contents& contents);
Status hand_over(uint64_t operation);
void call_begin(uint64_t operation);
void call_end(uint64_t operation);
void timed(uint64_t operation, std::span<const hy_layer_interval> intervals);
void complete(uint64_t operation, const Status& outcome, uint32_t flags = 0);

void host_signal(const SemaphoreState& semaphore, uint64_t value, const Status& outcome);
void wait_begin(std::span<const Timepoint> entries, bool any);
void wait_end(const Status& outcome);
// The application learns that all are reached or, from an error, of those that have failed.
void observed(std::span<const Timepoint> entries, const Status& outcome = {});
// Fills in the size and the buffer's id.
void access(const BufferState& buffer, hy_layer_access event);
void memory(const DeviceState& device, bool staging, uint64_t reserved, uint64_t used);

// Returns the scope's new id.
uint64_t scope_begin(std::string_view name);
void scope_end(uint64_t scope);

Status allocate(const DeviceState& device, uint64_t length);
Status load(const DeviceState& device, const hy_executable_source& source);

// For the outcome of detaching, where no caller can be told.
void log_if_unfinished(const Status& outcome);

// A stretch of a worker's or a proactor's time. It does nothing if it began with no layer.
class Activity {
 public:
  Activity() = default;
  Activity(uint32_t kind, uint32_t place, const void* entry = nullptr, uint64_t operation = 0)
      : begin_(active() ? now() : 0),
        entry_(entry),
        operation_(operation),
        kind_(kind),
        place_(place) {}

  void end(uint64_t amount) const {
    if (built_in && begin_ != 0) {
      report(amount);
    }
  }

 private:
  void report(uint64_t amount) const;

  uint64_t begin_ = 0;
  const void* entry_ = nullptr;
  uint64_t operation_ = 0;
  uint32_t kind_ = 0;
  uint32_t place_ = 0;
};

}  // namespace layers
}  // namespace halyard::detail
