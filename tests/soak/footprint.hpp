// What an idle process holds.
#pragma once

#include <chrono>
#include <cstdint>

namespace halyard::soak {

struct Footprint {
  // Call it first. Otherwise malloc has 8 arenas for each core, and lets each keep twice the
  // largest block that was freed.
  static void prepare();
  // The core's threads for callbacks end only after a while. The first lets that time pass, and the
  // second waits until there are no more threads than before.
  static Footprint when_settled();
  static Footprint when_back_to(const Footprint& earlier, std::chrono::seconds patience);

  int64_t resident = 0;  // bytes
  int64_t heap = 0;      // bytes that malloc has given out
  int64_t descriptors = 0;
  int64_t threads = 0;  // other than the workers, which start when first needed
  int64_t workers = 0;
};

// Prints each part, and returns whether none has grown.
bool compare_footprints(const Footprint& warm, const Footprint& last);

}  // namespace halyard::soak
