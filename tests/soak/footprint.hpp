// What an idle process holds.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

namespace halyard::soak {

struct Footprint {
  // Call it first. Otherwise malloc has 8 arenas for each core, and lets each keep twice the
  // largest block that was freed.
  static void prepare();
  static Footprint now();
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

// Calls `run_period`, which does a period of work and then measures, and prints how each part has
// changed. Returns false if something leaks.
//
// Memory that grows in one period need not be a leak: a bounded cache fills ever more slowly, as
// rare bursts of work set new peaks. So a period with growth is repeated, up to twice, and only
// growth that goes on in every period is a leak.
bool stays_steady(const Footprint& warm, const std::function<Footprint()>& run_period);

}  // namespace halyard::soak
