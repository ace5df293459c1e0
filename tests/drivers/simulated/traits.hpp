// What kind of hardware a simulated device imitates, and which mistake its driver makes.
#pragma once

#include <string>
#include <string_view>

#include "halyard/driver.hpp"

namespace halyard::simulated {

using plugin::Error;
using plugin::guarded;
using plugin::host;

inline constexpr uint32_t max_workgroups = 1U << 20;  // on each axis
inline constexpr uint32_t max_queues = 3;
inline constexpr uint32_t line = 64;  // what the DMA engine and the cache move at a time

// Each member is the URI option of that name. README.md says what they do.
struct Traits {
  bool has_bug(std::string_view name) const { return bug == name; }
  // The last queue that a device can have does only transfers.
  uint32_t queue_flags(uint32_t queue) const {
    const uint32_t dispatches = HY_QUEUE_DISPATCH | (indirect ? HY_QUEUE_DISPATCH_INDIRECT : 0);
    return queue + 1 == max_queues ? 0 : dispatches;
  }
  uint32_t alignment() const { return dma ? line : 1; }

  uint64_t ring = UINT64_MAX;
  uint64_t dma = 0;
  uint64_t out_of_order = 0;
  uint64_t indirect = 1;
  uint64_t queues = 1;
  uint64_t workers = 1;
  uint64_t prepared = 0;
  uint64_t timestamps = 0;
  uint64_t non_coherent = 0;
  uint64_t uncached = 0;
  uint64_t host_import = 0;
  uint64_t abort = 0;
  uint64_t hang = 0;
  uint64_t max_commands = 0;
  uint64_t one_client = 0;
  std::string bug;
};

// For what the core promises. It is logged too, so that a case that expects an error still fails.
inline void require(bool condition, const char* otherwise) {
  if (!condition) {
    host->log(HY_LOG_ERROR, "simulated", "the core asked for %s", otherwise);
    throw Error(HY_INTERNAL, std::string("the simulated hardware refuses ") + otherwise);
  }
}

}  // namespace halyard::simulated
