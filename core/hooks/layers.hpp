// Tells the attached layers of events that mention no object. Events that mention a semaphore, a
// buffer or another object are in the layer_events.hpp of that object's folder.
//
// Test `active` before each call. With no layer attached, that test is the whole cost.
#pragma once

#include <atomic>

#include "halyard/layer.h"
#include "halyard/status.hpp"

namespace halyard::detail::layers {

// The build without hooks exists only to measure what the hooks cost.
#ifdef HALYARD_WITHOUT_HOOKS
inline constexpr bool built_in = false;
#else
inline constexpr bool built_in = true;
#endif

extern std::atomic<uint32_t> attached_count;

inline bool active() { return built_in && attached_count.load(std::memory_order_relaxed) > 0; }

// Returns CLOCK_MONOTONIC in nanoseconds.
uint64_t now();
// Returns the finest HY_TIMING_ level that any layer asks for.
uint32_t timing();

// Each of these calls the hook of the same name. `operation` is the id that the operation got when
// it was submitted.
Status hand_over(uint64_t operation);
void call_begin(uint64_t operation);
void call_end(uint64_t operation);
void timed(uint64_t operation, std::span<const hy_layer_interval> intervals);
void complete(uint64_t operation, const Status& outcome, uint32_t flags = 0);

// Times a stretch of a worker's or a proactor's work, from construction until `end`. An activity
// that began with no layer attached reports nothing.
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

}  // namespace halyard::detail::layers
